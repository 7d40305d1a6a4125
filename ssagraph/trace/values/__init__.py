"""From the values in users' code to operands: conversions, indexing, Python's scalars and text."""

"""Transformations of functions, as steps of a trace: the function is traced into a region for a pass."""

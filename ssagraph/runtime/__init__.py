"""Runs a program: in NumPy, or as machine code."""

"""Gradients against adjoints in C. Each problem is a Python file and a C file of the same name."""

"""Random whole programs, checked against NumPy. For a long run: `python -m tests.generated --help`."""

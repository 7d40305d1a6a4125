"""NumPy's and Python's names, composed from the primitives. Importing a module registers its rules."""

from . import creation, joining, operators, products, python, rearranging, reductions, selection, ufuncs

__all__ = [
    "creation",
    "joining",
    "operators",
    "products",
    "python",
    "rearranging",
    "reductions",
    "selection",
    "ufuncs",
]

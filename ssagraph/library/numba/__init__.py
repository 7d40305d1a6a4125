"""Functions under Numba's decorators, which are compiled from their Python source."""

"""Transformations that change the order of iterations."""

"""Transformations that change where elements are kept."""

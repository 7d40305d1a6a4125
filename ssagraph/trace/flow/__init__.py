"""Branches, loops and exceptions, and how variables cross the points where paths meet."""

"""Calls of the user's functions: traced in line, or once for many calls."""

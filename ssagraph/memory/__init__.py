"""Decides which arrays share a buffer, and where a copy is needed."""

"""Transformations that give loops lanes and threads, and those that depend on which have them."""

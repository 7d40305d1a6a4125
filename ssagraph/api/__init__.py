"""`to_static`, the derivative functions, and saving."""

"""`to_static`, where Paddle has it."""

from ssagraph.static_function import to_static

__all__ = ["to_static"]

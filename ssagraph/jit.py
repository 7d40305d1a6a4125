"""`to_static`, `save` and `load`, where Paddle has them."""

from ssagraph.saving import load, save
from ssagraph.static_function import to_static

__all__ = ["load", "save", "to_static"]

"""`to_static`, `save` and `load`, where Paddle has them."""

from ssagraph.api.static_function import to_static
from ssagraph.paddle.jit import save
from ssagraph.paddle.saving import load

__all__ = ["load", "save", "to_static"]

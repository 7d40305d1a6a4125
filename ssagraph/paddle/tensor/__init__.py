"""Paddle's Tensor and functions. Each is written once, on the library's rules, and serves all three modes."""

import ssagraph.paddle.dynamic.selected  # noqa: F401 - registers its kind of cell

from . import methods

__all__ = ["methods"]

"""Paddle's Tensor and functions. Each is written once, on the library's rules, and serves all three modes."""

from . import methods

__all__ = ["methods"]

"""Differentiation, from IR to IR."""

from .reverse import differentiate, pull_back

__all__ = ["differentiate", "pull_back"]

"""Layers and their parameters."""

from . import initializer
from .layer import Layer
from .linear import Linear

__all__ = ["Layer", "Linear", "initializer"]

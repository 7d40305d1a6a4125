"""Layers and their parameters."""

from . import functional, initializer
from .containers import LayerList, Sequential
from .layer import Layer
from .linear import Linear
from .stateless import MSELoss, ReLU, Tanh

__all__ = [
    "Layer",
    "LayerList",
    "Linear",
    "MSELoss",
    "ReLU",
    "Sequential",
    "Tanh",
    "functional",
    "initializer",
]

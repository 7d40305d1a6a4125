"""Layers and their parameters."""

from ssagraph.paddle.nn.containers import LayerList, Sequential
from ssagraph.paddle.nn.layer import Layer
from ssagraph.paddle.nn.linear import Linear
from ssagraph.paddle.nn.stateless import MSELoss, ReLU, Tanh

from . import functional, initializer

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

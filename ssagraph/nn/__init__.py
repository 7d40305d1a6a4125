"""Layers and their parameters."""

import sys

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

# Layers that version 0.1 pickled name these modules.
for _name in ("containers", "layer", "linear", "stateless"):
    sys.modules[f"{__name__}.{_name}"] = sys.modules[f"ssagraph.paddle.nn.{_name}"]

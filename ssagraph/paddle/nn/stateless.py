"""Layers that only call a function."""

from __future__ import annotations

from typing import Any

from .functional import mse_loss, relu, tanh
from .layer import Layer


class ReLU(Layer):
    """`functional.relu` as a Layer."""

    def forward(self, x: Any) -> Any:
        return relu(x)


class Tanh(Layer):
    """`functional.tanh` as a Layer."""

    def forward(self, x: Any) -> Any:
        return tanh(x)


class MSELoss(Layer):
    """`functional.mse_loss` as a Layer."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction

    def forward(self, input: Any, label: Any) -> Any:
        return mse_loss(input, label, self.reduction)

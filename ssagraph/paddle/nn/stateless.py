"""Layers that only call a function."""

from __future__ import annotations

from ..tensor.core import Tensor
from .functional import mse_loss, relu, tanh
from .layer import Layer


class ReLU(Layer):
    """`functional.relu` as a Layer."""

    def forward(self, x: Tensor) -> Tensor:
        return relu(x)


class Tanh(Layer):
    """`functional.tanh` as a Layer."""

    def forward(self, x: Tensor) -> Tensor:
        return tanh(x)


class MSELoss(Layer):
    """`functional.mse_loss` as a Layer."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return mse_loss(input, label, self.reduction)

"""Activations, losses and padding."""

from __future__ import annotations

from ssagraph.trace.objects.typing import DTypeLike

from ..tensor.arithmetic import exp, sigmoid, tanh, where
from ..tensor.core import Tensor
from ..tensor.padding import pad

__all__ = ["mse_loss", "pad", "relu", "sigmoid", "softmax", "tanh"]


def relu(x: Tensor, name: str | None = None) -> Tensor:
    """`x` where it is positive, and elsewhere 0."""
    # Unlike `maximum`, this has no slope at zero.
    return where(x <= 0, 0, x)


def softmax(x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """`exp(x)`, scaled to add up to 1 along `axis`."""
    if dtype is not None:
        x = x.astype(dtype)
    # The shift cancels, and keeps the exponentials finite.
    weights = exp(x - x.max(axis, keepdim=True).detach())
    total: Tensor = weights.sum(axis, keepdim=True)
    return weights / total


def mse_loss(input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """The squared differences: their "mean", their "sum", or with "none" each of them."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    squares: Tensor = (input - label).square()
    if reduction == "none":
        return squares
    loss: Tensor = squares.mean() if reduction == "mean" else squares.sum()
    return loss

"""Activations, losses and padding."""

from __future__ import annotations

from typing import Any

from ..tensor.arithmetic import exp, sigmoid, tanh, where
from ..tensor.padding import pad

__all__ = ["mse_loss", "pad", "relu", "sigmoid", "softmax", "tanh"]


def relu(x: Any, name: Any = None) -> Any:
    """`x` where it is positive, and elsewhere 0."""
    # Unlike `maximum`, this has no slope at zero.
    return where(x <= 0, 0, x)


def softmax(x: Any, axis: int = -1, dtype: Any = None, name: Any = None) -> Any:
    """`exp(x)`, scaled to add up to 1 along `axis`."""
    if dtype is not None:
        x = x.astype(dtype)
    # The shift cancels, and keeps the exponentials finite.
    weights = exp(x - x.max(axis, keepdim=True).detach())
    return weights / weights.sum(axis, keepdim=True)


def mse_loss(input: Any, label: Any, reduction: str = "mean", name: Any = None) -> Any:
    """The squared differences: their "mean", their "sum", or with "none" each of them."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    squares = (input - label).square()
    if reduction == "none":
        return squares
    return squares.mean() if reduction == "mean" else squares.sum()

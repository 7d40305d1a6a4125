"""What parameters start as."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ssagraph.trace.objects.typing import NDArray

from .core import Tensor
from .modes import SETTINGS
from .typing import TensorLike


class Initializer:
    """Subclass it and define `values`. Calling one on a parameter sets that parameter."""

    def values(self, shape: Sequence[int]) -> NDArray:
        """The array that a parameter of this shape starts as."""
        raise NotImplementedError

    def __call__(self, param: Tensor) -> None:
        param.set_value(np.asarray(self.values(param.shape), param.dtype))


class Assign(Initializer):
    """A copy of `value`, which must have the parameter's shape."""

    def __init__(self, value: TensorLike, name: str | None = None) -> None:
        self.value = np.array(value)

    def values(self, shape: Sequence[int]) -> NDArray:
        if self.value.shape != tuple(shape):
            raise ValueError(
                f"the parameter has shape {list(shape)}, but the value has {list(self.value.shape)}"
            )
        return self.value


@dataclass
class Constant(Initializer):
    """`value` everywhere."""

    value: float = 0.0

    def values(self, shape: Sequence[int]) -> NDArray:
        return np.full(shape, self.value)


@dataclass
class Uniform(Initializer):
    """Random numbers, uniform between `low` and `high`."""

    low: float = -1.0
    high: float = 1.0
    name: str | None = None

    def values(self, shape: Sequence[int]) -> NDArray:
        return SETTINGS.generator.uniform(self.low, self.high, shape)


@dataclass
class Normal(Initializer):
    """Random numbers from a normal distribution."""

    mean: float = 0.0
    std: float = 1.0
    name: str | None = None

    def values(self, shape: Sequence[int]) -> NDArray:
        return SETTINGS.generator.normal(self.mean, self.std, shape)


class XavierUniform(Initializer):
    """The default for weights: it keeps the variance of a signal about the same in both directions."""

    def values(self, shape: Sequence[int]) -> NDArray:
        fans = sum(shape[:2]) * math.prod(shape[2:]) if len(shape) > 1 else 2 * math.prod(shape)
        limit = math.sqrt(6 / max(fans, 1))
        return Uniform(-limit, limit).values(shape)

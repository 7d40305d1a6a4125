"""What parameters start as."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssagraph.tensor.modes import SETTINGS

__all__ = ["Constant", "Normal", "Uniform"]


class Initializer:
    def values(self, shape: Sequence[int]) -> Any:
        raise NotImplementedError

    def __call__(self, param: Any) -> None:
        param.set_value(np.asarray(self.values(param.shape), param.dtype))


@dataclass
class Constant(Initializer):
    value: float = 0.0

    def values(self, shape: Sequence[int]) -> Any:
        return np.full(shape, self.value)


@dataclass
class Uniform(Initializer):
    low: float = -1.0
    high: float = 1.0
    name: str | None = None

    def values(self, shape: Sequence[int]) -> Any:
        return SETTINGS.generator.uniform(self.low, self.high, shape)


@dataclass
class Normal(Initializer):
    mean: float = 0.0
    std: float = 1.0
    name: str | None = None

    def values(self, shape: Sequence[int]) -> Any:
        return SETTINGS.generator.normal(self.mean, self.std, shape)


class XavierUniform(Initializer):
    """The default for weights: it keeps the variance of a signal about the same in both directions."""

    def values(self, shape: Sequence[int]) -> Any:
        fans = sum(shape[:2]) * math.prod(shape[2:]) if len(shape) > 1 else 2 * math.prod(shape)
        limit = math.sqrt(6 / max(fans, 1))
        return Uniform(-limit, limit).values(shape)

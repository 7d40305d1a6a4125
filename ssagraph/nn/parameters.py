"""Making parameters."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssagraph.tensor.core import Tensor, constant_tensor
from ssagraph.tensor.creation import dtype_or_default
from ssagraph.tensor.modes import MODE

from .initializer import Constant, Initializer, XavierUniform

_numbers = itertools.count()


@dataclass
class ParamAttr:
    """How to make one parameter."""

    name: str | None = None
    initializer: Initializer | None = None
    trainable: bool = True


def create_parameter(
    shape: Sequence[int],
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Tensor:
    """A tensor that needs a gradient. In static mode it lives across runs, and the startup program resets it.

    `attr` is a `ParamAttr`, an initializer, a name or None.
    """
    if attr is None or isinstance(attr, (str, Initializer)):
        attr = ParamAttr(initializer=attr) if isinstance(attr, Initializer) else ParamAttr(attr)
    if not isinstance(attr, ParamAttr):
        raise TypeError(f"attr must be a ParamAttr, an initializer or a name, not {attr!r}")
    initializer = attr.initializer or default_initializer or (Constant() if is_bias else XavierUniform())
    parameter = constant_tensor(np.array(initializer.values(list(shape)), dtype_or_default(dtype)))
    parameter.name = attr.name or name or f"{'b' if is_bias else 'w'}_{next(_numbers)}"
    parameter.is_parameter = True
    parameter.stop_gradient = not attr.trainable
    if MODE.graph is not None:
        MODE.graph.adopt(parameter)
    return parameter

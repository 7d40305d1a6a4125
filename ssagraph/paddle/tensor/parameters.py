"""Making parameters."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from ssagraph.trace.objects.typing import DTypeLike

from .core import Tensor, constant_tensor
from .creation import dtype_or_default, refuse_in_trace
from .initializers import Constant, Initializer, XavierUniform
from .modes import MODE

_numbers = itertools.count()
# The parameters that were given a name in dynamic mode.
_named: WeakValueDictionary[str, Tensor] = WeakValueDictionary()


@dataclass
class ParamAttr:
    """How to make one parameter."""

    name: str | None = None
    initializer: Initializer | None = None
    trainable: bool = True


def create_parameter(
    shape: Sequence[int],
    dtype: DTypeLike | None,
    name: str | None = None,
    attr: ParamAttr | Initializer | str | None = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Tensor:
    """A tensor that needs a gradient. In static mode it lives across runs, and the startup program resets it.

    `attr` is a `ParamAttr`, an initializer, a name or None. In static mode, a name that the default
    programs know gives that parameter again.
    """
    refuse_in_trace("create_parameter")
    if attr is None or isinstance(attr, (str, Initializer)):
        attr = ParamAttr(initializer=attr) if isinstance(attr, Initializer) else ParamAttr(attr)
    if not isinstance(attr, ParamAttr):
        raise TypeError(f"attr must be a ParamAttr, an initializer or a name, not {attr!r}")
    name = attr.name or name
    if name and (shared := _shared(name, list(shape), dtype_or_default(dtype))) is not None:
        return shared
    initializer = attr.initializer or default_initializer or (Constant() if is_bias else XavierUniform())
    parameter = constant_tensor(np.array(initializer.values(list(shape)), dtype_or_default(dtype)))
    parameter.name = name or f"{'b' if is_bias else 'w'}_{next(_numbers)}"
    parameter.is_parameter = parameter._cell("a parameter").is_parameter = True
    parameter.stop_gradient = not attr.trainable
    if MODE.graph is not None:
        MODE.graph.adopt(parameter)
    elif name:
        _named[name] = parameter
    return parameter


def _shared(name: str, shape: list[int], dtype: DTypeLike) -> Tensor | None:
    if MODE.graph is None:
        if name in _named:
            raise ValueError(f"a parameter is named {name!r} already. To share it, assign it to both layers.")
        return None
    found: Tensor | None = MODE.graph.parameter_named(name)
    if found is not None and (found.shape, found.dtype) != (shape, dtype):
        raise ValueError(f"{name!r} is {found.dtype} of shape {found.shape}, not {dtype} of shape {shape}")
    return found


def set_keeping_parameters(owner: object, name: str, value: object) -> None:
    """Refuse to put in a parameter's place what `parameters()` and `state_dict()` would leave out.

    This is the `__setattr__` of layers. A trace would refuse one from `nn`, which it takes for user code.
    """
    if _is_parameter(vars(owner).get(name)) and value is not None and not _is_parameter(value):
        raise TypeError(
            f"{name} is a parameter, so only a parameter or None can take its place. "
            f"To change its contents, call {name}.set_value(...)."
        )
    object.__setattr__(owner, name, value)


def _is_parameter(x: object) -> bool:
    return isinstance(x, Tensor) and x.is_parameter

"""Applies the library's rules to tensors, in whichever mode is on."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ir import active_builder, building
from ssagraph.trace.arrays.handles import Array, Scalar, TracedSequence, box_of
from ssagraph.trace.rules import FUNCTIONS, RESOLVERS, Rule, resolve
from ssagraph.trace.values.operands import as_array

from ..dynamic.cells import Eager, EagerCell
from ..dynamic.detached import off_tape
from ..dynamic.recipes import recipe_for
from ..dynamic.tape import RECORDING
from .base import Tensor, constant_tensor
from .modes import MODE, SETTINGS

__all__ = [
    "Tensor",
    "as_ints",
    "as_numbers",
    "constant_tensor",
    "map_arrays",
    "numpy_call",
    "numpy_rule",
    "run",
    "run_one",
    "run_pure",
    "single",
    "unboxed_all",
]

_KEYED_BY_VALUE = {int, bool, str, type(None), np.ufunc}


def run(rule: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
    """Apply a rule, which works on handles, to tensors in whichever mode is on."""
    if active_builder() is not None:
        return _boxed(rule(*unboxed_all(args), **{key: unboxed_all(x) for key, x in kwargs.items()}))
    if MODE.graph is not None:
        return MODE.graph.emit(rule, args, kwargs)
    with building(Eager()), np.errstate(all="ignore"):
        result = rule(*unboxed_all(args), **{key: unboxed_all(x) for key, x in kwargs.items()})
        return _boxed(result) if RECORDING.get() else map_arrays(lambda x: Tensor.box(off_tape(x)), result)


def run_one(rule: Callable[..., object], /, *args: object, **kwargs: object) -> Tensor:
    """`run`, for a rule that gives one array."""
    tensor: Tensor = run(rule, *args, **kwargs)
    return tensor


def run_pure(rule: Callable[..., object], /, *args: object) -> Tensor:
    """`run_one`, for a rule that writes nothing, and whose result has a shape that the types decide."""
    if MODE.graph is not None or active_builder() is not None:
        return run_one(rule, *args)
    key: list[object] = [rule, SETTINGS.dtype]
    cells = []
    for x in args:
        if type(x) is Tensor and isinstance(cell := (handle := x.handle).cell, EagerCell):
            # Reading a part of a buffer that is being written in place must not give the buffer away.
            if not handle.is_whole and (cell.is_private or handle.view.stages != cell.whole.stages):
                return run_one(rule, *args)
            cells.append(cell)
            key += cell.type, cell.strides, handle.view.part, handle.writable
        elif type(x) in _KEYED_BY_VALUE or (type(x) is tuple and all(type(n) is int for n in x)):
            key += type(x), x
        elif type(x) is float or type(x) is complex:
            key += type(x), repr(x)  # Which tells 0.0 from -0.0.
        else:
            return run_one(rule, *args)
    recipe = recipe_for(tuple(key), rule, args) if cells else None
    return run_one(rule, *args) if recipe is None else Tensor.box(recipe.apply(cells))


def numpy_rule(function: Callable[..., object]) -> Callable[..., Any]:
    rule = FUNCTIONS.get(function) or resolve(function)
    if rule is None:
        raise TypeError(
            f"{function.__name__} does not take Tensors. Call .numpy() first, which leaves the tape."
        )
    return rule


def numpy_call(function: Callable[..., object], /, *args: object, **kwargs: object) -> Tensor:
    """`function(*args)` for a function of NumPy's that gives one array."""
    return run_one(numpy_rule(function), *args, **kwargs)


def unboxed_all(x: Any, unbox: Callable[[Tensor], Array] = lambda tensor: tensor.operand_handle()) -> Any:
    kind = type(x)
    if kind is tuple or kind is list:
        return kind([unboxed_all(item, unbox) for item in x])
    if kind is slice:
        return slice(*map(single, unboxed_all((x.start, x.stop, x.step), unbox)))
    if isinstance(x, TracedSequence):
        return x.with_boxes_open()
    return unbox(x) if isinstance(x, Tensor) else as_array(x) if kind is np.ndarray else x


def single(x: object) -> object:
    """What a rule gets for a number: a tensor with one element serves for it at any rank."""
    if isinstance(x, Array) and all(size == 1 for size in x.sizes):
        return x.viewed(x.view.reshaped(()))
    return x


def as_numbers(x: Any) -> Any:
    """An argument that is a number or a sequence of them, with each tensor among them as one of rank 0."""
    if isinstance(x, (list, tuple)):
        return [as_numbers(item) for item in x] if box_of(x) else x
    return run(single, x) if isinstance(x, Tensor) and x.ndim else x


def as_ints(x: Any) -> Any:
    """An axis or a sequence of axes, which must be known now, with each tensor as its ints."""
    if isinstance(x, (list, tuple)):
        return tuple(map(as_ints, x))
    if not isinstance(x, Tensor):
        return x
    return operator.index(x) if all(size == 1 for size in x.handle.sizes) else tuple(x.tolist())


def map_arrays(make: Callable[[Array], object], result: object) -> Any:
    """A rule's result with something made of each array and NumPy scalar in it."""
    if isinstance(result, Array):
        return make(result)
    if isinstance(result, (tuple, list)):
        items = [map_arrays(make, item) for item in result]
        return getattr(type(result), "_make", type(result))(items)
    is_numpy_scalar = isinstance(result, Scalar) and not all(type_.weak for type_ in result.types)
    return make(as_array(result)) if is_numpy_scalar or isinstance(result, (np.number, np.bool_)) else result


def _boxed(result: object) -> object:
    return map_arrays(Tensor.box, result)


def _resolve(function: Callable[..., object]) -> Rule | None:
    """Our functions on tensors work on traced ones as they are."""
    module = str(getattr(function, "__module__", ""))
    is_ours = module.startswith(f"{__package__}.") and not isinstance(function, type)
    return Rule(function.__name__, function) if is_ours else None


RESOLVERS.append(_resolve)

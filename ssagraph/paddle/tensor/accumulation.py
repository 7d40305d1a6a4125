"""Adding tensors up, and counting in place."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, TracedSequence
from ssagraph.trace.values.operands import as_array

from .arithmetic import elementwise
from .core import Tensor, numpy_call, numpy_rule, run, run_one
from .creation import assign, fill_constant
from .modes import is_building_program
from .typing import Number
from .writes import run_write

__all__ = ["add_n", "increment"]


def add_n(inputs: Tensor | Iterable[Tensor], name: str | None = None) -> Tensor:
    """The sum of tensors that have one shape."""
    if isinstance(inputs, TracedSequence):
        stacked = numpy_call(np.stack, inputs)
        return numpy_call(np.sum, stacked, 0, stacked.dtype)
    terms = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    if not terms:
        raise ValueError("add_n takes at least one tensor")
    return run_one(_add_alike, *terms)


def _add_alike(first: Array, *others: Array) -> object:
    total = numpy_rule(np.array)(first)
    for term in others:
        for agrees in (len(term.sizes) == len(first.sizes), *map(sizes.is_equal, term.sizes, first.sizes)):
            ensure(agrees, ValueError, "add_n takes tensors of one shape")
        total = as_array(elementwise(np.add, total, term))
    return total


def increment(x: Tensor, value: Number = 1.0, name: str | None = None) -> Tensor:
    """Add `value`, in the dtype of `x`, to the one element of `x`, in place."""
    step = fill_constant([], x.dtype, value)
    if is_building_program():
        return assign(run(_incremented, x, step), x)
    run_write(x, _incremented, x, step, out=x)
    return x


def _incremented(x: Array, step: Array, out: Array | None = None) -> object:
    ensure(sizes.is_equal(sizes.product(x.sizes), 1), ValueError, "increment takes a tensor with one element")
    return elementwise(np.add, x, step, out=out)

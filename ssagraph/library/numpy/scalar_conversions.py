"""From arrays to the scalars of Python and of NumPy."""

from __future__ import annotations

import numpy as np

from ssagraph.ir import INT, is_literal, type_of
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import cast
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, IntLike, Numeric
from ssagraph.trace.rules import implements
from ssagraph.trace.values.operands import as_array, converted, operand, require_fits

from .creation import asarray


@implements(method="item")
def item(a: ArrayLike, *index: IntLike | tuple[IntLike, ...]) -> Numeric:
    x, key = as_array(a), index[0] if len(index) == 1 else index
    if not isinstance(key, tuple):
        x = as_array(x.viewed(x.view.reshaped((sizes.product(x.sizes),)))[key])
    elif key:
        ensure(len(key) == len(x.sizes), ValueError, "incorrect number of indices for array")
        x = as_array(x[key])
    ensure(
        sizes.is_equal(sizes.product(x.sizes), 1),
        ValueError,
        "can only convert an array of size 1 to a Python scalar",
    )
    element = operand(x[(0,) * len(x.sizes)])
    python = type_of(x.type.dtype.type(0).item())
    if python == INT:
        require_fits(element, INT.dtype)
    return wrap(cast(element, to=python))


def as_nested_lists(a: Numeric) -> Numeric | list[object]:
    return [as_nested_lists(row) for row in a] if as_array(a).sizes else item(a)


def _register_scalar_type(kind: type[np.generic]) -> None:
    @implements(kind)
    def convert(x: ArrayLike | str = 0) -> Numeric | np.generic:
        if is_literal(x) or isinstance(x, str):
            return kind(x)
        if isinstance(x, Array) and x.sizes:
            return asarray(x, kind)
        return wrap(converted(x, kind, checks_numpy_scalars=False))


for _code in "?bhilqBHILQefdFD":
    _register_scalar_type(np.dtype(_code).type)

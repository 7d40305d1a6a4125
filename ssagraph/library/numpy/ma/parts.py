"""The parts of a masked array, and arithmetic on them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ssagraph.ir import Value
from ssagraph.ops import elementwise as ew
from ssagraph.trace.arrays.handles import Array, Choice, unboxed
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.language.calls import call, call_rewritten
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ARRAY
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import as_array, condition

from ...traced_numpy import xp
from ..models import new_instance

core: Any = np.ma.core
_NAMES = (ARRAY, "mask", "has_mask", "fill_value")


class Parts(NamedTuple):
    data: Any
    mask: Any
    # Whether the mask is other than `nomask`. It is kept as an array with no axes, so that it can be written.
    has_mask: Any
    # None for the default.
    fill_value: Any = None

    def instance(self) -> Instance:
        data = as_array(self.data)
        mask = (
            self.mask
            if as_array(self.mask).sizes == data.sizes
            else xp.array(xp.broadcast_to(self.mask, xp.shape(data)))
        )
        parts = data, as_array(mask), as_array(self.has_mask), self.fill_value
        return new_instance(np.ma.MaskedArray, dict(zip(_NAMES, parts, strict=True)))

    def result(self) -> Any:
        """As an operation gives it: without axes it is a scalar, or `masked`."""
        if as_array(self.data).sizes:
            return self._replace(has_mask=xp.array(self.has_mask)).instance()
        value, is_masked = as_array(self.data)[()], condition(self.mask)
        if not isinstance(is_masked, Value):
            return np.ma.masked if is_masked else value
        tag = current_trace().tag_of(np.ma.masked)
        return Choice(ew.where(is_masked, tag, 0), {tag: np.ma.masked}, value)

    def mask_array(self) -> Any:
        """`np.ma.getmaskarray`: the very mask, or a new one if there is none."""
        return choose(self.has_mask, lambda: self.mask, lambda: xp.array(self.mask))

    def shrunk(self) -> Parts:
        return self._replace(has_mask=xp.any(self.mask))

    @property
    def filler(self) -> Any:
        dtype = self.data.type.dtype
        if self.fill_value is not None:
            return self.fill_value
        return np.array(np.ma.default_fill_value(dtype), np.uint if dtype.kind == "u" else None)[()]

    def filled(self, value: Any = None) -> Any:
        filler = xp.array(self.filler if value is None else value)
        return xp.where(self.mask, xp.astype(filler, self.data.type.dtype), self.data)


def is_masked_array(x: object) -> bool:
    return isinstance(x, Instance) and x.kind is np.ma.MaskedArray


def parts_of(x: Any) -> Parts:
    if is_masked_array(x):
        return Parts(*map(x.attributes.get, _NAMES))
    if x is np.ma.masked:
        return Parts(xp.array(0.0), xp.array(True), xp.array(True))
    if isinstance(x, Choice) and np.ma.masked is next(iter(x.labels.values())) and len(x.labels) == 1:
        is_masked = xp.array(call(operator.is_, x, np.ma.masked))
        return Parts(as_array(x.value[0]), is_masked, is_masked)
    if type(x) in (list, tuple) and any(
        is_masked_array(item) or item is np.ma.masked or isinstance(item, Choice) for item in x
    ):
        items = list(map(parts_of, x))
        return Parts(xp.array([p.data for p in items]), xp.array([p.mask for p in items]), None).shrunk()
    data = call(np.asarray, unboxed(x))
    return Parts(data, xp.zeros(xp.shape(data), bool), xp.array(False))


def _merged(data: Any, operands: list[Parts], heir_of: Iterable[object], *others: object) -> Parts:
    """A result, masked wherever an operand is, with the fill value of the first masked array in `heir_of`."""
    mask = xp.array(functools.reduce(operator.or_, [*(x.mask for x in operands), *others]))
    has_mask = functools.reduce(operator.or_, [x.has_mask for x in operands])
    fill = next((parts_of(x).fill_value for x in heir_of if is_masked_array(x)), None)
    dtype = as_array(data).type.dtype
    return Parts(data, mask, has_mask, None if fill is None else xp.astype(fill, dtype))


def _replaced(data: Any, mask: object, values: object) -> Any:
    """New data, with other values where a mask says. An array keeps its layout."""
    if not isinstance(data, Array):
        return xp.where(mask, values, data)
    xp.copyto(data, xp.where(mask, values, data))
    return data


def _outside_domain(ufunc: object, *values: object) -> Any:
    """Where NumPy's table says that a function is not defined, or None if it is everywhere."""
    if (domain := core.ufunc_domain.get(ufunc)) is None:
        return None
    settings = SimpleNamespace(**vars(domain) | {"tolerance": np.finfo(float).tiny})
    return call_rewritten(type(domain).__call__, settings, *values)


def masked_operation(function: Any, /, *args: object) -> object:
    """A function such as `np.ma.add` or `np.ma.log`, given NumPy's own."""
    operands = list(map(parts_of, args))
    values, first = [x.data for x in operands], operands[0].data
    data, outside = call(function, *values), _outside_domain(function, *values)
    result = _merged(data, operands, args, *([] if outside is None else [outside, ~xp.isfinite(data)]))
    dtype = as_array(data).type.dtype
    # What is masked keeps the first operand's value, if that can be cast.
    casting: Any = "same_kind" if len(args) == 1 else "unsafe" if outside is None else "safe"
    kept = (
        xp.astype(first, dtype)
        if np.can_cast(first.type.dtype, dtype, casting)
        else data
        if len(args) == 1
        else dtype.type(0)
    )
    result = result._replace(data=_replaced(data, result.mask, kept))
    if outside is not None:
        return result._replace(has_mask=True).result()
    # As in NumPy, a unary function shares the mask of its operand.
    return (result if args[1:] else result._replace(mask=operands[0].mask_array())).result()


def wrapped_ufunc(ufunc: np.ufunc, *args: object) -> object:
    """A ufunc of NumPy's own, whose result a masked array wraps."""
    operands = list(map(parts_of, args))
    values = [
        x.data if is_masked_array(arg) or arg is np.ma.masked else arg
        for x, arg in zip(operands, args, strict=True)
    ]
    result = _merged(call(ufunc, *values), operands, args)
    if (outside := _outside_domain(ufunc, *values)) is not None:
        # A test of one operand is itself masked, which counts as failing.
        outside = outside if args[1:] else outside | result.mask
        filler = np.ravel(core.ufunc_fills[ufunc])[-1].item()
        result = result._replace(data=_replaced(result.data, outside, filler), mask=result.mask | outside)
    if args[1:]:
        return result.shrunk().result()
    mask = choose(outside is not None and xp.any(outside), lambda: result.mask, operands[0].mask_array)
    return result._replace(mask=mask, has_mask=True).result()


def power(a: object, b: object) -> object:
    base, exponent = parts_of(a), parts_of(b)
    result = _merged(base.data**exponent.data, [base, exponent], [a])
    data = xp.where(result.mask, base.data, result.data)
    invalid = ~xp.isfinite(data)
    filled = result._replace(data=as_array(data), mask=invalid).filled()
    return result._replace(data=filled, mask=result.mask | invalid).shrunk().result()


def compare(ufunc: np.ufunc, a: object, b: object) -> object:
    left, right = parts_of(a), parts_of(b)
    result = _merged(call(ufunc, left.data, right.data), [left, right], [a]).shrunk()
    if ufunc in (np.equal, np.not_equal):
        result = result._replace(data=xp.where(result.mask, call(ufunc, left.mask, right.mask), result.data))
    return result.result()

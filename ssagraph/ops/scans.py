"""Running totals along an axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ir import Array, Operand, Shape, Span, Type, type_of

from . import elementwise as ew
from . import sizes
from .chain_rule import Partials
from .definition import ArrayOperation, Op, Pullback, require
from .products import strong_product
from .shapes import broadcast, iota, reshape
from .slicing import set_slice, slice_, span_along


class Scan(Op):
    """`accumulate` of the ufunc named `of`, in the operand's dtype."""

    operation_class = ArrayOperation

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # For ufuncs with a better rule than that of their partials: `(cotangent, x, axis)` to that of `x`.
        self.pullbacks: dict[str, Callable[[Operand, Operand, int], Operand]] = {}

    def infer(self, x: Operand, *, of: str, axis: int) -> Type:
        require(0 <= axis < type_of(x).rank, "bad axis")
        return type_of(x)

    def run(self, x: Array, *, of: str, axis: int) -> Any:
        return getattr(np, of).accumulate(x, axis, x.dtype, out=np.empty(x.shape, x.dtype))

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, of: str, axis: int) -> None:
        if of == "add":
            return back.add(x, flipped(self(flipped(g, axis), of=of, axis=axis), axis))
        if of in self.pullbacks:
            return back.add(x, self.pullbacks[of](g, back.value(x), axis))
        if not isinstance(ew.UFUNCS[getattr(np, of)].derivative, Partials):
            return super().vjp()
        return back.add(x, pull_steps(getattr(np, of), g, shifted(back.result, axis), back.value(x), axis))


def pull_steps(ufunc: np.ufunc, g: Operand, before: Operand, x: Operand, axis: int) -> Operand:
    """The cotangent of `x` in a scan, by the partials of each step `ufunc(before, x)`."""
    op, type_ = ew.UFUNCS[ufunc], type_of(g)
    assert isinstance(op.derivative, Partials)
    step = (before, x), op(before, x)
    factors = op.derivative.pull(0, broadcast(type_.scalar(1), type_.shape), *step)
    totals = recurrence(factors, g, axis=axis, transposed=True)
    is_first = ew.equal(positions_along(type_.shape, axis), 0)
    return ew.where(is_first, totals, op.derivative.pull(1, totals, *step))


class Recurrence(Op):
    """`y[i] = terms[i] + factors[i] * y[i-1]`, or transposed `y[i] = terms[i] + factors[i+1] * y[i+1]`.

    The derivative of any scan is one of these, and so is its own. A zero on either side of the product beats
    an infinity or a NaN: a factor of zero is how an extreme, for one, forgets the terms before it.
    """

    def infer(self, factors: Operand, terms: Operand, *, axis: int, transposed: bool) -> Type:
        require(type_of(factors) == type_of(terms), "the types differ")
        require(0 <= axis < type_of(terms).rank, "bad axis")
        return type_of(terms)

    def run(self, factors: Array, terms: Array, *, axis: int, transposed: bool) -> Array:
        result = np.array(terms, order="C")
        a, y = np.moveaxis(factors, axis, 0), np.moveaxis(result, axis, 0)
        if transposed:
            _carry(a[:0:-1], y[::-1])
        else:
            _carry(a[1:], y)
        return result

    def vjp(
        self, back: Pullback, g: Operand, factors: Operand, terms: Operand, *, axis: int, transposed: bool
    ) -> None:
        totals = self(ew.conjugate(back.value(factors)), g, axis=axis, transposed=not transposed)
        back.add(terms, totals)
        if back.wants(factors):
            y = ew.conjugate(back.result)
            pair = (y, shifted(totals, axis)) if transposed else (shifted(y, axis), totals)
            back.add(factors, strong_product(*pair, left=True, right=True))


def _carry(links: Array, y: Array) -> None:
    """`y[i+1] += links[i] * y[i]` for each `i` in turn. Two steps are made one while that loses nothing."""
    if len(y) < 2:
        return
    into_odd, into_even = links[::2], links[1::2]
    try:
        with np.errstate(over="raise", under="raise"):
            pairs = _times(into_odd[1:], into_even[: len(into_odd) - 1])
    except FloatingPointError:
        for i, link in enumerate(links):
            y[i + 1] += _times(link, y[i])
        return
    y[1::2] += _times(into_odd, y[:-1:2])
    _carry(pairs, y[1::2])
    y[2::2] += _times(into_even, y[1:-1:2])


def _times(a: Array, b: Array) -> Array:
    return np.where((a == 0) | (b == 0), 0, a * b)


scan = Scan("scan")
recurrence = Recurrence("recurrence")


def positions_along(shape: Shape, axis: int) -> Operand:
    """An array of this shape in which each element is its own position along `axis`."""
    return broadcast(reshape(iota(shape[axis]), (shape[axis], *[1] * (len(shape) - axis - 1))), shape)


def flipped(x: Operand, axis: int) -> Operand:
    shape = type_of(x).shape
    return slice_(x, span_along(shape, axis, Span(sizes.minus(shape[axis], 1), shape[axis], -1)))


def shifted(x: Operand, axis: int, first: int = 0) -> Operand:
    """`x` moved on by one place along `axis`, behind `first`."""
    type_ = type_of(x)
    size = sizes.larger(sizes.minus(type_.shape[axis], 1), 0)
    source, target = (span_along(type_.shape, axis, Span(start, size)) for start in (0, 1))
    return set_slice(broadcast(type_.scalar(first), type_.shape), target, slice_(x, source))

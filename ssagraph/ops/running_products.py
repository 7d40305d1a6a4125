"""The derivatives of running products, of every order, and so those of any product of many factors.

A derivative leaves factors out, so it may be finite although the products on the way to it are not. Hence
each order is one op, computed in `Wide` arithmetic if need be, whose derivative is the op of the next order.

The running products `y` are those of `x` along `axis`. They begin at each place where `starts` is true: the
first, and perhaps some that follow a constant zero in `x`, which ends the products before it.
Both ops differentiate once along each of their `directions`, which are arrays like `x`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations
from typing import TypeAlias, TypeVar

import numpy as np

from ssagraph.ir import BOOL, Operand, Shape, Type, Value, current_builder, type_of

from . import elementwise as ew
from . import sizes
from .control import Branch
from .definition import TRANSFORM, Op, Pullback, require
from .pointwise import astype, cast
from .reductions import all_axes, min_, prod, spread
from .scans import positions_along, scan
from .shapes import inverse, reshape, transpose
from .wide import Narrow, Wide

N = TypeVar("N", Narrow, Wide)
# Derivatives, by the positions of the directions along which they are taken.
_Derivatives: TypeAlias = dict[frozenset[int], N]


class ProductDerivative(Op):
    """Its kernel is composed of ops. Native code is made from those, once the derivatives are taken."""

    price = TRANSFORM

    def infer(self, starts: Operand, x: Operand, *others: Operand, axis: int) -> Type:
        type_ = type_of(x)
        require(type_.dtype.kind in "fc" and 0 <= axis < type_.rank, "bad dtype or axis")
        require(type_of(starts) == Type(np.dtype(bool), type_.shape), "the mask does not fit")
        require(others and all(type_of(other) == type_ for other in others), "the types differ")
        return type_

    def run(self, starts: Operand, x: Operand, *others: Operand, axis: int) -> Operand:
        dtype = type_of(x).dtype
        starts, x, *rest = (astype(operand, np.result_type(dtype, float)) for operand in (starts, x, *others))

        def narrow() -> Operand:
            return astype(self._compute(*map(Narrow, (starts, x, *rest)), axis=axis).array, dtype)

        def wide() -> Operand:
            result = self._compute(Wide.of(starts), Wide.of_factors(x, axis), *map(Wide.of, rest), axis=axis)
            return astype(result.value(), dtype)

        return _either(_is_moderate(x, rest, axis), narrow, wide)

    def _compute(self, starts: N, x: N, *others: N, axis: int) -> N:
        raise NotImplementedError


class ProductTangent(ProductDerivative):
    """`(starts, x, *directions)`: the derivative of `y`."""

    def _compute(self, starts: N, x: N, *others: N, axis: int) -> N:
        before, every = _products_before(starts, x, others, axis), frozenset(range(len(others)))
        return before[every] * x + _along_factor(before, others, every)

    def vjp(self, back: Pullback, g: Operand, starts: Operand, *operands: Operand, axis: int) -> None:
        mask, (x, *directions) = back.value(starts), map(ew.conjugate, back.value(operands))
        for k, operand in enumerate(operands):
            if back.wants(operand):
                back.add(operand, product_gradient(mask, x, g, *_without(directions, k - 1), axis=axis))


class ProductGradient(ProductDerivative):
    """`(starts, x, weights, *directions)`: that of the gradient of `sum(weights * y)`, unconjugated."""

    def _compute(self, starts: N, x: N, *others: N, axis: int) -> N:
        before, every = _products_before(starts, x, others[1:], axis), frozenset(range(len(others) - 1))
        weights, directions = others[0].flipped(axis), [other.flipped(axis) for other in others[1:]]
        after = _products_before(weights, x.flipped(axis), directions, axis)
        multiply = operator.mul if every else type(x).scaled
        terms = [multiply(after[every - along].flipped(axis), part) for along, part in before.items()]
        return reduce(operator.add, terms)

    def vjp(self, back: Pullback, g: Operand, starts: Operand, *operands: Operand, axis: int) -> None:
        mask, (x, weights, *directions) = back.value(starts), map(ew.conjugate, back.value(operands))
        for k, operand in enumerate(operands):
            if back.wants(operand) and k == 1:
                back.add(operand, product_tangent(mask, x, *directions, g, axis=axis))
            elif back.wants(operand):
                others = _without(directions, k - 2)
                back.add(operand, product_gradient(mask, x, weights, *others, g, axis=axis))


product_tangent = ProductTangent("product_tangent")
product_gradient = ProductGradient("product_gradient")


def _is_moderate(x: Operand, others: Sequence[Operand], axis: int) -> Operand:
    """Whether no term of a derivative, and no part of one, can leave the range of float64.

    A term has an item of each of the `others`, and between them runs of `x`: quotients of running products.
    """
    limit = 2.0 ** (960 // (3 * len(others) + 2))

    def magnitudes(operand: Operand) -> Operand:
        return ew.where(ew.equal(operand, 0), 1, ew.absolute(operand))

    parts = scan(magnitudes(x), of="multiply", axis=axis), *map(magnitudes, others)
    are_inside = [ew.logical_and(ew.less(1 / limit, part), ew.less(part, limit)) for part in parts]
    return min_(reduce(ew.logical_and, are_inside), axes=all_axes(x))


def _either(condition: Operand, *arms: Callable[[], Operand]) -> Operand:
    if not isinstance(condition, Value):
        return arms[0 if condition else 1]()
    branch, results = Branch(cast(condition, to=BOOL)), []
    for scope, arm in zip(branch.arms, arms, strict=True):
        with current_builder().inside(scope):
            results.append(arm())
    return branch.finish([results])[0]


def _without(items: Sequence[Operand], position: int) -> list[Operand]:
    return [item for k, item in enumerate(items) if k != position]


def _products_before(seeds: N, x: N, directions: Sequence[N], axis: int) -> _Derivatives[N]:
    """Of `p[i] = seeds[i] + x[i-1] * p[i-1]`, along each subset of the directions."""
    factors = x.shifted(axis)
    found = {frozenset[int](): seeds.carried(factors, axis)}
    for count in range(1, len(directions) + 1):
        for along in map(frozenset, combinations(range(len(directions)), count)):
            found[along] = _along_factor(found, directions, along).shifted(axis).carried(factors, axis)
    return found


def _along_factor(p: _Derivatives[N], directions: Sequence[N], along: frozenset[int]) -> N:
    """The terms of a derivative of `x * p` in which one of the directions moves `x`."""
    return reduce(operator.add, [directions[k] * p[along - {k}] for k in sorted(along)])


def _pull_running_product(g: Operand, x: Operand, axis: int) -> Operand:
    """What the cotangent of `scan(x, of="multiply")` passes on to `x`."""
    starts = ew.equal(positions_along(type_of(x).shape, axis), 0)
    return product_gradient(starts, ew.conjugate(x), g, axis=axis)


def _pull_product(g: Operand, x: Operand, axes: tuple[int, ...]) -> Operand:
    """The like for `prod(x, axes=axes)`, which is the last running product."""
    shape, first = type_of(x).shape, axes[0]
    # The axes become one, in the place of the first.
    later = [axis for axis in range(first, len(shape)) if axis not in axes]
    order, count = (*range(first), *axes, *later), sizes.product(shape[axis] for axis in axes)
    merged: Shape = (*shape[:first], count, *[shape[axis] for axis in later])
    g, x = (reshape(transpose(operand, axes=order), merged) for operand in (spread(g, shape, axes), x))
    is_last = ew.equal(positions_along(merged, first), sizes.minus(count, 1))
    gradient = _pull_running_product(ew.where(is_last, g, 0), x, first)
    return transpose(reshape(gradient, tuple(shape[axis] for axis in order)), axes=inverse(order))


prod.pullback = _pull_product
scan.pullbacks["multiply"] = _pull_running_product

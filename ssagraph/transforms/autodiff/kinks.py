"""Derivatives of a smooth function of a root that is zero, such as `norm(r) ** 2` or `cos(abs(x))` at 0.

The chain rule has no slope to go by at `r = sqrt(t) = 0`, but `f(r) = f(0) + f'(0) r + f''(0) t / 2 + ...`.
If the whole is smooth the middle term is absent, and the last is all that matters. This pass adds it, as a
zero that has a derivative:

    r = sqrt(t)             r = sqrt(t)
    y = cos(r)       ->     y = cos(r) - where(r == 0, t, 0) * cos(r) / 2

It follows `r` through elementwise operations, and through arrays that only store it.
"""

from __future__ import annotations

from collections import defaultdict
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from ssagraph.analysis.calls import Needs, needs_of_call, positions_in, reaches
from ssagraph.analysis.dataflow import dependents
from ssagraph.ir import Function, Operand, Operation, Region, Value, once_per_function, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.calls import CallOperation, calls_in
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.definition import ArrayOperation, UpdateOperation, applies, bind, made_by
from ssagraph.ops.pointwise import cast, conformed
from ssagraph.ops.shapes import broadcast, is_zero, reshape

from ..inlining import inline_calls
from ..regions import region_of
from ..rewrite import Rewriter
from ..simplify import remove_dead_code
from .activity import dependencies_through, is_elementwise, smooth_dependencies
from .forward import Tangents, push_forward
from .squares import is_length, is_offset, is_sum_of_squares, radicand, sum_of_squares

# A first derivative is taken so often that it follows only the ops that even functions are made of.
_OF_EVEN_FUNCTIONS = {
    *(ew.add, ew.subtract, ew.negative, ew.multiply, ew.power, cast),
    *(ew.UFUNCS[ufunc] for ufunc in (np.square, np.cos, np.cosh)),
}


def with_smooth_squares(region: Region, *, is_nested: bool) -> Region:
    """`region`, ready for a derivative by its parameters that `is_nested` in another one or not."""
    roots = {op for op in region.walk() if op.kind.derivative and _is_root(op, is_nested)}
    if not roots:
        return region
    varying = dependents(region.params, smooth_dependencies(region))
    roots = {root for root in roots if root.result in varying}

    def is_followed(operation: Operation) -> bool:
        return _may_be_even(operation, is_nested) and not _is_pole(operation, roots)

    needs = dependencies_through(region, is_followed)
    for loop in [operation for operation in region.walk() if isinstance(operation, LoopOperation)]:
        # The state of a simulation would take the extra terms into every one of its operations.
        inside = {x: needs[x] for home in loop.body.tree() for x in home.defined()}
        for param in loop.params:
            if any(x.operation and is_elementwise(x.operation) for x in dependents([param], inside)):
                needs[param] = []
    sweep = _Kinks(dependents([root.result for root in roots], needs), roots)
    smooth = region_of(region.params, lambda: sweep.inline(region))
    remove_dead_code(smooth)
    return smooth


def with_kinks_inlined(region: Region, *, is_nested: bool) -> Region:
    """Inlines the calls that a root may have to be followed into, or out of."""
    kinked, own = _kinked(region, is_nested), set(calls_in(region))
    staying = {op for op in own if kinked.isdisjoint([*op.operands, *op.results])}
    if staying != own:
        region = inline_calls(region, lambda operation: operation not in staying)
    return inline_calls(region) if any(reaches(op, _may_hide_a_root) for op in region.walk()) else region


def _may_hide_a_root(operation: Operation) -> bool:
    """Whether it may be a root with a flat spot at 0, though the test for that is in another function."""
    if not (applies(operation, ew.where) and made_by(operation.if_false, ew.sqrt)):
        return False
    test = operation.condition
    return isinstance(test, Value) and (test.operation is None or isinstance(test.operation, CallOperation))


def _kinked(region: Region, is_nested: bool) -> set[Value]:
    roots = []
    for op in region.walk():
        if isinstance(op, CallOperation):
            roots += [op.results[k] for k in _kinked_results(op.callee, is_nested)]
        elif op.kind.derivative and _is_root(op, is_nested):
            roots.append(op.result)
    if not roots:
        return set()
    varying = dependents(region.params, smooth_dependencies(region))
    return dependents(varying.intersection(roots), _FOLLOWED[is_nested](region))


@once_per_function
def _kinked_results(function: Function, is_nested: bool) -> tuple[int, ...]:
    return positions_in(_kinked(function.body, is_nested), function.body.results)


def _followed(region: Region, *, is_nested: bool) -> Needs:
    needs = dependencies_through(region, lambda operation: _may_be_even(operation, is_nested))
    for operation in calls_in(region):
        needs.update(needs_of_call(operation, _FOLLOWED[is_nested]))
    return needs


# What is remembered about a function is filed under one of these.
_FOLLOWED = {is_nested: partial(_followed, is_nested=is_nested) for is_nested in (False, True)}


def _may_be_even(operation: Operation, is_nested: bool) -> bool:
    return is_elementwise(operation) and (is_nested or operation.kind in _OF_EVEN_FUNCTIONS)


def _is_root(operation: Operation, is_nested: bool) -> bool:
    """Whether it is a root that may be zero, and whose square then matters to the derivative."""
    square = radicand(operation)
    if square is None:
        return is_nested and is_length(operation)
    return not is_sum_of_squares(square) or (is_nested and not is_offset(square))


def _is_pole(operation: Operation, roots: set[Operation]) -> bool:
    """Whether it divides by a root, and so has no value where that is zero."""
    divisor = operation.rhs if applies(operation, ew.divide) else None
    while view := made_by(divisor, broadcast, reshape):
        divisor = view.array
    return isinstance(divisor, Value) and divisor.operation in roots


class _Kink(NamedTuple):
    """A value varies as `slope * sqrt(square)`, where `square` is zero and has a derivative."""

    square: Operand
    slope: Operand


class _Kinks(Tangents):
    """The shadow of a value is the square of its kink, which is what stores, branches and loops hand on."""

    def __init__(self, active: set[Value], roots: set[Operation]) -> None:
        super().__init__(active, {})
        self._roots = roots
        self._kinks: dict[Value, _Kink] = {}

    def emit(self, operation: Operation) -> list[Operand]:
        if operation.regions or self.active.isdisjoint(operation.results):
            return super().emit(operation)
        if not is_elementwise(operation):
            is_read = not isinstance(operation, UpdateOperation)
            if (
                is_read
                and isinstance(operation, ArrayOperation)
                and (kink := self._kinks.get(operation.array))
            ):
                self._kinks[operation.result] = _Kink(*(self._viewed(operation, x) for x in kink))
            return super().emit(operation)
        (result,) = Rewriter.emit(self, operation)
        kinks = [_Kink(self._square_under(operation, result), 1)] if operation in self._roots else []
        for square, slopes in self._by_square(operation).items():
            if operation in self._roots:
                # At its own zero, the root's square accounts for the kinks of its operands.
                square = ew.where(ew.equal(result, 0), 0, square)
            slope, curvature = _along(operation, self.get(operation.args), slopes)
            kinks.append(_Kink(square, _finite(slope)))
            if not is_zero(curvature):
                # Subtracting a zero keeps the sign of one.
                term = ew.scale(square, ew.multiply(_finite(curvature), -0.5))
                result = conformed(ew.subtract(result, term), type_of(result))
        if len(kinks) == 1:
            self._kinks[operation.result] = kinks[0]
        if kinks and not ew.is_complex(result):
            squares = [ew.scale(square, ew.multiply(slope, slope)) for square, slope in kinks]
            self.define(self.shadow(operation.result), _like(reduce(ew.add, squares), result))
        return [result]

    def _viewed(self, view: Operation, x: Operand) -> Operand:
        _, *others = self.get(view.args)
        return bind(view.kind, x, *others, **view.attrs) if type_of(x).shape else x

    def _square_under(self, root: Operation, result: Operand) -> Operand:
        square = radicand(root)
        if square is not None:
            return ew.where(ew.equal(result, 0), self.get(square), 0)
        kinks = [self.get(self.shadow(x)) for x in root.args if self.moves(x)]
        whole = reduce(ew.add, kinks, sum_of_squares(self.get(root.args)))
        return ew.where(ew.equal(result, 0), whole, 0)

    def _by_square(self, operation: Operation) -> dict[Operand, dict[int, Operand]]:
        """For each root that the operands vary with, their slopes by position."""
        found: dict[Operand, dict[int, Operand]] = defaultdict(dict)
        for position, x in enumerate(operation.args):
            if isinstance(x, Value) and (x in self._kinks or self.moves(x)):
                square, slope = self._kinks.get(x) or _Kink(self.get(self.shadow(x)), 1)
                found[square][position] = slope
        return found


def _along(operation: Operation, args: tuple[Operand, ...], slopes: dict[int, Operand]) -> list[Operand]:
    """The first two derivatives of an elementwise operation, as its operands move at these rates."""
    params = {position: Value(type_of(args[position])) for position in slopes}
    operands = [params.get(position, x) for position, x in enumerate(args)]
    at, rates = [args[k] for k in slopes], [_like(slope, args[k]) for k, slope in slopes.items()]
    function = region_of(params.values(), lambda: [bind(operation.kind, *operands, **operation.attrs)])
    first = region_of(params.values(), lambda: push_forward(function, function.params, rates, [0])[1])
    (slope,), (curvature,) = push_forward(first, at, rates, [0])
    return [slope, curvature]


def _like(x: Operand, other: Operand) -> Operand:
    return broadcast(cast(x, to=type_of(other).element), type_of(other).shape)


def _finite(x: Operand) -> Operand:
    """Where the function is not smooth, the convention for the root's own slope decides."""
    return ew.where(ew.UFUNCS[np.isfinite](x), x, 0)

"""Inserts checks that stop a run at the first NaN or infinity that it makes out of other numbers.

y = log(x)    ->    y = log(x)
                    check(not (isnan(y) and not isnan(x)))
                    check(not (isinf(y) and isfinite(x)))
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from ssagraph.analysis.uses import User, users
from ssagraph.ir import Operand, Operation, Region, Value, is_literal
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import ensure
from ssagraph.ops.definition import Write, applies
from ssagraph.ops.foreign import leaves_of
from ssagraph.ops.formulas import scale_by_ratio
from ssagraph.ops.matrices import any_of

from .autodiff.activity import is_inexact
from .inlining import inline_calls
from .rewrite import Rewriter

_SCALINGS = ew.scale, scale_by_ratio


def with_finite_checks(region: Region) -> Region:
    region = inline_calls(region)
    return _Checking(_partials(region)).rebuild(region)


def _partials(region: Region) -> set[Value]:
    """The values that only serve as a factor of a scaling. They are judged by its product.

    A derivative rule may make an infinite one that a zero cotangent then beats.
    """
    uses = users(region)
    found: set[Value] = set()

    def is_judged_later(x: Value, user: User) -> bool:
        if isinstance(user, Region):
            return False
        return not found.isdisjoint(user.results) or (applies(user, *_SCALINGS) and user.lhs is not x)

    for operation in reversed(list(region.walk())):
        if operation.kind.is_elementwise and all(
            is_judged_later(operation.result, user) for user in uses[operation.result]
        ):
            found.add(operation.result)
    return found


class _Checking(Rewriter):
    def __init__(self, partials: set[Value]) -> None:
        super().__init__()
        self._partials = partials

    def emit(self, operation: Operation) -> list[Operand]:
        results, kind = super().emit(operation), operation.kind
        if operation.regions or kind.only_copies:
            return results
        if not self._partials.isdisjoint(operation.results):
            return results
        made, operands = list(filter(is_inexact, results)), self.get(self._origins(operation))
        if made and isinstance(kind, Write):
            x, index, value = self.get(operation.args)
            made, operands = [kind.overwritten(made[0], index)], [kind.overwritten(x, index), value]
        name = "a product" if kind in _SCALINGS else kind.name
        for result in made:
            for what, test, excuse in (("NaN", _is_nan, _is_nan), ("infinity", _is_infinite, _is_not_finite)):
                is_new = _is_new(result, operands, test, excuse, by_element=kind.is_elementwise)
                ensure(
                    ew.logical_not(is_new),
                    FloatingPointError,
                    f"{what} first appears in {name}, in this line or its derivative",
                )
        return results

    def _origins(self, operation: Operation) -> list[Operand]:
        """The numbers that an operation starts from, seen through the values that go unchecked."""
        found: dict[int, Operand] = {}
        pending, seen = list(leaves_of(operation.args)), set()
        while pending:
            x = pending.pop()
            if isinstance(x, Value) and x in self._partials and x.operation:
                pending += [] if x in seen else leaves_of(x.operation.args)
                seen.add(x)
            elif (isinstance(x, Value) or is_literal(x)) and is_inexact(x):
                found[id(x)] = x
        return list(found.values())


_Test = Callable[[Operand], Operand]
_is_nan, _is_infinite = ew.UFUNCS[np.isnan], ew.UFUNCS[np.isinf]


def _is_not_finite(x: Operand) -> Operand:
    return ew.logical_not(ew.UFUNCS[np.isfinite](x))


def _is_new(
    result: Operand, operands: Sequence[Operand], test: _Test, excuse: _Test, *, by_element: bool
) -> Operand:
    """Whether `test` holds somewhere in the result, where `excuse` holds for none of the operands."""
    summary: _Test = (lambda mask: mask) if by_element else any_of
    excused = reduce(ew.logical_or, [summary(excuse(x)) for x in operands], False)
    return any_of(ew.logical_and(summary(test(result)), ew.logical_not(excused)))

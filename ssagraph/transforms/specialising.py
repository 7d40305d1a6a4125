"""Moves literal operands into the function that is called, where they fold.

    function f(x, p) { return power(x, p) }         function f(x, p) { return multiply(x, x) }
    call(a, 2, callee=&f)                     ->    call(a, 2, callee=&f)

An operand qualifies if all the calls in a region agree on it. An exponent always does, since it decides
whether a power is a square or a root, which matters to derivatives.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ssagraph.analysis.calls import positions_in
from ssagraph.ir import Function, Operand, Region, Value, once_per_function, same, values_in
from ssagraph.ir.values import identity
from ssagraph.ops import elementwise as ew
from ssagraph.ops.calls import CallOperation, redirect
from ssagraph.ops.pointwise import cast

from .outlining import build_body
from .rewrite import Rewriter

POWERS = ew.power, ew.UFUNCS[np.float_power]


@dataclass(frozen=True)
class _Literals:
    """Operands by position. Equal numbers of different types, or zeros of different signs, differ."""

    key: object
    operands: dict[int, Operand] = field(compare=False)


def specialise(calls: Iterable[CallOperation]) -> None:
    """In place."""
    by_callee: defaultdict[Function, list[CallOperation]] = defaultdict(list)
    for operation in calls:
        by_callee[operation.callee].append(operation)
    for callee, sites in by_callee.items():
        columns = enumerate(zip(*(site.args for site in sites), strict=True))
        agreed = [k for k, column in columns if all(same(x, column[0]) for x in column)]
        positions = sorted({*agreed, *_exponents(callee)})
        for site in sites:
            if operands := {k: site.args[k] for k in positions if not isinstance(site.args[k], Value)}:
                redirect(site, _given(callee, _Literals(identity(tuple(operands.items())), operands)))


@once_per_function
def _given(function: Function, literals: _Literals) -> Function:
    """A parameter that is the size of another stays as it is, and so do the types."""
    body = function.body
    sizes = set(values_in([x.type.shape for x in (*body.params, *values_in(body.results))]))
    fixed = {body.params[k]: x for k, x in literals.operands.items() if body.params[k] not in sizes}
    if not fixed:
        return function
    return Function(
        function.name, build_body(body.params, lambda fresh: Rewriter(fresh | fixed).inline(body))
    )


@once_per_function
def _exponents(function: Function) -> tuple[int, ...]:
    return positions_in(_exponents_in(function.body), function.body.params)


def _exponents_in(body: Region) -> set[Value]:
    found: set[Value] = set()
    for operation in reversed(list(body.walk())):
        if isinstance(operation, CallOperation):
            found.update(values_in([operation.args[k] for k in _exponents(operation.callee)]))
        elif operation.kind in POWERS:
            found.update(values_in(operation.args[1]))
        elif (operation.kind is cast or operation.kind.is_view) and operation.result in found:
            found.update(values_in(operation.args[0]))
    return found

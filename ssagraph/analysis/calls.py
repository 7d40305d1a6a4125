"""What a caller may know about a function without looking into it again."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import TypeAlias

from ssagraph.ir import Function, Operand, Operation, Region, Value, once_per_function, type_of, values_in
from ssagraph.ops.calls import CallOperation, kinds_of
from ssagraph.ops.checks import check, raise_, undefined
from ssagraph.ops.foreign import Foreign
from ssagraph.ops.markers import reset
from ssagraph.ops.special import OfMath
from ssagraph.ops.unwinding import unwinding

from .dataflow import dependencies, reachable

# For each value, those that it is made from directly.
Needs: TypeAlias = dict[Value, list[Value]]


@once_per_function
def is_plain(function: Function) -> bool:
    """Whether its calls may stay calls. The passes take for granted that every other has been inlined.

    Its only effects are checks, and it has none of the ops that passes look for in the whole program.
    The sizes of its results are known before it runs, and no check inside is needed to make them valid:
    the caller allocates the results first.
    """
    for kind in kinds_of(function):
        is_sought = kind in (undefined, unwinding, reset) or isinstance(kind, (Foreign, OfMath))
        if is_sought or (kind.has_effect and kind not in (check, raise_)):
            return False
    body = function.body
    may_check_sizes = any(kind.has_effect for kind in kinds_of(function))
    known = values_in([x.type.shape for x in body.params]) if may_check_sizes else body.params
    return set(known).issuperset(values_in([type_of(x).shape for x in body.results]))


def reaches(operation: Operation, test: Callable[[Operation], bool]) -> bool:
    """Whether it passes `test`, or is a call that may reach an operation which does.

    The verdict on a function is remembered under `test`, so that must be the same object each time.
    """
    return _has(operation.callee, test) if isinstance(operation, CallOperation) else test(operation)


@once_per_function
def _has(function: Function, test: Callable[[Operation], bool]) -> bool:
    return any(reaches(operation, test) for operation in function.body.walk())


def expanded_size(region: Region) -> int:
    """How many operations it would have if all calls were inlined."""
    return sum(_expanded_size(op.callee) if isinstance(op, CallOperation) else 1 for op in region.walk())


@once_per_function
def _expanded_size(function: Function) -> int:
    return expanded_size(function.body)


def positions_in(found: Container[Value], operands: Sequence[Operand]) -> tuple[int, ...]:
    return tuple([k for k, x in enumerate(operands) if isinstance(x, Value) and x in found])


def params_behind(body: Region, roots: Iterable[Value], needs: Needs) -> tuple[int, ...]:
    return positions_in(reachable(roots, needs), body.params)


@once_per_function
def sources_of_results(function: Function, needs_of: Callable[[Region], Needs]) -> list[tuple[int, ...]]:
    """For each result, the positions of the parameters that it is made from, in the sense of `needs_of`."""
    body = function.body
    needs = needs_of(body)
    return [params_behind(body, values_in(result), needs) for result in body.results]


def needs_of_call(operation: CallOperation, needs_of: Callable[[Region], Needs]) -> Needs:
    """What `needs_of` would find between the operands and the results if the call were inlined."""
    rows = zip(operation.results, sources_of_results(operation.callee, needs_of), strict=True)
    return {result: values_in([operation.args[k] for k in positions]) for result, positions in rows}


def dependencies_through_calls(region: Region) -> Needs:
    """Like `dependencies`, but a result of a call is made only from the operands that reach it."""
    return dependencies(
        region, lambda call: needs_of_call(call, dependencies_through_calls) if is_plain(call.callee) else {}
    )

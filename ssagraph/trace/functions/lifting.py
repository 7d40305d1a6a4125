"""Whether a function may take as parameters the numbers that its calls give as constants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ssagraph.analysis.calls import params_behind
from ssagraph.analysis.dataflow import dependencies, dependents
from ssagraph.ir import Function, Operand, Region, Value, once_per_function, values_in
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.checks import check
from ssagraph.ops.definition import applies
from ssagraph.ops.elementwise import power
from ssagraph.trace.values.python_scalars import constants_might_spare


def relies_on(body: Region, constants: Sequence[Value], results: Sequence[Operand]) -> bool:
    """Whether anything but arithmetic would be lost, since these parameters are not known while tracing.

    That includes one of the `results` that the caller would otherwise have as a constant.
    """
    needs = dependencies(body)
    varying = dependents([x for x in (*body.params, *body.captures()) if x not in constants], needs)
    affected = dependents(constants, needs)
    decisions = [op.args[0] for op in body.walk() if op.regions]
    if not (affected - varying).isdisjoint(values_in(decisions)):
        return True
    return not varying.issuperset(values_in(results)) or not affected.isdisjoint(values_in([*_exact(body)]))


def _exact(body: Region) -> Iterator[object]:
    """The operands that are handled better, or more generally, if they are constants."""
    for operation in body.walk():
        yield [result.type.shape for result in operation.results]
        if isinstance(operation, CallOperation):
            yield [operation.args[k] for k in _exact_params(operation.callee)]
        elif applies(operation, check) and constants_might_spare(operation):
            yield operation.condition
        elif applies(operation, power):
            yield operation.rhs


@once_per_function
def _exact_params(function: Function) -> tuple[int, ...]:
    body = function.body
    return params_behind(body, values_in([*_exact(body)]), dependencies(body))

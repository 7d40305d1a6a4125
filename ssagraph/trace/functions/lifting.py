"""Whether a function may take as parameters the numbers that its calls give as constants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ssagraph.analysis.dataflow import dependencies, dependents
from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Region, Value, values_in
from ssagraph.ops.checks import check
from ssagraph.ops.definition import applies
from ssagraph.ops.elementwise import power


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
        if applies(operation, check) and isinstance(operation.error, (CompileError, OverflowError)):
            yield operation.condition
        elif applies(operation, power):
            yield operation.rhs

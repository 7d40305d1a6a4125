"""Decides which operands a function updates in their own buffers.

    function f(x, i) { return set_slice(x, [i], 1.0) }
    y = call(x, 0, callee=&f)        ->        y = call(x, 0, callee=&f, updates=[0])

Such a call is an update like any other: the caller makes a copy first, if it still needs the old value.
"""

from __future__ import annotations

from ssagraph.analysis.ownership import in_place_operands
from ssagraph.ir import Operand, Region, Value, type_of
from ssagraph.ops.control import IfOperation, LoopOperation

from .buffers import Plan


def updated_params(body: Region) -> dict[int, int]:
    """By position: the parameters that turn into results by updates alone, each with that result."""
    positions = {param: position for position, param in enumerate(body.params) if param.type.shape}
    updated: dict[int, int] = {}
    for position, result in enumerate(body.results):
        if (origin := _origin(result)) in positions and origin.type == type_of(result):
            updated.setdefault(positions[origin], position)
    return updated


def _origin(x: Operand) -> Operand:
    """The oldest array whose buffer it may have."""
    while isinstance(x, Value) and x.type.shape and (operation := x.operation):
        if isinstance(operation, IfOperation):
            earlier = [operation.then.results[operation.results.index(x)]]
        else:
            results = operation.finals if isinstance(operation, LoopOperation) else operation.results
            earlier = in_place_operands(operation)[results.index(x) :]
        if not earlier:
            break
        x = earlier[0]
    return x


def put_updates_first(plan: Plan) -> tuple[int, ...]:
    """Reorder the results of a planned function, in place. Gives the old position of each."""
    body, first = plan.program.body, list(plan.donated.values())
    order = (*first, *(k for k in range(len(body.results)) if k not in first))
    body.results = [body.results[k] for k in order]
    plan.donated = {param: result for result, param in enumerate(plan.donated)}
    return order

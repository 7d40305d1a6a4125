"""What a value will be in the call that is being traced. It is only a guess at where traps are best put."""

from __future__ import annotations

import numpy as np

from ssagraph.ir import Operand, Operation, Value, building, is_literal, map_values, values_in
from ssagraph.ops.calls import Call
from ssagraph.ops.control import IfOperation
from ssagraph.ops.foreign import Foreign

from .context import current_trace


def preview(value: Value) -> Operand | None:
    """None if that would take a loop, an effect or a call, or if the call may not get here."""
    trace = current_trace()
    if not trace.traps.is_on_track:
        return None
    known, params = trace.traps.previews, trace.open[0].scope.region.params
    for param, example in zip(params, trace.guards.inputs(trace.guards.examples), strict=False):
        known.setdefault(param, example if type(example) is np.ndarray or is_literal(example) else None)
    pending = [value]
    with building(None), np.errstate(all="ignore"):
        while pending:
            x = pending[-1]
            if x in known and not isinstance(known[x], Value):
                pending.pop()
            elif needed := [y for y in _sources(x, known) if y not in known or isinstance(known[y], Value)]:
                pending += needed
            else:
                known[x] = _computed(x, known)
    return known[value]


def _sources(x: Value, known: dict[Value, Operand]) -> list[Value]:
    """What `x` is made from, as far as that is known yet. A value in `known` may stand for another."""
    operation = x.operation
    if x in known or operation is None:
        return values_in([known.get(x)])
    if not isinstance(operation, IfOperation):
        return [] if operation.regions else values_in(operation.args)
    return values_in([operation.condition, _chosen(x, operation, known)])


def _chosen(x: Value, branch: IfOperation, known: dict[Value, Operand]) -> Operand | None:
    taken = known.get(branch.condition) if isinstance(branch.condition, Value) else branch.condition
    if taken is None or isinstance(taken, Value):
        return None
    return (branch.then if taken else branch.otherwise).results[branch.results.index(x)]


def _computed(x: Value, known: dict[Value, Operand]) -> Operand | None:
    operation = x.operation
    if x in known or isinstance(operation, IfOperation):
        source = _chosen(x, operation, known) if isinstance(operation, IfOperation) else known[x]
        return known[source] if isinstance(source, Value) else source
    if operation is None or not is_plain(operation) or any(known[y] is None for y in _sources(x, known)):
        return None
    try:
        results = operation.kind.run(*map_values(known.__getitem__, operation.args), **operation.attrs)
    except Exception:
        return None  # The call will have failed by then.
    return (results if isinstance(results, list) else [results])[operation.results.index(x)]


def is_plain(operation: Operation) -> bool:
    """Whether its kernel may be run while tracing."""
    kind = operation.kind
    is_call = isinstance(kind, (Call, Foreign))
    return not (operation.regions or kind.has_effect or is_call)

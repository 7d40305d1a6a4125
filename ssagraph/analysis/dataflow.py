"""Which values depend on which, across branches and loops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from ssagraph.ir import Operation, Region, Value, values_in
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import IfOperation, LoopOperation


def dependencies(
    region: Region, of_call: Callable[[CallOperation], dict[Value, list[Value]]] = lambda _: {}
) -> dict[Value, list[Value]]:
    """For each value defined in `region`, at any depth: the values that it is made from directly.

    Each result of a call is made from all its operands, unless `of_call` knows better.
    """
    needs: dict[Value, list[Value]] = {param: [] for param in region.params}
    for operation in region.walk():
        if isinstance(operation, IfOperation):
            for result, *yielded in zip(
                operation.results, operation.then.results, operation.otherwise.results, strict=True
            ):
                needs[result] = values_in([operation.condition, yielded])
        elif isinstance(operation, LoopOperation):
            needs[operation.counter] = values_in([operation.head, operation.proceed])
            needs.update({result: [operation.counter] for result in operation.results})
            for param, init, update, final in zip(
                operation.params, operation.inits, operation.updates, operation.finals, strict=True
            ):
                needs[param] = values_in([init, update])
                needs[final].append(param)
        else:
            needs.update(dict.fromkeys(operation.results, operation.operands))
            if isinstance(operation, CallOperation):
                needs.update(of_call(operation))
    for value, sources in needs.items():
        if Value in map(type, value.type.shape):
            sources += values_in(value.type.shape)
    return needs


def reachable(starts: Iterable[Value], edges: Mapping[Value, Sequence[Value]]) -> set[Value]:
    found = set(starts)
    pending = list(found)
    while pending:
        for value in edges.get(pending.pop(), ()):
            if value not in found:
                found.add(value)
                pending.append(value)
    return found


def dependents(starts: Iterable[Value], needs: Mapping[Value, Sequence[Value]]) -> set[Value]:
    """`starts`, and the values that are made from them."""
    users = defaultdict(list)
    for value, sources in needs.items():
        for source in sources:
            users[source].append(value)
    return reachable(starts, users)


def has_effect(operation: Operation) -> bool:
    return operation.kind.has_effect or any(op.kind.has_effect for x in operation.regions for op in x.walk())


def homes(region: Region) -> dict[Value, Region]:
    """The region that defines each value."""
    return {value: home for home in region.tree() for value in home.defined()}

"""Keeps the items of a list in one array from one loop to the next, so that no operation is left for each.

    a, b = for(n, [a, b]) (i, a, b) {             s = for(n, [stack([a, b])]) (i, s) {
      yield unstack(f(stack([a, b])))      ->       yield f(s)
    }                                             }
                                                  a, b = unstack(s)

Stacks that share items become parts of one, or a gradient would add up the shares of each item by itself.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ssagraph.analysis.uses import users
from ssagraph.ir import (
    INT,
    Function,
    Operand,
    Operation,
    Region,
    Shape,
    Span,
    Value,
    functions_in,
    once_per_function,
    same,
    type_of,
    values_in,
)
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import IfOperation, LoopOperation, for_
from ssagraph.ops.definition import WriteOperation, applies, bind, made_by
from ssagraph.ops.gathering import index_get
from ssagraph.ops.planning import empty
from ssagraph.ops.shapes import constant, is_zero
from ssagraph.ops.sizes import Linear
from ssagraph.ops.slicing import add_slice, set_slice, slice_, whole
from ssagraph.ops.stacking import StackOperation, UnstackOperation, stack, unstack

from .rewrite import Rewriter

_ARITHMETIC = ew.add, ew.subtract, ew.multiply, ew.divide


def has_stacks(region: Region) -> bool:
    return any(operation.kind in (stack, unstack) for operation in region.walk())


def keep_stacked(region: Region) -> bool:
    """In place. Returns whether it has left something for `simplify` to fold."""
    return has_stacks(region) and _keep_stacked(region)


def _keep_stacked(region: Region) -> bool:
    operations: list[Operation] = []
    has_changed = False
    for operation in region.operations:
        for nested in operation.regions:
            has_changed |= _keep_stacked(nested)
        before: list[Operation] = []
        after: list[Operation] = []
        if isinstance(operation, LoopOperation):
            for source, places in _yielded_whole(operation.updates, operation.params):
                before.append(_carry_stacked(operation, source, places, after))
        elif isinstance(operation, IfOperation):
            for arm in operation.regions:
                for source, places in _yielded_whole(arm.results, operation.results):
                    after.append(_yield_stacked(operation, source, places))
        operations += [*before, operation, *after]
        has_changed |= bool(after)
    region.operations = operations
    return _merge_stacks(region) or has_changed


def set_rows_once(region: Region, stacks: Sequence[Operand]) -> None:
    """In place. A loop that adds once to each row of zeros, as a gradient's does, sets the row instead."""
    for rows in stacks:
        loop, write = made_by(rows, for_), _write_of_each_row(rows)
        if loop is None or loop not in region.operations or write is None or write.kind is not add_slice:
            continue
        place, uses = loop.finals.index(rows), users(loop.body)
        param = loop.params[place]
        if is_zero(loop.inits[place]) and len(uses[param]) == len(uses[write.result]) == 1:
            write.mutate(set_slice)
            unfilled = Operation(empty, (rows.type.shape,), {"like": rows.type.element}, loop.location)
            region.operations.insert(region.operations.index(loop), unfilled)
            loop.inits = (*loop.inits[:place], unfilled.result, *loop.inits[place + 1 :])


def is_all_computed(rows: Operand) -> bool:
    """Whether each element is the result of arithmetic, and so none is just the one that was there."""
    write = _write_of_each_row(rows)
    return write is not None and (
        write.kind is add_slice or any(made_by(write.value, kind) for kind in _ARITHMETIC)
    )


def _write_of_each_row(rows: Operand) -> WriteOperation | None:
    """The only write of the loop that gives `rows`, if it goes to each whole row in turn."""
    loop, shape = made_by(rows, for_), type_of(rows).shape
    if loop is None or not same(loop.head, shape[0]):
        return None
    update = loop.updates[loop.finals.index(rows)]
    write = made_by(update, add_slice) or made_by(update, set_slice)
    if write is None or write.array is not loop.params[loop.finals.index(rows)]:
        return None
    row, *rest = write.index
    steps = (Linear.of(loop.counter), Linear.of(loop.head - 1) - loop.counter)
    is_whole = not isinstance(row, Span) and Linear.of(row) in steps and tuple(rest) == whole(shape[1:])
    return write if is_whole else None


def without_stacks(region: Region) -> Region:
    """A region with an operation for each item instead, also in its callees and its rules."""
    bodies = [region, *(function.body for function in functions_in(region))]
    return _Expansion().rebuild(region) if any(map(has_stacks, bodies)) else region


@once_per_function
def _expanded(function: Function) -> Function:
    return Function(function.name, without_stacks(function.body))


class _Expansion(Rewriter):
    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if operation.kind is stack:
            return stack.expand(*args)
        if operation.kind is unstack:
            return unstack.expand(*args, **operation.attrs)
        attrs = {key: _expanded(x) if isinstance(x, Function) else x for key, x in operation.attrs.items()}
        return bind(operation.kind.for_attributes(attrs), *args, **attrs)


def _yielded_whole(
    yielded: Sequence[Operand], receivers: Sequence[Value]
) -> list[tuple[UnstackOperation, list[Value]]]:
    """Each `unstack` whose items are all yielded and keep their types, with the values that receive them."""
    receiver_of = {
        x: receiver
        for x, receiver in zip(yielded, receivers, strict=True)
        if made_by(x, unstack) and x.type == receiver.type
    }
    own = set(receivers)
    return [
        (source, [receiver_of[item] for item in source.results])
        for source in dict.fromkeys(made_by(x, unstack) for x in receiver_of)
        if source and all(item in receiver_of for item in source.results)
        # Sizes stay where they are, ahead of their arrays.
        if own.isdisjoint(values_in(source.shapes)) and all(item.type != INT for item in source.results)
    ]


def _carry_stacked(
    loop: LoopOperation, source: UnstackOperation, params: list[Value], after: list[Operation]
) -> Operation:
    """Returns the `stack` that must go before the loop."""
    rows = dict(zip(loop.params, zip(loop.inits, loop.updates, loop.finals, strict=True), strict=True))
    inits, _, finals = zip(*map(rows.pop, params), strict=True)
    first = Operation(stack, (inits, source.array.type.shape[1:]), {}, loop.location)
    param, final = Value(source.array.type), Value(source.array.type, None, loop)
    rows[param] = first.result, source.array, final

    body, leading = loop.body, loop.kind.leading
    loop.inits, updates, kept = zip(*rows.values(), strict=True)
    body.params[1:], body.results[leading:], loop.results[leading:] = rows, updates, kept
    body.operations.insert(0, _defining(params, param, source))
    after.append(_defining(finals, final, source))
    return first


def _yield_stacked(branch: IfOperation, source: UnstackOperation, results: list[Value]) -> Operation:
    """Returns the `unstack` that must go after the branch."""
    for arm in branch.regions:
        yielded = dict(zip(branch.results, arm.results, strict=True))
        items = tuple(map(yielded.pop, results))
        arm.operations.append(Operation(stack, (items, source.array.type.shape[1:]), {}, branch.location))
        arm.results = [*yielded.values(), arm.operations[-1].result]
    branch.results = [*yielded, Value(source.array.type, None, branch)]
    return _defining(results, branch.results[-1], source)


def _defining(items: Sequence[Value], rows: Value, like: UnstackOperation) -> Operation:
    """An `unstack` of `rows` whose results are these existing values."""
    operation = Operation(unstack, (rows, like.shapes), like.attrs, like.location)
    operation.results = list(items)
    for item in items:
        item.operation = operation
    return operation


def _merge_stacks(region: Region) -> bool:
    """For stacks of the region's own parameters, wherever in it they stand."""
    order = {param: position for position, param in enumerate(region.params)}
    alike: dict[Shape, list[StackOperation]] = defaultdict(list)
    for operation in region.walk() if len(order) > 2 else ():
        if applies(operation, stack) and not values_in(operation.row):
            if all(isinstance(item, Value) and item in order for item in operation.items):
                alike[operation.row].append(operation)
    groups = [group for stacks in alike.values() for group in _overlapping(stacks)]
    for group in groups:
        items = sorted({item for part in group for item in part.items}, key=order.__getitem__)
        union = Operation(stack, (tuple(items), group[0].row), {}, group[0].location)
        region.operations[:0] = [union, *(new for part in group for new in _select(part, union))]
    return bool(groups)


def _overlapping(stacks: Sequence[StackOperation]) -> list[list[StackOperation]]:
    """The groups of two or more that shared items connect."""
    groups: list[tuple[set[Value], list[StackOperation]]] = []
    for operation in stacks:
        items, members = set(operation.items), [operation]
        for met in [group for group in groups if not group[0].isdisjoint(items)]:
            groups.remove(met)
            items, members = items | met[0], met[1] + members
        groups.append((items, members))
    return [members for _, members in groups if len(members) > 1]


def _select(part: StackOperation, union: Operation) -> list[Operation]:
    """Make `part` take its rows from `union`. Returns the operations that this needs."""
    place = {item: position for position, item in enumerate(union.operands)}
    positions, rest = [place[item] for item in part.items], whole(type_of(union.result).shape[1:])
    if positions == list(range(positions[0], positions[0] + len(positions))):
        part.mutate(slice_, (union.result, (Span(positions[0], len(positions)), *rest)))
        return []
    table = Operation(constant, (), {"value": np.array(positions)}, part.location)
    part.mutate(index_get, (union.result, (table.result, *rest)))
    return [table]

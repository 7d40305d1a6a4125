"""Emits regions, with their branches and loops."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from llvmlite import ir

from ssagraph.analysis.costs import BRIEF, MOST_CHUNKS, work
from ssagraph.analysis.independence import summing_steps
from ssagraph.analysis.ownership import arrays_in
from ssagraph.ir import Operation, Region, Value
from ssagraph.ops.control import LoopOp, LoopParts, for_, if_
from ssagraph.ops.planning import parallel
from ssagraph.ops.shapes import constant

from . import slots as memory
from . import threads
from .frames import Context, Frame, Place
from .instructions import (
    INT32,
    INT64,
    ONE,
    POINTER,
    ZERO,
    Hints,
    advise,
    copy_bytes,
    define,
    is_true,
    item,
    smaller,
    stack_slot,
)
from .operations import calls_back, emit_operation, is_inline
from .slots import Slots


def emit_region(frame: Frame, region: Region) -> None:
    _release(frame, region)
    for operation in region.operations:
        if operation.kind is if_:
            _branch(frame, operation)
        elif isinstance(operation.kind, LoopOp):
            _loop(frame, operation)
        else:
            emit_operation(frame, operation)
        _release(frame, operation)


def _release(frame: Frame, point: Operation | Region) -> None:
    for array in frame.unit.plan.releases[point]:
        frame.slots.of.pop(array, None)


def _branch(frame: Frame, operation: Operation) -> None:
    builder, slots, inherited = frame.builder, frame.slots, frame.unit.lineage.inherited
    variables, arrays, before = frame.variables(operation.results), arrays_in(operation.results), slots.of
    # Without an address, a result gets the slot in which the first arm leaves it.
    places: list[Place | None] = [
        frame.on_stack(x.type)
        if x not in inherited
        else None
        if inherited[x] in before
        else frame.get(inherited[x])
        for x in arrays
    ]
    with builder.if_else(is_true(builder, frame.scalar(operation.args[0]))) as arms:
        for arm, region in zip(arms, operation.regions, strict=True):
            with arm:
                slots.of = dict(before)
                emit_region(frame, region)
                yielded = arrays_in(region.results)
                pairs = zip(yielded, places, strict=True)
                places = [frame.move_to_slot(x, operation) if place is None else place for x, place in pairs]
                frame.assign(variables, operation.results, region.results)
                frame.hand_over(yielded, places, operation)
    for array, place in zip(arrays, places, strict=True):
        frame.put(array, place)
    frame.load(variables)


def _loop(frame: Frame, operation: Operation) -> None:
    parts, steady = LoopParts(operation), frame.unit.lineage.steady
    params, inits = arrays_in(parts.params), arrays_in(parts.inits)
    places: list[Place] = []
    for param, init in zip(params, inits, strict=True):
        place = frame.place(init) if param in steady else frame.on_stack(param.type)
        places.append(frame.move_to_slot(init, operation) if place is None else place)
    frame.hand_over(inits, places, operation)
    for param, place in zip(params, places, strict=True):
        frame.put(param, place)
    variables = frame.variables(operation.results)
    frame.assign(variables, parts.finals, parts.inits)

    pinned = [*arrays_in(parts.body.captures()), *(param for param in params if param in steady)]
    inner = list(_directly_in(parts.body))
    if operation.kind is for_ and not any(isinstance(op.kind, LoopOp) for op in inner):
        frame.unit.summing.update(summing_steps(parts))
    is_shared = operation.kind is parallel and not frame.is_chunk and steady.issuperset(parts.params)
    if is_shared and not any(map(calls_back, parts.body.walk())):
        _share_out(frame, operation)
    elif any(not frame.repeats or x in frame.slots.of for x in pinned) and any(map(_touches_elements, inner)):
        _outline(frame, operation, variables, pinned)
    else:
        _iterate(frame, operation, variables)
    for param, final, place in zip(params, arrays_in(parts.finals), places, strict=True):
        frame.slots.of.pop(param, None)
        frame.put(final, place)
    frame.load(variables)


def _directly_in(region: Region) -> Iterable[Operation]:
    """The operations of a region and of its branches, but not those of its loops."""
    for operation in region.operations:
        if operation.kind is if_:
            for arm in operation.regions:
                yield from _directly_in(arm)
        else:
            yield operation


def _touches_elements(operation: Operation) -> bool:
    if isinstance(operation.kind, LoopOp):
        return any(map(_touches_elements, _directly_in(operation.args[2])))
    return bool(arrays_in(operation.inputs)) and is_inline(operation)


def _iterate(frame: Frame, operation: Operation, variables: dict[Value, ir.Value]) -> None:
    """The loop itself. Its carried arrays are in place, and `variables` holds its scalar results.

    A loop that may run long goes in blocks, so that the checks for signals stay out of its innermost part.
    """
    builder, parts = frame.builder, LoopParts(operation)
    is_while, head = parts.proceed is not None, frame.scalar(parts.head)
    places = list(map(frame.place, arrays_in(parts.params)))
    carried = {
        p: variables[final] for p, final in zip(parts.params, parts.finals, strict=True) if final in variables
    }
    counter, proceed = stack_slot(builder, INT64, ZERO), stack_slot(builder, head.type, head)
    prices = [work(inner, math.inf) for inner in _directly_in(parts.body)]
    price = 1 + int(sum(x for x in prices if x <= BRIEF))  # The longer ones count their own work.
    is_watched = work(operation, math.inf) > BRIEF
    length = max(BRIEF // price, 1) if is_watched and max(prices, default=0) <= BRIEF else 1

    block, test, pause, after, body = map(
        builder.append_basic_block, ("block", "test", "pause", "after", "body")
    )
    builder.branch(block)
    builder.position_at_end(block)
    first, stop = builder.load(counter, typ=INT64), INT64(2**62) if is_while else head
    end = smaller(builder, stop, builder.add(first, INT64(length))) if length > 1 else stop
    builder.branch(test)

    builder.position_at_end(test)
    count = frame.values[parts.counter] = builder.load(counter, typ=INT64)
    goes_on = builder.icmp_signed("<", count, stop)
    if is_while:
        goes_on = is_true(builder, builder.load(proceed, typ=head.type))
        builder.store(count, variables[parts.count])
    within = builder.icmp_signed("<", count, end)
    builder.cbranch(builder.and_(goes_on, within) if is_while else within, body, pause)

    builder.position_at_end(body)
    frame.load(carried)
    repeated, frame.repeats = frame.repeats, True
    emit_region(frame, parts.body)
    frame.repeats = repeated
    frame.assign(carried, parts.params, parts.updates)
    frame.hand_over(arrays_in(parts.updates), places, operation)
    builder.store(builder.add(count, ONE, flags=["nsw"]), counter)
    if is_while:
        builder.store(frame.scalar(parts.proceed), proceed)
    if is_watched and length == 1:
        threads.spend(builder, frame.context.watch, INT64(price))
    advise(
        builder.branch(test),
        body,
        parts.head if length == 1 and type(parts.head) is int else None,
        Hints(unrolled=8),
    )

    builder.position_at_end(pause)
    if length > 1:
        threads.spend(builder, frame.context.watch, builder.mul(builder.sub(count, first), INT64(price)))
        builder.cbranch(goes_on, block, after)
    else:
        builder.branch(after)
    builder.position_at_end(after)


def _callee(frame: Frame, name: str, passed: Sequence[ir.Value]) -> tuple[Frame, list[ir.Value]]:
    """A function that takes a context and then values like `passed`. No two of its addresses alias."""
    types = [POINTER] * len(frame.context) + [x.type for x in passed]
    builder = define(frame.builder.module, name, INT32, types, noalias=True)
    builder.function.attributes.add("noinline")
    context, rest = (
        Context(*builder.function.args[: len(frame.context)]),
        builder.function.args[len(frame.context) :],
    )
    callee = Frame(frame.unit, builder, context, Slots(builder, context.table))
    callee.repeats, callee.is_chunk = True, frame.is_chunk
    return callee, list(rest)


def _needs(operation: Operation) -> list[Value]:
    parts = LoopParts(operation)
    head = [parts.head] if isinstance(parts.head, Value) else []
    # Wherever they stand, constants come in through the program's entry.
    constants = [inner.result for inner in parts.body.walk() if inner.kind is constant]
    return list(dict.fromkeys([*head, *parts.body.captures(), *arrays_in(parts.params), *constants]))


def _outline(
    frame: Frame, operation: Operation, variables: dict[Value, ir.Value], pinned: list[Value]
) -> None:
    """Run a loop in a function of its own, so that LLVM knows the arrays that stay in place to be apart."""
    builder, slots = frame.builder, frame.slots
    moving = {
        x: slots.of[x] for x in arrays_in(operation.args[2].params) if x in slots.of and x not in pinned
    }
    needs = [x for x in _needs(operation) if x not in moving]
    passed = [*map(frame.get, needs), *variables.values()]
    callee, received = _callee(frame, "loop", passed)
    callee.values.update(zip(needs, received, strict=False))
    callee.slots.of = dict(moving)
    callee.slots.reserved = slots.reserved | set(slots.of.values()) - set(moving.values())
    _iterate(callee, operation, dict(zip(variables, received[len(needs) :], strict=True)))
    callee.builder.ret(INT32(0))
    slots.count = max(slots.count, callee.slots.count)
    status = builder.call(callee.builder.function, [*frame.context, *passed])
    with builder.if_then(is_true(builder, status), likely=False):
        builder.ret(status)


def _share_out(frame: Frame, operation: Operation) -> None:
    """Run the iterations on the team. Each has slots of its own, and a row for its status and details."""
    builder, parts, needs = frame.builder, LoopParts(operation), _needs(operation)
    passed = list(map(frame.get, needs))
    callee, received = _callee(frame, "chunk", [ZERO, *passed])
    callee.is_chunk = True
    callee.values.update(zip([parts.counter, *needs], received, strict=True))
    known_failures = len(frame.unit.failures)
    emit_region(callee, parts.body)
    callee.builder.ret(INT32(0))
    words = max((len(failure.args) for failure in frame.unit.failures[known_failures:]), default=0)
    row = ir.ArrayType(INT64, 1 + words)
    rows = stack_slot(builder, ir.ArrayType(row, MOST_CHUNKS))

    def task(builder: ir.IRBuilder, watch: ir.Value, chunk: ir.Value, received: list[ir.Value]) -> None:
        table, own_row = memory.new_table(builder, callee.slots.count), item(builder, received[0], chunk, row)
        context = Context(table, item(builder, own_row, 1, INT64), watch, POINTER(None))
        status = builder.call(callee.builder.function, [*context, chunk, *received[1:]])
        builder.store(status, own_row)
        memory.free_table(builder, table, callee.slots.count)
        builder.ret(status)

    chunks = frame.scalar(parts.head)
    outcome = threads.run_chunks(builder, frame.context.watch, chunks, [rows, *passed], task)
    with builder.if_then(builder.icmp_signed("<", outcome, chunks), likely=False):
        failed = item(builder, rows, outcome, row)
        copy_bytes(builder, frame.context.details, item(builder, failed, 1, INT64), INT64(8 * words))
        builder.ret(builder.load(failed, typ=INT32))

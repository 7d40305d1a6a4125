"""Gives a kernel a function of its own, and calls that: once, or in chunks on the threads.

The function returns a status: 0, `threads.INTERRUPTED`, or 1 if the kernel had no memory.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from llvmlite import ir

from ssagraph.analysis.costs import BRIEF, MOST_CHUNKS, bound, chunk_work, space, volume, weight, work
from ssagraph.analysis.ownership import arrays_in, root_of
from ssagraph.ir import Operation, Span, is_literal
from ssagraph.ops.gathering import Scatter
from ssagraph.ops.planning import fused
from ssagraph.ops.reductions import Reduction
from ssagraph.ops.slicing import SliceWrite, slice_, span_shape

from . import threads
from .frames import Frame
from .instructions import INT32, INT64, ONE, POINTER, ZERO, define, larger, product, smaller
from .loops import Loops, Range
from .schedule import Schedule

# Chunks of an innermost loop start at multiples of the one. In each of many rows they span the other.
_ALIGNMENT, _NARROWEST = 16, 256
# A call that may do more work than this checks for signals on its way.
_LONG = 4 * BRIEF

# Takes the loops, the arguments, and the part of the split axis. Gives whether the kernel failed.
Emitter = Callable[[Loops, list[ir.Value], dict[int, Range]], "ir.Value | None"]


def launch(
    frame: Frame, operation: Operation, plan: Schedule, arguments: list[ir.Value], emit: Emitter
) -> ir.Value | None:
    """Returns whether the kernel failed, if it can."""
    most_work, shape = work(operation, math.inf), space(operation)
    split = plan.split if not frame.is_chunk and most_work >= 2 * chunk_work(frame.repeats) else None
    longest = (
        1 if split is None else volume(shape, math.inf) if plan.is_flat else bound(shape[split], math.inf)
    )
    chunks = min(longest, MOST_CHUNKS) if plan.order[:1] == [split] else 1
    is_watched = most_work > chunks * _LONG and not (plan.is_light and _is_one_pass(operation))

    # Only the arguments of a function can be declared not to alias.
    types = [POINTER, *(x.type for x in arguments), *[INT64] * (0 if split is None else 2)]
    builder = define(
        frame.builder.module, f"kernel.{root_of(operation).kind.name}", INT32, types, noalias=True
    )
    watch, *params = builder.function.args
    loops = Loops(builder, watch if is_watched else None, weight(operation))
    parts = {} if split is None else {split: Range(params[-2], params[-1], longest)}
    failed = emit(loops, params[: len(arguments)], parts)
    builder.ret(INT32(0) if failed is None else builder.zext(failed, INT32))
    kernel = _merged(frame, builder.function)

    def call(builder: ir.IRBuilder, watch: ir.Value, passed: list[ir.Value]) -> ir.Value:
        status = builder.call(kernel, [watch, *passed])
        if is_watched:
            with builder.if_then(builder.icmp_signed("<", status, INT32(0)), likely=False):
                builder.ret(status)
        return status

    amount = product(frame.builder, [INT64(weight(operation)), *map(frame.scalar, shape)])
    if split is not None:
        _call_in_chunks(frame, operation, plan, amount, arguments, call)
        return None
    if most_work > BRIEF:
        threads.spend(frame.builder, frame.context.watch, amount)
    status = call(frame.builder, frame.context.watch, arguments)
    return None if failed is None else frame.builder.icmp_signed(">", status, INT32(0))


def _is_one_pass(operation: Operation) -> bool:
    """Whether it only streams through arrays that are in memory, which then bounds its steps."""
    stored = arrays_in([operation.inputs, operation.results])
    shapes = [x.type.shape for x in stored]
    for member in operation.args[0].operations if operation.kind is fused else [operation]:
        kind = member.kind
        if kind is slice_ or isinstance(kind, SliceWrite):
            x, index = member.args[:2]
            if x in stored and all(
                is_literal(span.step) and span.step for span in index if type(span) is Span
            ):
                shapes.append(span_shape(index))
        elif not (kind.is_view or kind.is_by_element or isinstance(kind, (Reduction, Scatter))):
            return False
    return space(operation) in shapes


def _merged(frame: Frame, kernel: ir.Function) -> ir.Function:
    """The first kernel of the module that has the same text."""
    kernel.attributes.add("noinline")
    first = frame.unit.kernels.setdefault(str(kernel).replace(kernel.name, "", 1), kernel)
    if first is not kernel:
        del kernel.module.globals[kernel.name]
    return first


def _call_in_chunks(
    frame: Frame,
    operation: Operation,
    plan: Schedule,
    amount: ir.Value,
    arguments: list[ir.Value],
    call: Callable[[ir.IRBuilder, ir.Value, list[ir.Value]], ir.Value],
) -> None:
    """The number of chunks depends on the sizes alone, and never on the threads."""
    assert plan.split is not None
    builder, sizes = frame.builder, list(map(frame.scalar, space(operation)))
    extent = product(builder, sizes) if plan.is_flat else sizes[plan.split]
    is_innermost = (
        volume(space(operation)[axis] for axis in plan.order[plan.order.index(plan.split) + 1 :]) == 1
    )
    wanted = builder.udiv(amount, INT64(chunk_work(frame.repeats)))
    if is_innermost and plan.split != plan.order[0]:
        wanted = smaller(builder, wanted, smaller(builder, builder.udiv(extent, INT64(_NARROWEST)), INT64(4)))
    even = builder.and_(smaller(builder, smaller(builder, wanted, extent), INT64(MOST_CHUNKS)), INT64(-2))
    chunks = larger(builder, even, ONE)

    def task(builder: ir.IRBuilder, watch: ir.Value, chunk: ir.Value, received: list[ir.Value]) -> None:
        *passed, extent, chunks, amount = received
        ends = [builder.udiv(builder.mul(extent, k), chunks) for k in (chunk, builder.add(chunk, ONE))]
        if is_innermost:
            rounded = (
                builder.and_(builder.add(end, INT64(_ALIGNMENT - 1)), INT64(-_ALIGNMENT)) for end in ends
            )
            ends = [smaller(builder, end, extent) for end in rounded]
        call(builder, watch, [*passed, *ends])
        threads.spend(builder, watch, builder.udiv(amount, chunks))
        builder.ret(INT32(0))

    with builder.if_else(builder.icmp_signed("==", chunks, ONE)) as (small, large):
        with small:
            call(builder, frame.context.watch, [*arguments, ZERO, extent])
            threads.spend(builder, frame.context.watch, amount)
        with large:
            threads.run_chunks(
                builder, frame.context.watch, chunks, [*arguments, extent, chunks, amount], task
            )

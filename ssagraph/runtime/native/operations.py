"""Emits an operation that has no control flow: a check, a kernel, or a call back to NumPy."""

from __future__ import annotations

import math

from llvmlite import ir

from ssagraph.ir import Operation
from ssagraph.ops.checks import check, fits, raise_
from ssagraph.ops.elementwise import add
from ssagraph.ops.planning import empty
from ssagraph.ops.shapes import constant, reshape
from ssagraph.ops.slicing import append
from ssagraph.ops.warning import warn
from ssagraph.passes.costs import BRIEF, MOST_CHUNKS, bound, chunk_work, space, volume, weight, work
from ssagraph.passes.ownership import arrays_in, root_of, taken_over

from . import team
from .abi import CELL
from .callbacks import emit_call, emit_copy, emit_report, inputs_of
from .elements import Elements
from .frames import TINY, Frame, llvm_type
from .instructions import BIT, INT32, INT64, ONE, ZERO, Hints, define, is_true, item, larger, product, smaller
from .kernels import emit_kernel, has_lowering
from .schedule import Schedule, schedule

# Chunks of an innermost loop start at multiples of the one. In each of many rows they span the other.
_ALIGNMENT, _NARROWEST = 16, 256
_MOST_UNROLLED = 16
_WITHOUT_KERNEL = check, raise_, warn, fits, constant


def emit_operation(frame: Frame, operation: Operation) -> None:
    kind, builder = operation.kind, frame.builder
    if kind is check:
        condition, *details = map(frame.scalar, operation.args)
        frame.fail_if(builder.not_(is_true(builder, condition)), operation, details)
    elif kind is raise_:
        frame.fail_if(BIT(1), operation)
    elif kind is warn:
        _warn(frame, operation)
    elif kind is fits:
        overflowing = getattr(builder, f"s{operation.attrs['of']}_with_overflow")
        overflows = builder.extract_value(overflowing(*map(frame.scalar, operation.args)), 1)
        frame.values[operation.result] = builder.zext(builder.not_(overflows), llvm_type(operation.result))
    elif operation in frame.unit.summing:
        terms = [
            Elements(builder, frame.values).at(x, (), operation.result.type.dtype) for x in operation.args
        ]
        frame.values[operation.result] = (builder.fadd if kind is add else builder.fsub)(
            *terms, flags=["reassoc"]
        )
    elif kind is not constant:
        (_compute if has_lowering(operation) else _call_back)(frame, operation)


def calls_back(operation: Operation) -> bool:
    is_control = bool(operation.regions) and root_of(operation) is operation
    return not (is_control or operation.kind in _WITHOUT_KERNEL or has_lowering(operation))


def is_inline(operation: Operation) -> bool:
    """Whether a kernel is too small for a function of its own."""
    count = volume(shape := space(operation), math.inf)
    return count <= min(_MOST_UNROLLED, TINY) or (count <= TINY and all(bound(size) <= 4 for size in shape))


def _place_results(frame: Frame, operation: Operation) -> None:
    reused = arrays_in(taken_over(operation))
    for result, array in zip(operation.results, reused, strict=False):
        if root_of(operation).kind is append:
            frame.move_to_slot(array, operation)
        frame.put(result, frame.place(array))
        frame.slots.of.pop(array, None)
    if root_of(operation).kind is append:
        frame.reserve(operation.result, operation, keep=True)
    for result in arrays_in(operation.results[len(reused) :]):
        frame.allocate(result, operation)


def _call_back(frame: Frame, operation: Operation) -> None:
    builder, callbacks = frame.builder, frame.unit.callbacks
    inputs = list(map(frame.get, inputs_of(operation)))
    raised, mailbox = emit_call(builder, frame.context.host_cells, len(callbacks), inputs)
    callbacks.append(operation)
    frame.fail_if(raised, operation)
    given = {
        r: builder.load(item(builder, mailbox, k, CELL), typ=llvm_type(r))
        for k, r in enumerate(operation.results)
    }
    frame.values.update({result: scalar for result, scalar in given.items() if not result.type.shape})
    _place_results(frame, operation)
    for result in arrays_in(operation.results):
        emit_copy(builder, frame.get(result), given[result], frame.bytes(result))


def _warn(frame: Frame, operation: Operation) -> None:
    """It is reported as a failure is, and the run goes on unless that raises. So it needs no `Host`."""
    builder, (count, *values) = frame.builder, map(frame.scalar, operation.args)
    with builder.if_then(is_true(builder, count), likely=False):
        details = [builder.zext(count, INT64), *values]
        for position, detail in enumerate(details):
            builder.store(detail, item(builder, frame.context.details, position, INT64))
        status = len(frame.unit.failures) + 1
        raised = emit_report(builder, frame.context.host_cells, status, frame.context.details, len(details))
        frame.fail_if(raised, operation)


def _compute(frame: Frame, operation: Operation) -> None:
    root, reused = root_of(operation), arrays_in(taken_over(operation))
    _place_results(frame, operation)
    if operation.kind is empty or (reused and operation.kind is reshape):
        return
    variables = frame.variables(operation.results)
    inputs = [x for x in dict.fromkeys(operation.inputs) if x not in reused]
    arguments = [variables.get(x) or frame.get(x) for x in (*operation.results, *inputs)]

    def emit(builder: ir.IRBuilder, params: list[ir.Value], *part: ir.Value) -> ir.Value | None:
        known = dict(zip([*root.results, *inputs], params, strict=True))
        known.update(zip(reused, params, strict=False))
        return emit_kernel(Elements(builder, known, plan, part), root)

    plan = schedule(operation)
    if is_inline(operation):
        # With constant positions, arrays on the stack become registers.
        plan = plan._replace(hints=Hints(unrolled=_MOST_UNROLLED))
        failed = emit(frame.builder, arguments)
    else:
        is_split = (
            plan.split is not None
            and not frame.is_chunk
            and work(operation, math.inf) >= 2 * chunk_work(frame.repeats)
        )
        # Only the arguments of a function can be declared not to alias.
        types = [x.type for x in arguments] + [INT64] * 2 * is_split
        builder = define(frame.builder.module, f"kernel.{root.kind.name}", BIT, types, noalias=True)
        params = list(builder.function.args)
        can_fail = emit(builder, params[: len(arguments)], *params[len(arguments) :])
        builder.ret(BIT(0) if can_fail is None else can_fail)
        kernel = _shared(frame, builder.function)
        outcome = _run_kernel(frame, operation, kernel, arguments, plan if is_split else None)
        failed = None if can_fail is None else outcome
    if failed is not None:
        frame.fail_if(failed, operation)
    frame.load(variables)


def _shared(frame: Frame, kernel: ir.Function) -> ir.Function:
    kernel.attributes.add("noinline")
    first = frame.unit.kernels.setdefault(str(kernel).replace(kernel.name, "", 1), kernel)
    if first is not kernel:
        del kernel.module.globals[kernel.name]
    return first


def _run_kernel(
    frame: Frame, operation: Operation, kernel: ir.Function, arguments: list[ir.Value], plan: Schedule | None
) -> ir.Value | None:
    """With a schedule, in chunks. Their number depends on the sizes alone, and never on the threads."""
    builder, sizes = frame.builder, list(map(frame.scalar, space(operation)))
    amount = product(builder, [INT64(weight(operation)), *sizes])
    if plan is None or plan.split is None:
        if work(operation, math.inf) > BRIEF and frame.repeats:
            team.spend(builder, frame.context.watch, amount)
        return builder.call(kernel, arguments)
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
        builder.call(kernel, [*passed, *ends])
        team.spend(builder, watch, builder.udiv(amount, chunks))
        builder.ret(INT32(0))

    with builder.if_else(builder.icmp_signed("==", chunks, ONE)) as (small, large):
        with small:
            builder.call(kernel, [*arguments, ZERO, extent])
            team.spend(builder, frame.context.watch, amount)
        with large:
            team.run_chunks(builder, frame.context.watch, chunks, [*arguments, extent, chunks, amount], task)
    return None

"""Emits blocks, with their branches and loops."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ssagraph.analysis.nests.lanes import Varying
from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir import Operation
from ssagraph.ir.nests import (
    Allocate,
    Block,
    Call,
    Check,
    Choose,
    Compute,
    If,
    Load,
    Loop,
    Poll,
    Resize,
    Return,
    Scalar,
    Statement,
    Storage,
    Store,
    Swap,
    dtype_of,
    walk,
)
from ssagraph.loops.building.arithmetic import identity
from ssagraph.loops.costs import price
from ssagraph.ops.definition import DIVISION
from ssagraph.ops.pointwise import Pointwise

from . import scalar, threads
from .accesses import across_lanes, combined, emit_load, emit_store, store_element
from .frames import Frame, Lanes
from .instructions import (
    BIT,
    INT32,
    INT64,
    ONE,
    ZERO,
    counted_loop,
    declare,
    is_true,
    smaller,
    stack_slot,
    trailing_zeros,
)
from .outlining import emit_in_function, emit_on_threads, gains_from_function
from .routines import emit_call
from .scalar.vectors import filled, lane_bits
from .segments import Segment, segmented

# An arm of no more statements runs under its mask even if all lanes are off.
_SHORT_ARM = 12
# What a poll counts if each lane has done another amount.
_SOME_WORK = 1 << 10


def can_inline(operation: Operation) -> bool:
    """False for an elementwise op that NumPy's own vectorised loop does faster than a call per element."""
    kind = operation.kind
    return not isinstance(kind, Pointwise) or scalar.is_inline(kind.name, kind.dtypes(*operation.args))


def emit_block(frame: Frame, block: Block) -> None:
    _emit_whole(frame, block if frame.lanes else segmented(block, frame.unit.chosen, frame.unit.machine))


def _emit_whole(frame: Frame, block: Block) -> None:
    own = {statement.buffer.storage for statement in block if isinstance(statement, Allocate)}
    last_uses = {x: statement for statement in block if own for x in statement.summary.touches if x in own}
    for statement in block:
        _emit(frame, statement)
        for storage in statement.summary.touches if own else ():
            if last_uses.get(storage) is statement and not isinstance(statement, Return):
                frame.release(storage)


def _emit(frame: Frame, statement: Statement) -> None:
    builder = frame.builder
    match statement:
        case Compute():
            _compute(frame, statement)
        case Load():
            emit_load(frame, statement)
        case Store():
            emit_store(frame, statement)
        case If():
            _branch(frame, statement)
        case Segment():
            emit_in_function(frame, statement, partial(_segment, builder.function.effort))
        case Loop(is_parallel=True):
            emit_on_threads(frame, statement, emit_block)
        case Loop() if gains_from_function(frame, statement):
            emit_in_function(frame, statement, _loop)
        case Loop():
            _loop(frame, statement)
        case Allocate(buffer, origin):
            frame.allocate(buffer, origin)
        case Resize(buffer, origin):
            frame.reserve(buffer, origin, keep=True)
        case Swap(first, second):
            frame.slots.swap(builder, first.storage, second.storage)
        case Choose(buffer, condition, then, otherwise):
            pointers = frame.pointer(then), frame.pointer(otherwise)
            frame.addresses[buffer.storage] = builder.select(
                is_true(builder, frame.scalar(condition)), *pointers
            )
        case Check():
            _check(frame, statement)
        case Call():
            emit_call(frame, statement)
        case Poll(work):
            threads.spend(
                builder, frame.context.watch, INT64(_SOME_WORK) if frame.varies(work) else frame.scalar(work)
            )


def _compute(frame: Frame, statement: Compute) -> None:
    builder, op, result = frame.builder, statement.op, statement.result
    operands = list(map(frame.vector if frame.varies(result) else frame.scalar, statement.arguments))
    dtypes = [*map(dtype_of, statement.arguments), result.dtype]
    if op == "cast":
        frame.values[result] = scalar.cast(builder, operands[0], *dtypes)
    elif op.startswith("fits_"):
        type_, lanes = operands[0].type, scalar.lanes_of(operands[0].type)
        name = f"llvm.s{op.removeprefix('fits_')}.with.overflow.{type_.intrinsic_name}"
        pair = ir.LiteralStructType([type_, BIT if lanes == 1 else ir.VectorType(BIT, lanes)])
        overflows = builder.extract_value(
            builder.call(declare(builder.module, name, pair, type_, type_), operands), 1
        )
        fits = builder.xor(overflows, filled(overflows.type, 1))
        frame.values[result] = builder.zext(fits, scalar.llvm_type(result.dtype, lanes))
    else:
        frame.values[result] = scalar.apply(builder, op, operands, dtypes)


def _lanes_where(frame: Frame, condition: Scalar, relation: str = "!=") -> ir.Value:
    """The mask of the lanes that are on, and in which the condition holds; or with `==`, fails."""
    flags = frame.vector(condition)
    return _within_mask(frame, frame.builder.icmp_unsigned(relation, flags, filled(flags.type, 0)))


def _within_mask(frame: Frame, bits: ir.Value) -> ir.Value:
    mask = frame.lanes and frame.lanes.mask
    return frame.builder.select(mask, bits, filled(bits.type, 0)) if mask else bits


def _check(frame: Frame, check: Check) -> None:
    builder = frame.builder
    if frame.lanes is None or not any(map(frame.varies, check.operands)):
        failed = builder.not_(is_true(builder, frame.scalar(check.condition)))
        return frame.fail_if(failed, check.origin, list(map(frame.scalar, check.details)))
    failing = _lanes_where(frame, check.condition, "==")
    with builder.if_then(scalar.any_lane(builder, failing), likely=False), frame.nested():
        first = trailing_zeros(builder, lane_bits(builder, failing))
        return frame.fail(
            check.origin, [builder.extract_element(frame.vector(x), first) for x in check.details]
        )


def _branch(frame: Frame, branch: If) -> None:
    builder, lanes = frame.builder, frame.lanes
    if lanes is None or not frame.varies(branch.condition):
        with builder.if_else(is_true(builder, frame.scalar(branch.condition))) as arms:
            for arm, block in zip(arms, branch.blocks, strict=True):
                with arm, frame.nested():
                    emit_block(frame, block)
        return
    for relation, block in zip(("!=", "=="), branch.blocks, strict=True):
        if block:
            mask = _lanes_where(frame, branch.condition, relation)
            is_needed = BIT(1) if _is_harmless(block, lanes.varying) else scalar.any_lane(builder, mask)
            with builder.if_then(is_needed), frame.nested(lanes._replace(mask=mask)):
                emit_block(frame, block)


def _is_harmless(block: Block, varying: Varying) -> bool:
    """Whether it is quick, and touches no memory, when all lanes are off."""

    def is_masked(x: Load | Store) -> bool:
        if x.buffer.storage in varying.private or x.buffer.storage in varying.totals:
            return not x.subscripts
        return varying.stride(x) == 1

    statements = list(walk(block))
    return len(statements) <= _SHORT_ARM and all(
        is_masked(x) if isinstance(x, (Load, Store)) else isinstance(x, (Compute, If)) and price(x) < DIVISION
        for x in statements
    )


def _loop(frame: Frame, loop: Loop) -> None:
    if loop in frame.unit.worth_optimising:
        frame.builder.function.effort = ir.Effort.FULL
    if loop.lanes > 1:
        _vector_loop(frame, loop)
    elif loop.proceed or frame.varies(loop.count):
        _open_ended_loop(frame, loop)
    else:
        steps = counted_loop(frame.builder, frame.scalar(loop.count), may_unroll=frame.may_unroll(loop))
        with steps as frame.values[loop.counter], frame.nested():
            emit_block(frame, loop.body)


def _segment(effort: ir.Effort, frame: Frame, segment: Loop) -> None:
    frame.builder.function.effort = effort
    _emit_whole(frame, segment.body)


def _open_ended_loop(frame: Frame, loop: Loop) -> None:
    """In lanes, it goes on until every lane has stopped."""
    builder, lanes = frame.builder, frame.lanes
    counter = stack_slot(builder, INT64, ZERO)
    width = lanes.width if lanes else 1
    with builder.loop() as test, frame.nested():
        after, body = map(builder.append_basic_block, ("after", "body"))
        step = frame.values[loop.counter] = builder.load(counter, typ=INT64)
        if loop.proceed:
            flags = builder.load(
                frame.base(loop.proceed.storage), typ=scalar.llvm_type(loop.proceed.dtype, width)
            )
            goes_on = builder.icmp_unsigned("!=", flags, filled(flags.type, 0))
        else:
            goes_on = builder.icmp_signed("<", scalar.splat(builder, step, width), frame.vector(loop.count))
        mask = _within_mask(frame, goes_on)
        builder.cbranch(scalar.any_lane(builder, mask) if lanes else goes_on, body, after)
        builder.position_at_end(body)
        if lanes and frame.varies(loop.count):
            lanes = lanes._replace(in_range=mask, is_whole=None)
        with frame.nested(lanes and lanes._replace(mask=mask)):
            emit_block(frame, loop.body)
        builder.store(builder.add_nsw(step, ONE), counter)
        builder.branch(test)
    builder.position_at_end(after)


def _vector_loop(frame: Frame, loop: Loop) -> None:
    """The interior takes as many whole vectors as it can, and the body takes the others."""
    builder, varying, interior = frame.builder, Varying(loop), loop.interior
    wide, count, position = (
        loop.lanes * loop.interleave,
        frame.scalar(loop.count),
        stack_slot(builder, INT64, ZERO),
    )
    partials: dict[int, dict[Storage, ir.Value]] = {
        width: {
            storage: stack_slot(
                builder, scalar.llvm_type(store.buffer.dtype, width), _neutral(frame, store, width)
            )
            for storage, store in varying.totals.items()
        }
        for width in sorted({loop.lanes, wide or loop.lanes})
    }

    def emit_vector(block: Block, step: ir.Value, width: int, *, is_whole: bool) -> None:
        frame.values[loop.counter], lanes = step, Lanes(width, varying, None, partials[width])
        if not is_whole:
            left = builder.trunc(smaller(builder, builder.sub(count, step), INT64(width)), INT32)
            numbers = ir.VectorType(INT32, width)(list(range(width)))
            mask = builder.icmp_signed("<", numbers, scalar.splat(builder, left, width))
            is_full = None if interior else builder.icmp_signed("==", left, INT32(width))
            lanes = lanes._replace(mask=mask, in_range=mask, is_whole=is_full)
        with frame.nested(lanes):
            emit_block(frame, block)
        builder.store(builder.add_nsw(step, INT64(width)), position)

    def emit_interior(start: ir.Value) -> None:
        assert interior is not None
        stop = frame.scalar(interior.stop - (wide - 1))
        steps = counted_loop(builder, stop, start, wide, may_unroll=frame.may_unroll(loop))
        with frame.nested(), steps as step:
            emit_vector(interior.body, step, wide, is_whole=True)

    is_even = loop.count.constant is not None and loop.count.offset % loop.lanes == 0
    if interior is None or interior.start.constant == 0:
        start: ir.Value = ZERO
        if interior:
            emit_interior(ZERO)
            stop = interior.stop.constant
            start = builder.load(position, typ=INT64) if stop is None else INT64(max(stop, 0) // wide * wide)
        if not isinstance(start, ir.Constant) or start.constant != loop.count.constant:
            with counted_loop(builder, count, start, loop.lanes, may_unroll=frame.may_unroll(loop)) as step:
                emit_vector(loop.body, step, loop.lanes, is_whole=is_even)
    else:
        with _while_below(builder, position, count) as step:
            with (
                frame.nested(),
                builder.if_then(builder.icmp_signed(">=", step, frame.scalar(interior.start))),
            ):
                emit_interior(step)
            step = builder.load(position, typ=INT64)
            with builder.if_then(builder.icmp_signed("<", step, count)):
                emit_vector(loop.body, step, loop.lanes, is_whole=is_even)
    for storage, store in varying.totals.items():
        vectors = [
            builder.load(own[storage], typ=scalar.llvm_type(store.buffer.dtype, n))
            for n, own in partials.items()
        ]
        narrow = across_lanes(builder, store, vectors[-1], down_to=loop.lanes)
        narrow = combined(builder, store, narrow, vectors[0]) if vectors[1:] else narrow
        store_element(builder, store, frame.base(storage), across_lanes(builder, store, narrow))


def _neutral(frame: Frame, store: Store, width: int) -> ir.Value:
    return scalar.splat(frame.builder, frame.scalar(identity(store)), width)


@contextmanager
def _while_below(builder: ir.IRBuilder, variable: ir.Value, limit: ir.Value) -> Iterator[ir.Value]:
    with builder.loop() as test:
        after, body = map(builder.append_basic_block, ("after", "body"))
        value = builder.load(variable, typ=INT64)
        builder.cbranch(builder.icmp_signed("<", value, limit), body, after)
        builder.position_at_end(body)
        yield value
        builder.branch(test)
    builder.position_at_end(after)

"""Emits an operation that has no control flow: a check, a kernel, or a call back to NumPy."""

from __future__ import annotations

import math

from llvmlite import ir

from ssagraph.analysis.costs import bound, space, volume
from ssagraph.analysis.ownership import arrays_in, in_place_operands, root_of
from ssagraph.ir import Operation, Value
from ssagraph.ops.checks import check, fits, raise_
from ssagraph.ops.elementwise import add
from ssagraph.ops.planning import empty
from ssagraph.ops.shapes import constant, reshape
from ssagraph.ops.slicing import append
from ssagraph.ops.warning import warn

from .abi import CELL
from .callbacks import emit_call, emit_copy, emit_report, inputs_of
from .elements import Elements
from .frames import TINY, Frame, llvm_type
from .instructions import BIT, INT64, Hints, is_true, item
from .kernels import emit_kernel, has_lowering
from .launch import launch
from .loops import Loops, Range
from .reductions import needs_scratch
from .schedule import schedule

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
    reused = arrays_in(in_place_operands(operation))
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
    root, reused = root_of(operation), arrays_in(in_place_operands(operation))
    _place_results(frame, operation)
    if operation.kind is empty or (reused and operation.kind is reshape):
        return
    variables = frame.variables(operation.results)
    inputs = [x for x in dict.fromkeys(operation.inputs) if x not in reused]
    plan = schedule(operation)
    # It lives only as long as the kernel runs.
    scratch = [Value(root.result.type)] if needs_scratch(root, plan) else []
    for array in scratch:
        frame.allocate(array, operation)
    arguments = [variables.get(x) or frame.get(x) for x in (*operation.results, *inputs, *scratch)]

    def emit(loops: Loops, params: list[ir.Value], parts: dict[int, Range]) -> ir.Value | None:
        known = dict(zip([*root.results, *inputs, *scratch], params, strict=True))
        known.update(zip(reused, params, strict=False))
        elements = Elements(loops.builder, known, plan, loops, parts, *map(known.get, scratch))
        return emit_kernel(elements, root)

    if is_inline(operation):
        # With constant positions, arrays on the stack become registers.
        plan = plan._replace(hints=Hints(unrolled=_MOST_UNROLLED))
        failed = emit(Loops(frame.builder), arguments, {})
    else:
        failed = launch(frame, operation, plan, arguments, emit)
    if failed is not None:
        frame.fail_if(failed, operation, [frame.bytes(operation.results[0])])
    for array in scratch:
        frame.slots.of.pop(array, None)
    frame.load(variables)

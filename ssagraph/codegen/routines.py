"""Emits the calls that a program makes: to NumPy's own routines, and back to Python."""

from __future__ import annotations

from collections.abc import Callable

from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir.nests import Buffer, Call, DType
from ssagraph.ir.values import DTYPE_NAMES
from ssagraph.ops.routines import RoutineOperation

from . import scalar
from .abi import CELL
from .callbacks import emit_callback, emit_copy, emit_report, inputs_of
from .frames import Frame
from .instructions import INT32, INT64, POINTER, declare, is_true, item, stack_slot
from .products import emit_matmul

_INVALID = 8
_BYTE = ir.IntType(8)


def emit_call(frame: Frame, call: Call) -> None:
    results = _ROUTINES[call.routine](frame, call)
    frame.values.update(zip(call.outputs, results or (), strict=True))


def _name(call: Call) -> str:
    assert call.origin is not None
    return str(call.origin.kind.name)


def _ufunc(frame: Frame, call: Call) -> None:
    buffers = [pointer.buffer for pointer in call.pointers]
    steps = [INT64(buffer.dtype.itemsize if buffer.shape else 0) for buffer in buffers]
    pointers, count = list(map(frame.pointer, call.pointers)), list(map(frame.scalar, call.arguments))
    scalar.call_loop(frame.builder, _name(call), [buffer.dtype for buffer in buffers], pointers, count, steps)


def _lapack(frame: Frame, call: Call) -> list[ir.Value]:
    """Takes the three dimensions and the steps of a loop in `numpy.linalg`, and gives whether it failed."""
    assert isinstance(call.origin, RoutineOperation)
    builder, name = frame.builder, call.origin.kind.gufunc(**call.origin.attrs)
    assert name is not None
    dtypes = [pointer.buffer.dtype for pointer in call.pointers]
    pointers, numbers = list(map(frame.pointer, call.pointers)), list(map(frame.scalar, call.arguments))
    # A loop reports failure by the processor's flag for an invalid operation. Reading the flags clears them.
    take_flags = declare(builder.module, "PyUFunc_getfperr", INT32)
    builder.call(take_flags, [])
    scalar.call_loop(builder, name, dtypes, pointers, numbers[:3], numbers[3:])
    failed = is_true(builder, builder.and_(builder.call(take_flags, []), INT32(_INVALID)))
    return [builder.zext(failed, _BYTE)]


def _sort(frame: Frame, call: Call) -> list[ir.Value]:
    """Takes a row's length and whether to be stable, and gives whether it had its scratch memory."""
    builder, (width, stable), pointers = (
        frame.builder,
        call.arguments,
        list(map(frame.pointer, call.pointers)),
    )
    symbol = sort_symbol(_name(call), call.pointers[0].buffer.dtype, bool(stable))
    routine = declare(builder.module, symbol, INT32, *[POINTER] * len(pointers), INT64, POINTER)
    status = builder.call(routine, [*pointers, frame.scalar(width), POINTER(None)])
    return [builder.zext(builder.icmp_signed("==", status, INT32(0)), _BYTE)]


def sort_symbol(name: str, dtype: DType, stable: bool) -> str:
    return f"numpy.{'stable_' if stable else ''}{name}.{DTYPE_NAMES[dtype]}"


def _python(frame: Frame, call: Call) -> list[ir.Value]:
    """Runs the operation's NumPy kernel. Gives its scalar results, and the addresses of the others."""
    assert call.origin is not None
    builder, callbacks = frame.builder, frame.unit.callbacks
    arrays, scalars = map(frame.pointer, call.pointers), map(frame.scalar, call.arguments)
    inputs = [next(arrays if x.type.shape else scalars) for x in inputs_of(call.origin)]
    raised, mailbox = emit_callback(builder, frame.context.host_cells, len(callbacks), inputs)
    callbacks.append(call.origin)
    frame.fail_if(raised, call.origin)
    cells = enumerate(call.outputs)
    return [builder.load(item(builder, mailbox, k, CELL), typ=scalar.llvm_type(x.dtype)) for k, x in cells]


def _function(frame: Frame, call: Call) -> list[ir.Value]:
    """Runs a function that `functions.py` has emitted, and gives its scalar results."""
    assert call.callee is not None
    builder, (function, slot_count) = frame.builder, frame.unit.callees[call.callee.body[-1]]
    arrays, scalars = map(frame.pointer, call.pointers), map(frame.scalar, call.arguments)
    inputs = [next(arrays if isinstance(x, Buffer) else scalars) for x in call.callee.inputs]
    types = [scalar.llvm_type(x.dtype) for x in call.outputs]
    results = [stack_slot(builder, type_) for type_ in types]
    context = frame.context._replace(table=frame.slots.lend(builder, slot_count))
    status = builder.call(function, [*context, *inputs, *results])
    with builder.if_then(is_true(builder, status), likely=False):
        builder.ret(status)
    return [builder.load(address, typ=type_) for address, type_ in zip(results, types, strict=True)]


def _receive(frame: Frame, call: Call) -> None:
    (target,), (source,) = call.pointers, call.arguments
    address = frame.builder.inttoptr(frame.scalar(source), POINTER)
    emit_copy(frame.builder, frame.pointer(target), address, frame.bytes(target.buffer))


def _warn(frame: Frame, call: Call) -> None:
    """It is reported as a failure is, and the run goes on unless that raises."""
    context, status = frame.context, len(frame.unit.failures) + 1
    frame.set_details(list(map(frame.scalar, call.arguments)))
    frame.fail_if(
        emit_report(frame.builder, context.host_cells, status, context.details, len(call.arguments)),
        call.origin,
    )


_ROUTINES: dict[str, Callable[[Frame, Call], list[ir.Value] | None]] = {
    "ufunc": _ufunc,
    "matmul": emit_matmul,
    "small_matmul": emit_matmul,
    "lapack": _lapack,
    "sort": _sort,
    "function": _function,
    "python": _python,
    "receive": _receive,
    "warn": _warn,
}

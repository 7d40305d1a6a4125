"""Emits the calls from compiled code back to Python. `runtime/native/callbacks.py` answers them."""

from __future__ import annotations

from collections.abc import Sequence

from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir import Operation, Value

from .abi import CELL, call_c
from .instructions import INT32, INT64, POINTER, item


def inputs_of(operation: Operation) -> list[Value]:
    return list(dict.fromkeys(operation.inputs))


def emit_callback(
    builder: ir.IRBuilder, host_cells: ir.Value, number: int, inputs: Sequence[ir.Value]
) -> tuple[ir.Value, ir.Value]:
    """Run callback `number`. Returns whether it raised, and the mailbox."""
    mailbox, host = (builder.load(item(builder, host_cells, cell, CELL), typ=POINTER) for cell in (1, 2))
    for position, content in enumerate([INT64(number), *inputs]):
        builder.store(content, item(builder, mailbox, position, CELL))
    gil = call_c(builder, INT32, "PyGILState_Ensure")
    returned = call_c(builder, POINTER, "PyObject_CallNoArgs", host)
    call_c(builder, ir.VoidType(), "Py_DecRef", returned)
    call_c(builder, ir.VoidType(), "PyGILState_Release", gil)
    return builder.icmp_unsigned("==", returned, POINTER(None)), mailbox


def emit_report(
    builder: ir.IRBuilder, host_cells: ir.Value, status: int, details: ir.Value, count: int
) -> ir.Value:
    """Hand a status and `count` details to the function that reports failures. Returns whether it raised."""
    gil = call_c(builder, INT32, "PyGILState_Ensure")
    number = call_c(builder, POINTER, "PyLong_FromLongLong", INT64(status))
    words = call_c(builder, POINTER, "PyBytes_FromStringAndSize", details, INT64(8 * count))
    signature, name = ir.FunctionType(POINTER, [POINTER], var_arg=True), "PyObject_CallFunctionObjArgs"
    call = builder.module.function(name) or ir.Function(builder.module, signature, name)
    returned = builder.call(call, [builder.load(host_cells, typ=POINTER), number, words, POINTER(None)])
    for thing in (returned, number, words):
        call_c(builder, ir.VoidType(), "Py_DecRef", thing)
    call_c(builder, ir.VoidType(), "PyGILState_Release", gil)
    return builder.icmp_unsigned("==", returned, POINTER(None))


def emit_copy(builder: ir.IRBuilder, target: ir.Value, source: ir.Value, size: ir.Value) -> None:
    """Copy an array that a callback gave, unless it was updated where it lies."""
    with builder.if_then(builder.icmp_unsigned("!=", target, source)):
        call_c(builder, POINTER, "memmove", target, source, size)

"""Runs the operations that have no lowering, by calling their NumPy kernels from compiled code.

Both sides use one row of cells, the mailbox. Compiled code puts in the operation's number and its inputs, and
calls a Python object, which puts the results in their place. The call goes through Python's C API: a ctypes
callback would swallow an interrupt that arrives before its first statement.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from ssagraph.ir import Operation, Value, map_values
from ssagraph.passes.ownership import taken_over

from ..interpreter import run_operation
from .abi import CELL, CELL_BYTES, WORD, array_at, packed, row
from .instructions import INT64, POINTER, declare, item

_API = [
    ctypes.cast(function, ctypes.c_void_p).value
    for function in (ctypes.pythonapi.PyObject_CallNoArgs, ctypes.pythonapi.Py_DecRef)
]
# The inputs that a program with callbacks takes after its own: the mailbox, the object, and the API.
HOST_CELLS = 2 + len(_API)


def inputs_of(operation: Operation) -> list[Value]:
    return list(dict.fromkeys(operation.inputs))


def emit_call(
    builder: ir.IRBuilder, host_cells: ir.Value, number: int, inputs: Sequence[ir.Value]
) -> tuple[ir.Value, ir.Value]:
    """Run callback `number`. Returns whether it raised, and the mailbox."""
    mailbox, host, call, release = (
        builder.load(item(builder, host_cells, position, CELL), typ=POINTER) for position in range(HOST_CELLS)
    )
    for position, content in enumerate([INT64(number), *inputs]):
        builder.store(content, item(builder, mailbox, position, CELL))
    call.type = ir.FunctionType(POINTER, [POINTER]).as_pointer()
    release.type = ir.FunctionType(ir.VoidType(), [POINTER]).as_pointer()
    returned = builder.call(call, [host])
    builder.call(release, [returned])
    return builder.icmp_unsigned("==", returned, POINTER(None)), mailbox


def emit_copy(builder: ir.IRBuilder, target: ir.Value, source: ir.Value, size: ir.Value) -> None:
    """Copy an array that a callback gave, unless it was updated where it lies."""
    with builder.if_then(builder.icmp_unsigned("!=", target, source)):
        builder.call(
            declare(builder.module, "memmove", POINTER, POINTER, POINTER, INT64), [target, source, size]
        )


class Callback:
    """One operation, and how its inputs and results lie in the mailbox."""

    def __init__(self, operation: Operation) -> None:
        self._operation = operation
        self._inputs = inputs_of(operation)
        self._writable = taken_over(operation)
        self._request = row([WORD, *map(_cell_dtype, self._inputs)])
        self._reply = row(list(map(_cell_dtype, operation.results)))
        self.cells = max(1 + len(self._inputs), len(operation.results))

    def __call__(self, mailbox: Any, owner: object) -> list[Any]:
        cells = dict(zip(self._inputs, np.ndarray((), self._request, mailbox).item()[1:], strict=True))
        values = {}
        for x, cell in cells.items():
            if x.type.shape:
                shape = map_values(cells.__getitem__, x.type.shape)
                values[x] = array_at(cell, shape, x.type.dtype, owner, writable=x in self._writable)
            else:
                values[x] = x.type.scalar(cell)
        results, reply = run_operation(self._operation, values), []
        for position, result in enumerate(self._operation.results):
            if result.type.shape:
                array = results[position] = packed(results[position])
                # Compiled code copies as many bytes as the type says.
                assert array.dtype == result.type.dtype, f"{self._operation} gave {array.dtype}"
                sizes = map_values(values.__getitem__, result.type.shape)
                assert array.shape == sizes, f"{self._operation} gave the shape {array.shape}"
            values[result] = results[position]
            reply.append(array.ctypes.data if result.type.shape else results[position])
        if reply:
            np.ndarray((), self._reply, mailbox)[()] = tuple(reply)
        return results


class Host:
    """What one run calls. `owner` holds the run's memory, which the traceback of an error may still show."""

    def __init__(self, callbacks: Sequence[Callback], owner: object) -> None:
        self._callbacks = callbacks
        self._owner = owner
        self._mailbox = (ctypes.c_int64 * (CELL_BYTES // 8 * max(c.cells for c in callbacks)))()
        self._results: list[Any] = []

    def cells(self) -> list[Any]:
        return [ctypes.addressof(self._mailbox), id(self), *_API]

    def __call__(self) -> None:
        # Compiled code copies the results, and is done with that by its next call.
        self._results = self._callbacks[self._mailbox[0]](self._mailbox, self._owner)


def _cell_dtype(value: Value) -> np.dtype[Any]:
    return WORD if value.type.shape else value.type.dtype

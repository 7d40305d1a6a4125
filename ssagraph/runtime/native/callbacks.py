"""Runs the operations that have no lowering, by calling their NumPy kernels from compiled code.

Both sides use one row of cells, the mailbox. Compiled code puts in the operation's number and its inputs,
takes the GIL, and calls a Python object, which puts the results in their place. The call goes through the
C API: a ctypes callback would swallow an interrupt that arrives before its first statement.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from ssagraph.ir import Operation, Value
from ssagraph.passes.ownership import taken_over

from ..interpreter import run_operation
from .abi import CELL, CELL_BYTES, address_of, call_c
from .instructions import INT32, INT64, POINTER, item

# The inputs that a program with callbacks takes after its own: the mailbox and the object.
HOST_CELLS = 2
_ADDRESS = np.dtype(np.int64)


def inputs_of(operation: Operation) -> list[Value]:
    return list(dict.fromkeys(operation.inputs))


def emit_call(
    builder: ir.IRBuilder, host_cells: ir.Value, number: int, inputs: Sequence[ir.Value]
) -> tuple[ir.Value, ir.Value]:
    """Run callback `number`. Returns whether it raised, and the mailbox."""
    mailbox, host = (
        builder.load(item(builder, host_cells, position, CELL), typ=POINTER) for position in range(HOST_CELLS)
    )
    for position, content in enumerate([INT64(number), *inputs]):
        builder.store(content, item(builder, mailbox, position, CELL))
    gil = call_c(builder, INT32, "PyGILState_Ensure")
    returned = call_c(builder, POINTER, "PyObject_CallNoArgs", host)
    call_c(builder, ir.VoidType(), "Py_DecRef", returned)
    call_c(builder, ir.VoidType(), "PyGILState_Release", gil)
    return builder.icmp_unsigned("==", returned, POINTER(None)), mailbox


def emit_copy(builder: ir.IRBuilder, target: ir.Value, source: ir.Value, size: ir.Value) -> None:
    """Copy an array that a callback gave, unless it was updated where it lies."""
    with builder.if_then(builder.icmp_unsigned("!=", target, source)):
        call_c(builder, POINTER, "memmove", target, source, size)


def packed(x: Any) -> Any:
    """An array as compiled code needs it, contiguous and aligned. A scalar is left alone."""
    is_scattered = isinstance(x, np.ndarray) and not (x.flags.c_contiguous and x.flags.aligned)
    return np.array(x, order="C") if is_scattered else x


class _Memory(ctypes.c_char * sys.maxsize):  # type: ignore[misc]
    """All that lies from an address on. An array over it keeps `owner` alive."""

    owner: object


class Callback:
    """One operation, and how its inputs and results lie in the mailbox."""

    def __init__(self, operation: Operation) -> None:
        self._operation = operation
        self._inputs = inputs = inputs_of(operation)
        self._numpy_scalars = [x for x in inputs if not (x.type.shape or x.type.weak)]
        self._arrays = [(x, x in taken_over(operation)) for x in inputs if x.type.shape]
        self._request, self._reply = _row(inputs, start=1), _row(operation.results, start=0)
        self.cells = max(1 + len(inputs), len(operation.results))

    def __call__(self, mailbox: Any, owner: object) -> list[Any]:
        values = dict(zip(self._inputs, np.ndarray((), self._request, mailbox).item(), strict=True))
        for x in self._numpy_scalars:
            values[x] = x.type.dtype.type(values[x])
        for x, is_writable in self._arrays:
            # An empty array may have no address.
            memory = _Memory.from_address(values[x] or id(self))
            memory.owner = owner
            values[x] = array = np.ndarray(_shape(x, values), x.type.dtype, memory)
            array.setflags(write=is_writable)
        results, reply = run_operation(self._operation, values), []
        for position, result in enumerate(self._operation.results):
            if result.type.shape:
                array = results[position] = packed(results[position])
                # Compiled code copies as many bytes as the type says.
                assert array.dtype == result.type.dtype, f"{self._operation} gave {array.dtype}"
                assert array.shape == _shape(result, values), (
                    f"{self._operation} gave the shape {array.shape}"
                )
                reply.append(address_of(array))
            else:
                values[result] = results[position]
                reply.append(results[position])
        if reply:
            np.ndarray((), self._reply, mailbox)[()] = tuple(reply)
        return results


class Host:
    """What one run calls. `owner` holds the run's memory, which the traceback of an error may still show."""

    def __init__(self, callbacks: Sequence[Callback], owner: object) -> None:
        self._callbacks = callbacks
        self._owner = owner
        self._mailbox = (ctypes.c_int64 * (CELL_BYTES // 8 * max([c.cells for c in callbacks])))()
        self._results: list[Any] = []

    def cells(self) -> tuple[int, int]:
        return ctypes.addressof(self._mailbox), id(self)

    def __call__(self) -> None:
        # Compiled code copies the results, and is done with that by its next call.
        self._results = self._callbacks[self._mailbox[0]](self._mailbox, self._owner)


def _shape(array: Value, values: dict[Value, Any]) -> tuple[int, ...]:
    return tuple([values[size] if isinstance(size, Value) else size for size in array.type.shape])


def _row(values: Sequence[Value], *, start: int) -> np.dtype[Any]:
    """The cells of these values as a record, from cell `start` on."""
    cells = range(start, start + len(values))
    return np.dtype(
        {
            "names": [f"cell{cell}" for cell in cells],
            "formats": [_ADDRESS if value.type.shape else value.type.dtype for value in values],
            "offsets": [CELL_BYTES * cell for cell in cells],
        }
    )

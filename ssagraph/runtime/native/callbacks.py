"""Runs the operations that have no lowering, by calling their NumPy kernels from compiled code.

Both sides use one row of cells, the mailbox. Compiled code puts in the operation's number and its inputs,
takes the GIL, and calls a Python object, which puts the results in their place. The call goes through the
C API: a ctypes callback would swallow an interrupt that arrives before its first statement.
"""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ssagraph.analysis.ownership import arrays_in, in_place_operands
from ssagraph.codegen.abi import CELL_BYTES, address_of
from ssagraph.codegen.callbacks import inputs_of
from ssagraph.ir import INT, Operation, Value
from ssagraph.loops.machine import Machine
from ssagraph.ops.planning import fused

from ..interpreter.statements import statement
from ..interpreter.steps import Step
from ..script import Script

# After its own inputs, every program takes the function that reports its failures. One with callbacks takes
# two more: the mailbox and the object.
HOST_CELLS = 2


def packed(x: Any) -> Any:
    """An array as compiled code needs it, contiguous and aligned. A scalar is left alone."""
    is_scattered = isinstance(x, np.ndarray) and not (x.flags.c_contiguous and x.flags.aligned)
    return np.array(x, order="C") if is_scattered else x


class _Memory(ctypes.c_char * sys.maxsize):  # type: ignore[misc]
    """All that lies from an address on. An array over it keeps `owner` alive."""

    owner: object


class Callbacks:
    """The operations that call back, each written out as a function of a mailbox and an owner."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.functions = list(map(_function_for, operations))
        cells = max(max(1 + len(inputs_of(operation)), len(operation.results)) for operation in operations)
        self.new_mailbox = ctypes.c_int64 * (CELL_BYTES // 8 * cells)


class Host:
    """What one run calls. `owner` holds the run's memory, which the traceback of an error may still show."""

    def __init__(self, callbacks: Callbacks, owner: object) -> None:
        self._functions, self._mailbox = callbacks.functions, callbacks.new_mailbox()
        self._owner = owner

    def cells(self) -> tuple[int, int]:
        return ctypes.addressof(self._mailbox), id(self)

    def __call__(self) -> None:
        # Compiled code copies the results, and is done with that by its next call.
        self._results = self._functions[self._mailbox[0]](self._mailbox, self._owner)


def _function_for(operation: Operation) -> Callable[..., list[Any]]:
    script, mailbox, owner = Script(), Value(INT), Value(INT)
    inputs, writable, call = inputs_of(operation), in_place_operands(operation), script.call

    def replace(x: Value, function: Any, *args: Any) -> None:
        script.write(f"{script.expression(x)} = {call(function, x, *args)}")

    def cell(x: Value) -> str:
        if x.type.shape:
            return call(address_of, x)
        return call(_to_bytes, x, x.type.dtype) if x.type.dtype.kind == "c" else script.expression(x)

    with script.function([mailbox, owner]) as name:
        if inputs:
            script.write(f"[{script.listed(inputs)}] = {call(_row(inputs).unpack_from, mailbox, CELL_BYTES)}")
        for x in inputs:
            if x.type.dtype.kind == "c" and not x.type.shape:
                replace(x, _from_bytes, x.type.dtype)
            if x.type.shape:
                replace(x, _array_at, x.type.shape, x.type.dtype, x in writable, owner)
            elif not x.type.weak:
                replace(x, x.type.dtype.type)
        for member in operation.regions[0].operations if operation.kind is fused else [operation]:
            script.write(statement(script, Step(member, member.args, member.results)), member)
        for x in arrays_in(member.results):
            replace(x, _as_declared, x.type.shape, x.type.dtype)
        if member.results:
            reply = script.name_for(_row(member.results).pack_into)
            script.write(f"{reply}({script.listed([mailbox, 0])} {', '.join(map(cell, member.results))})")
        script.write(f"return [{script.listed(member.results)}]")
    return script.load(name)


def _array_at(address: int, shape: Any, dtype: np.dtype[Any], is_writable: bool, owner: object) -> Any:
    memory = _Memory.from_address(address or id(owner))  # An empty array may have no address.
    memory.owner = owner
    array = np.ndarray(shape, dtype, memory)
    if array.size <= Machine.stack_elements:
        array = array.copy()  # It may lie on the stack, which no owner can hold.
    array.setflags(write=is_writable)
    return array


def _as_declared(array: Any, shape: Any, dtype: np.dtype[Any]) -> Any:
    """Compiled code copies as many bytes as the type says."""
    assert (array.shape, array.dtype) == (shape, dtype), f"a kernel gave {array.dtype}{array.shape}"
    return packed(array)


def _row(values: Sequence[Value]) -> struct.Struct:
    """The layout of their cells. An array is there as its address, and a complex number as its bytes."""
    codes = ["q" if x.type.shape else _code(x.type.dtype) for x in values]
    return struct.Struct(
        "=" + "".join(f"{code}{CELL_BYTES - struct.calcsize('=' + code)}x" for code in codes)
    )


def _code(dtype: np.dtype[Any]) -> str:
    if dtype.kind == "c":
        return f"{dtype.itemsize}s"
    return {"b": "?", "i": "bhiq", "u": "BHIQ", "f": " efd"}[dtype.kind][dtype.itemsize.bit_length() - 1]


def _from_bytes(cell: bytes, dtype: np.dtype[Any]) -> complex:
    return complex(np.frombuffer(cell, dtype)[0])


def _to_bytes(x: complex, dtype: np.dtype[Any]) -> bytes:
    return np.array(x, dtype).tobytes()

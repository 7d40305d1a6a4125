"""Calls a compiled program: packs its inputs, unpacks its outputs, and raises its errors."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ssagraph.ir import Operation, Type, type_of
from ssagraph.ops.checks import blame_operation, check, raise_
from ssagraph.ops.shapes import static_size
from ssagraph.ops.slicing import append
from ssagraph.passes.buffers import Plan
from ssagraph.passes.ownership import arrays_in

from ..executable import Executable
from .abi import CELL_BYTES, SMALL_BYTES, WORD, address_of, array_at, copy_at, packed, row
from .callbacks import HOST_CELLS, Callback, Host
from .codegen import ENTRY, RELEASE, Codegen
from .jit import MachineCode
from .memory import BORROWED
from .workspaces import Workspaces

_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)
# Holds the interpreter lock, and raises the exception that a callback has left set.
_EntryWithCallbacks = ctypes.PYFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)
_Release = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_CELL_WORDS = CELL_BYTES // WORD.itemsize


class NativeExecutable(Executable):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        codegen = Codegen(plan)
        self.code = MachineCode(codegen.module)
        self._callbacks = list(map(Callback, codegen.callbacks))
        self._entry = (_EntryWithCallbacks if self._callbacks else _Entry)(self.code.address(ENTRY))
        self.release = _Release(self.code.address(RELEASE))
        has_tapes = any(operation.kind is append for operation in plan.program.body.walk())
        self._workspaces = Workspaces(self.code, codegen.slot_count, keeps=has_tapes)
        self._failures = codegen.failures
        self._constants = [np.ascontiguousarray(operation.attrs["value"]) for operation in codegen.constants]
        body = plan.program.body
        input_types = [x.type for x in (*body.params, *(op.result for op in codegen.constants))]
        self._array_positions = [position for position, type_ in enumerate(input_types) if type_.shape]
        host_cells = [WORD] * HOST_CELLS if self._callbacks else []
        self._inputs = row([WORD if t.shape else t.dtype for t in input_types] + host_cells)
        # A scalar result has one cell. An array has one for its address and capacity, and one for each size.
        self._result_places, words = [], 0
        for type_ in map(type_of, body.results):
            is_small = 0 < static_size(type_) * type_.dtype.itemsize <= SMALL_BYTES
            self._result_places.append((words, type_, is_small))
            words += _CELL_WORDS * (1 + type_.rank)
        self._new_outputs = ctypes.c_int64 * words
        self._new_details = ctypes.c_int64 * max((len(op.args) for op in self._failures), default=0)

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        cells: list[Any] = [*inputs, *self._constants]
        arrays = {}
        for position in self._array_positions:
            array = arrays[position] = packed(cells[position])
            cells[position] = address_of(array)
        outputs, workspaces = self._new_outputs(), self._workspaces
        if self._callbacks:
            with workspaces.lend() as table, np.errstate(all="ignore"):
                host = Host(self._callbacks, (table, arrays))
                self._enter(cells + host.cells(), outputs, table.slots)
        elif workspaces.keeps:
            with workspaces.lend() as table:
                self._enter(cells, outputs, table.slots)
        else:
            # Nothing can refer to this run's memory afterwards, so it needs no owner.
            slots = workspaces.new_slots()
            try:
                self._enter(cells, outputs, slots)
            finally:
                workspaces.clear(slots)
        donated = {cells[position]: arrays[position] for position in self.plan.donated}
        return self._results(outputs, donated)

    def _enter(self, cells: list[Any], outputs: Any, slots: Any) -> None:
        details = self._new_details()
        if status := self._entry(np.array(tuple(cells), self._inputs).tobytes(), outputs, details, slots):
            _fail(self._failures[status - 1], list(details))

    def _results(self, outputs: Any, donated: dict[int, Any]) -> list[Any]:
        results = []
        for start, type_, is_small in self._result_places:
            if not type_.shape:
                scalar = np.ndarray((), type_.dtype, outputs, start * WORD.itemsize)
                results.append(scalar.item() if type_.weak else scalar[()])
            elif is_small and outputs[start + 1] != BORROWED:
                address = outputs[start]
                results.append(copy_at(address, type_.shape, type_.dtype))
                self.release(address)
            else:
                end = start + _CELL_WORDS * (1 + type_.rank)
                results.append(self._array(type_, outputs[start:end], donated))
        return results

    def _array(self, type_: Type, words: list[int], donated: dict[int, Any]) -> Any:
        (address, capacity), shape = words[:_CELL_WORDS], tuple(words[_CELL_WORDS::_CELL_WORDS])
        if 0 in shape:
            self.release(None if capacity == BORROWED else address)
            return np.empty(shape, type_.dtype)
        if capacity == BORROWED:
            array = donated[address]
            return array if array.shape == shape else array.reshape(shape)
        return array_at(address, shape, type_.dtype, _Allocation(self, address))


class _Allocation:
    """Memory that compiled code allocated. The array over it keeps this alive."""

    def __init__(self, maker: NativeExecutable, address: int) -> None:
        self._maker, self._address = maker, address

    def __del__(self) -> None:
        self._maker.release(self._address)


def _fail(operation: Operation, details: list[int]) -> NoReturn:
    """Raise what the kernel of `operation` would have. Other ops fail only for lack of memory."""
    try:
        if operation.kind in (check, raise_):
            args = (False, *details[: len(operation.args) - 1]) if operation.kind is check else ()
            operation.kind.run(*args, **operation.attrs)
        raise MemoryError(f"unable to allocate an array of type {arrays_in(operation.results)[0].type}")
    except Exception as error:
        blame_operation(error, operation)
        raise

"""Calls a compiled program: packs its inputs, unpacks its outputs, and raises its errors."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from ssagraph.ir import Operation, Type, type_of
from ssagraph.ops.checks import blame_operation, check, raise_
from ssagraph.ops.slicing import append
from ssagraph.passes.buffers import Plan
from ssagraph.passes.ownership import arrays_in

from ..executable import Executable
from .callbacks import HOST_CELLS, Callback, Host
from .cells import WORD, array_at, packed, row
from .codegen import ENTRY, RELEASE, Codegen
from .jit import MachineCode
from .memory import BORROWED
from .workspaces import Workspaces

_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)
# Holds the interpreter lock, and raises the exception that a callback has left set.
_EntryWithCallbacks = ctypes.PYFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)
_Release = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_BUFFER = np.dtype([("address", WORD), ("capacity", WORD)])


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
        self._input_types = [x.type for x in (*body.params, *(op.result for op in codegen.constants))]
        self._result_types = [type_of(result) for result in body.results]
        host_cells = [WORD] * HOST_CELLS if self._callbacks else []
        self._inputs = row([WORD if t.shape else t.dtype for t in self._input_types] + host_cells)
        cells = [[_BUFFER if t.shape else t.dtype, *[WORD] * t.rank] for t in self._result_types]
        self._outputs = row([dtype for group in cells for dtype in group])
        self._details = max((len(operation.args) for operation in self._failures), default=0)

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        arrays: dict[int, Any] = {}
        cells: list[Any] = []
        for x, type_ in zip((*inputs, *self._constants), self._input_types, strict=True):
            if type_.shape:
                array = arrays[len(cells)] = packed(x)
                x = array.ctypes.data
            cells.append(x)
        outputs = np.zeros((), self._outputs)
        details = (ctypes.c_int64 * self._details)()
        with self._workspaces.lend() as table:
            if self._callbacks:
                host = Host(self._callbacks, (table, arrays))
                with np.errstate(all="ignore"):
                    status = self._enter(cells + host.cells(), outputs, details, table.slots)
            else:
                status = self._enter(cells, outputs, details, table.slots)
        if status:
            _fail(self._failures[status - 1], list(details))
        donated = {cells[position]: arrays[position] for position in self.plan.donated}
        fields = iter(outputs.item())
        return [self._result(type_, fields, donated) for type_ in self._result_types]

    def _enter(self, cells: list[Any], outputs: Any, details: Any, slots: Any) -> Any:
        inputs = np.array(tuple(cells), self._inputs)
        return self._entry(inputs.ctypes.data, outputs.ctypes.data, details, slots)

    def _result(self, type_: Type, fields: Iterator[Any], donated: dict[int, Any]) -> Any:
        if not type_.shape:
            return type_.scalar(next(fields))
        address, capacity = next(fields)
        shape = tuple([next(fields) for _ in type_.shape])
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

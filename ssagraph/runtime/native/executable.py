"""Calls a compiled program: packs its inputs, unpacks its outputs, and raises its errors."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from ssagraph.ir import Operation, Type, type_of
from ssagraph.ops.checks import blame_operation, check
from ssagraph.ops.slicing import append
from ssagraph.passes.buffers import Plan

from ..executable import Executable
from .codegen import CELL_BYTES, ENTRY, RELEASE, Codegen
from .jit import MachineCode
from .memory import BORROWED
from .workspaces import Workspaces

_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4)
_Release = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_WORD = np.dtype(np.int64)
_BUFFER = np.dtype([("address", _WORD), ("capacity", _WORD)])


class NativeExecutable(Executable):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        codegen = Codegen(plan)
        self.code = MachineCode(codegen.module)
        self._entry = _Entry(self.code.address(ENTRY))
        self.release = _Release(self.code.address(RELEASE))
        has_tapes = any(operation.kind is append for operation in plan.program.body.walk())
        self._workspaces = Workspaces(self.code, codegen.slot_count, keeps=has_tapes)
        self._failures = codegen.failures
        self._constants = [np.ascontiguousarray(operation.attrs["value"]) for operation in codegen.constants]
        body = plan.program.body
        self._input_types = [x.type for x in (*body.params, *(op.result for op in codegen.constants))]
        self._result_types = [type_of(result) for result in body.results]
        self._inputs = _row([_WORD if t.shape else t.dtype for t in self._input_types])
        cells = [[_BUFFER if t.shape else t.dtype, *[_WORD] * t.rank] for t in self._result_types]
        self._outputs = _row([dtype for group in cells for dtype in group])
        self._details = max((len(operation.args) for operation in self._failures), default=0)

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        arrays: dict[int, Any] = {}
        cells: list[Any] = []
        for x, type_ in zip((*inputs, *self._constants), self._input_types, strict=True):
            if type_.shape:
                # Compiled code takes every buffer to be contiguous and aligned.
                array = x if x.flags.c_contiguous and x.flags.aligned else np.array(x, order="C")
                x = array.ctypes.data
                arrays[len(cells)] = array
            cells.append(x)
        packed, outputs = np.array(tuple(cells), self._inputs), np.zeros((), self._outputs)
        details = (ctypes.c_int64 * self._details)()
        with self._workspaces.lend() as slots:
            status = self._entry(packed.ctypes.data, outputs.ctypes.data, details, slots)
        if status:
            _fail(self._failures[status - 1], list(details))
        donated = {cells[position]: arrays[position] for position in self.plan.donated}
        fields = iter(outputs.item())
        return [self._result(type_, fields, donated) for type_ in self._result_types]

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
        return np.asarray(_Allocation(self, address, shape, type_.dtype))


class _Allocation:
    """Memory that compiled code allocated. The array over it keeps this alive, as its base."""

    def __init__(
        self, maker: NativeExecutable, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self._maker, self._address = maker, address
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": shape,
            "typestr": dtype.str,
        }

    def __del__(self) -> None:
        self._maker.release(self._address)


def _row(dtypes: list[np.dtype[Any]]) -> np.dtype[Any]:
    return np.dtype(
        {
            "names": [f"cell{position}" for position in range(len(dtypes))],
            "formats": dtypes,
            "offsets": [CELL_BYTES * position for position in range(len(dtypes))],
            "itemsize": CELL_BYTES * max(len(dtypes), 1),
        }
    )


def _fail(operation: Operation, details: list[int]) -> NoReturn:
    """Raise what the kernel of `operation` would have. Other ops fail only for lack of memory."""
    try:
        if operation.kind.has_effect:
            args = (False, *details[: len(operation.args) - 1]) if operation.kind is check else ()
            operation.kind.run(*args, **operation.attrs)
        raise MemoryError(f"unable to allocate an array of type {operation.results[0].type}")
    except Exception as error:
        blame_operation(error, operation)
        raise

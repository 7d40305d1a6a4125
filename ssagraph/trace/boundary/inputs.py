"""Makes the program's parameters: for arrays, for their sizes, and for ints that vary."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Shape, Size, Type, Value, is_supported
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, Scalar
from ssagraph.trace.arrays.overlap import offset_in_owner, owner, view_in_owner
from ssagraph.trace.objects.signatures import contiguity, signature_for_any_size
from ssagraph.trace.objects.typing import IntLike, NDArray
from ssagraph.trace.state.guards import Guards

from .variation import Variation

# No axis is longer. Knowing that keeps arithmetic on sizes free of overflow checks.
LONGEST_AXIS = 2**48


class Inputs:
    def __init__(self, guards: Guards, variation: Variation, sharing: set[Hashable]) -> None:
        self._guards = guards
        self._variation = variation
        # The paths of the arrays that an earlier attempt found to overlap one that is written.
        self._sharing = sharing
        self._symbols: dict[Hashable, tuple[int, Value]] = {}
        # The reads whose being 1 or not is guarded.
        self._compared: set[int] = set()
        # The cell of each array input, with its read and its parameter.
        self.cells: dict[Cell, tuple[int, Value]] = {}

    def integer(self, read: int, name: str | None) -> IntLike:
        x: int = self._guards.examples[read]
        symbol = self._variation.symbol(self._guards.path(read), x) if signature_for_any_size(x) else None
        if symbol is None:
            return x
        self._guards.relax(read, signature_for_any_size)
        return Scalar(self._parameter(symbol, read, name))

    def array(self, read: int, name: str | None, fetch: Callable[..., Array]) -> Array:
        x = self._guards.examples[read]
        if type(x) is not np.ndarray or not is_supported(x.dtype):
            what = f"dtype {x.dtype}" if type(x) is np.ndarray else f"type {type(x).__name__}"
            raise CompileError(
                f"{f'`{name}`' if name else 'an input'} is an array of {what}, which is not supported",
                "Pass a plain ndarray of bools, integers, floats or complex numbers, in native byte order.",
            )
        if self._guards.path(read) in self._sharing and owner(x) is not x and (view := view_in_owner(x)):
            self._guards.require(read, offset_in_owner)
            self._sharing.add((self._guards.path(read), owner, None))
            return Array(fetch(read, owner, None, name).cell, view, writable=x.flags.writeable)
        shape = x.shape if self._guards.path(read) in self._sharing else self._shape(read, x.shape)
        strides: layout.Strides = None
        if shape != x.shape:
            self._guards.relax(read, signature_for_any_size)
            if order := contiguity(x):
                strides = layout.dense(shape, range(x.ndim)[:: 1 if order == "C" else -1])
        elif not any(stride % x.itemsize for stride in x.strides):
            strides = tuple(stride // x.itemsize for stride in x.strides)
        return Array(self._cell(read, Value(Type(x.dtype, shape), name), strides), writable=x.flags.writeable)

    def vector(self, read: int) -> Array:
        """For one that a guard makes, which may have any length."""
        self._variation.declared.add((self._guards.path(read), 0))
        x = self._guards.examples[read]
        shape = self._shape(read, x.shape)
        return Array(self._cell(read, Value(Type(x.dtype, shape)), layout.dense(shape)))

    def cell(self, read: int, name: str | None) -> Cell:
        """For the cell of a Tensor, whose views then share memory inside the trace as they do outside."""
        cell: Cell = self._guards.examples[read]
        shape = self._shape(read, cell.type.shape)
        strides = cell.strides
        if shape != cell.type.shape:
            self._guards.relax(read, lambda x: (x.type.dtype, x.type.rank, _is_contiguous(x)))
            strides = layout.dense(shape) if _is_contiguous(cell) else None
        return self._cell(read, Value(Type(cell.type.dtype, shape), name), strides)

    def is_not_one(self, size: Value) -> bool:
        """Whether it is an input other than 1. The program then serves only the calls that agree."""
        for symbol, (read, param) in self._symbols.items():
            # One program must serve for all values of a size that the user has declared open.
            if param is size and symbol not in self._variation.declared:
                if read not in self._compared:
                    self._compared.add(read)
                    self._guards.require(read, _is_one)
                return not _is_one(self._guards.examples[read])
        return False

    def _cell(self, read: int, param: Value, strides: layout.Strides) -> Cell:
        cell = Cell(self._guards.add_input(read, param), strides)
        cell.is_shared = cell.is_input = True
        self.cells[cell] = read, param
        return cell

    def _shape(self, read: int, example: Any) -> Shape:
        symbols = [
            self._variation.symbol((self._guards.path(read), axis), n) for axis, n in enumerate(example)
        ]
        if all(symbol is None for symbol in symbols):
            return tuple(example)
        shape: list[Size] = []
        for axis, symbol in enumerate(symbols):
            size = self._guards.read(read, _size, axis)
            if symbol is None:
                shape.append(example[axis])
                continue
            self._guards.relax(size, None)
            param = self._parameter(symbol, size, "n")
            param.limit = LONGEST_AXIS
            shape.append(param)
        return tuple(shape)

    def _parameter(self, symbol: Hashable, read: int, name: str | None) -> Value:
        if symbol in self._symbols:
            first = self._symbols[symbol][0]
            self._guards.require(read, operator.eq, first)
        else:
            self._symbols[symbol] = read, self._guards.add_scalar(read, name)
        return self._symbols[symbol][1]


def _is_one(size: object) -> bool:
    return size == 1


def _size(x: Cell | NDArray, axis: int) -> Size:
    return (x.type if isinstance(x, Cell) else x).shape[axis]


def _is_contiguous(cell: Cell) -> bool:
    return layout.is_contiguous(cell.type.shape, cell.strides)

"""Sorting along the last axis, and searching what is sorted. NaNs go last."""

from __future__ import annotations

import numpy as np

from ssagraph.ir import Array, Data, Operand, Type, type_of

from .definition import TRANSFORM, ArrayOperation, Op, Pullback, require
from .gathering import POSITION, index_get, index_put
from .scans import positions_along


class Sort(Op):
    operation_class = ArrayOperation

    def infer(self, x: Operand, *, stable: bool) -> Type:
        require(type_of(x).rank, "a scalar cannot be sorted")
        return type_of(x)

    def run(self, x: Array, *, stable: bool) -> Array:
        return np.sort(np.ascontiguousarray(x), stable=stable)

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, stable: bool) -> None:
        index = _sorting_index(back.value(x), stable=stable)
        back.update(x, lambda adjoint: index_put(adjoint, index, g, accumulate=True))


class Partition(Op):
    """NumPy's own partition, since no other leaves the two sides in the same order."""

    operation_class = ArrayOperation

    def infer(self, x: Operand, *, kth: tuple[int, ...]) -> Type:
        return sort.infer(x, stable=False)

    def run(self, x: Array, *, kth: tuple[int, ...]) -> Array:
        return np.partition(np.ascontiguousarray(x), kth)

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, kth: tuple[int, ...]) -> None:
        sort.vjp(back, index_get(g, _sorting_index(back.result, stable=True)), x, stable=True)


class Argsort(Op):
    operation_class = ArrayOperation

    def infer(self, x: Operand, *, stable: bool) -> Type:
        return Type(POSITION, sort.infer(x, stable=stable).shape)

    def run(self, x: Array, *, stable: bool) -> Array:
        return np.argsort(x, stable=stable)


class Search(Op):
    """For each value, how many elements of a sorted vector are less; with `right`, not greater."""

    price = TRANSFORM

    def infer(self, vector: Operand, values: Operand, *, right: bool) -> Type:
        dtype = type_of(vector).dtype
        require(type_of(vector).rank == 1 and dtype.kind != "c", "only a real vector can be searched")
        require(type_of(values).element == Type(dtype), "the dtypes differ")
        return Type(POSITION, type_of(values).shape)

    def run(self, vector: Array, values: Data, *, right: bool) -> Array:
        return np.searchsorted(vector, values, "right" if right else "left")


sort = Sort("sort")
partition = Partition("partition")
argsort = Argsort("argsort")
search = Search("search")


def _sorting_index(x: Operand, *, stable: bool) -> tuple[Operand, ...]:
    shape = type_of(x).shape
    return (*[positions_along(shape, axis) for axis in range(len(shape) - 1)], argsort(x, stable=stable))

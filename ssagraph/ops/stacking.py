"""Many arrays or scalars as the rows of one array, so that a loop can go over them.

An item fills the start of its row, in C order. The rest of the row holds zeros, which nothing reads.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ssagraph.ir import Arg, Array, Attr, Data, Operand, Operation, Shape, Span, Type, is_literal, type_of

from . import sizes
from .composite import Composite
from .definition import ArrayOperation, Pullback, made_by, require
from .pointwise import astype, cast
from .shapes import constant, reshape, zeros
from .slicing import Index, set_slice, slice_, span_along, whole


class StackOperation(Operation):
    items = Arg[tuple[Operand, ...]](0)
    row = Arg[Shape](1)


class UnstackOperation(ArrayOperation):
    shapes = Arg[tuple[Shape, ...]](1)
    weak = Attr[bool]()


class Stack(Composite):
    """`stack([items], row)`. The row has the shape of each item, or is a vector with room for any."""

    operation_class = StackOperation
    only_copies = True
    linear_in = (0,)

    def infer(self, items: Sequence[Operand], row: Shape) -> Type:
        require(len({type_of(item).dtype for item in items}) == 1, "the items differ in dtype")
        return Type(type_of(items[0]).dtype, (len(items), *row))

    def run(self, items: Sequence[Any], row: tuple[int, ...]) -> Array:
        if len(row) != 1 or all(item.shape == row for item in items):
            return np.array(items, order="C")
        rows = np.zeros((len(items), *row), items[0].dtype)
        for padded, item in zip(rows, items, strict=True):
            padded[: item.size] = item.ravel()
        return rows

    def is_speculatable(self, items: Sequence[Operand], row: Shape) -> bool:
        return True

    def simplify(self, items: Sequence[Operand], row: Shape) -> Operand | None:
        if all(map(is_literal, items)):
            return constant(value=np.array(items))
        source = made_by(items[0], unstack)
        if source is None or source.array.type.shape[1:] != row:
            return None
        start = source.results.index(items[0])
        if source.results[start : start + len(items)] != list(items):
            return None
        return slice_(source.array, (Span(start, len(items)), *whole(row)))

    def expand(self, items: Sequence[Operand], row: Shape) -> Operand:
        rows = zeros(self.infer(items, row))
        for position, item in enumerate(items):
            rows = with_item(rows, position, item)
        return rows

    def vjp(self, back: Pullback, g: Operand, items: Sequence[Operand], row: Shape) -> None:
        shapes = {type_: back.value(type_.shape) for type_ in dict.fromkeys(map(type_of, items))}
        parts = unstacked(g, list(map(shapes.__getitem__, map(type_of, items))), weak=type_of(items[0]).weak)
        for item, part in zip(items, parts, strict=True):
            back.add(item, part)


class Unstack(Composite):
    """`unstack(rows, [shapes], weak)` gives the items back: as Python's scalars, if they are `weak`."""

    operation_class = UnstackOperation
    only_copies = True
    linear_in = (0,)

    def infer(self, rows: Operand, shapes: Sequence[Shape], *, weak: bool) -> list[Type]:
        require(type_of(rows).shape[:1] == (len(shapes),), "it needs a shape for each row")
        return [Type(type_of(rows).dtype, shape, weak) for shape in shapes]

    def run(self, rows: Array, shapes: Sequence[tuple[int, ...]], *, weak: bool) -> list[Data]:
        if rows.ndim != 2 or shapes.count(rows.shape[1:]) == len(shapes):
            return rows.tolist() if weak else list(rows)
        return [row[: math.prod(shape)].reshape(shape) for row, shape in zip(rows, shapes, strict=True)]

    def is_speculatable(self, rows: Operand, shapes: Sequence[Shape], *, weak: bool) -> bool:
        return True

    def expand(self, rows: Operand, shapes: Sequence[Shape], *, weak: bool) -> list[Operand]:
        return [item_of(rows, position, shape, weak=weak) for position, shape in enumerate(shapes)]

    def vjp(self, back: Pullback, g: Any, rows: Operand, shapes: Sequence[Shape], *, weak: bool) -> None:
        back.add(rows, stack(tuple(g) if len(shapes) > 1 else (g,), back.shape(rows)[1:]))


stack = Stack("stack")
unstack = Unstack("unstack")


def unstacked(rows: Operand, shapes: Sequence[Shape], *, weak: bool = False) -> list[Operand]:
    items = unstack(rows, tuple(shapes), weak=weak)
    return items if isinstance(items, list) else [items]


def window_of(rows: Shape, position: Operand, shape: Shape) -> Index:
    """Where an item of this shape lies."""
    if rows[1:] == shape:
        return span_along(rows, 0, position)
    return position, Span(0, sizes.product(shape))


def item_of(rows: Operand, position: Operand, shape: Shape, *, weak: bool = False) -> Operand:
    item = slice_(rows, window_of(type_of(rows).shape, position, shape))
    return cast(item, to=Type(type_of(rows).dtype, (), True)) if weak else reshape(item, shape)


def with_item(rows: Operand, position: Operand, item: Operand) -> Operand:
    window = window_of(type_of(rows).shape, position, type_of(item).shape)
    shape = tuple(entry.size for entry in window[1:])
    return set_slice(rows, window, reshape(astype(item, type_of(rows).dtype), shape))

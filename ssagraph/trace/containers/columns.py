"""Rows of numbers and arrays, kept as one vector for each part of a row.

| leaf | its vectors |
|---|---|
| Numbers | Their values; and if their types differ, a tag for each |
| Arrays | Their elements, one array after another; and for each, whether it may be an input |
| Ragged arrays | The same, never overwritten; then where each starts, and each size that varies |

The vectors hold copies of arrays, so a write to an original invalidates them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import BOOL, INT, Operand, Shape, Span, Type, same, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.gathering import POSITION, index_get
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.reductions import max_, min_
from ssagraph.ops.shapes import broadcast, constant, iota, reshape, zeros
from ssagraph.ops.slicing import extend_tape, set_slice, slice_, truncate
from ssagraph.trace.arrays.cells import Link
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, Scalar, wrap
from ssagraph.trace.objects.typing import DType, Numeric

from .templates import Arrays, Leaf, Numbers

_TAG = np.dtype(np.int8)
INHOMOGENEOUS = "setting an array element with a sequence. The requested array has an inhomogeneous shape"

Vectors: TypeAlias = tuple[tuple[Array, ...], ...]


def no_rows(leaves: Sequence[Leaf]) -> Vectors:
    return tuple(tuple(Array.new(zeros(Type(dtype, (0,)))) for dtype in _dtypes(leaf)) for leaf in leaves)


@dataclass(frozen=True)
class Columns:
    """Never changes: each method gives new columns. They do not know how many rows they have."""

    leaves: Sequence[Leaf]
    # Of each leaf. That of ragged arrays counts for nothing.
    shapes: Sequence[Shape]
    vectors: Vectors
    # Whether the arrays in them may be written, which must then invalidate the vectors' other versions.
    is_writable: bool = False

    def with_row(self, parts: Sequence[Any], row: Operand | None = None) -> Columns:
        """With these parts in place of a row, or by default after the last."""
        columns = []
        for leaf, shape, column, part in zip(self.leaves, self.shapes, self.vectors, parts, strict=True):
            cells = zip(column, _widths(leaf, shape), _encoded(leaf, shape, column, part), strict=True)
            new = [self._after(old, _put(old.read(), width, row, value)) for old, width, value in cells]
            for cell in (part.cell, *part.cell.links) if isinstance(part, Array) else ():
                if cell is not new[0].cell and cell is not column[0].cell:
                    new[0].cell.link(cell, Link(overlaps=True))
            columns.append(tuple(new))
        return replace(self, vectors=tuple(columns))

    def row(self, row: Operand, *, is_leaving: bool = False) -> Iterator[object]:
        """The parts of a row. An array is a view of its vector, unless it is leaving that."""
        for leaf, shape, column in zip(self.leaves, self.shapes, self.vectors, strict=True):
            if isinstance(leaf, Numbers):
                yield _number(leaf, *(slice_(vector.read(), (row,)) for vector in column))
                continue
            if leaf.is_ragged:
                start, *varying = (_count(slice_(vector.read(), (row,))) for vector in column[2:])
                shape = with_sizes(leaf, varying)
            else:
                start = sizes.times(row, sizes.product(shape))
            vector = column[0]
            item = vector.viewed(vector.view.narrowed({0: Span(start, sizes.product(shape))}).reshaped(shape))
            # Read now, it is the same operation later, which then keeps no older version of the vector alive.
            contents = item.read()
            item = self._after(vector, contents) if is_leaving else item
            item.writable = self.is_writable or None
            if any(cell.is_input for cell in vector.cell.links):
                item.may_be_input = cast(slice_(column[1].read(), (row,)), to=BOOL)
            yield leaf.box.box(item) if leaf.box else item

    def selected(self, span: Span) -> Columns:
        if not same(span.step, 1) and any(self.shapes):
            return self.gathered(ew.add(ew.multiply(iota(span.size), span.step), span.start))
        return self._each(lambda vector, width: slice_(vector, (_scaled(span, width),)))

    def gathered(self, rows: Operand) -> Columns:
        """The rows at a vector of positions."""
        return self._each(lambda vector, width: runs(vector, ew.multiply(rows, width), width))

    def shortened(self, count: Operand) -> Columns:
        """The first rows, left where they are."""
        return self._each(lambda vector, width: truncate(vector, sizes.times(count, width)))

    def padded(self, count: Operand) -> Columns:
        """With as many more rows, of zeros."""

        def pad(vector: Operand, width: Operand) -> Operand:
            return extend_tape(vector, zeros(type_of(vector).with_shape((sizes.times(count, width),))))

        return self._each(pad)

    def joined(self, other: Columns) -> Columns:
        """Its rows and then the other's. Both are selections from the same columns."""
        return self._each(lambda vector, _, more: extend_tape(vector, more), other)

    def overwritten(self, span: Span, other: Columns) -> Columns:
        """With the rows of such a selection in place of a run of its own."""
        return self._each(lambda vector, width, new: set_slice(vector, (_scaled(span, width),), new), other)

    def stacked(self, length: Operand) -> Iterator[Operand]:
        """For each leaf, the array that NumPy makes of its `length` parts."""
        for leaf, shape, column in zip(self.leaves, self.shapes, self.vectors, strict=True):
            values, *others = (vector.read() for vector in column)
            if isinstance(leaf, Numbers):
                _require_widest(leaf, others, length)
            elif leaf.is_ragged:
                shape = with_sizes(leaf, [common_size(varying) for varying in others[2:]])
                values = runs(values, others[1], sizes.product(shape))
            yield reshape(values, (length, *shape))

    def values(self, count: int, length: Operand) -> list[Operand]:
        """Those of the first `count` leaves, which are numbers."""
        return [reshape(column[0].read(), (length,)) for column in self.vectors[:count]]

    def _each(self, change: Callable[..., Operand], *others: Columns) -> Columns:
        """Call `change` with each vector but the heaps, its width, and its counterparts in the others."""
        columns = []
        for k, (leaf, shape) in enumerate(zip(self.leaves, self.shapes, strict=True)):
            column = []
            for width, old, *more in zip(
                _widths(leaf, shape), *(x.vectors[k] for x in (self, *others)), strict=True
            ):
                new = old.read() if width is None else change(old.read(), width, *map(Array.read, more))
                column.append(self._after(old, new))
                for vector in more:
                    _inherit(column[-1], vector)
            columns.append(tuple(column))
        return replace(self, vectors=tuple(columns))

    def _after(self, old: Array, contents: Operand) -> Array:
        new = Array.new(contents)
        _inherit(new, old)
        new.cell.link(old.cell, Link(overlaps=self.is_writable))
        return new


def of_numbers(leaf: Numbers, values: Operand, example: object) -> Columns:
    """A row for each number in a vector, with the type of `example`."""
    if type_of(values).dtype.kind in "iu" and leaf.dtype.kind in "fc":
        # An integer that the column cannot hold exactly is refused, as it is on its own.
        for extreme, bound in ((min_, ew.minimum), (max_, ew.maximum)):
            _value_and_tag(leaf, wrap(bound(extreme(values, axes=(0,)), 0)))
    tags = [broadcast(tag, type_of(values).shape) for tag in _value_and_tag(leaf, example)[1:]]
    return Columns([leaf], [()], (tuple(map(Array.new, (astype(values, leaf.dtype), *tags))),))


def of_literals(leaf: Numbers, literals: Sequence[object]) -> Columns:
    parts = zip(*(_value_and_tag(leaf, literal) for literal in literals), strict=True)
    return Columns([leaf], [()], (tuple(Array.new(constant(value=np.array(part))) for part in parts),))


def runs(vector: Operand, starts: Operand, width: Operand) -> Operand:
    """The `width` elements from each of these positions on, all in one vector."""
    return index_get(vector, (positions_of_runs(starts, width),))


def positions_of_runs(starts: Operand, width: Operand) -> Operand:
    if same(width, 1):
        return starts
    shape = (*type_of(starts).shape, width)
    firsts, steps = reshape(starts, (shape[0], 1)), reshape(iota(width), (1, width))
    return reshape(ew.add(broadcast(firsts, shape), broadcast(steps, shape)), (sizes.product(shape),))


def common_size(counts: Operand, message: str = INHOMOGENEOUS) -> Operand:
    """The one number that a vector repeats. It is not empty."""
    lowest, highest = (extreme(counts, axes=(0,)) for extreme in (min_, max_))
    ensure(ew.equal(lowest, highest), ValueError, message)
    return _count(highest)


def with_sizes(leaf: Arrays, varying: Sequence[Any]) -> tuple[Any, ...]:
    """The shape of a ragged array, given the sizes that vary."""
    remaining = iter(varying)
    return tuple(next(remaining) if size is None else size for size in leaf.shape)


def _count(stored: Operand) -> Operand:
    """A size or a position that was stored. Unlike that, it is known not to be negative."""
    return sizes.larger(cast(stored, to=INT), 0)


def _dtypes(leaf: Leaf) -> list[DType]:
    if isinstance(leaf, Numbers):
        return [leaf.dtype, _TAG][: len(leaf.types)]
    return [leaf.dtype, np.dtype(bool), *[POSITION] * leaf.is_ragged * (1 + leaf.shape.count(None))]


def _widths(leaf: Leaf, shape: Shape) -> list[Operand | None]:
    """How many elements a row has in each vector. None for a heap."""
    is_ragged = isinstance(leaf, Arrays) and leaf.is_ragged
    return [None if is_ragged else sizes.product(shape), *[1] * (len(_dtypes(leaf)) - 1)]


def _encoded(leaf: Leaf, shape: Shape, column: Sequence[Array], part: Any) -> Sequence[Operand]:
    """What a part adds to each vector."""
    if isinstance(leaf, Numbers):
        return _value_and_tag(leaf, part)
    blank = tuple(size or 0 for size in leaf.shape) if leaf.is_ragged else shape
    value = zeros(Type(leaf.dtype, blank)) if part is None else part.read()
    is_input = astype(part is not None and _may_be_input(part), bool)
    if not leaf.is_ragged:
        return [value, is_input]
    varying = [size for size, fixed in zip(type_of(value).shape, leaf.shape, strict=True) if fixed is None]
    return [value, is_input, *(astype(number, POSITION) for number in (*column[0].sizes, *varying))]


def _may_be_input(array: Array) -> Operand:
    if array.may_be_input is not None:
        return array.may_be_input
    conditions = [x for cell, link in array.cell.links.items() if cell.is_input for x in link]
    return functools.reduce(ew.logical_or, conditions, array.cell.is_input)


def _put(vector: Operand, width: Operand | None, row: Operand | None, value: Operand) -> Operand:
    if row is None or width is None:
        return extend_tape(vector, value)
    if not type_of(value).shape:
        return set_slice(vector, (row,), value)
    return set_slice(vector, (Span(sizes.times(row, width), width),), reshape(value, (width,)))


def _scaled(span: Span, width: Operand) -> Span:
    return Span(sizes.times(span.start, width), sizes.times(span.size, width), span.step)


def _value_and_tag(leaf: Numbers, number: object) -> list[Operand]:
    scalar = number if isinstance(number, Scalar) else Scalar(number)
    scalar.require_bound()
    value = astype(leaf.form.stored(scalar), leaf.dtype)
    return [value, astype(scalar.tag, _TAG)] if len(leaf.types) > 1 else [value]


def _number(leaf: Numbers, value: Operand, tag: Operand | None = None) -> Numeric:
    if tag is None:
        return wrap(cast(value, to=leaf.form.storage))
    return Scalar(value, leaf.types, cast(tag, to=INT))


def _require_widest(leaf: Numbers, others: Sequence[Operand], length: Operand) -> None:
    """An array of numbers has the widest of their dtypes only if one of them has it."""
    if any(type_.dtype != leaf.dtype for type_ in leaf.types):
        (tags,), found = others, sizes.is_equal(length, 0)
        for type_ in (type_ for type_ in leaf.types if type_.dtype == leaf.dtype):
            found = ew.logical_or(found, max_(ew.equal(tags, SCALAR_TYPES.index(type_)), axes=(0,)))
        cause = "the dtype of an array made from this list depends on data. Give its items one type."
        ensure(found, CompileError, cause)


def _inherit(new: Array, old: Array) -> None:
    """Have it invalidated by whatever would have invalidated `old`."""
    for cell, link in old.cell.links.items():
        new.cell.link(cell, Link(overlaps=link.overlaps))

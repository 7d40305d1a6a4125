"""How a growing list holds its items: each number or array in them goes to the end of a vector of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Shape, Span, Type, is_literal, same, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.reductions import max_, min_
from ssagraph.ops.shapes import broadcast, constant, reshape, zeros
from ssagraph.ops.slicing import extend_tape, set_slice, slice_, truncate
from ssagraph.trace.arrays.cells import Link
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, Boxed, Scalar, box_of, unboxed, wrap
from ssagraph.trace.objects.typing import DType, Numeric
from ssagraph.trace.values.forms import Mismatch, ScalarForm
from ssagraph.trace.values.operands import mixes_signs

_TAG = np.dtype(np.int8)


class Numbers(NamedTuple):
    """Scalars of these types. The column is their values, and a tag for each."""

    types: frozenset[Type]

    @property
    def dtype(self) -> DType:
        return ScalarForm(self.types, maybe_unbound=False).storage.dtype

    def empty(self) -> tuple[Array, ...]:
        return _empty(self.dtype), _empty(_TAG)

    def filled(self, values: Operand, example: object) -> tuple[Array, ...]:
        """The column for a vector of numbers, each with the type of `example`."""
        if type_of(values).dtype.kind in "iu" and self.dtype.kind in "fc":
            # An integer that the column cannot hold exactly is refused, as it is on its own.
            for extreme, bound in ((min_, ew.UFUNCS[np.minimum]), (max_, ew.UFUNCS[np.maximum])):
                self.parts(wrap(bound(extreme(values, axes=(0,)), 0)))
        tags = broadcast(self.parts(example)[1], type_of(values).shape)
        return Array.new(astype(values, self.dtype)), Array.new(tags)

    def extended(self, column: tuple[Array, ...], literals: Sequence[object]) -> tuple[Array, ...]:
        pairs = zip(column, zip(*map(self.parts, literals), strict=True), strict=True)
        return tuple(Array.new(extend_tape(old.read(), constant(value=np.array(new)))) for old, new in pairs)

    def appended(self, column: tuple[Array, ...], item: object) -> tuple[Array, ...]:
        pairs = zip(column, self.parts(item), strict=True)
        return tuple(Array.new(extend_tape(old.read(), part)) for old, part in pairs)

    def assigned(self, column: tuple[Array, ...], position: Operand, item: object) -> tuple[Array, ...]:
        pairs = zip(column, self.parts(item), strict=True)
        return tuple(Array.new(set_slice(old.read(), (position,), part)) for old, part in pairs)

    def parts(self, item: object) -> tuple[Operand, Operand]:
        """The value and the tag that stand for an item."""
        scalar = item if isinstance(item, Scalar) else Scalar(item)
        scalar.require_bound()
        value = ScalarForm(self.types, maybe_unbound=False).stored(scalar)
        return astype(value, self.dtype), astype(scalar.tag, _TAG)

    def item(self, column: tuple[Array, ...], position: Operand, shape: Shape, is_leaving: bool) -> Numeric:
        value, tag = (slice_(part.read(), (position,)) for part in column)
        if len(self.types) == 1:
            return wrap(cast(value, to=next(iter(self.types))))
        return Scalar(value, self.types, cast(tag, to=INT))

    def stacked(self, column: tuple[Array, ...], length: Operand, shape: Shape) -> Operand:
        values, tags = (part.read() for part in column)
        if any(type_.dtype != self.dtype for type_ in self.types):
            # The array has the widest dtype only if some item has it.
            widest = [ew.equal(tags, SCALAR_TYPES.index(t)) for t in self.types if t.dtype == self.dtype]
            found: Operand = False
            for matches in widest:
                found = ew.logical_or(found, max_(matches, axes=(0,)))
            cause = "the dtype of an array made from this list depends on data. Give its items one type."
            ensure(ew.logical_or(found, sizes.is_equal(length, 0)), CompileError, cause)
        return reshape(values, (length,))


class Arrays(NamedTuple):
    """Arrays of one dtype and rank. The column holds copies, which a write to an original invalidates."""

    dtype: DType
    rank: int
    # Their class, if they are Tensors.
    box: type[Boxed] | None = None

    def empty(self) -> tuple[Array, ...]:
        return (_empty(self.dtype),)

    def appended(self, column: tuple[Array, ...], item: Array) -> tuple[Array, ...]:
        return self._holding(column[0], extend_tape(column[0].read(), item.read()), item)

    def assigned(self, column: tuple[Array, ...], position: Operand, item: Array) -> tuple[Array, ...]:
        size = sizes.product(item.sizes)
        window = (Span(sizes.times(position, size), size),)
        contents = set_slice(column[0].read(), window, reshape(item.read(), (size,)))
        return self._holding(column[0], contents, item)

    def _holding(self, old: Array, contents: Operand, item: Array) -> tuple[Array, ...]:
        new = _successor(old, contents)
        for cell in (item.cell, *item.cell.links):
            if cell is not new.cell and cell is not old.cell:
                new.cell.link(cell, Link(overlaps=True))
        return (new,)

    def item(
        self, column: tuple[Array, ...], position: Operand, shape: Shape, is_leaving: bool
    ) -> Array | Boxed:
        """A view of the column, unless the item is leaving it."""
        size, (vector,) = sizes.product(shape), column
        view = vector.view.narrowed({0: Span(sizes.times(position, size), size)}).reshaped(shape)
        # Read now, it is the same operation later, which then keeps no older version of the column alive.
        contents = vector.viewed(view).read()
        item = _successor(vector, contents) if is_leaving else vector.viewed(view)
        # Two items may be one array, so a write to one cannot be followed.
        item.writable = None
        return self.boxed(item)

    def boxed(self, array: Array) -> Array | Boxed:
        return self.box.box(array) if self.box else array

    def stacked(self, column: tuple[Array, ...], length: Operand, shape: Shape) -> Operand:
        return reshape(column[0].read(), (length, *shape))


class Record(NamedTuple):
    """Tuples, plain or named, or dicts with these `keys`."""

    kind: type
    fields: tuple[Template, ...]
    keys: tuple[str, ...] = ()


Template: TypeAlias = Numbers | Arrays | Record


def template_of(item: object, others: Template | None = None) -> Template:
    """What `item` has in common with the other items. Raises `Mismatch` if that is too little."""
    if is_literal(item) or isinstance(item, Scalar):
        types = item.types if isinstance(item, Scalar) else frozenset([type_of(item)])
        types |= others.types if isinstance(others, Numbers) else frozenset()
        if (others is None or isinstance(others, Numbers)) and not mixes_signs(types):
            return Numbers(types)
    elif isinstance(item, (Array, Boxed)):
        type_ = unboxed(item).type
        arrays = Arrays(type_.dtype, type_.rank, box_of(item))
        if others is None or (isinstance(others, Arrays) and others == arrays):
            return arrays
    elif isinstance(item, tuple) and item and (type(item) is tuple or hasattr(item, "_fields")):
        if others is None:
            return Record(type(item), tuple(map(template_of, item)))
        if isinstance(others, Record) and others.kind is type(item) and len(others.fields) == len(item):
            return Record(type(item), tuple(map(template_of, item, others.fields)))
    elif type(item) is dict and item and all(type(key) is str for key in item):
        if others is None:
            return Record(dict, tuple(map(template_of, item.values())), tuple(item))
        if isinstance(others, Record) and others.keys == tuple(item):
            return others._replace(fields=tuple(map(template_of, item.values(), others.fields)))
    raise Mismatch


def leaves(tree: object) -> Iterator[Any]:
    """The numbers and arrays in an item, or their counterparts in its template."""
    if type(tree) is dict:
        yield from leaves(tuple(tree.values()))
    elif isinstance(tree, tuple) and not isinstance(tree, (Numbers, Arrays)):
        for part in tree.fields if isinstance(tree, Record) else tree:
            yield from leaves(part)
    else:
        yield tree


def parts_of(item: object) -> list[Any]:
    """What the columns get of an item: its numbers and its arrays, out of their boxes."""
    return [unboxed(leaf) for leaf in leaves(item)]


def without_boxes(template: Template) -> Template:
    if isinstance(template, Record):
        return template._replace(fields=tuple(map(without_boxes, template.fields)))
    return template._replace(box=None) if isinstance(template, Arrays) else template


def assembled(template: Template, parts: Iterator[object]) -> object:
    if not isinstance(template, Record):
        return next(parts)
    fields = [assembled(field, parts) for field in template.fields]
    if template.kind is dict:
        return dict(zip(template.keys, fields, strict=True))
    return getattr(template.kind, "_make", tuple)(fields)


def dicts_in(item: object) -> Iterator[dict[str, object]]:
    if type(item) is dict:
        yield item
    for part in item.values() if type(item) is dict else item if isinstance(item, tuple) else ():
        yield from dicts_in(part)


def selected(column: tuple[Array, ...], count: Operand, shape: Shape, span: Span) -> tuple[Array, ...]:
    """Some of the `count` items in a column."""
    width = sizes.product(shape)

    def select(vector: Operand) -> Operand:
        size = sizes.times(span.size, width)
        if not shape:
            return slice_(vector, (span,))
        if same(span.step, 1):
            return slice_(vector, (Span(sizes.times(span.start, width), size),))
        return reshape(slice_(reshape(vector, (count, width)), (span, Span(0, width))), (size,))

    return tuple(_successor(old, select(old.read())) for old in column)


def shortened(column: tuple[Array, ...], count: Operand, shape: Shape) -> tuple[Array, ...]:
    """The first `count` items in a column, left where they are."""
    size = sizes.times(count, sizes.product(shape))
    return tuple(_successor(old, truncate(old.read(), size)) for old in column)


def joined(first: tuple[Array, ...], second: tuple[Array, ...]) -> tuple[Array, ...]:
    """The items of two selections from one column."""
    return tuple(_successor(a, extend_tape(a.read(), b.read())) for a, b in zip(first, second, strict=True))


def _successor(old: Array, contents: Operand) -> Array:
    """A vector that is invalidated by whatever would have invalidated `old`."""
    new = Array.new(contents)
    for cell, link in old.cell.links.items():
        new.cell.link(cell, Link(overlaps=link.overlaps))
    return new


def _empty(dtype: DType) -> Array:
    return Array.new(zeros(Type(dtype, (0,))))

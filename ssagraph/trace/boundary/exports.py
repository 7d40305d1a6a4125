"""Makes Python's items again, after a run, from the columns that held them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from ssagraph.ir import Operand
from ssagraph.ops.pointwise import cast
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, wrap
from ssagraph.trace.objects.storage import ITEMS, blank, store
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import rebuild

from .arenas import Arena, blocks_of
from .columns import Columns, with_sizes
from .results import Exporter, Maker, Run
from .stores import Store
from .templates import Arrays, Leaf, Numbers, Options, Record, Reference, Template, leaves, nodes

# Makes an item from the next of its parts.
Decoder: TypeAlias = Callable[[Any, Iterator[Any]], Any]
# From a run, and then the number of a container in its pool, the items of one of its stores.
Reader: TypeAlias = Callable[[Run], Callable[[Any], list[Any]]]


def export_store(store: Store, exporter: Exporter) -> Reader:
    arena = store.arena
    if type(store) is Store:
        make_rows = _rows(arena, store.contents(), store.length, exporter)
        make_length = exporter.maker(wrap(store.length))
        return lambda run: lambda _: list(map(make_rows(run), range(make_length(run))))
    make_rows = _rows(arena, arena.columns, None, exporter)
    make_blocks = exporter.maker([column[0] for column in blocks_of(arena).vectors[:2]])

    def make(run: Run) -> Callable[[int], list[Any]]:
        row, (starts, lengths) = make_rows(run), make_blocks(run)
        return lambda k: list(map(row, range(starts[k], starts[k] + lengths[k])))

    return make


def export_attribute(arena: Arena, exporter: Exporter) -> Reader:
    """Of pooled objects. One has no item if it lacks the attribute."""
    make_rows, make_flags = (
        _rows(arena, arena.columns, None, exporter),
        exporter.maker(arena.columns.vectors[0][0]),
    )

    def make(run: Run) -> Callable[[int], list[Any]]:
        row, is_set = make_rows(run), make_flags(run)
        return lambda k: [row(k)[1]] if k < len(is_set) and is_set[k] else []

    return make


def decoder(template: Template | None, pool: Callable[[Reference], Maker] | None = None) -> Decoder:
    """`pool` says how a run makes the containers of a pool, given their numbers."""
    match template:
        case Record(kind, keys):
            fields = [decoder(inner, pool) for inner in template.fields]
            return lambda run, parts: _record(
                kind, {k: f(run, parts) for k, f in zip(keys, fields, strict=True)}
            )
        case Options():
            labels = {current_trace().tag_of(label): label for label in template.labels}
            value, width = decoder(template.value, pool), len(leaves(template.value))

            def choose(run: Run, parts: Iterator[Any]) -> object:
                tag, rest = next(parts), [next(parts) for _ in range(width)]
                return labels[tag] if tag else value(run, iter(rest))

            return choose
        case Reference() if pool:
            make = pool(template)
            return lambda run, parts: make(run)(next(parts))
    return lambda _, parts: next(parts)


def _rows(
    arena: Arena, columns: Columns, count: Operand, exporter: Exporter
) -> Callable[[Run], Callable[[int], Any]]:
    give_up = functools.partial(arena.plan.give_up, "returning one of its arrays or objects twice")
    are_distinct = arena.are_distinct
    if not are_distinct and any(map(_has_identity, nodes(arena.template))):
        give_up()
    makers = []
    for leaf, shape, column in zip(columns.leaves, columns.shapes, columns.vectors, strict=True):
        # An item that leaves under another name too would lose its identity.
        exporter.on_overlap[column[0].cell] = give_up
        box = leaf.box if isinstance(leaf, Arrays) else None
        shown = (count, *shape) if box else shape
        makers.append(
            exporter.maker((tuple(map(wrap, shown)), box.box(column[0]) if box else column[0], *column[1:]))
        )
    decode = decoder(arena.template, lambda reference: exporter.maker(arena.follow(reference, 0).storage))
    kinds = list(columns.leaves)

    def make(run: Run) -> Callable[[int], object]:
        parts = [_parts(leaf, are_distinct, *make(run)) for leaf, make in zip(kinds, makers, strict=True)]
        return lambda row: decode(run, (part(row) for part in parts))

    return make


def _has_identity(template: Template) -> bool:
    """Tensors see to it themselves that none misses a write to another."""
    if isinstance(template, Record):
        return not issubclass(template.kind, tuple)
    return isinstance(template, Arrays) and not template.box


def _parts(leaf: Leaf, are_distinct: bool, shape: Any, values: Any, *others: Any) -> Callable[[int], object]:
    """By row, what the vectors of one leaf hold."""
    if isinstance(leaf, Numbers):
        only = leaf.form.storage
        return lambda row: cast.run(values[row], to=SCALAR_TYPES[others[0][row]] if others else only)
    if box := leaf.box:
        cells = values.handle.cell.unstack(shape, are_distinct=are_distinct)
        return [box.box(Array(cell)) for cell in cells].__getitem__

    def array(row: int) -> object:
        sizes = with_sizes(leaf, [varying[row] for varying in others[2:]]) if leaf.is_ragged else shape
        start = others[1][row] if leaf.is_ragged else row * math.prod(sizes)
        return np.asarray(values[start : start + math.prod(sizes)].reshape(sizes))

    return array


def _record(kind: type, items: dict[Any, object]) -> object:
    if kind in (list, dict) or (issubclass(kind, tuple) and ITEMS not in items):
        return rebuild(kind, items)
    made = blank(kind, items[ITEMS]) if ITEMS in items else blank(kind)
    for name, value in items.items():
        store(made, name, value)
    return made

"""Makes plain containers again, after a run, from the columns that held their items."""

from __future__ import annotations

import functools
import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ssagraph.ir import Operand, Region, Type
from ssagraph.ops.pointwise import cast
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, wrap
from ssagraph.trace.containers.arenas import Arena, blocks_of
from ssagraph.trace.containers.columns import Columns, with_sizes
from ssagraph.trace.containers.decoding import decoder, replayed
from ssagraph.trace.containers.growing import Growing, Storage
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.objects import PooledObject
from ssagraph.trace.containers.stores import Store
from ssagraph.trace.containers.tables import PRESENT, Table
from ssagraph.trace.containers.templates import Arrays, Leaf, Numbers, Record, Template, nodes
from ssagraph.trace.objects.containers import TracedContainer
from ssagraph.trace.objects.storage import blank, store
from ssagraph.trace.rules import EXPORTS
from ssagraph.trace.values.text import SNAPSHOTS

from .makers import Maker, Run
from .results import Exporter

# From a run, and then the number of a container in its pool, the items of one of its stores.
Reader: TypeAlias = Callable[[Run], Callable[[Any], list[Any]]]
# What makes a plain container from a run and from what these readers give.
Builder: TypeAlias = tuple[Callable[..., object], list[Reader]]


def write_back(container: Growing, exporter: Exporter) -> tuple[Callable[..., object], Maker]:
    """For one of the caller's: what takes the original and its new contents, and how to make those."""
    if isinstance(container, Table) and container.kind is set:
        keys, removals = _history(container, exporter)
        return (
            lambda original, history: replayed(original, *history),
            lambda run: (keys(run)(None), removals(run)(None)),
        )
    if isinstance(container, GrowingList):
        return list.extend if container.is_tail else _refill_items, _export(container, exporter)
    return _refill_dict, _export(container, exporter)


def _refill_items(original: list[object] | deque[object], items: list[object]) -> None:
    original.clear()
    original.extend(items)


def _refill_dict(original: dict[Hashable, object], contents: dict[Hashable, object]) -> None:
    if list(original) != list(contents)[: len(original)]:
        original.clear()
    for key, value in contents.items():
        original[key] = value


def _snapshot(container: Growing) -> tuple[list[Operand], Callable[[Sequence[Operand]], object]]:
    if isinstance(container, GrowingList):
        container.require_whole()
    elif container.storage.is_outside and container.kind is not dict:
        container.give_up("printing the caller's")
    region = Region()
    make = _export(container, Exporter(region, {}, {}))
    return region.results, lambda values: make(Run([], [], list(values)))


def _export(container: TracedContainer, exporter: Exporter) -> Maker:
    make, make_number = exporter.maker(container.storage), exporter.maker(container.number)
    return lambda run: make(run)(make_number(run))


def _export_storage(storage: Storage, exporter: Exporter) -> Maker:
    """How a run gives the function from a number to a plain container."""
    if storage.is_leaving:
        storage.plan.give_up("returning one that holds its like")
    storage.is_leaving = True
    build, makers = _builder(storage.stand_in(storage, 0 if storage.is_pool else None), exporter)
    storage.is_leaving, originals = False, storage.originals

    def make(run: Run) -> Callable[[int | None], object]:
        readers = [make_reader(run) for make_reader in makers]
        made: Any = {} if originals is None else dict(enumerate(run.reads[originals]))  # type: ignore[arg-type]

        def container(number: int | None) -> object:
            if number not in made:
                made[number] = build(run, *[read(number) for read in readers])
            return made[number]

        return container

    return make


def _builder(container: GrowingList | Table | PooledObject, exporter: Exporter) -> Builder:
    if isinstance(container, PooledObject):
        return _object_builder(container, exporter)
    if isinstance(container, GrowingList):
        return lambda _, items: items, [_store(container.store, exporter)]
    if container.kind is set:
        return lambda _, *history: replayed(set(), *history), _history(container, exporter)
    kind: type = dict if container.storage.is_outside else container.kind
    make_factories = exporter.maker(container.storage.factories[: kind is defaultdict])

    def build(run: Run, keys: list[Hashable], values: list[object], removals: list[int]) -> object:
        rows = zip(keys, values, removals or [PRESENT] * len(keys), strict=True)
        return kind(*make_factories(run), {key: x for key, x, left in rows if left == PRESENT})

    return build, [_store(container.stores[name], exporter) for name in ("keys", "values", "removals")]


def _object_builder(example: PooledObject, exporter: Exporter) -> Builder:
    kind, names = example.kind, list(example.held)

    def build(_: Run, *attributes: list[object]) -> object:
        made = blank(kind)
        for name, values in zip(names, attributes, strict=True):
            for value in values:
                store(made, name, value)
        return made

    return build, [_attribute(example.storage.arena(name), exporter) for name in names]


def _history(members: Table, exporter: Exporter) -> list[Reader]:
    """What `replayed` takes."""
    members.require_order()
    return [_store(members.stores[name], exporter) for name in ("keys", "removals")]


def _store(items: Store, exporter: Exporter) -> Reader:
    arena = items.arena
    if type(items) is Store:
        make_rows = _rows(arena, items.contents(), items.length, exporter)
        make_length = exporter.maker(wrap(items.length))
        return lambda run: lambda _: list(map(make_rows(run), range(make_length(run))))
    make_rows = _rows(arena, arena.columns, None, exporter)
    make_blocks = exporter.maker([column[0] for column in blocks_of(arena).vectors[:2]])

    def make(run: Run) -> Callable[[int], list[Any]]:
        row, (starts, lengths) = make_rows(run), make_blocks(run)
        return lambda k: list(map(row, range(starts[k], starts[k] + lengths[k])))

    return make


def _attribute(arena: Arena, exporter: Exporter) -> Reader:
    """Of pooled objects. One has no item if it lacks the attribute."""
    make_rows, make_flags = (
        _rows(arena, arena.columns, None, exporter),
        exporter.maker(arena.columns.vectors[0][0]),
    )

    def make(run: Run) -> Callable[[int], list[Any]]:
        row, is_set = make_rows(run), make_flags(run)
        return lambda k: [row(k)[1]] if k < len(is_set) and is_set[k] else []

    return make


def _rows(
    arena: Arena, columns: Columns, count: Operand, exporter: Exporter
) -> Callable[[Run], Callable[[int], Any]]:
    give_up = functools.partial(arena.plan.give_up, "returning one of its arrays or objects twice")
    are_distinct = arena.are_distinct
    if not are_distinct and any(map(_has_identity, nodes(arena.template))):
        give_up()
    records = {x.kind for x in nodes(arena.template) if isinstance(x, Record) and _has_identity(x)}
    exporter.note_leaving(arena, records)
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

    return exporter.with_originals(make)


def _has_identity(template: Template) -> bool:
    """Tensors see to it themselves that none misses a write to another."""
    if isinstance(template, Record):
        return not issubclass(template.kind, tuple)
    return isinstance(template, Arrays) and not template.box


def _parts(leaf: Leaf, are_distinct: bool, shape: Any, values: Any, *others: Any) -> Callable[[int], object]:
    """By row, what the vectors of one leaf hold."""
    if isinstance(leaf, Numbers):
        if not others:
            return _numbers(values, leaf.form.storage).__getitem__
        tags = others[0].tolist()
        by_tag = {tag: _numbers(values, SCALAR_TYPES[tag]) for tag in set(tags)}
        return lambda row: by_tag[tags[row]][row]
    if box := leaf.box:
        cells = values.handle.cell.unstack(shape, are_distinct=are_distinct)
        return [box.box(Array(cell)) for cell in cells].__getitem__

    def array(row: int) -> object:
        sizes = with_sizes(leaf, [varying[row] for varying in others[2:]]) if leaf.is_ragged else shape
        start = others[1][row] if leaf.is_ragged else row * math.prod(sizes)
        return np.asarray(values[start : start + math.prod(sizes)].reshape(sizes))

    return array


def _numbers(values: Any, type_: Type) -> list[object]:
    """All the elements as scalars of one type. Those that have another may not fit."""
    with np.errstate(all="ignore"):
        converted = np.asarray(cast.run(values, to=Type(type_.dtype)))
    return converted.tolist() if type_.weak else list(converted)


EXPORTS.update({Growing: _export, PooledObject: _export, Storage: _export_storage})
SNAPSHOTS.update({GrowingList: _snapshot, Table: _snapshot})

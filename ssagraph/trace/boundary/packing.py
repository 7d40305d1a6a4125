"""Brings a container of numbers in from outside as a few vectors, which each call fills again.

Its size and its keys are then inputs, so the program serves however they change. The program builds a growing
container from the vectors. The containers inside it are copies, and cannot be changed.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ssagraph.ir import INT, Operand, Type, is_literal, type_of
from ssagraph.ops import sizes
from ssagraph.ops.pointwise import cast
from ssagraph.ops.slicing import slice_
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, Scalar, wrap
from ssagraph.trace.containers.growing import CLASSES, Growing, Storage
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.plans import Trait, plan_at
from ssagraph.trace.containers.tables import Table
from ssagraph.trace.containers.templates import Numbers
from ssagraph.trace.flow.iteration import Indexed
from ssagraph.trace.flow.loops import run_for
from ssagraph.trace.objects.storage import is_record
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import MOST_EXACT, Mismatch
from ssagraph.trace.values.parts import DICTS, rebuild

_INNER = (list, set, *DICTS)
# A container that holds itself goes deeper.
_DEEPEST = 8


class Outline(NamedTuple):
    """What some objects have in common: a class and the outlines of their parts, or the types of numbers."""

    kind: type | None
    parts: tuple[Outline, ...] = ()
    types: frozenset[Type] = frozenset()


def packed(container: Any, _: None) -> tuple[Any, ...]:
    """Its outline; then its vectors, and for each depth the list of the containers there.

    Raises ValueError unless it holds numbers, in a regular way.
    """
    vectors: list[Any] = []
    return _pack_containers([container], vectors, 0), *vectors


def holds(container: Any, inner: object) -> bool:
    """Whether a container is somewhere inside another, which has been packed."""
    parts = container.values() if isinstance(container, dict) else container
    return any(x is inner or holds(x, inner) for x in parts if type(x) in _INNER or isinstance(x, tuple))


def _pack(things: list[Any], vectors: list[Any], depth: int) -> Outline:
    examples = {type(x): x for x in things}
    if not things:
        return Outline(None)
    if all(map(is_literal, examples.values())):
        return _pack_numbers(things, {kind: type_of(x) for kind, x in examples.items()}, vectors)
    (kind,) = examples
    if kind in _INNER and depth < _DEEPEST:
        vectors.append(things)
        return _pack_containers(things, vectors, depth + 1)
    if kind is not tuple and not is_record(kind):
        raise ValueError("not a container of numbers")
    return Outline(kind, tuple(_pack(list(field), vectors, depth) for field in zip(*things, strict=True)))


def _pack_containers(containers: list[Any], vectors: list[Any], depth: int) -> Outline:
    vectors.append(np.cumsum([0, *map(len, containers)]))
    parts = [containers, map(_values, containers)] if isinstance(containers[0], dict) else [containers]
    outlines = [_pack(list(itertools.chain.from_iterable(part)), vectors, depth) for part in parts]
    return Outline(list if type(containers[0]) is deque else type(containers[0]), tuple(outlines))


def _values(table: Any) -> Any:
    return table.values()


def _pack_numbers(numbers: list[Any], types: dict[type, Type], vectors: list[Any]) -> Outline:
    leaf = Numbers(frozenset(types.values()))
    if len(types) > 1 and any(abs(int(x)) > MOST_EXACT for x in numbers if isinstance(x, (int, np.integer))):
        raise ValueError("no one dtype holds these numbers")
    try:
        vectors.append(np.array(numbers, leaf.dtype))
    except OverflowError:
        raise ValueError("an int has more than 64 bits") from None
    if len(types) > 1:
        tags = {kind: SCALAR_TYPES.index(type_) for kind, type_ in types.items()}
        vectors.append(np.array([tags[type(x)] for x in numbers]))
    return Outline(None, types=leaf.types)


class Unpacker:
    """Traces the loops that fill a container, given the reads of what `packed` gave after the outline."""

    def __init__(self, reads: Iterable[int], vector: Callable[[int], Array]) -> None:
        self._reads, self._vector = iter(reads), vector
        # For each depth of nesting, the pool of its containers.
        self.pools: list[Storage] = []

    def fill(self, into: Growing, outline: Outline) -> None:
        self._filler(outline, into.storage)(into, 0)
        for pool in self.pools:
            pool.seal()

    def _filler(self, outline: Outline, storage: Storage) -> Callable[[Growing, Operand], None]:
        """What gives an empty container the items of the one at a position."""
        offsets = self._next_vector()
        readers = [self._reader(part, (storage.site, k)) for k, part in enumerate(outline.parts)]

        def fill(into: Growing, position: Operand) -> None:
            assert isinstance(into, (Table, GrowingList))
            first, end = (cast(slice_(offsets, (sizes.plus(position, k),)), to=INT) for k in (0, 1))

            def add(row: Operand) -> None:
                (into.put if isinstance(into, Table) else into.append)(*[read(row) for read in readers])

            if outline.parts[0] != Outline(None):
                run_for(Indexed(sizes.minus(end, first), lambda k: sizes.plus(first, k)), add)

        return fill

    def _reader(self, outline: Outline, site: Hashable) -> Callable[[Operand], object]:
        """What gives the object at a position."""
        kind, types = outline.kind, outline.types
        if kind is None:
            values, tags = (self._next_vector() if len(types) > k else None for k in (0, 1))
            if tags is None:
                return lambda k: wrap(cast(slice_(values, (k,)), to=next(iter(types))))
            return lambda k: Scalar(slice_(values, (k,)), types, cast(slice_(tags, (k,)), to=INT))
        if issubclass(kind, tuple):
            fields = [self._reader(part, (site, k)) for k, part in enumerate(outline.parts)]
            return lambda k: rebuild(kind, dict(enumerate(field(k) for field in fields)))
        trace, plan = current_trace(), plan_at(site, kind)
        plan.traits.add(Trait.POOLED)
        if (plan, trace.open[0]) in trace.pools:
            raise Mismatch("choosing between a container inside one of the caller's and an older one")
        self.pools.append(pool := Storage.at(site, plan, trace.open[0]))
        pool.originals = next(self._reads)
        fill = self._filler(outline, pool)

        def container(position: Operand) -> object:
            fill(made := CLASSES[kind].create(site, plan), position)
            return made

        return container

    def _next_vector(self) -> Operand:
        return self._vector(next(self._reads)).read()

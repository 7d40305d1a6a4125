"""What the arrays that cross a junction may share, with each other and with the cells outside it."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ssagraph.ir import INT, Operand, Span, Type, Value, current_builder, same
from ssagraph.ops.elementwise import logical_and, logical_or, where
from ssagraph.trace.arrays.cells import Anchor, Cell, Link, overlapping_pairs
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.arrays.views import View
from ssagraph.trace.state.context import current_trace

from .borrowing import Path

# The first stands for the first run-time number in a view, and so on. The junction carries the numbers.
_hole = functools.cache(lambda _: Value(INT))
# A loop that keeps reshaping a view would otherwise make a longer one on every pass.
_MOST_STAGES = 3
# In a view with holes: the shape of the array that it is a view of, which need not be carried.
_AS_BASE = (-1,)


class _Alias(NamedTuple):
    """The array at `path` is related to `other`: by a field of `Link`, or as this view of it."""

    path: Path
    other: Path | Cell
    relation: str | View


class _AliasInfo(NamedTuple):
    """What is needed of one array to relate it to any other."""

    array: Array
    peers: dict[Cell, Link]
    # The cells that it is anchored to and that end at the junction.
    inner_bases: set[Cell]
    # Those, its peers, and its own cell.
    related: set[Cell]
    is_view_of_outside: bool


class Aliases:
    def __init__(self) -> None:
        self._outside = current_builder().scope
        # Each with its number of operands: a condition, and then the holes of a view.
        self._known: dict[_Alias, int] = {}

    @property
    def count(self) -> int:
        return sum(self._known.values())

    def note(self, arrays: Mapping[Path, Array]) -> bool:
        """Take in what holds on one path. Returns whether any of it is news."""
        current_trace().hints.has_twins |= any(array.is_twin for array in arrays.values())
        before = len(self._known)
        self._known.update({alias: len(operands) for alias, operands in self._find(arrays).items()})
        return len(self._known) > before

    def flatten(self, arrays: Mapping[Path, Array]) -> list[Operand]:
        found = self._find(arrays)
        return [
            x for alias, count in self._known.items() for x in found.get(alias, [False, *[0] * (count - 1)])
        ]

    def rebuild(self, cells: Mapping[Path, Cell], operands: Iterator[Operand]) -> dict[Path, list[Anchor]]:
        """Relate the new cells. Returns the views of other cells, whole or not, that each may be."""
        found: dict[Path, list[Anchor]] = {path: [] for path in cells}
        for path, other, relation in self._known:
            cell, partner = cells[path], other if isinstance(other, Cell) else cells[other]
            holds = next(operands)
            if isinstance(relation, View):
                numbers = {hole: next(operands) for hole in dict.fromkeys(relation.values())}
                view = relation.mapped(numbers.__getitem__)
                view = view.with_source(partner.type.shape) if view.stages[0].source == _AS_BASE else view
                cell.anchor(Anchor(partner, view, holds))
            else:
                cell.link(partner, cell.peers.get(partner, Link())._replace(**{relation: holds}))
                view = partner.whole
            if holds is not False:
                found[path].append(Anchor(partner, view, holds))
        return found

    def are_followed(self, path: Path, cells: Collection[Cell]) -> bool:
        """Whether it is known just which elements an array shares with these cells."""
        return not any(_Alias(path, cell, "overlaps") in self._known for cell in cells)

    def sketch(self) -> list[tuple[Path, Path | int]]:
        """Which arrays may be which, with each outside cell as its number: the next pass has other cells."""
        cells = self._cells()
        return [
            (path, cells[other] if isinstance(other, Cell) else other)
            for path, other, relation in self._known
            if relation == "same"
        ]

    def assume(self, sketch: list[tuple[Path, Path | int]], arrays: Mapping[Path, Array]) -> None:
        """Take in what an earlier pass over the same loop has found, once the path into it is noted."""
        partners: dict[Path | int, tuple[Path | Cell, Type]] = {
            path: (path, x.type) for path, x in arrays.items()
        }
        partners.update({number: (cell, cell.type) for cell, number in self._cells().items()})
        for path, key in sketch:
            if path in arrays and key in partners and partners[key][1] == arrays[path].type:
                self._known.setdefault(_Alias(path, partners[key][0], "same"), 1)

    def _cells(self) -> dict[Cell, int]:
        cells = dict.fromkeys(alias.other for alias in self._known if isinstance(alias.other, Cell))
        return {cell: number for number, cell in enumerate(cells)}

    def involve(self, cells: Collection[Cell]) -> bool:
        """Whether a carried array may share memory with one of these older cells."""
        return any(alias.other in cells for alias in self._known)

    def alias_candidates(self, first: int) -> dict[Cell, list[int]]:
        """For each outside cell: where the conditions stand that an array is it, counting from `first`."""
        places: dict[Cell, list[int]] = {}
        for (_, other, relation), count in self._known.items():
            if relation == "same" and isinstance(other, Cell):
                places.setdefault(other, []).append(first)
            first += count
        return places

    def _find(self, arrays: Mapping[Path, Array]) -> dict[_Alias, list[Operand]]:
        relations: list[tuple[Path, Path | Cell, str | View, Operand]] = [
            (path, *one) for path, array in arrays.items() for one in self._with_outside(array)
        ]
        infos = {path: self._alias_info(array) for path, array in arrays.items()}
        paths = list(infos)
        for first, second in overlapping_pairs([info.related for info in infos.values()]):
            path, other = paths[first], paths[second]
            relations += [
                (path, other, *one) for one in _between(infos[path], infos[other])._asdict().items()
            ]
        found: dict[_Alias, list[Operand]] = {}
        for path, partner, relation, holds in relations:
            if holds is False:
                continue
            numbers: list[Operand] = []
            if isinstance(relation, View):
                is_unshaped = isinstance(partner, Cell) and relation.stages[0].source == partner.type.shape
                relation, numbers = _with_holes(relation.with_source(_AS_BASE) if is_unshaped else relation)
            alias = _Alias(path, partner, relation)
            if alias in found:
                earlier, *earlier_numbers = found[alias]
                numbers = [where(holds, *pair) for pair in zip(numbers, earlier_numbers, strict=True)]
                holds = logical_or(holds, earlier)
            found[alias] = [holds, *numbers]
        return found

    def _with_outside(self, array: Array) -> Iterator[tuple[Cell, str | View, Operand]]:
        cell = array.cell
        if self._is_outside(cell) and not array.is_whole:
            yield cell, array.view, True  # That cell answers for all that it is linked to.
            return
        for other, link in {cell: Link(same=True), **cell.peers}.items():
            if self._is_outside(other):
                yield other, "same" if array.is_whole else _onto(other, array.view, cell), link.same
                yield other, "overlaps", link.overlaps
        yield from self._through_anchors(cell, None if array.is_whole else array.view, True)

    def _through_anchors(
        self, cell: Cell, view: View | None, holds: Operand
    ) -> Iterator[tuple[Cell, str | View, Operand]]:
        for anchor in cell.anchors:
            base, both = anchor.base, logical_and(holds, anchor.holds)
            joined = anchor.view if view is None else anchor.view.followed_by(view, cell.type.shape)
            joined = joined if len(joined.stages) < _MOST_STAGES else joined.collapsed()
            relation: str | View = joined if len(joined.stages) <= _MOST_STAGES else "overlaps"
            if self._is_outside(base) and relation is joined:
                yield base, relation, both
                continue
            for other, link in {base: Link(same=True), **base.peers}.items():
                if self._is_outside(other):
                    onto = _onto(other, joined, base) if relation is joined else relation
                    yield other, onto, logical_and(both, link.same)
                    yield other, "overlaps", logical_and(both, link.overlaps)
            yield from self._through_anchors(base, joined, both)

    def _alias_info(self, array: Array) -> _AliasInfo:
        cell = array.cell
        peers, bases = cell.peers, self._inner_bases(cell)
        return _AliasInfo(
            array, peers, bases, {cell, *peers, *bases}, self._is_outside(cell) and not array.is_whole
        )

    def _inner_bases(self, cell: Cell) -> set[Cell]:
        inner = {anchor.base for anchor in cell.anchors if not self._is_outside(anchor.base)}
        return inner.union(*map(self._inner_bases, inner))

    def _is_outside(self, cell: Cell) -> bool:
        with current_builder().inside(self._outside):
            return cell.is_in_scope


def _onto(peer: Cell, view: View, cell: Cell) -> View:
    """A view of `cell` as one of a cell that is the same array, but may have other operands for its sizes."""
    return view.with_source(peer.type.shape) if view.stages[0].source == cell.type.shape else view


def _between(a: _AliasInfo, b: _AliasInfo) -> Link:
    link = Link(same=True) if a.array.cell is b.array.cell else a.peers.get(b.array.cell, Link())
    if not (a.array.is_whole and b.array.is_whole):
        # A view of an outside cell stays in step with everything through its anchor.
        is_anchored = a.is_view_of_outside or b.is_view_of_outside
        link = Link() if is_anchored else Link(overlaps=logical_or(*link))
    # An anchor to a cell that ends here cannot be kept.
    is_followed = b.related.isdisjoint(a.inner_bases) and a.related.isdisjoint(b.inner_bases)
    return link if is_followed else link._replace(overlaps=True)


def _with_holes(view: View) -> tuple[View, list[Operand]]:
    """A view with holes, and what fills them.

    Constant positions and strides become holes too, or a loop that moves a view would never settle.
    """
    numbers: dict[Value, Operand] = {}

    def unknown(number: Operand) -> Value:
        numbers[value := Value(INT)] = number
        return value

    def loosened(entry: Operand | Span) -> Value | Span:
        if not isinstance(entry, Span):
            return unknown(entry)
        return Span(unknown(entry.start), entry.size, 1 if same(entry.step, 1) else unknown(entry.step))

    stages = tuple(stage._replace(entries=tuple(map(loosened, stage.entries))) for stage in view.stages)
    loose = View(stages, view.part)
    holes = {value: _hole(k) for k, value in enumerate(dict.fromkeys(loose.values()))}
    return loose.mapped(holes.__getitem__), [numbers.get(value, value) for value in holes]

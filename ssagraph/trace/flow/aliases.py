"""What the arrays that cross a junction may share, with each other and with the cells outside it."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple, TypeAlias

from ssagraph.ir import INT, Operand, Value, current_builder
from ssagraph.ops.elementwise import logical_and, logical_or, where
from ssagraph.trace.arrays.cells import Anchor, Cell, Link
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.arrays.views import View

Path: TypeAlias = tuple[Hashable, ...]

# The first stands for the first run-time number in a view, and so on. The junction carries the numbers.
_hole = functools.cache(lambda _: Value(INT))
# A loop that keeps narrowing a view would otherwise make a longer one on every pass.
_MOST_STAGES = 2


class _Alias(NamedTuple):
    """The array at `path` is related to `other`: by a field of `Link`, or as this view of it."""

    path: Path
    other: Path | Cell
    relation: str | View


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
        before = len(self._known)
        self._known.update({alias: len(operands) for alias, operands in self._find(arrays).items()})
        return len(self._known) > before

    def flatten(self, arrays: Mapping[Path, Array]) -> list[Operand]:
        found = self._find(arrays)
        return [
            x for alias, count in self._known.items() for x in found.get(alias, [False, *[0] * (count - 1)])
        ]

    def rebuild(self, cells: Mapping[Path, Cell], operands: Iterator[Operand]) -> None:
        for path, other, relation in self._known:
            cell, partner = cells[path], other if isinstance(other, Cell) else cells[other]
            holds = next(operands)
            if isinstance(relation, View):
                numbers = {hole: next(operands) for hole in dict.fromkeys(relation.values())}
                cell.anchor(Anchor(partner, relation.mapped(numbers.__getitem__), holds))
            else:
                cell.link(partner, cell.peers.get(partner, Link())._replace(**{relation: holds}))

    def _find(self, arrays: Mapping[Path, Array]) -> dict[_Alias, list[Operand]]:
        relations: list[tuple[Path, Path | Cell, str | View, Operand]] = [
            (path, *one) for path, array in arrays.items() for one in self._with_outside(array)
        ]
        for (path, a), (other, b) in combinations(arrays.items(), 2):
            relations += [(path, other, *one) for one in self._between(a, b)._asdict().items()]
        found: dict[_Alias, list[Operand]] = {}
        for path, partner, relation, holds in relations:
            if holds is False:
                continue
            numbers: list[Operand] = []
            if isinstance(relation, View):
                numbers = list(dict.fromkeys(relation.values()))
                relation = relation.mapped({x: _hole(k) for k, x in enumerate(numbers)}.__getitem__)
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
                yield other, "same" if array.is_whole else array.view, link.same
                yield other, "overlaps", link.overlaps
        yield from self._through_anchors(cell, None if array.is_whole else array.view, True)

    def _through_anchors(
        self, cell: Cell, view: View | None, holds: Operand
    ) -> Iterator[tuple[Cell, str | View, Operand]]:
        for anchor in cell.anchors:
            base, both = anchor.base, logical_and(holds, anchor.holds)
            joined = (
                anchor.view
                if view is None
                else View((*anchor.view.stages, *view.stages), anchor.view.part or view.part)
            )
            relation: str | View = joined if len(joined.stages) <= _MOST_STAGES else "overlaps"
            if self._is_outside(base) and relation is joined:
                yield base, relation, both
                continue
            for other, link in {base: Link(same=True), **base.peers}.items():
                if self._is_outside(other):
                    yield other, relation, logical_and(both, link.same)
                    yield other, "overlaps", logical_and(both, link.overlaps)
            yield from self._through_anchors(base, joined, both)

    def _between(self, a: Array, b: Array) -> Link:
        link = Link(same=True) if a.cell is b.cell else a.cell.peers.get(b.cell, Link())
        if not (a.is_whole and b.is_whole):
            # A view of an outside cell stays in step with everything through its anchor.
            is_anchored = any(self._is_outside(x.cell) and not x.is_whole for x in (a, b))
            link = Link() if is_anchored else Link(overlaps=logical_or(*link))
        # An anchor to a cell that ends here cannot be kept.
        bases = [{x.cell, *x.cell.peers, *self._inner_bases(x.cell)} for x in (a, b)]
        for x, others in ((a, bases[1]), (b, bases[0])):
            if not others.isdisjoint(self._inner_bases(x.cell)):
                return link._replace(overlaps=True)
        return link

    def _inner_bases(self, cell: Cell) -> set[Cell]:
        inner = {anchor.base for anchor in cell.anchors if not self._is_outside(anchor.base)}
        return inner.union(*map(self._inner_bases, inner))

    def _is_outside(self, cell: Cell) -> bool:
        with current_builder().inside(self._outside):
            return cell.is_in_scope

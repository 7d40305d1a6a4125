"""Which of the arrays that cross a junction in a loop need not carry their elements.

    c = a if flag else b                c[i] is a[i] if flag else b[i]
    while len(w): w = w[1:]             w[i] is x[start + i], and the loop carries start

Such an array *borrows*: on every path it is an older array, its *lender*, or a view of one. The junction
carries only which, and where. The array's reads and writes go to the lender, so each costs what it touches,
and so does its derivative. Any other array *owns* its elements, which the junction carries.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeAlias

from ssagraph.ir import current_builder
from ssagraph.ops.shapes import static_size
from ssagraph.trace.arrays.cells import Anchor, Cell
from ssagraph.trace.arrays.handles import Array

Path: TypeAlias = tuple[Hashable, ...]

# To copy so few elements costs no more than to branch at each read.
SMALL = 64
# Each read is traced once for each place that the elements may be in.
_MOST_CASES = 16


class Lenders:
    """For each array that may borrow: the cells outside the junction that it is in on some path."""

    def __init__(self, owners: set[Path]) -> None:
        self._outside = current_builder().scope
        self._owners = owners
        self._cells: dict[Path, set[Cell]] = {}

    def of(self, path: Path) -> set[Cell]:
        return set() if path in self._owners else self._cells.get(path, set())

    def note(self, arrays: Mapping[Path, Array]) -> bool:
        """Take in one path. Returns whether any of it is news."""
        before = [set(self.of(path)) for path in arrays]
        for path, array in arrays.items():
            if cells := self._behind(array.cell):
                self._cells.setdefault(path, set()).update(cells)
            else:
                self._owners.add(path)
        return before != [self.of(path) for path in arrays]

    def note_iteration(self, first: Mapping[Path, Array], last: Mapping[Path, Array]) -> None:
        """Find the owners from the start and the end of a loop's body, before a pass assumes they borrow.

        Arrays that change places, as in `u, v = v, u`, are among them: the loop swaps their buffers.
        """
        behind = {path: self._behind(array.cell) for path, array in last.items()}
        self._owners.update(path for path, cells in behind.items() if not cells)
        held, handles = {array.cell for array in first.values()}, set(map(id, first.values()))
        swapped = [path for path in last if path in first and behind[path] & (held - {first[path].cell})]
        # A window that moves would be copied, whichever name it has.
        moving = [behind[path] for path, x in last.items() if not x.is_whole and id(x) not in handles]
        if all(behind[path].isdisjoint(cells) for path in swapped for cells in moving):
            self._owners.update(swapped)

    def _behind(self, cell: Cell) -> set[Cell]:
        """The cells outside that hold the elements of `cell`; none if it may have its own."""
        with current_builder().inside(self._outside):
            if cell.is_in_scope:
                return {cell}
        parts = [self._behind(source.base) for source in cell.sources]
        return set().union(*parts) if all(parts) else set()


def borrow(cell: Cell, sources: Sequence[Anchor], *, is_carried: bool) -> None:
    """Have a new cell of a junction borrow, if that pays. One of `sources` holds whenever it has a value."""
    is_small = cell.type.is_static and static_size(cell.type) <= SMALL
    if not sources or is_small or sum(_cases(source.base) for source in sources) > _MOST_CASES:
        return
    cell.sources = sources
    if is_carried:
        # What the loop carries for the cell becomes dead code.
        cell.restate(cell.read_sources(cell.whole))
    # Outside loops, or from a lender that each iteration makes anew, one copy is cheaper than branches.
    if not all(source.base.outlives_iteration or source.base.sources for source in sources):
        cell.sources = ()


def _cases(cell: Cell) -> int:
    return sum(_cases(source.base) for source in cell.sources) or 1

"""Storage cells: what all the names and views of one array share.

Where data decides which array a name holds, the name gets a cell of its own. Links and anchors say what other
cells it may stand for, each under a condition, and a write is repeated there under that condition.
If it is sure to stand for one of them, it may also be read there: see `flow/borrowing.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from types import MappingProxyType
from typing import NamedTuple, TypeAlias, TypeVar
from weakref import WeakKeyDictionary, ref

from ssagraph.errors import CompileError
from ssagraph.ir import Builder, Operand, Variable, current_builder, type_of
from ssagraph.ops.checks import undefined
from ssagraph.ops.control import Branch, when
from ssagraph.ops.elementwise import logical_or
from ssagraph.ops.recursion import load, store
from ssagraph.ops.shapes import reshape, zeros

from .layout import Strides
from .views import View

T = TypeVar("T")
# From what an array holds before a write to what it holds afterwards.
Change: TypeAlias = Callable[[Operand], Operand]
# Sees each write to a cell, and gives the one to make.
WATCHER: ContextVar[Callable[[Cell, Change], Change] | None] = ContextVar("watcher", default=None)


@dataclass(frozen=True)
class Assignment:
    """The change that writes `value` through `view`."""

    view: View
    value: Operand

    def __call__(self, whole: Operand) -> Operand:
        return self.view.write(whole, self.value)


class Link(NamedTuple):
    # They are one array, as after `y = a if c else b`.
    same: Operand = False
    # They share elements in a way that is not followed.
    overlaps: Operand = False


class Anchor(NamedTuple):
    """If `holds`, a cell stands for this view of an older one, as after `y = a[0] if c else b`."""

    base: Cell
    view: View
    holds: Operand


class Contents(Variable):
    """The variable of a cell."""

    # Whether a recursive function that writes it is being traced. Each use is then an operation.
    is_in_memory = False

    def __init__(self, operand: Operand, cell: Cell) -> None:
        super().__init__(operand)
        self._type = type_of(operand)
        self.cell = ref(cell)

    def peek(self) -> Operand | None:
        return load(variable=self, type_=self._type) if self.is_in_memory else super().peek()

    def set(self, operand: Operand) -> None:
        if self.is_in_memory:
            store(operand, variable=self)
        else:
            super().set(operand)


class Cell:
    """Holds the current SSA value of one array. A write puts a new value in, and all views read from here."""

    # If it borrows: the views of older cells, of which it is always one.
    sources: Sequence[Anchor] = ()
    # Made for the few cells that need them. One that nothing refers to needs no updates, hence weak keys.
    _links: Mapping[Cell, Link] = MappingProxyType({})
    _anchored: Mapping[Cell, None] = MappingProxyType({})
    is_input = False
    has_handle = False
    # If it holds the items of a container: may start the trace again, so that they can be written.
    before_refusing_write: Callable[[], None] | None = None

    def __init__(self, operand: Operand, strides: Strides) -> None:
        self._variable = Contents(operand, self)
        self.type = type_of(operand)
        self.whole = View.onto(self.type.shape)
        self.strides = strides
        self.latest = operand
        self.is_written = False
        # Whether it is, or may be, an array that has another cell or that the caller has too.
        self.is_shared = False
        self.anchors: list[Anchor] = []

    @property
    def variable(self) -> Contents:
        return self._variable

    @property
    def is_in_scope(self) -> bool:
        return self._variable.home in current_builder().scope.outward()

    @property
    def is_local(self) -> bool:
        """Whether it was made in the very branch or loop that is being traced."""
        return self._variable.home is current_builder().scope

    @property
    def outlives_iteration(self) -> bool:
        """Whether it is older than the iteration of the innermost loop that is being traced."""
        for scope in current_builder().scope.outward():
            if scope is self._variable.home:
                return False
            if scope.is_loop:
                return True
        return False

    @property
    def peers(self) -> dict[Cell, Link]:
        return {cell: link for cell, link in self._links.items() if cell.is_in_scope}

    @property
    def links(self) -> dict[Cell, Link]:
        """Its peers, and as overlapping it, all that its anchors lead to."""
        found = self.peers
        for base, _, holds in self.anchors:
            for cell in (base, *base.links):
                link = found.get(cell, Link())
                found[cell] = link._replace(overlaps=logical_or(link.overlaps, holds))
        return found

    @property
    def related(self) -> set[Cell]:
        """Every other cell that a write to it may show in. Unlike `links`, this emits nothing."""
        if not self.is_shared:
            return set()
        bases = [anchor.base for anchor in self.anchors]
        near = {*self._links, *self._anchored, *bases, *(x for base in bases for x in base._links)}
        return {cell for cell in near if cell.is_in_scope}

    def link(self, other: Cell, link: Link) -> None:
        if link.same is not False or link.overlaps is not False:
            self._links, other._links = _with(self._links, other, link), _with(other._links, self, link)
            self.is_shared = other.is_shared = True

    def anchor(self, anchor: Anchor) -> None:
        if anchor.holds is not False:
            self.anchors.append(anchor)
            anchor.base._anchored = _with(anchor.base._anchored, self, None)
            self.is_shared = anchor.base.is_shared = True

    def read(self) -> Operand:
        return self._variable.get()

    def read_through(self, view: View) -> Operand:
        # What it holds is a copy of a source, which is made only if it is read. That is worth it for most of
        # the elements, unless a branch may skip the read.
        if not self.sources or (view.covers() and (self.is_local or self.outlives_iteration)):
            return view.read(self.read())
        return self.read_sources(view)

    def read_sources(self, view: View) -> Operand:
        def read(source: Anchor) -> list[Operand]:
            return [source.base.read_through(source.view.followed_by(view, self.type.shape))]

        return self._by_source(self.sources, read, lambda: [view.read(zeros(self.type))])[0]

    def _by_source(
        self,
        sources: Sequence[Anchor],
        action: Callable[[Anchor], list[Operand]],
        otherwise: Callable[[], list[Operand]],
    ) -> list[Operand]:
        """Emit `action` for the first source that holds. None does while the variable has no value."""
        if not sources:
            return otherwise()
        first, *rest = sources
        is_always_safe = first.base.type == self.type and first.view == self.whole
        if first.holds is True or (is_always_safe and not rest):
            return action(first)
        branch = Branch(first.holds)
        with current_builder().inside(branch.arms[0]):
            taken = action(first)
        with current_builder().inside(branch.arms[1]):
            others = self._by_source(rest, action, otherwise)
        return branch.finish(list(zip(taken, others, strict=True)))

    def restate(self, operand: Operand) -> None:
        """Hold another operand that has the very same elements."""
        self.latest = operand
        self._variable.set(operand)

    def change(self, write: Change) -> None:
        """Apply a write, here and wherever else it may show."""
        watch = WATCHER.get()
        self._change(watch(self, write) if watch else write, source=None)

    def update_others(self, is_stale: Callable[[Cell], bool]) -> None:
        """After writes that some of the cells which may stand for this one have missed."""

        def contents(like: Operand) -> Operand:
            return reshape(self.read(), type_of(like).shape)

        for other, link in self.peers.items():
            if is_stale(other):
                when(link.same, partial(other._mirror, contents, None))
                when(link.overlaps, other._invalidate)
        for cell, anchor in self._anchored_here():
            if is_stale(cell):
                when(anchor.holds, partial(cell._refresh, anchor))

    def _change(self, write: Change, source: Cell | None) -> None:
        """`source` is an anchored cell that has the write already."""
        if self.sources and self.anchors and isinstance(write, Assignment) and not write.view.covers():
            return self._write_sources(write)
        self._apply(write)
        self._refresh_anchored(source)
        for other, link in self.peers.items():
            when(link.same, partial(other._mirror, write, source))
            when(link.overlaps, other._invalidate)
        for anchor in self.anchors:
            when(anchor.holds, partial(self._write_back, anchor))

    def _write_sources(self, write: Assignment) -> None:
        """Write just the elements that change, where an anchor would have all of them written back."""

        def pass_on(source: Anchor) -> list[Operand]:
            view = source.view.followed_by(write.view, self.type.shape)
            source.base._change(Assignment(view, write.value), source=None)
            return []

        written = write(self.read())
        self._by_source(self.sources, pass_on, list)
        # The source has refreshed all of this cell, which is dead code once that is replaced.
        self._apply(lambda _: written)

    def _apply(self, write: Change) -> None:
        self.latest = write(self.read())
        self._variable.set(self.latest)
        self.is_written = True

    def _mirror(self, write: Change, source: Cell | None) -> None:
        self._apply(write)
        self._refresh_anchored(source)

    def _write_back(self, anchor: Anchor) -> None:
        contents = reshape(self.read(), anchor.view.shape)
        anchor.base._change(lambda whole: anchor.view.write(whole, contents), source=self)

    def _refresh_anchored(self, source: Cell | None) -> None:
        for cell, anchor in self._anchored_here():
            if cell is not source:
                when(anchor.holds, partial(cell._refresh, anchor))

    def _anchored_here(self) -> list[tuple[Cell, Anchor]]:
        cells = [cell for cell in self._anchored if cell.is_in_scope]
        return [(cell, anchor) for cell in cells for anchor in cell.anchors if anchor.base is self]

    def _refresh(self, anchor: Anchor) -> None:
        self._apply(lambda _: reshape(anchor.base.read_through(anchor.view), self.type.shape))
        for other, link in self.peers.items():
            when(link.overlaps, other._invalidate)
        self._refresh_anchored(None)

    def _invalidate(self) -> None:
        error = CompileError(
            "this write may or may not reach another array that is used afterwards: "
            "whether the two share memory is not known while compiling",
            "Call .copy() where the one is made from the other, or write through one name only.",
        )
        self._apply(lambda operand: undefined(operand, error=error))
        for cell, anchor in self._anchored_here():
            when(anchor.holds, cell._invalidate)


def _with(related: Mapping[Cell, T], cell: Cell, relation: T) -> Mapping[Cell, T]:
    weak = related if isinstance(related, WeakKeyDictionary) else WeakKeyDictionary()
    weak[cell] = relation
    return weak


def overlapping_pairs(groups: Sequence[set[Cell]]) -> list[tuple[int, int]]:
    """The positions of each two groups that have a cell in common, in order."""
    holders: dict[Cell, list[int]] = {}
    for position, group in enumerate(groups):
        for cell in group:
            holders.setdefault(cell, []).append(position)
    return sorted({pair for positions in holders.values() for pair in combinations(positions, 2)})


class Immediate(Builder):
    """A builder that runs each op at once, and has its own kind of cell."""

    def new_cell(self, operand: Operand, strides: Strides) -> Cell:
        raise NotImplementedError

    def value_of(self, operand: Operand) -> Operand:
        raise NotImplementedError


def new_cell(operand: Operand, strides: Strides) -> Cell:
    builder = current_builder()
    return builder.new_cell(operand, strides) if isinstance(builder, Immediate) else Cell(operand, strides)

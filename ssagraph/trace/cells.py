"""Storage cells: what all the names and views of one array share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ssagraph.errors import CompileError
from ssagraph.ir import Builder, Operand, Variable, current_builder, type_of
from ssagraph.ops.checks import undefined
from ssagraph.ops.control import when

from .layout import Strides
from .views import View


class Link(NamedTuple):
    """How two cells may stand for the same memory. Each field is a condition, decided at run time."""

    # They are one array, as after `y = a if c else b`.
    same: Operand = False
    # They share elements in a way that is not followed.
    overlaps: Operand = False


class Cell:
    """Holds the current SSA value of one array. A write puts a new value in, and all views read from here."""

    def __init__(self, operand: Operand, strides: Strides) -> None:
        self._variable = Variable(operand)
        self.type = type_of(operand)
        self.whole = View.onto(self.type.shape)
        self.strides = strides
        self.latest = operand
        self.is_written = False
        # Whether it is, or may be, an array that the caller has too.
        self.is_shared = False
        # A cell that nothing refers to any more needs no updates, hence the weak keys.
        self._links: WeakKeyDictionary[Cell, Link] = WeakKeyDictionary()

    @property
    def is_in_scope(self) -> bool:
        return self._variable.home in current_builder().scope.outward()

    @property
    def is_local(self) -> bool:
        """Whether it was made in the very branch or loop that is being traced."""
        return self._variable.home is current_builder().scope

    @property
    def links(self) -> dict[Cell, Link]:
        return {cell: link for cell, link in self._links.items() if cell.is_in_scope}

    def link(self, other: Cell, link: Link) -> None:
        if link.same is not False or link.overlaps is not False:
            self._links[other] = other._links[self] = link
            self.is_shared = other.is_shared = True

    def read(self) -> Operand:
        return self._variable.get()

    def read_through(self, view: View) -> Operand:
        return view.read(self.read())

    def change(self, write: Callable[[Operand], Operand]) -> None:
        """Apply a write here, and to each linked cell in the case that it is this array."""
        self._apply(write)
        for other, link in self.links.items():
            when(link.same, partial(other._apply, write))
            when(link.overlaps, partial(other._apply, _spoil))

    def _apply(self, write: Callable[[Operand], Operand]) -> None:
        self.latest = write(self.read())
        self._variable.set(self.latest)
        self.is_written = True


class Immediate(Builder):
    """A builder that runs each op at once, and has its own kind of cell."""

    def new_cell(self, operand: Operand, strides: Strides) -> Cell:
        raise NotImplementedError

    def value_of(self, operand: Operand) -> Any:
        raise NotImplementedError


def new_cell(operand: Operand, strides: Strides) -> Cell:
    builder = current_builder()
    return builder.new_cell(operand, strides) if isinstance(builder, Immediate) else Cell(operand, strides)


def _spoil(operand: Operand) -> Operand:
    error = CompileError(
        "this write may or may not reach another array that is used afterwards: "
        "whether the two share memory is not known while compiling",
        "Call .copy() where the one is made from the other, or write through one name only.",
    )
    return undefined(operand, error=error)

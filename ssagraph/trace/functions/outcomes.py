"""What a call of a recursive function gives back: its result, changed places, and the copies that it wrote.

Arrays come back by value, each with a flag for every other array that it may share memory with.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import NamedTuple

from ssagraph.ir import Operand, Size, Value, type_of
from ssagraph.ops.elementwise import logical_and, logical_or
from ssagraph.ops.shapes import reshape
from ssagraph.trace.arrays.cells import Cell, Link
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.flow.borrowing import Path
from ssagraph.trace.flow.junction import Freeze, Junction, State
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import Absent, ArrayForm, Container, Fixed, Form, join
from ssagraph.trace.values.parts import carried_parts, contents_of, kind_of

RESULT = "the result of this recursive function"


class _Sharing(NamedTuple):
    """The array at `path` may share memory with an older cell, an argument, or another that comes back."""

    path: Path
    other: Cell | Path
    is_argument: bool = False


class Outcomes:
    def __init__(self, freeze: Freeze, is_older: Callable[[Cell | Value], bool]) -> None:
        self._junction = Junction({}, freeze)
        self._is_older = is_older
        # The parameter whose argument the function returns, if it always does.
        self._returned: Hashable = None
        self._sharing: dict[_Sharing, None] = {}
        # The arguments passed by value that it writes.
        self.written: list[Path] = []
        # Of the operands that `flatten` last gave. None stands for a size that varies.
        self.shapes: list[Sequence[Size | None]] = []

    def widen(self, state: State, given: State, copies: Mapping[Path, Array]) -> bool:
        """Make room for the end of the body, which was `given` these. Returns whether that is news."""
        before = self._returned, self.written, len(self._sharing), len(self._junction.forms)
        arrays = (name for name, thing in given.items() if isinstance(name, str) and isinstance(thing, Array))
        self._returned = next((name for name in arrays if given[name] is state[RESULT]), None)
        if self._returned != before[0]:
            self._junction.forms.pop(RESULT, None)
        state = self._encoded(state)
        for name in (name for name in state if name not in self._junction.forms):
            self._junction.forms[name] = self._lasting(state[name])
        is_wider = self._junction.widen(state)
        self.written = [path for path, array in copies.items() if array.cell.is_written]
        self._sharing.update(dict.fromkeys(self._find_sharing(state, copies)))
        return is_wider or before != (self._returned, self.written, len(self._sharing), len(state))

    def flatten(self, state: State, copies: Mapping[Path, Array]) -> list[Operand]:
        state = self._encoded(state)
        found, written = self._find_sharing(state, copies), [copies[path].read() for path in self.written]
        self.shapes = [*self._junction.shapes(), *[()] * len(self._sharing)]
        self.shapes += [self._lasting_shape(type_of(contents).shape) for contents in written]
        return [*self._junction.flatten(state), *[found.get(key, False) for key in self._sharing], *written]

    def rebuild(self, operands: Sequence[Operand], given: State, copied: Mapping[Path, Array]) -> State:
        """After a call that was `given` these, of which some were `copied`."""
        count = len(self._junction.shapes())
        state, remaining = self._junction.rebuild(operands[:count]), iter(operands[count:])
        flags = {key: next(remaining) for key in self._sharing}
        for path, contents in zip(self.written, remaining, strict=True):
            if path in copied:
                copied[path].write(reshape(contents, copied[path].sizes))
        self._link(self._junction.arrays(state), copied, flags)
        return state if self._returned is None else {**state, RESULT: given[self._returned]}

    def _link(
        self, arrays: Mapping[Path, Array], copied: Mapping[Path, Array], flags: Mapping[_Sharing, Operand]
    ) -> None:
        for path in (path for path in arrays if path in copied):
            # A list that grows holds copies of the arrays that it was given before.
            for cell, link in copied[path].cell.links.items():
                _overlap(arrays[path].cell, cell, link.overlaps)
        for (path, other, is_argument), flag in flags.items():
            if isinstance(other, Cell):
                cells = [other]
            elif is_argument:
                cells = [copied[other].cell, *copied[other].cell.links] if other in copied else []
            else:
                cells = [arrays[other].cell] if other in arrays else []
            for cell in cells if path in arrays else ():
                _overlap(arrays[path].cell, cell, flag)

    def _encoded(self, state: State) -> State:
        return state if self._returned is None else {**state, RESULT: None}

    def _find_sharing(self, state: State, copies: Mapping[Path, Array]) -> dict[_Sharing, Operand]:
        related = {path: _related(array.cell) for path, array in self._junction.arrays(state).items()}
        arguments = {array.cell: path for path, array in copies.items()}

        def find() -> Iterator[tuple[_Sharing, Operand]]:
            for path, cells in related.items():
                for cell, holds in cells.items():
                    if cell in arguments:
                        yield _Sharing(path, arguments[cell], is_argument=True), holds
                    elif self._is_older(cell):
                        yield _Sharing(path, cell), holds
            for (path, cells), (other, others) in combinations(related.items(), 2):
                both = [logical_and(holds, others[cell]) for cell, holds in cells.items() if cell in others]
                yield _Sharing(path, other), reduce(logical_or, both, False)

        return {key: holds for key, holds in find() if holds is not False}

    def _lasting(self, thing: object) -> Form:
        """The narrowest form of something that refers to nothing in the present pass over the body."""
        is_older = self._is_older
        if isinstance(thing, Array) and is_older(thing.cell) and all(map(is_older, thing.view.values())):
            return Fixed(thing)
        if current_trace().is_carried(contents_of(thing)):
            return Fixed(thing)
        if (items := carried_parts(thing)) is not None:
            return Container(kind_of(thing), tuple((key, self._lasting(x)) for key, x in items.items()))
        form = join(Fixed(thing), Fixed(Absent.UNSET))
        if isinstance(thing, Array) and isinstance(form, ArrayForm):
            return replace(form, shape=self._lasting_shape(thing.sizes))
        return form

    def _lasting_shape(self, shape: Sequence[Size]) -> tuple[Size | None, ...]:
        return tuple(size if isinstance(size, int) or self._is_older(size) else None for size in shape)


def _related(cell: Cell) -> dict[Cell, Operand]:
    """The cells that it may share elements with, each with the condition that it does."""
    return {**{other: logical_or(*link) for other, link in cell.links.items()}, cell: True}


def _overlap(cell: Cell, other: Cell, condition: Operand) -> None:
    if other is not cell:
        cell.link(other, Link(overlaps=logical_or(cell.peers.get(other, Link()).overlaps, condition)))

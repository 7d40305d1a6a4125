"""How the calls of a recursive function pass their arguments, and the places that it changes.

| an array that is | is passed |
|---|---|
| the same in every call | not at all |
| always a part of one older array, as `x[:half]` is | as its position. Reads and writes go to that array. |
| anything else | by value. If it is written, it is copied back afterwards. |
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from itertools import combinations

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Size, Span, Value, Variable
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.arrays.views import View
from ssagraph.trace.boundary.inputs import LONGEST_AXIS
from ssagraph.trace.flow.borrowing import Path
from ssagraph.trace.flow.junction import Freeze, Junction, State
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import Fixed, Mismatch
from ssagraph.trace.values.operands import integer


class Arguments:
    def __init__(self, first: State, freeze: Freeze, is_older: Callable[[Cell], bool]) -> None:
        """`first` is what the outermost call passes."""
        self.first = dict(first)
        self._is_older = is_older
        self._junction = Junction({name: Fixed(thing) for name, thing in first.items()}, freeze)
        self._positioned: set[Hashable] = set()
        # Of the arrays passed by value: the older cells that each may share, and those that may share one.
        self._origins: defaultdict[Path, set[Cell]] = defaultdict(set)
        self._entangled: set[Path] = set()

    def add(self, name: Hashable, thing: object) -> None:
        self.first[name] = thing
        self._junction.forms[name] = Fixed(thing)

    def widen(self, state: State) -> bool:
        """Make room for one more call, and say if that changed anything. After a `Mismatch` nothing has."""
        forms, positioned = dict(self._junction.forms), set(self._positioned)
        for name, first in self.first.items():
            if isinstance(first, Array) and isinstance(name, str) and state[name] is not first:
                self._choose_passing(name, first, state[name])
        try:
            return self._junction.widen(self._encoded(state)) or positioned != self._positioned
        except Mismatch:
            self._junction.forms, self._positioned = forms, positioned
            raise

    def flatten(self, state: State) -> list[Operand]:
        arrays = {path: {x.cell, *x.cell.links} for path, x in self.copied(state).items()}
        for path, cells in arrays.items():
            self._origins[path].update(filter(self._is_older, cells))
        for (path, cells), (other, others) in combinations(arrays.items(), 2):
            self._entangled.update(() if cells.isdisjoint(others) else (path, other))
        return self._junction.flatten(self._encoded(state))

    def shapes(self) -> list[Sequence[Size | None]]:
        return self._junction.shapes()

    def rebuild(self, params: Sequence[Value]) -> dict[Hashable, object]:
        state = self._junction.rebuild(params)
        for name in self._positioned:
            state[name] = _moved(self.first[name], state[name], params)
            stand_for_any(_as_array(state[name]).cell)
        for array in self.copied(state).values():
            stand_for_any(array.cell)
        return state

    def copied(self, state: State) -> dict[Path, Array]:
        """The arrays that are passed by value."""
        return self._junction.arrays(self._encoded(state))

    def require_apart(
        self, copies: Mapping[Path, Array], read: Collection[Variable], written: Collection[Variable]
    ) -> None:
        """A copy serves unless a write should have shown in it, or one to it should have shown elsewhere.

        `read` and `written` are the older arrays that the body uses.
        """
        for path, copy in copies.items():
            origins = {cell.variable for cell in self._origins[path]}
            is_seen = path in self._entangled or not origins.isdisjoint(read)
            if (copy.cell.is_written and is_seen) or not origins.isdisjoint(written):
                raise CompileError(
                    f"this recursive function writes an array that may share memory with `{path[0]}`",
                    "Pass the same array to every call, with the positions that the call is to work on.",
                )

    def _choose_passing(self, name: str, first: Array, given: object) -> None:
        is_part = isinstance(given, Array) and _pattern(given) == _pattern(first)
        if is_part and isinstance(self._junction.forms[name], Fixed) and name not in self._positioned:
            self._positioned.add(name)
            self._junction.forms[name] = Fixed(_position(first))
        elif not is_part and name in self._positioned:
            self._positioned.remove(name)
            self._junction.forms[name] = Fixed(first)

    def _encoded(self, state: State) -> State:
        return {**state, **{name: _position(state[name]) for name in self._positioned}}


def stand_for_any(cell: Cell) -> None:
    """Of the cell of a parameter: `is` and the like cannot tell which array it stands for."""
    cell.is_shared = True
    current_trace().picked.add(cell)


def _as_array(thing: object) -> Array:
    assert isinstance(thing, Array)
    return thing


def _pattern(array: Array) -> object:
    """All that there is to know of a view, but for its position."""
    *earlier, window = array.view.stages
    spans = [isinstance(entry, Span) for entry in window.entries]
    added = [size for axis, size in zip(window.axes, window.shape, strict=True) if axis is None]
    return array.cell, earlier, window.source, spans, window.axes, added, array.view.part, array.writable


def _position(array: object) -> tuple[object, ...]:
    entries = _as_array(array).view.stages[-1].entries
    return tuple(tuple(map(wrap, entry)) if isinstance(entry, Span) else wrap(entry) for entry in entries)


def _moved(like: object, position: object, params: Sequence[Value]) -> Array:
    """The inverse of `_position`."""
    assert isinstance(like, Array) and isinstance(position, tuple)
    *earlier, window = like.view.stages
    entries = tuple(Span(*map(integer, x)) if isinstance(x, tuple) else integer(x) for x in position)
    for entry in entries:
        if isinstance(entry, Span) and isinstance(entry.size, Value) and entry.size in params:
            entry.size.limit = LONGEST_AXIS
    pairs = zip(window.axes, window.shape, strict=True)
    shape = tuple(size if axis is None else entries[axis].size for axis, size in pairs)
    return like.viewed(View((*earlier, window._replace(entries=entries, shape=shape)), like.view.part))

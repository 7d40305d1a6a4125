"""Decides which ints and sizes are inputs of a program, rather than constants of it."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable

from .outlines import Record

# Constants make faster code, so a number has to take this many values before any is given up.
_VALUES_BEFORE_GIVING_UP = 3
_REMEMBERED = 8
_CALLS_REMEMBERED = 64


class Variation:
    """The values that each int and size had in the traces of one function, by access path."""

    def __init__(self) -> None:
        self._history: dict[Hashable, tuple[int, ...]] = {}
        self._present: dict[Hashable, int] = {}
        # The numbers that are inputs from the first trace on.
        self.declared: set[Hashable] = set()
        self.generalises = False
        # The positional and keyword arguments of the calls that were traced.
        self.calls: deque[Record] = deque(maxlen=_CALLS_REMEMBERED)
        # What runs have shown about the Python that they call. None for a program that is not run by a call.
        self.observed: dict[Hashable, object] | None = None

    def start(self) -> None:
        self._present = {}

    def symbol(self, path: Hashable, value: int) -> Hashable | None:
        """None to keep a number constant. Numbers that have always been equal get the same symbol."""
        self._present[path] = value
        if path in self.declared:
            return path
        values = (*self._history.get(path, ()), value)
        return values if self.generalises and len(set(values)) > 1 else None

    def should_generalise(self) -> bool:
        """Whether the numbers met since `start` show that constants will not do."""
        seen = ({*self._history.get(path, ()), value} for path, value in self._present.items())
        return any(len(values) >= _VALUES_BEFORE_GIVING_UP for values in seen)

    def commit(self, *, is_repeat: bool) -> None:
        """A trace for another case of the same call must not crowd out the history."""
        for path, value in self._present.items():
            history = self._history.get(path, ())
            if not (is_repeat and history[-1:] == (value,)):
                self._history[path] = (*history, value)[-_REMEMBERED:]

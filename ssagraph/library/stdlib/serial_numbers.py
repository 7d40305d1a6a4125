"""An `itertools.count` from outside, as a class keeps to number its instances. Advancing it is an effect."""

from __future__ import annotations

import itertools
import re
from typing import NoReturn

from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.rules import IMPORTS

from ..run_time_objects import RunTimeObject, run_later


class SerialNumbers(RunTimeObject):
    kind = itertools.count

    def __init__(self, read: int) -> None:
        super().__init__(read)
        self._read = read

    def advance(self) -> object:
        if not CURRENT_OUTSIDE.get().fetch(self._read, _gives_ints, None):
            self.refuse("taking other numbers than ints out")
        return run_later(int, next, self)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> NoReturn:
        self.refuse("looping over the numbers")


def _gives_ints(numbers: object, _: None) -> bool:
    """Only its text shows the start and the step."""
    return re.fullmatch(r"count\(-?\d+(, -?\d+)?\)", repr(numbers)) is not None


IMPORTS[itertools.count] = lambda read, _: SerialNumbers(read)

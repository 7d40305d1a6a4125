"""What one attempt at a trace hands on to the next."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from types import CodeType
from typing import Any

from ssagraph.errors import CompileError


@dataclass
class Unrolling:
    """How many leading iterations of a loop run in Python, and why."""

    iterations: float
    reason: CompileError
    # What one iteration takes from the budget.
    cost: int = 1


class Identities(IntEnum):
    """Which containers cross a junction as the objects that they are, rather than field by field."""

    # None, and the others have been tried.
    REFUSED = -1
    NONE = 0
    # Those that were made outside every branch and loop.
    LASTING = 1
    # All that are older than the junction.
    OLDER = 2


@dataclass
class Hints:
    """What earlier attempts at one trace found that the next must do."""

    unrolled: dict[Hashable, Unrolling] = field(default_factory=dict)
    # By where a container is made: its plan if it grows on data, or something false if it must stay plain.
    growing: dict[Hashable, Any] = field(default_factory=dict)
    # By site: the class of what is made there, which is to grow if the trace is refused.
    last_resorts: dict[Hashable, type] = field(default_factory=dict)
    # The sites whose plans have been forgotten once.
    reconsidered: set[Hashable] = field(default_factory=set)
    # By its code: the sites from which a function recurses too far to be unfolded.
    recursive: dict[CodeType, set[Hashable]] = field(default_factory=dict)
    # The paths of the inputs that share memory.
    sharing: set[Hashable] = field(default_factory=set)
    # Whether a rare path may get a branch of its own. If not, it is a trap.
    may_fork: bool = True
    # Whether the calls of a helper may share a function, through which the trace cannot see.
    may_outline: bool = True
    # The code of the helpers that are called so often that even their first calls should.
    shared: set[CodeType] = field(default_factory=set)
    # Whether one stand-in may stand for any of the items of a Python container.
    may_roll: bool = True
    # By the site and the length of a loop: a number for each iteration, equal for those that are alike.
    kinds: dict[Hashable, list[int]] = field(default_factory=dict)
    # The sites of the loops that are rolled however short, since a deep nest multiplies their bodies.
    rolled: set[Hashable] = field(default_factory=set)
    # The sites of the loops that looked like bookkeeping, but compute or go on for long.
    computing: set[Hashable] = field(default_factory=set)
    # The sites of the lists of numbers that are read at run-time positions. Each tends to cost an attempt.
    tables: set[Hashable] = field(default_factory=set)
    identities: Identities = Identities.NONE
    # The names of the classes whose objects carry a serial. See `flow.serials`.
    numbered: set[str] = field(default_factory=set)
    # Whether an array that `is_twin` crosses a junction. Then one memory need not mean one object.
    has_twins: bool = False
    # Whether an iterator over a sequence is a position in it, which `next` advances at run time.
    steps_by_position: bool = False

    def unfold(self, reason: CompileError) -> bool:
        """Have the calls at those sites traced in line after all. Returns whether any was not yet."""
        sites = set().union(*self.recursive.values()) - self.unrolled.keys()
        self.unrolled.update({site: Unrolling(float("inf"), reason) for site in sites})
        return bool(sites)

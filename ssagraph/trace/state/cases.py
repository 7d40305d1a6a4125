"""What a trace leaves out until a run shows that it is needed. `flow/traps.py` explains."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ssagraph.errors import Case, CompileError
from ssagraph.errors import Site as Site
from ssagraph.ir import Operand, Value

# What it costs to start an attempt, in operations.
_START = 50

# However large a program is, it gets this many attempts.
_FEWEST_ATTEMPTS = 10
# The operations that abandoned attempts may emit, and those once one of them has been refused.
_MOST_WASTED, _MOST_AFTER_REFUSAL = 100_000, 40_000


class Unreachable(BaseException):
    """Every path to here has raised."""


class Unjoinable(NamedTuple):
    refusal: CompileError
    # Whether a `Variant` could hold what the arms differ in.
    is_of_numbers: bool


@dataclass
class Budget:
    """The operations that some traces may still emit."""

    operations: float = math.inf

    def spend(self, operations: int) -> None:
        """For one attempt."""
        self.operations -= _START + operations


@dataclass
class Patience:
    """Ends the attempts at a trace once they are many and have been costly. Unlike a clock, it repeats."""

    attempts: int = 0
    operations: int = 0

    def spend(self, operations: int) -> None:
        self.attempts += 1
        self.operations += _START + operations

    def is_over(self, *, was_refused: bool) -> bool:
        most = _MOST_AFTER_REFUSAL if was_refused else _MOST_WASTED
        return self.attempts >= _FEWEST_ATTEMPTS and self.operations > most


@dataclass
class Foresight:
    """What all the attempts at one trace share."""

    # Those that runs have met, and among them those of the call that is being traced.
    cases: frozenset[Case] = frozenset()
    met: frozenset[Case] = frozenset()
    budget: Budget = field(default_factory=Budget)
    # Whether what cannot be compiled on one side of a branch becomes a trap.
    is_lenient: bool = False
    # Whether a `Variant` joins the arms of a branch where it can, before runs have taken both.
    may_vary: bool = False
    # Whether an attempt has failed where that would have let it go on.
    leniency_may_help: bool = False
    # The operations that a lenient trace spends on an arm which the call does not take.
    room_off_track: int = 1000
    # Whether an attempt has met a branch that may have such an arm.
    has_branched: bool = False
    # By site: the branches whose arms cannot be joined, and why.
    unjoinable: dict[Site, Unjoinable] = field(default_factory=dict)


@dataclass
class Traps:
    """The traps of one attempt."""

    # The refusals that wait for a run to get there.
    deferred: list[CompileError] = field(default_factory=list)
    # How many arms of branches end in one, for that reason or to save time.
    arms_left_out: int = 0
    # Whether an ordinary run may meet one, which is worth a log of the program's effects.
    are_likely: bool = False
    # The cases that are worth tracing ahead, in order. True for one that is so only after a write or an
    # effect, to spare each call the cost of being ready to start again.
    expected: dict[Case, bool] = field(default_factory=dict)
    # For each value that is speculated on, in order: the others that it is known to be able to take.
    assumed: dict[Case, list[Case]] = field(default_factory=dict)
    # Whether arms were traced and then given up, so that the attempt only serves to find more hints.
    is_spoilt: bool = False
    # Whether branches may join numbers and arrays of different dtypes and ranks, into a `Variant`.
    joins_variants: bool = False
    # Whether the refusal that is on its way out is one that no branch may defer.
    is_refused: bool = False
    # Whether a path ends where a run is to show a value.
    awaits_value: bool = False
    # Whether the call that is being traced gets to where the trace stands, as far as branches decide that.
    is_on_track: bool = True
    # What values will be in that call, or None. The parameter of a staged call has its argument here.
    previews: dict[Value, Operand] = field(default_factory=dict)
    # By site: how many of the values that it speculates on had a preview.
    previewed: Counter[Site] = field(default_factory=Counter)

    def expect(self, case: Case, *, only_if_late: bool = False) -> None:
        self.are_likely, self.expected[case] = True, only_if_late

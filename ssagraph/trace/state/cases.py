"""What a trace leaves out until a run shows that it is needed. `flow/traps.py` explains."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TypeAlias

from ssagraph.errors import Case, CompileError

# Where the user's code stands: its frames, innermost first.
Site: TypeAlias = tuple[Hashable, ...]


@dataclass
class Foresight:
    """What all the attempts at one trace share."""

    # Those that runs have met.
    cases: frozenset[Case] = frozenset()
    # Whether what cannot be compiled on one side of a branch becomes a trap.
    is_lenient: bool = False
    # Whether an attempt has failed where that would have let it go on.
    leniency_may_help: bool = False
    # By site: the branches whose arms cannot be joined, and why.
    unjoinable: dict[Site, CompileError] = field(default_factory=dict)


@dataclass
class Traps:
    """The traps of one attempt."""

    # The refusals that wait for a run to get there.
    deferred: list[CompileError] = field(default_factory=list)
    # Whether an ordinary run may meet one, which is worth a log of the program's effects.
    are_likely: bool = False
    # Whether the refusal that is on its way out is one that no branch may defer.
    is_refused: bool = False

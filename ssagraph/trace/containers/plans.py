"""What the attempts at one trace learn about the containers that a place in the source makes.

A container starts out plain. When a change to it has to cross a loop or a branch, or it meets a key that only
a run knows, its site gets a `Plan` and the trace starts again with a growing container in its place. The plan
widens with each thing that the container is asked for. If that is something which it cannot do, the plan is
given up, and the next attempt has a plain container again.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NoReturn

from ssagraph.trace.flow.mismatches import GiveUpReason
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.trace.values.forms import Mismatch


class Trait(Enum):
    # The containers share one pool and are known by number, so that data can choose among them.
    POOLED = auto()
    # Entries are removed from the table.
    SHRINKS = auto()
    # The order of a set is looked at; it is made in a way whose order is not reproduced.
    ORDERED = auto()
    UNORDERED = auto()
    # `pop` takes members of a set; it is cleared, after which `pop` would still start where it left off.
    POPPED = auto()
    CLEARED = auto()
    # It is a list from outside that is not only appended to.
    READ = auto()
    # It comes from outside, and is used in a way that rules out changing it.
    SEALED = auto()


@dataclass(eq=False)
class Plan:
    # What the containers are in plain Python.
    kind: type
    # By the name of a store: what its items have in common. One without a template is always empty.
    templates: dict[str, Any] = field(default_factory=dict)
    traits: set[Trait] = field(default_factory=set)
    # The stores whose arrays are written where they lie.
    written: set[str] = field(default_factory=set)
    # The sites of the loops that go over one of them while the length of one changes.
    changing_loops: set[Hashable] = field(default_factory=set)

    def require(self, trait: Trait) -> None:
        """Start the trace again, unless the containers were made with this trait."""
        if trait not in self.traits:
            self.traits.add(trait)
            raise Retry

    def give_up(self, operation: str) -> NoReturn:
        trace = current_trace()
        self.replace_by(GiveUpReason(operation, trace.builder.location or trace.last_location, self.kind))
        raise Retry

    def reconsider(self) -> None:
        """Once for each site: forget the plan, so that it is made again only if it is still needed."""
        hints = current_trace().hints
        for site in [site for site, plan in hints.growing.items() if plan is self]:
            if site not in hints.reconsidered:
                hints.reconsidered.add(site)
                del hints.growing[site]

    def replace_by(self, other: Plan | GiveUpReason | None) -> None:
        plans = current_trace().hints.growing
        plans.update({site: other for site, plan in plans.items() if plan is self})


def plan_at(site: Hashable, kind: type) -> Plan:
    """The plan for a site, which gets one if it had none. Raises `Mismatch` if it must stay plain."""
    plan = None if site is None else current_trace().hints.growing.setdefault(site, Plan(kind))
    if not isinstance(plan, Plan) or plan.kind is not kind:
        raise Mismatch(plan.operation if isinstance(plan, GiveUpReason) else "")
    return plan


def site_of(plain: object) -> Hashable:
    """Where a plain container or object was made, or its path from outside. None if that is not known."""
    return current_trace().container_sites.get(id(plain.held if isinstance(plain, Instance) else plain))


def share_pool(kind: type, sites: Iterable[Hashable]) -> None:
    """Start the trace again, unless the containers from these sites are in one pool."""
    first, *others = dict.fromkeys([plan_at(site, kind) for site in sites])
    # What the others had learnt will be learnt again.
    for other in others:
        first.changing_loops |= other.changing_loops
        other.replace_by(first)
    first.require(Trait.POOLED)
    if others:
        raise Retry

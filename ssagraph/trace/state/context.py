"""The state of one attempt to trace a function."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import chain
from types import CodeType, FrameType
from typing import Any, NoReturn

from ssagraph.errors import CompileError, Location, innermost
from ssagraph.ir import Operand, Scope, building
from ssagraph.trace.objects.places import Place

from .cases import Foresight, Site, Traps
from .cleaning import CleaningBuilder
from .frames import is_shown, user_frames
from .guards import Guards
from .hints import Hints, Identities, Unrolling

# All the loop iterations that one trace may unroll.
UNROLL_BUDGET = 10_000
# How much of that an iteration gets back if it emits no operation.
_REFUND = 0.95
# Reading a frame's variables for every line is cubic in their number, and names are only for show.
_MOST_NAMED = 128

_CURRENT: ContextVar[Trace] = ContextVar("trace")


class Retry(BaseException):
    """Abandons this attempt. The next one unrolls what this one found that it must."""


@dataclass
class LoopSummary:
    """What tracing a loop showed. Without it, each level of nesting would double the passes over a body."""

    forms: dict[Hashable, Any] = field(default_factory=dict)
    # The carried arrays that have elements of their own.
    owners: set[tuple[Hashable, ...]] = field(default_factory=set)
    # The carried arrays that may be one another, or an older one. See `Aliases.sketch`.
    aliases: list[Any] = field(default_factory=list)
    # The variables that start as a number, and are carried as a choice of that or an array.
    cases: set[Hashable] = field(default_factory=set)
    # For the loops inside it, by site and by which visit to that site it is in the present pass.
    inner: dict[Hashable, LoopSummary] = field(default_factory=dict)
    visits: Counter[Hashable] = field(default_factory=Counter)


@dataclass(eq=False)
class Construct:
    """A branch, loop or differentiated call whose inside is being traced."""

    scope: Scope
    # Identifies a loop from one attempt to the next.
    site: Hashable | None = None
    is_call: bool = False
    summary: LoopSummary | None = None
    # What each place that is older than the construct, and was changed inside it, held before.
    journal: dict[Place, object] = field(default_factory=dict)
    # The places, and the objects without one, that code directly inside it has set about changing.
    announced: list[object] = field(default_factory=list)
    # How many of the user's frames were running when it was entered.
    depth: int = 0
    # Of a staged call: whether an object came through its arguments, so that changes to it stay inside.
    is_argument: Callable[[object], bool] = lambda _: False
    # Of a long loop with a constant count: its `flow.runs.Rounds`.
    rounds: Any = None
    # If it is being traced only to find more hints: ends the attempt, however the construct ends.
    start_again: Callable[[], NoReturn] | None = None

    def undo(self) -> dict[Place, object]:
        """Put back what the journal holds. Returns what the places held instead."""
        changed = {place: place.get() for place in self.journal}
        for place, before in self.journal.items():
            place.set(before)
        return changed


class Trace:
    def __init__(self, hints: Hints, foresight: Foresight | None = None) -> None:
        self.builder = CleaningBuilder(self._locate)
        self.guards = Guards(self.builder.scope.region)
        self.hints = hints
        self.foresight, self.traps = foresight or Foresight(), Traps()
        # By id: where each plain container was made, or for one from outside, its path.
        self.container_sites: dict[int, Hashable] = {}
        # By a plan and a call: where the containers with that plan are, if they share a pool.
        self.pools: dict[tuple[object, Construct], Any] = {}
        self.loops: list[Construct] = []
        self.open = [Construct(self.builder.scope, is_call=True)]
        self._tags: dict[Hashable, tuple[int, object]] = {}
        self._budget: float = UNROLL_BUDGET
        # How many iterations `flow.bookkeeping` has run in Python.
        self.idle_count = 0
        # The loops being unrolled, from the outermost, each with the count of operations at its start.
        self.nest: list[tuple[Hashable, int]] = []
        # By line: how many iterations of a loop there were unrolled, and why.
        self.unrolled: dict[Location, tuple[int, str]] = {}
        # By id: each Python object whose age is known, and where it was made. None if it must not change.
        self._births: dict[int, tuple[object, Construct | None]] = {}
        self._remedies: dict[int, Callable[[CompileError], object]] = {}
        self._outside = Construct(self.builder.scope)
        self._frame: FrameType | None = None
        self.last_location: Location | None = None
        # Whether the program is to stop at the first NaN or infinity that it makes.
        self.checks_finite = False
        # Whether this is the rule of a `custom_vjp`, a program of its own that may run after the call.
        self.in_rule = False
        # What earlier runs have shown, or None if the program cannot pause to learn more.
        self.observed: dict[Hashable, Any] | None = None
        # Whether the program may have to go on from a pause, and whether it may pause itself.
        self.is_resumable = self.is_provisional = False
        # Whether it has made use of `Hints.may_fork`, and of `Hints.may_outline`.
        self.has_forked = self.has_outlined = False
        # The same for `Hints.may_roll`, and whether a copy of an item stands for it beyond a loop.
        self.has_rolled = self.has_copies = False
        # The cells of which a view may stand for any of several items.
        self.picked: set[object] = set()
        # By id: for each of the caller's lists that has been shuffled, the array of where its items were.
        self.shuffled: dict[int, object] = {}
        # Each raises if what the trace has relied on did not hold to its end.
        self.final_checks: list[Callable[[], None]] = []
        self._unrolled_later: dict[Hashable, Unrolling] = {}
        # By id: how often each object has been changed, or each iterator advanced.
        self.changes: Counter[int] = Counter()
        # By id: the iterators that `items.sequences` can go over by position.
        self.listings: dict[int, Any] = {}
        # By id: for each container that a junction has frozen, those that it may be. See `flow.ownership`.
        self.twins: dict[int, dict[int, Construct | None]] = {}
        # The ids among those of which there is also a copy that no junction sees.
        self.copied_elsewhere: set[int] = set()
        # By id, for `flow.serials`: a number for each object and the scope that made it; each copy and the
        # ids of what it was copied from; and the serials that copies came with.
        self.homes: dict[int, tuple[int, Scope]] = {}
        self.sources: dict[int, tuple[object, set[int]]] = {}
        self.serials: dict[int, Operand] = {}

    @contextmanager
    def activated(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            with building(self.builder):
                yield
        finally:
            _CURRENT.reset(token)
            self._frame = None

    @contextmanager
    def inside(self, construct: Construct) -> Iterator[None]:
        self.open.append(construct)
        construct.depth = sum(1 for _ in user_frames())
        if construct.site is not None:
            self.loops.append(Construct(construct.scope, construct.site))
        try:
            with self.builder.inside(construct.scope):
                yield
        finally:
            self.open.pop()
            if construct.start_again and not isinstance(sys.exception(), KeyboardInterrupt):
                construct.start_again()

    @contextmanager
    def at_top(self) -> Iterator[None]:
        """Trace ahead of the constructs that are open, for what comes from outside and cannot fail."""
        inner, self.open = self.open, self.open[:1]
        try:
            with self.builder.inside(self.open[0].scope), self.builder.cleaning(False):
                yield
        finally:
            self.open = inner

    def site(self) -> Site:
        """Where the user's code stands, calls included."""
        return tuple((frame.f_code.co_filename, frame.f_lineno, frame.f_lasti) for frame in user_frames())

    def unroll(
        self, sites: list[Hashable], reason: CompileError, iterations: float = float("inf"), cost: int = 1
    ) -> NoReturn:
        """Trace again with these loops unrolled, or raise `reason` if that has been tried."""
        reason.location = reason.location or self.builder.location
        untried = [
            s for s in sites if s not in self.hints.unrolled or self.hints.unrolled[s].iterations < iterations
        ]
        if not untried:
            raise reason
        self.hints.unrolled.update({site: Unrolling(iterations, reason, cost) for site in untried})
        if self.has_rolled:
            # A list may have had to grow only for the sake of a loop over items.
            # Each plan is forgotten only once, since it takes an attempt to make it again.
            doubted = {site for site, plan in self.hints.growing.items() if plan} - self.hints.reconsidered
            self.hints.growing = {x: plan for x, plan in self.hints.growing.items() if x not in doubted}
            self.hints.reconsidered |= doubted
        raise Retry

    def unroll_later(self, site: Hashable, reason: CompileError) -> None:
        """Like `unroll`, but this attempt first goes on to its end, to find all such sites."""
        reason.location = reason.location or self.builder.location
        if site in self.hints.unrolled:
            raise reason

        def start_again() -> NoReturn:
            self.hints.unrolled.update(self._unrolled_later)
            raise Retry

        self._unrolled_later[site] = Unrolling(float("inf"), reason)
        self.final_checks.insert(0, start_again)

    def is_unrolled(self, site: Hashable) -> bool:
        """Whether every iteration of the loop there runs in Python."""
        return site in self.hints.unrolled and self.hints.unrolled[site].iterations == float("inf")

    def keep_identities(self) -> None:
        """Trace again with more containers carried by identity, unless that has been tried."""
        if Identities.REFUSED < self.hints.identities < Identities.OLDER:
            self.hints.identities = Identities(self.hints.identities + 1)
            raise Retry

    def tag_of(self, label: object) -> int:
        """A number above 0 that stands for a constant in this trace."""
        key = label if isinstance(label, str) else id(label)
        return self._tags.setdefault(key, (len(self._tags) + 1, label))[0]

    def refund(self) -> None:
        """After an iteration that has only kept Python's books, and so costs the later stages nothing."""
        self._budget += _REFUND

    def spend(self, site: Hashable | None = None) -> None:
        """Count one unrolled iteration."""
        unrolling = self.hints.unrolled.get(site)
        cost = unrolling.cost if unrolling else 1
        self._budget -= cost
        if frame := next(user_frames(), None):
            line = Location(frame.f_code.co_filename, frame.f_lineno)
            cause = unrolling.reason.cause if unrolling else "it goes over Python objects"
            self.unrolled[line] = self.unrolled.get(line, (0,))[0] + 1, cause
        if self._budget < 0:
            limit = f"more than {UNROLL_BUDGET // cost:,} iterations would have to be unrolled"
            if unrolling is None:
                raise CompileError(limit, "Use a for statement over a range or an array.")
            reason = unrolling.reason
            raise CompileError(f"{reason.cause}, and {limit}", reason.way_out, reason.location)

    def note_birth(self, thing: object, construct: Construct | None = None) -> None:
        construct = construct or self.open[-1]
        self._births[id(thing)] = thing, construct
        if self.hints.numbered:
            self.homes.setdefault(id(thing), (len(self.homes) + 1, construct.scope))

    def birth_of(self, thing: object) -> Construct | None:
        """Where it was made, unless it is frozen or unknown."""
        return self._births.get(id(thing), (None, None))[1]

    def is_frozen(self, thing: object) -> bool:
        return id(thing) in self._births and self.birth_of(thing) is None

    def is_born_in(self, thing: object, construct: Construct) -> bool:
        birth = self.birth_of(thing)
        return birth is not None and construct.scope in birth.scope.outward()

    def note_last_resort(self, plain: object, kind: type) -> None:
        if (site := self.container_sites.get(id(plain))) is not None:
            self.hints.last_resorts[site] = kind

    def note_outside(self, stand_in: object) -> None:
        self.note_birth(stand_in, self._outside)

    def freeze(
        self,
        thing: object,
        otherwise: Callable[[CompileError], object] = lambda _: None,
        *,
        is_twin: bool = False,
    ) -> None:
        """Mark an object that may or may not be another one, and so must not change.

        If it does, `otherwise` may start the trace again in a way that allows that.
        """
        self._births[id(thing)] = thing, None
        self._remedies[id(thing)] = otherwise
        if not is_twin:
            self.copied_elsewhere.update(self.twins.get(id(thing), ()))

    def record(self, place: Place, description: str, since: list[Construct] | None = None) -> None:
        """Call before changing a place, so that the constructs entered `since` it was made can carry it."""
        _, birth = self._births.get(id(place.holder), (None, None))
        if birth is self._outside:
            since = self.open
        elif birth in self.open:
            since = self.open[self.open.index(birth) + 1 :]
        elif since is None:
            return self.allow_change(place.holder, description)
        self.open[-1].announced.append(place)
        self.changes[id(place.holder)] += 1
        for construct in since:
            if place not in construct.journal:
                construct.journal[place] = place.get()

    def is_alive(self, thing: object) -> bool:
        """Whether something comes from outside, or was made in a construct that is still open."""
        _, birth = self._births.get(id(thing), (None, None))
        return birth is self._outside or birth in self.open

    def loops_around(self, thing: object) -> list[Hashable]:
        """The sites of the loops in which something that is alive was made."""
        birth = self._births[id(thing)][1]
        around = self.open[: self.open.index(birth) + 1] if birth in self.open else []
        return [construct.site for construct in around if construct.site is not None]

    def is_carried(self, thing: object) -> bool:
        """Whether a change to something would now have to cross a branch, a loop, or the call itself."""
        return self.is_alive(thing) and self._births[id(thing)][1] is not self.open[-1]

    def is_of_this_iteration(self, thing: object) -> bool:
        """Whether something was made in the function, and no loop has been entered since."""
        birth = self.birth_of(thing)
        return birth in self.open and not any(
            x.scope.is_loop for x in self.open[self.open.index(birth) + 1 :]
        )

    def allow_change(self, thing: object, description: str) -> None:
        """Refuse a change that cannot be recorded, unless the program makes it just when the trace does."""
        self.open[-1].announced.append(thing)
        self.changes[id(thing)] += 1
        call = next(construct for construct in reversed(self.open) if construct.is_call)
        _, birth = self._births.get(id(thing), (thing, call))
        if birth is None or birth is self._outside:
            reason = CompileError(
                f"changing {description} that comes from outside the function, or that data has chosen "
                "among several, is not supported",
                "Change a copy of it.",
            )
            if id(thing) in self._remedies:
                self._remedies[id(thing)](reason)
            raise reason
        if birth is not self.open[-1]:
            since = self.open[self.open.index(birth) + 1 :] if birth in self.open else []
            reason = CompileError(
                f"changing {description} in a branch or a loop that runs on data is not supported",
                "Keep the values in an array, or in plain variables.",
            )
            self.unroll([construct.site for construct in since if construct.site is not None], reason)

    def name_values(self) -> None:
        """Give values the names that the line last traced has for them."""
        if self._frame is not None and _variable_count(self._frame.f_code) <= _MOST_NAMED:
            variables, code = self._frame.f_locals, self._frame.f_code
            # In the body of a branch or a loop, the user's names are the free ones.
            for name in (*code.co_freevars, *variables):
                adopt = getattr(type(variables.get(name)), "adopt_name", None)
                if adopt is not None:
                    adopt(variables[name], name)

    def _locate(self) -> Location | None:
        frames = filter(is_shown, user_frames())
        if (frame := next(frames, None)) is None:
            return None
        location = innermost(Location(x.f_code.co_filename, x.f_lineno) for x in chain([frame], frames))
        if frame is not self._frame or location != self.last_location:
            self.name_values()
            self._frame, self.last_location = frame, location
            self.name_values()
        return location


def _variable_count(code: CodeType) -> int:
    return code.co_nlocals + len(code.co_cellvars) + len(code.co_freevars)


def current_trace() -> Trace:
    """The trace in progress. Rules also run outside any, where nothing needs to be remembered."""
    return _CURRENT.get(None) or Trace(Hints())


def is_tracing() -> bool:
    return _CURRENT.get(None) is not None

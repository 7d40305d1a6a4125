"""Takes an exception out of a branch or a loop, as a flag takes a `return` out of one.

    for k in range(n):              tag = 0
        total += x[ks[k]]           while tag == 0 and k < n:
                                        if in_bounds(ks[k]): total += x[ks[k]]
                                        else: tag, kept = 1, (total, ks[k])
                                    if tag == 1: fail with kept

The tag and what the failure needs are places, so that the construct carries them like any other.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from ssagraph.errors import parts_of, with_parts
from ssagraph.ir import Operand, Value, is_literal
from ssagraph.ops import elementwise as ew
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import Absent
from ssagraph.trace.values.operands import condition, operand
from ssagraph.trace.values.text import RunTimeText

from .catching import Failure, Path, path_here
from .failures import Unreachable, attempt
from .joining import State
from .traps import foreseen_within
from .variables import Variables

_TAG, _PROCEED = "which error arose", "whether the loop goes on"


def has_exits() -> bool:
    """For a branch or a loop that starts here: whether a run has met an error in it that a handler awaits."""
    return path_here() is not None and any(isinstance(case.what, type) for case in foreseen_within())


class Exits:
    """The failures that leave one statement. Made where that starts."""

    def __init__(self) -> None:
        self._trace = current_trace()
        self._parent = path_here()
        self._before = self._parent.variables() if self._parent else {}
        self._carried: dict[str, Any] = {_TAG: 0}
        self._trace.note_birth(self._carried)
        # A failure keeps its tag from one pass over a loop to the next.
        self._tags: dict[object, int] = {}
        self._visits: Counter[object] = Counter()
        # By tag: makes the failure again, from what has been carried.
        self._failures: dict[int, Callable[[], Failure]] = {}
        self._may_complete = False

    def follow(self, action: Callable[[], State]) -> State | Absent:
        """Trace one way through the statement."""
        path = Path(self._parent)
        try:
            with path.watching():
                outcome = attempt(partial(path.catching, action))
            self._may_complete |= isinstance(outcome, dict)
            return path.join(self._leave(outcome) if isinstance(outcome, Failure) else outcome, self._leave)
        finally:
            path.abandon()

    def iterate(self, iteration: Callable[[], Operand], variables: Variables) -> Operand:
        """Trace a pass over the body of a loop, which gives whether to go on. After a failure it does not."""
        self._visits.clear()
        self._failures.clear()
        self._may_complete = True
        state = self.follow(lambda: {_PROCEED: wrap(iteration())} | variables.live_state())
        if isinstance(state, Absent):
            raise Unreachable
        variables.restore({name: state.get(name, Absent.UNSET) for name in variables.live})
        return ew.logical_and(self._is(0), condition(state.get(_PROCEED, False)))

    def resume(self) -> None:
        """After the statement: pass its failures on."""
        for count, (tag, make) in enumerate(self._failures.items(), 1):
            has_failed = (count == len(self._failures) and not self._may_complete) or self._is(tag)
            if isinstance(has_failed, Value):
                assert self._parent is not None
                self._parent.fork_unless(ew.logical_not(has_failed), make())
            elif has_failed:
                make().throw()

    def _is(self, tag: int) -> Operand:
        return ew.equal(operand(self._carried[_TAG]), tag)

    def _leave(self, failure: Failure) -> State:
        key = failure.site, type(failure.error)
        self._visits[key] += 1
        tag = self._tags.setdefault((key, self._visits[key]), len(self._tags) + 1)
        error = self._carry(failure.error, f"error {tag}")
        changed = {
            place: self._carry(failure.variables[place], f"`{place}` at error {tag}, number {position}")
            for position, (place, before) in enumerate(self._before.items())
            if failure.variables[place] is not before
        }
        self._set(_TAG, tag)
        self._failures[tag] = lambda: Failure(
            error(), self._before | {place: make() for place, make in changed.items()}, failure.site
        )
        return {}

    def _carry(self, thing: Any, name: str) -> Callable[[], Any]:
        """Returns what gives `thing` as it is after the statement."""
        if isinstance(thing, BaseException):
            parts = self._carry_all(parts_of(thing), name)
            return lambda: with_parts(thing, parts()).with_traceback(thing.__traceback__)
        if isinstance(thing, RunTimeText):
            parts = self._carry_all(list(map(wrap, thing.call.operands)), name)
            return lambda: thing.with_operands(list(map(operand, parts())))
        if thing is None or is_literal(thing) or isinstance(thing, (Absent, str)):
            return lambda: thing
        self._set(name, thing)
        return lambda: self._carried[name]

    def _carry_all(self, things: list[object], name: str) -> Callable[[], list[Any]]:
        makers = [self._carry(thing, f"{name}.{position}") for position, thing in enumerate(things)]
        return lambda: [make() for make in makers]

    def _set(self, name: str, thing: object) -> None:
        self._carried.setdefault(name, Absent.UNSET)
        self._trace.record(Entry(self._carried, name), name)
        self._carried[name] = thing

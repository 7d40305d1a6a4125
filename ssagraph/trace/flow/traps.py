"""Leaves a rare case out of a program, until a run meets it.

A *trap* is a check whose `CompileError` names a case. A call that meets one is undone, and the function is
traced again with that case *foreseen*. If the call cannot be undone, or that trace fails, it is refused.

    if x.min() < 0:                    trap unless not x.min() < 0           trap unless x.min() < 0
        x = x.astype(complex)     ->   return sqrt(x)                 then   return sqrt(complex(x))
    return np.sqrt(x)
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TypeVar

from ssagraph.errors import Case, CompileError, duplicate
from ssagraph.ir import Operand, Region, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import check
from ssagraph.trace.state.cases import Site
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.trace.state.observations import can_pause
from ssagraph.trace.values.forms import Absent
from ssagraph.transforms.regions import shows_repetition

from .failures import throw

T = TypeVar("T")


def is_foreseen(what: object) -> bool:
    """Whether a run has met this case where the trace stands."""
    trace = current_trace()
    return bool(trace.foresight.cases) and Case(trace.site(), what) in trace.foresight.cases


def foreseen_within() -> list[Case]:
    """The cases that runs have met in the statement where the trace stands."""
    trace = current_trace()
    site = trace.site() if trace.foresight.cases else ()
    return [case for case in trace.foresight.cases if case.is_within(site)]


def as_trap(refusal: CompileError, what: object) -> CompileError:
    """The error for a `check` that leaves out this case."""
    return refusal.for_case(Case(current_trace().site(), what))


def trap_unless(condition: Operand, refusal: CompileError, what: object) -> None:
    check(condition, error=as_trap(refusal, what))


def speculate(condition: Value, refusal: CompileError, what: object = None, *, usually: bool) -> bool:
    """The one outcome of `condition` that the program serves. `refusal` says why it cannot serve both."""
    trace = current_trace()
    met = [outcome for outcome in (True, False) if is_foreseen((what, outcome))]
    if len(met) == 2:
        trace.traps.is_refused = True
        raise duplicate(refusal)
    outcome = met[0] if met else usually
    trap_unless(condition if outcome else ew.logical_not(condition), refusal, (what, not outcome))
    return outcome


def avoid_join(site: Site, refusal: CompileError) -> None:
    """If that is allowed, trace again so that the branch at `site` goes `one_way`."""
    if is_lenient():
        current_trace().foresight.unjoinable[site] = refusal
        raise Retry


def one_way(condition: Value, *, usually: bool) -> bool | None:
    """The outcome that the program serves, for a branch whose arms cannot be joined. None for any other."""
    trace = current_trace()
    unjoinable = trace.foresight.unjoinable
    if not unjoinable or (refusal := unjoinable.get(trace.site())) is None:
        return None
    trace.traps.are_likely = True
    return speculate(condition, refusal, usually=usually)


def has_effects(body: Region) -> bool:
    """Whether a run may have done something that shows, by the time that it meets a trap."""
    return any(
        shows_repetition(operation) and inspect.unwrap(operation.attrs.get("function", id)) is not throw
        for operation in body.walk()
        if not operation.regions
    )


def is_lenient() -> bool:
    """Asked when an attempt is about to fail on one side of a branch: whether it may set a trap instead."""
    trace = current_trace()
    if not can_pause() or trace.traps.is_refused:
        return False
    trace.foresight.leniency_may_help = True
    return trace.foresight.is_lenient


def deferring(trace_arm: Callable[[], T], side: int) -> T | Absent:
    """Trace one arm of a branch. If it cannot be compiled, it may end in a trap."""
    trace, what = current_trace(), ("arm", side)
    unrolled = dict(trace.hints.unrolled) if trace.foresight.is_lenient else None
    try:
        return trace_arm()
    except CompileError as error:
        trace.traps.is_refused |= is_foreseen(what)
        if not is_lenient():
            raise
        refusal = error
    except Retry:
        # Nor is a loop around it unrolled for its sake.
        asked = [
            unrolling.reason
            for construct in trace.open
            if unrolled is not None
            and (unrolling := trace.hints.unrolled.get(construct.site))
            and unrolling is not unrolled.get(construct.site)
        ]
        if unrolled is None or not asked or is_foreseen(what) or not is_lenient():
            raise
        refusal, trace.hints.unrolled, trace.traps.are_likely = asked[0], unrolled, True
    trace.traps.deferred.append(refusal.with_traceback(None))
    trap_unless(False, refusal, what)
    return Absent.UNSET

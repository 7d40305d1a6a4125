"""Leaves a rare case out of a program, until a run meets it.

A *trap* is a check whose `CompileError` names a case. A call that meets one is undone, and goes on in a
program that was traced with that case *foreseen*: ahead of time if it was *expected*, and otherwise then.
If the call cannot be undone, or that trace fails, it is refused.

    d = {"a": 1}
    if x.min() < 0:                    trap unless not x.min() < 0           trap unless x.min() < 0
        d["b"] = 2                ->   return {"a": 1}                 and   return {"a": 1, "b": 2}
    return d
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn, TypeVar

from ssagraph.errors import Case, CompileError, trap_for
from ssagraph.ir import Operand, Value
from ssagraph.ops.checks import check
from ssagraph.trace.state.cases import Site, Unjoinable
from ssagraph.trace.state.cleaning import TooLong
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.trace.state.leniency import is_lenient, may_vary, outcomes_met, speculated
from ssagraph.trace.state.observations import can_pause
from ssagraph.trace.state.previews import preview
from ssagraph.trace.values.forms import Absent, Mismatch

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


def expect(what: object) -> None:
    """Say that ordinary data may reach this case, which has a trap where the trace stands."""
    trace = current_trace()
    trace.traps.expect(Case(trace.site(), what))


def as_trap(refusal: CompileError, what: object) -> CompileError:
    """The error for a `check` that leaves out this case."""
    return trap_for(Case(current_trace().site(), what), refusal)


def trap_unless(condition: Operand, refusal: CompileError, what: object) -> None:
    check(condition, error=as_trap(refusal, what))


def left_out() -> CompileError:
    """The refusal for a path that is left out only to save time."""
    cause = "this branch is compiled when a run first takes it, and this call can no longer start again"
    return CompileError(cause, "Make fewer draws or prints in one call.")


def speculate(condition: Value, refusal: CompileError, what: object = None, *, usually: bool) -> bool:
    """The one outcome of `condition` that the program serves. `refusal` says why it cannot serve both."""
    return bool(speculated(condition, refusal, what, usually))


def avoid_join(site: Site, refusal: CompileError, mismatch: Mismatch) -> bool:
    """Have the branch at `site` go `one_way` from now on, if that is allowed and has not been tried."""
    trace = current_trace()
    tried = trace.foresight.unjoinable.get(site)
    if tried and (mismatch.is_of_numbers or not tried.is_of_numbers):
        return False
    if not (is_lenient() or (mismatch.is_of_numbers and may_vary())):
        return False
    trace.foresight.unjoinable[site] = Unjoinable(refusal, mismatch.is_of_numbers)
    trace.traps.is_spoilt = True
    trace.final_checks.insert(0, _retry)
    return True


def _retry() -> NoReturn:
    raise Retry


def one_way(condition: Value, *, usually: bool) -> bool | None:
    """The outcome that the program serves, for a branch whose arms cannot be joined.

    None for any other branch, and for one whose arms a `Variant` is to join.
    """
    trace = current_trace()
    unjoinable = trace.foresight.unjoinable
    if not unjoinable or (reason := unjoinable.get(trace.site())) is None:
        return None
    if reason.is_of_numbers and (trace.foresight.may_vary or len(outcomes_met(None)) == 2):
        trace.traps.joins_variants = True
        return None
    return speculate(condition, reason.refusal, usually=usually)


def deferring(trace_arm: Callable[[], T], condition: Value, side: int) -> T | Absent:
    """Trace one arm of a branch. If it cannot be compiled, it may end in a trap."""
    trace, what = current_trace(), ("arm", side)
    trace.foresight.has_branched |= can_pause() and all(construct.site is None for construct in trace.open)
    if not trace.foresight.is_lenient or not can_pause():
        try:
            return trace_arm()
        except CompileError:
            trace.foresight.leniency_may_help |= can_pause() and not trace.traps.is_refused
            raise
    holds = preview(condition)
    is_taken = True if is_foreseen(what) else None if holds is None else bool(holds) == (side == 0)
    unrolled, room, was_on_track = dict(trace.hints.unrolled), trace.builder.room, trace.traps.is_on_track
    trace.traps.is_on_track &= holds is not None and bool(holds) == (side == 0)
    if is_taken is False:
        trace.builder.room = trace.foresight.room_off_track
    try:
        return trace_arm()
    except CompileError as error:
        trace.traps.is_refused |= is_taken is True
        if trace.traps.is_refused and is_taken is not False:
            raise
        refusal, trace.traps.is_refused = error.with_traceback(None), False
        trace.traps.deferred.append(refusal)
    except (Retry, TooLong) as stop:
        # An arm that this call does not take is worth little, and none is worth unrolling a loop around it.
        unrolls = any(trace.hints.unrolled.get(x.site) is not unrolled.get(x.site) for x in trace.open)
        if is_taken or not (is_taken is False or (unrolls and isinstance(stop, Retry))):
            raise
        trace.hints.unrolled = unrolled
        expect(what)
        refusal = left_out()
    finally:
        trace.traps.is_on_track = was_on_track
        trace.builder.room = room if is_taken is False else trace.builder.room
    trace.traps.arms_left_out += 1
    trap_unless(False, refusal, what)
    return Absent.UNSET

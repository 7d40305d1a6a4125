"""Decides how a call of one of the user's functions is traced.

In line, unless that would cost too much. `reuse.py` sees to a helper that is called many times.

Recursion is unfolded while it is small, so that constants decide
what they can. Once it is not, the trace starts again with the outermost call as a `Recursion`. If that is
refused, the outermost call is traced in line, since it is often the only one that differs; and if the calls
inside it are refused too, they are unfolded after all.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Sequence
from contextvars import ContextVar
from types import FunctionType

from ssagraph.errors import Case, CompileError, trap_for
from ssagraph.ops.checks import check
from ssagraph.trace.flow.junction import Junction
from ssagraph.trace.flow.mismatches import refusal
from ssagraph.trace.flow.traps import left_out
from ssagraph.trace.state.cases import Unreachable
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.trace.state.observations import can_pause
from ssagraph.trace.values.forms import Fixed, Mismatch

from .activations import Activation
from .recursion import Recursion
from .reuse import Helpers

# How many operations and calls recursion may unfold to: if constants decide it, and if data may.
_SMALL, _SMALL_ON_DATA = 2000, 500
# How deep it may unfold on data. Each level nests the program deeper.
_DEEPEST_ON_DATA = 16
# How many of Python's frames are left for tracing the deepest call.
_SPARE_FRAMES = 200
# How many it may unfold to on data, if no function can serve for it.
_MOST_UNFOLDED_ON_DATA = 5000
# Each site takes an attempt to find. A function that is too large at so many is taken to be so at the rest.
_MOST_SITES = 2
_RECURSES = Case((), "a long function calls itself")


class _TooLarge(Retry):
    def __init__(self, outermost: Activation) -> None:
        super().__init__()
        self.outermost = outermost


class Calls:
    """Those of one attempt at a trace."""

    def __init__(self) -> None:
        self.count = 0
        self.stack: list[Activation] = []
        self.recursions: list[Recursion] = []
        self.helpers = Helpers()


CURRENT_CALLS: ContextVar[Calls] = ContextVar("calls")


def invoke(
    function: FunctionType, args: tuple[object, ...], kwargs: dict[str, object], *, may_share: bool = True
) -> object:
    """Call a rewritten function. To leave room for recursion, this is the only frame that it adds."""
    calls = CURRENT_CALLS.get()
    activation = _activation(function, args, kwargs, calls)
    callers = [caller for caller in calls.stack if caller.is_repeated_by(activation)]
    is_outermost = not callers
    for recursion in reversed(calls.recursions):
        if recursion.activation in callers:
            if (state := recursion.accept(activation)) is not None:
                return recursion.call(activation, state)
            callers.remove(recursion.activation)
    if is_outermost and may_share:
        retrace = functools.partial(invoke, function, may_share=False)
        if shared := calls.helpers.shared(activation, retrace):
            return shared()
    calls.stack.append(activation)
    try:
        with calls.helpers.counting(activation) if is_outermost else contextlib.nullcontext():
            if _is_recursive_here(activation, is_outermost):
                return _as_recursion(activation, calls)
            if callers:
                _limit_unfolding(activation, callers)
            return function(*args, **kwargs)
    except _TooLarge as abandoned:
        if abandoned.outermost is activation:
            _note_recursive(activation)
        raise
    except Retry:
        # Each level has sites of its own, and would take attempts of its own to learn the same.
        if len(callers) > 1 and activation.construct is not callers[0].construct:
            _stop_unfolding(activation, callers)
        raise
    finally:
        calls.stack.pop()


def _activation(
    function: FunctionType, args: tuple[object, ...], kwargs: dict[str, object], calls: Calls
) -> Activation:
    trace = current_trace()
    calls.count += 1
    base, depth = calls.stack[-1].depth if calls.stack else (0, 0)
    stage = next(construct for construct in reversed(trace.open) if construct.is_call)
    start = trace.builder.count + calls.count
    return Activation(function, args, kwargs, trace.open[-1], stage, start, (base, depth + 1))


def _is_recursive_here(activation: Activation, is_outermost: bool) -> bool:
    trace = current_trace()
    if not (sites := trace.hints.recursive.get(activation.function.__code__)):
        return False
    if (site := trace.site()) not in sites:
        if not is_outermost or len(sites) < _MOST_SITES:
            return False
        _note_recursive(activation)
    activation.unfolded_at = site if site in trace.hints.unrolled else None
    return activation.unfolded_at is None and activation.arguments is not None


def _note_recursive(activation: Activation) -> None:
    # The set is replaced, since the hints may be a shallow copy.
    trace, code = current_trace(), activation.function.__code__
    trace.hints.recursive[code] = {*trace.hints.recursive.get(code, ()), trace.site()}


def _as_recursion(activation: Activation, calls: Calls) -> object:
    trace = current_trace()
    recursion = Recursion(activation, site := trace.site(), list(calls.recursions))
    calls.recursions.append(recursion)
    try:
        return recursion.run()
    except CompileError as reason:
        trace.unroll([site], reason)
    finally:
        calls.recursions.pop()


def _limit_unfolding(activation: Activation, callers: Sequence[Activation]) -> None:
    """`callers` are the calls of the same function that are under way, from the outermost."""
    trace = current_trace()
    is_on_data = activation.construct is not callers[0].construct
    is_at_the_end = _is_short_of_frames()
    is_deep = is_at_the_end or (is_on_data and len(callers) > _DEEPEST_ON_DATA)
    size = activation.start - callers[0].start
    callers[0].repeats += 1
    if not is_deep and size <= (_SMALL_ON_DATA if is_on_data else _SMALL):
        return
    if is_on_data and size > _SMALL and len(callers) == 1:
        _leave_out_until_needed()
    unfolded = [caller.unfolded_at for caller in callers if caller.unfolded_at is not None]
    reason = trace.hints.unrolled[unfolded[0]].reason if unfolded else None
    difference = _stop_unfolding(activation, callers)
    reason = reason or difference
    # Data may make it endless, or as good as that.
    is_hopeless = size > _MOST_UNFOLDED_ON_DATA and (is_deep or bool(unfolded))
    if reason and is_on_data and (is_at_the_end or is_hopeless):
        # If it goes wide, each branch on the way would go as deep again.
        trace.traps.is_refused |= is_hopeless and callers[0].repeats > 2 * len(callers)
        raise reason
    if unfolded or is_on_data:
        trace.spend(unfolded[0] if unfolded else None)


def _leave_out_until_needed() -> None:
    """A long function that calls itself is slow to trace, and mostly does so to start over in a rare case."""
    trace = current_trace()
    if can_pause() and not trace.hints.recursive and _RECURSES not in trace.foresight.cases:
        trace.traps.are_likely = True
        check(False, error=trap_for(_RECURSES, left_out()))
        raise Unreachable


def _stop_unfolding(activation: Activation, callers: Sequence[Activation]) -> CompileError | None:
    """Trace again with one of `callers` as a `Recursion`. If none can be, this may say why."""
    untried = [caller for caller in callers if caller.unfolded_at is None]
    reason = None
    for caller in untried if len(callers) - len(untried) < 2 else ():
        if not (difference := _difference(caller, activation)):
            raise _TooLarge(caller)
        reason = reason or difference
    return reason


def _is_short_of_frames() -> bool:
    with contextlib.suppress(ValueError):
        return bool(sys._getframe(max(sys.getrecursionlimit() - _SPARE_FRAMES, 0)))
    return False


def _difference(a: Activation, b: Activation) -> CompileError | None:
    """Why no one function could serve for both."""
    if a.arguments is None or b.arguments is None:
        return CompileError("the arguments of this recursive call do not fit the function")
    try:
        forms = {name: Fixed(thing) for name, thing in a.arguments.items()}
        Junction(forms, freeze=lambda _: None).widen(b.arguments)
    except Mismatch as mismatch:
        return refusal(mismatch, "as this recursion on data goes on", "in every call")
    return None

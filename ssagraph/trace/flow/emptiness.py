"""Whether a list that grew on data is empty. If so NumPy makes it a vector of floats, whatever it might hold.

That is a rare case, with a program for each outcome. Once one call has met both, the library call that takes
the list is traced in a branch for each.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from types import MappingProxyType

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value
from ssagraph.ops import sizes
from ssagraph.trace.arrays.handles import TracedSequence, wrap
from ssagraph.trace.state.context import current_trace

from .branches import choose
from .traps import speculate

_WHAT = "items"
# By length: whether it is above 0 in the arm that is being traced.
_DECIDED: ContextVar[Mapping[Value, bool]] = ContextVar("decided", default=MappingProxyType({}))


def has_items(length: Operand) -> bool:
    """The answer that the program, or this arm of it, serves."""
    condition = sizes.is_at_most(1, length)
    if not isinstance(condition, Value):
        return bool(condition)
    if (answer := _DECIDED.get().get(length)) is not None:
        return answer
    cause = "an array made from an empty list has another type than one made from its items"
    refusal = CompileError(cause, "Test for that case, or give the array a dtype.")
    return speculate(condition, refusal, _WHAT, usually=True)


def undecided_length(args: Sequence[object]) -> Value | None:
    """That of a list among the arguments of a library call which has met both outcomes."""
    lengths = (x.length for x in args if isinstance(x, TracedSequence) and isinstance(x.length, Value))
    length = next((x for x in lengths if x not in _DECIDED.get()), None)
    return length if length is not None and _has_met_both() else None


def for_empty_or_not(length: Value, action: Callable[[], object]) -> object:
    def given(answer: bool) -> object:
        token = _DECIDED.set({**_DECIDED.get(), length: answer})
        try:
            return action()
        finally:
            _DECIDED.reset(token)

    return choose(wrap(sizes.is_at_most(1, length)), lambda: given(True), lambda: given(False))


def _has_met_both() -> bool:
    trace = current_trace()
    site = trace.site() if trace.foresight.met else ()
    cases = [case for case in trace.foresight.met if case.site == site and isinstance(case.what, tuple)]
    return len({case.values for case in cases if case.what[0] == _WHAT}) == 2  # type: ignore[index]

"""The last resort of a trace that would be refused: a program for the value that data turns out to give.

    x.sum(axis=k.argmax())    ->    trap unless argmax(k) == 1
                                    sum(x, axes=[1])

If the value cannot be foretold, the first program ends in a trap that shows it.
"""

from __future__ import annotations

from ssagraph.errors import Case, CompileError, duplicate, trap_for
from ssagraph.ir import BOOL, INT, Operand, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import check
from ssagraph.ops.control import IfOperation
from ssagraph.ops.definition import made_by
from ssagraph.ops.pointwise import cast

from .cases import Unreachable
from .context import current_trace
from .observations import can_pause
from .previews import preview

# With more values than this from one site, as in an unrolled loop, hardly two calls would share a program.
_MOST_AT_ONE_SITE = 8
_MOST_VALUES = 8


def is_lenient() -> bool:
    """Asked when an attempt is about to fail: whether it may set a trap instead."""
    trace = current_trace()
    if not can_pause() or trace.traps.is_refused:
        return False
    trace.foresight.leniency_may_help = True
    return trace.foresight.is_lenient


def may_vary() -> bool:
    """Asked in the same way: whether it may make a `Variant`. That needs no trap, so it can be saved."""
    trace = current_trace()
    trace.foresight.leniency_may_help |= not trace.traps.is_refused
    return trace.foresight.may_vary and not trace.traps.is_refused


def value_found(x: Value, refusal: CompileError) -> int:
    """What a run has found an integer to be. If the trace is not lenient, it is refused."""
    if not is_lenient():
        raise refusal
    return speculated(x, refusal, "value")


def speculated(x: Value, refusal: CompileError, what: object, usually: int | None = None) -> int:
    """The one value of an integer or a bool that the program serves. `refusal` says why there is only one."""
    trace = current_trace()
    site, foresight = trace.site(), trace.foresight
    trace.traps.are_likely = True
    guess = preview(x) if foresight.is_lenient else None
    if guess is not None:
        # Each time that a site gets here may then have its own, since that takes no run to find.
        trace.traps.previewed[site] += 1
    key = what, trace.traps.previewed[site] if guess is not None else 0
    now, ever = (
        {case.values[0] for case in cases if case[:2] == (site, key)}
        for cases in (foresight.met, foresight.cases)
    )
    if len(now) > 1 or trace.traps.previewed[site] > _MOST_AT_ONE_SITE:
        trace.traps.is_refused = True
        raise duplicate(refusal)
    # A run outranks a preview, which may round otherwise.
    value = next((int(v) for v in (*now, guess, *sorted(ever), usually) if v is not None), None)
    number = cast(x, to=INT)
    is_same = value is not None and cast(ew.equal(number, value), to=BOOL)
    check(is_same, number, error=trap_for(Case(site, key), refusal))
    if value is None:
        trace.traps.awaits_value = True
        raise Unreachable
    others = [Case(site, key, (other,)) for other in sorted(_possible_values(x) - {value})]
    trace.traps.assumed[Case(site, key, (value,))] = others
    return value


def _possible_values(x: Operand, depth: int = _MOST_VALUES) -> set[int]:
    """Those that it is plain to see for an integer or a bool, if they are few."""
    if type_of(x).dtype.kind not in "biu" or type_of(x).shape:
        return set()
    if not isinstance(x, Value):
        return {int(x)}
    if x.type.dtype.kind == "b":
        return {0, 1}
    sources: list[Operand] = []
    if isinstance(operation := x.operation, IfOperation):
        sources = [arm.results[operation.results.index(x)] for arm in operation.regions]
    elif operation := made_by(x, cast, ew.where):
        sources = list(operation.args[-2:])
    values = {v for source in sources if depth for v in _possible_values(source, depth - 1)}
    return values if len(values) <= _MOST_VALUES else set()


def outcomes_met(what: object) -> set[int]:
    """The values that runs have shown for what is `speculated` where the trace stands."""
    trace = current_trace()
    site = trace.site() if trace.foresight.cases else ()
    cases = [case for case in trace.foresight.cases if case.values and case.site == site]
    return {case.values[0] for case in cases if isinstance(case.what, tuple) and case.what[0] == what}

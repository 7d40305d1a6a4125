"""`if`, conditional expressions, `and`, `or` and `not`. A condition known while tracing is just followed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import Branch
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.places import Place
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.state.context import Construct, current_trace
from ssagraph.trace.state.known import depends_on_data, loops_behind, reads_arrays
from ssagraph.trace.values.forms import Absent, Mismatch
from ssagraph.trace.values.operands import condition

from .catching import Failure, path_here
from .exits import Exits, has_exits
from .failures import Unreachable, attempt
from .joining import State, join_arms, set_places
from .mismatches import refusal
from .traps import avoid_join, deferring, one_way
from .variables import Variables

Arm = Callable[[], State]
# What messages call the outcome of a conditional expression.
_VALUE = "the value of this expression"


def run_if(
    test: object,
    then: Callable[[], None],
    otherwise: Callable[[], None],
    assigned: Sequence[str] = (),
    live: Sequence[str] = (),
    returns: tuple[str, str] | None = None,
) -> None:
    branch_on(condition(test), (then, otherwise), Variables((then, otherwise), assigned, live), returns)


def branch_on(
    taken: Operand,
    bodies: Sequence[Callable[[], None]],
    variables: Variables,
    returns: Sequence[str] | None = None,
) -> None:
    if not isinstance(taken, Value):
        return bodies[0 if taken else 1]()
    before = variables.snapshot()

    def run(body: Callable[[], None]) -> State:
        variables.restore(before)
        body()
        return variables.live_state()

    variables.restore(_merge(taken, [partial(run, body) for body in bodies], returns))


def choose(test: object, then: Callable[[], object], otherwise: Callable[[], object]) -> Any:
    taken = condition(test)
    if not isinstance(taken, Value):
        return then() if taken else otherwise()
    return _merge(taken, [lambda: {_VALUE: then()}, lambda: {_VALUE: otherwise()}])[_VALUE]


def logical_and(left: object, right: Callable[[], object]) -> object:
    return choose(left, right, lambda: left)


def logical_or(left: object, right: Callable[[], object]) -> object:
    return choose(left, lambda: left, right)


def logical_not(x: object) -> Numeric:
    return wrap(ew.logical_not(condition(x)))


def truth(x: object) -> Numeric:
    return wrap(condition(x))


def _merge(taken: Value, arms: Sequence[Arm], returns: Sequence[str] | None = None) -> State:
    """Trace both arms, and return their variables as they are after the branch."""
    trace = current_trace()
    if (holds := one_way(taken, usually=False)) is not None:
        return arms[0 if holds else 1]()
    branch, exits, path = Branch(taken), Exits() if has_exits() else None, path_here()
    constructs = [Construct(scope) for scope in branch.arms]

    def follow(arm: Arm) -> State | Failure | Absent:
        return exits.follow(arm) if exits else attempt(partial(path.catching, arm) if path else arm)

    outcomes: list[State | Absent] = []
    changes: list[dict[Place, object]] = []
    for side, (construct, arm) in enumerate(zip(constructs, arms, strict=True)):
        with trace.inside(construct):
            outcome = deferring(partial(follow, arm), taken, side)
        changes.append(construct.undo())
        if isinstance(outcome, Failure):
            assert path is not None
            path.fork(branch, constructs, side, outcome, changes[side])
            return arms[1]() if side == 0 else _resume(outcomes[0], changes[0])
        outcomes.append(outcome)
    try:
        merged = join_arms(branch, constructs, outcomes, changes, returns)
    except Mismatch as mismatch:
        reason = refusal(mismatch, "and data decides which", "on both paths")
        if (depends_on_data(taken) or not loops_behind(taken)) and avoid_join(trace.site(), reason, mismatch):
            return _merge(taken, arms, returns)
        _unroll_apart(taken, reason)
    if exits:
        exits.resume()
    return merged


def _resume(outcome: State | Absent, changes: dict[Place, object]) -> State:
    """Go on from the end of an arm that has been traced and undone."""
    if isinstance(outcome, Absent):
        raise Unreachable
    set_places(changes)
    return outcome


def _unroll_apart(taken: Value, reason: CompileError) -> NoReturn:
    """Trace again with the loops unrolled that decide which arm is taken."""
    trace = current_trace()
    trace.traps.is_refused |= trace.site() in trace.foresight.unjoinable
    loops = [] if trace.traps.is_refused else loops_behind(taken)
    if reads_arrays(taken):
        # However earlier loops are traced, the elements that they compute are left to the run.
        loops = [construct.site for construct in trace.open if construct.site in loops]
    # It is often the first iteration alone that differs.
    is_untried = trace.hints.unrolled.keys().isdisjoint(loops)
    trace.unroll(loops, reason, 1 if is_untried else math.inf)

"""`if`, conditional expressions, `and`, `or` and `not`. A condition known while tracing is just followed."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from ssagraph.ir import Operand, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import Branch
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.places import Place
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.state.context import Construct, current_trace
from ssagraph.trace.state.known import loops_behind
from ssagraph.trace.values.forms import Absent, Fixed, Mismatch, contents_of, items_of, join, kind_of, rebuild
from ssagraph.trace.values.operands import condition

from .catching import Catcher, Failure, catcher_here
from .failures import Unreachable, attempt
from .junction import Junction
from .mismatches import refusal
from .variables import Variables

Arm = Callable[[], dict[Hashable, object]]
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

    def run(body: Callable[[], None]) -> dict[Hashable, object]:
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


def _merge(taken: Value, arms: Sequence[Arm], returns: Sequence[str] | None = None) -> dict[Hashable, object]:
    """Trace both arms, and return their variables as they are after the branch."""
    trace, branch = current_trace(), Branch(taken)
    constructs = [Construct(scope) for scope in branch.arms]
    catcher = catcher_here()
    outcomes: list[dict[Hashable, object] | Absent] = []
    changes: list[dict[Place, object]] = []
    for side, (construct, arm) in enumerate(zip(constructs, arms, strict=True)):
        with trace.inside(construct):
            outcome = attempt(partial(_catching, arm, catcher) if catcher else arm)
        changes.append(construct.undo())
        if isinstance(outcome, Failure):
            assert catcher is not None
            catcher.fork(branch, constructs, side, outcome, changes[side])
            return arms[1]() if side == 0 else _resume(outcomes[0], changes[0])
        outcomes.append(outcome)
    try:
        return join_arms(branch, constructs, outcomes, changes, returns)
    except Mismatch as mismatch:
        reason = refusal(mismatch, "and data decides which", "on both paths")
        loops = loops_behind(taken)
        # It is often the first iteration alone that differs.
        is_untried = trace.hints.unrolled.keys().isdisjoint(loops)
        trace.unroll(loops, reason, 1 if is_untried else math.inf)


def _catching(arm: Arm, catcher: Catcher) -> dict[Hashable, object] | Failure:
    try:
        return arm()
    except Exception as error:
        if failure := catcher.failure(error):
            return failure
        raise


def _resume(outcome: dict[Hashable, object] | Absent, changes: dict[Place, object]) -> dict[Hashable, object]:
    """Go on from the end of an arm that has been traced and undone."""
    if isinstance(outcome, Absent):
        raise Unreachable
    _set_places(changes)
    return outcome


def join_arms(
    branch: Branch,
    constructs: Sequence[Construct],
    outcomes: Sequence[dict[Hashable, object] | Absent],
    changes: Sequence[dict[Place, object]],
    returns: Sequence[str] | None,
) -> dict[Hashable, object]:
    """Finish a branch, given the variables and the changed places with which each arm ends."""
    trace = current_trace()
    reached = [outcome for outcome in outcomes if not isinstance(outcome, Absent)]
    if not reached:
        branch.finish()
        raise Unreachable
    states: list[dict[Hashable, object]] = [
        dict.fromkeys(reached[0], Absent.UNSET) if isinstance(o, Absent) else o for o in outcomes
    ]
    if returns:
        _forget_after_return(states, *returns)
    places = constructs[0].journal | constructs[1].journal
    for state, outcome, changed in zip(states, outcomes, changes, strict=True):
        left = dict.fromkeys(places, Absent.UNSET) if isinstance(outcome, Absent) else places | changed
        state.update(left.items())
    _keep_older_containers(states)
    states = [_as_left(states[side], states[1 - side], changes[side]) for side in (0, 1)]
    junction = Junction({name: Fixed(thing) for name, thing in states[0].items()})
    junction.widen(states[1])
    for scope, state in zip(branch.arms, states, strict=True):
        with trace.builder.inside(scope):
            junction.relate(state)
    columns = []
    for scope, state in zip(branch.arms, states, strict=True):
        with trace.builder.inside(scope):
            columns.append(junction.flatten(state))
    merged = junction.rebuild(branch.finish(list(zip(*columns, strict=True))))
    for place in places:
        place.set(merged[place])
    return merged


def _keep_older_containers(states: Sequence[dict[Hashable, object]]) -> None:
    """One that is older than the branch needs no stand-in, if the other path has no use for its name."""
    for state, other in (states, states[::-1]):
        for name, thing in state.items():
            if other[name] is Absent.UNSET and current_trace().is_alive(contents_of(thing)):
                other[name] = thing


def _as_left(
    state: dict[Hashable, object], other: dict[Hashable, object], changes: dict[Place, object]
) -> dict[Hashable, object]:
    """`state`, with a copy of each container that its arm changed, and that the junction will take apart.

    The container itself has been put back as it was before the branch.
    """
    if not changes:
        return state
    changed = {id(place.holder) for place in changes}

    def copied(thing: object, counterpart: object) -> object:
        if thing is counterpart or (items := items_of(thing)) is None:
            return thing
        others = items_of(counterpart) or {}
        copies = {key: copied(item, others.get(key)) for key, item in items.items()}
        if id(contents_of(thing)) not in changed and all(copies[key] is items[key] for key in items):
            return thing
        current_trace().freeze(contents_of(thing))
        return rebuild(kind_of(thing), copies)

    before = {place: place.get() for place in changes}
    _set_places(changes)
    try:
        return {name: copied(thing, other[name]) for name, thing in state.items()}
    finally:
        _set_places(before)


def _set_places(contents: dict[Place, object]) -> None:
    for place, held in contents.items():
        place.set(held)


def _forget_after_return(states: list[dict[Hashable, object]], returned: str, result: str) -> None:
    """A path that has returned reads no more variables, so it need not agree with the other about them."""
    for state in states:
        if state.get(returned) is True:
            for name in state.keys() - {result}:
                try:
                    join(Fixed(states[0][name]), Fixed(states[1][name]))
                except Mismatch:
                    state[name] = Absent.UNSET

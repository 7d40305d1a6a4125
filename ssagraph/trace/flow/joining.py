"""Finishes a branch whose arms have been traced, and merges what they end with."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TypeAlias

from ssagraph.ops.control import Branch
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.objects.places import Place
from ssagraph.trace.state.context import Construct, current_trace
from ssagraph.trace.values.forms import Absent, Fixed, Mismatch, join
from ssagraph.trace.values.parts import contents_of, items_of, kind_of, rebuild

from .failures import Unreachable
from .junction import Junction
from .ownership import Ownership
from .serials import note_copy, serial_of

# The variables with which a path ends. It has no use for those that it lacks.
State: TypeAlias = dict[Hashable, object]


def join_arms(
    branch: Branch,
    constructs: Sequence[Construct],
    outcomes: Sequence[State | Absent],
    changes: Sequence[dict[Place, object]],
    returns: Sequence[str] | None,
) -> State:
    """Finish a branch, given the variables and the changed places with which each arm ends."""
    trace = current_trace()
    reached = [outcome for outcome in outcomes if not isinstance(outcome, Absent)]
    if not reached:
        branch.finish()
        raise Unreachable
    unset: State = {name: Absent.UNSET for outcome in reached for name in outcome}
    states = [unset | ({} if isinstance(outcome, Absent) else outcome) for outcome in outcomes]
    if returns:
        _forget_after_return(states, *returns)
    places = constructs[0].journal | constructs[1].journal
    for state, outcome, changed in zip(states, outcomes, changes, strict=True):
        left = dict.fromkeys(places, Absent.UNSET) if isinstance(outcome, Absent) else places | changed
        state.update(left.items())
    _keep_older(states)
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


def _keep_older(states: Sequence[State]) -> None:
    """What is older than the branch needs no stand-in, if the other path has no use for its name."""
    for state, other in (states, states[::-1]):
        for name, thing in state.items():
            if other[name] is Absent.UNSET and _is_older(thing):
                other[name] = thing


def _is_older(thing: object) -> bool:
    if isinstance(thing, Array):
        is_plain = thing.is_whole and thing.bound is True and thing.may_be_input is None
        return is_plain and thing.cell.is_in_scope
    return current_trace().is_alive(contents_of(thing))


def _as_left(state: State, other: State, changes: dict[Place, object]) -> State:
    """`state`, with a copy of each container that its arm changed, and that the junction will take apart.

    The container itself has been put back as it was before the branch.
    """
    if not changes:
        return state
    changed, keeps_identity = {id(place.holder) for place in changes}, Ownership().keeps_identity

    def copied(thing: object, counterpart: object) -> object:
        if thing is counterpart or keeps_identity(thing) or (items := items_of(thing)) is None:
            return thing
        others = items_of(counterpart) or {}
        copies = {key: copied(item, others.get(key)) for key, item in items.items()}
        if id(contents_of(thing)) not in changed and all(copies[key] is items[key] for key in items):
            return thing
        current_trace().freeze(original := contents_of(thing))
        made = rebuild(kind_of(thing), copies)
        note_copy(contents_of(made), [id(original)], serial_of(id(original)))
        return made

    before = {place: place.get() for place in changes}
    set_places(changes)
    try:
        return {name: copied(thing, other[name]) for name, thing in state.items()}
    finally:
        set_places(before)


def set_places(contents: dict[Place, object]) -> None:
    for place, held in contents.items():
        place.set(held)


def _forget_after_return(states: list[State], returned: str, result: str) -> None:
    """A path that has returned reads no more variables, so it need not agree with the other about them."""
    for state in states:
        if state.get(returned) is True:
            for name in state.keys() - {result}:
                try:
                    join(Fixed(states[0][name]), Fixed(states[1][name]))
                except Mismatch:
                    state[name] = Absent.UNSET

"""Subscripts of Python containers, where the key is known only at run time."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

from ssagraph.ir import INT, Operand, Value
from ssagraph.trace.arrays.handles import Array, Scalar
from ssagraph.trace.flow.choices import position_in
from ssagraph.trace.flow.runs import FEWEST_ITEMS, Rounds, open_rounds
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import depends_on_data, tabulated, varies_with
from ssagraph.trace.values.operands import integer, is_integer
from ssagraph.trace.values.parts import DICTS
from ssagraph.trace.values.text import RunTimeText

from .anywhere import DataSelection, Unselectable
from .replacing import Slots, can_replace
from .rounds import RoundSelection
from .selection import Pool

# A longer list is worth a stack even if unrolling a few loops would make the position a constant.
_MOST_UNROLLED = 256


def look_up(container: Any, key: object) -> object:
    """A stand-in for `container[key]`, or MISSING if none is to be had."""
    is_sequence = type(container) in (list, tuple)
    if not (is_sequence or type(container) in DICTS) or not may_vary(key):
        return MISSING
    for rounds in open_rounds():
        if keys := keys_by_round(key, rounds):
            keys = [x % len(container) if is_sequence and -len(container) <= x < 0 else x for x in keys]
            replaced = rounds.selection and rounds.selection.replacements.new
            if replaced and (found := replaced.get(Slots([container] * len(keys), keys).key)):
                return found[1]
            return pick_by_round([_item(container, one) for one in keys], rounds)
    if not (is_sequence and isinstance(key, Scalar) and isinstance(position := integer(key), Value)):
        return MISSING
    is_forced = any(rounds.is_forced and varies_with(position, rounds.counter) for rounds in open_rounds())
    is_long = len(container) > _MOST_UNROLLED or (
        len(container) >= FEWEST_ITEMS and depends_on_data(position)
    )
    return _pick_by_data(container, position) if is_long or (is_forced and container) else MISSING


def replace(container: Any, key: object, value: object) -> bool:
    """`container[key] = value`, if the counter of a loop gives the key. Returns whether it is done."""
    rounds = current_trace().open[-1].rounds
    is_changeable = type(container) is list or type(container) in DICTS
    if not (is_changeable and isinstance(value, (Array, tuple)) and may_vary(key)):
        return False
    if isinstance(value, Array) and isinstance(value.cell, Pool) and look_up(container, key) is value:
        return True  # As `x[i] += y` assigns.
    if not rounds or rounds.may_break or not (keys := keys_by_round(key, rounds)):
        return False
    if any(_item(container, one) is MISSING for one in keys) or not can_replace(
        look_up(container, key), value
    ):
        return False
    slots = Slots(
        [container] * len(keys), [x % len(container) if type(container) is list else x for x in keys]
    )
    if current_trace().is_born_in(container, rounds.construct):
        return False
    RoundSelection.of(rounds).replace(slots, value)
    return True


def may_vary(key: object) -> TypeGuard[Scalar | RunTimeText]:
    is_open = isinstance(key, RunTimeText) or (isinstance(key, Scalar) and is_integer(key))
    return is_open and current_trace().hints.may_roll


def keys_by_round(key: Scalar | RunTimeText, rounds: Rounds) -> list[Any] | None:
    """What a key is in each round, if that is all that it varies with."""
    operands, make = _parts(key)
    if not any(varies_with(operand, rounds.counter) for operand in operands):
        return None
    columns: list[Any] = [tabulated(operand, rounds.counter, rounds.run.count) for operand in operands]
    return list(map(make, *columns)) if all(columns) else None


def pick_by_round(items: Sequence[object], rounds: Rounds) -> object:
    selection = RoundSelection.of(rounds)
    if any(item is MISSING for item in items):
        # Those rounds fail, or a branch keeps them from getting here.
        selection.unlike([item is MISSING and object() for item in items])
    with selection.picking():
        return selection.pick(items)


def _pick_by_data(items: Sequence[object], position: Value) -> object:
    trace = current_trace()
    with contextlib.suppress(Unselectable):
        picked = DataSelection(position_in(items, position)).pick(list(items))
        trace.has_rolled = True
        if rounds := trace.open[-1].rounds:
            rounds.has_items = True
        return picked
    return MISSING


def _parts(key: Scalar | RunTimeText) -> tuple[Sequence[Operand], Callable[..., object]]:
    if isinstance(key, RunTimeText):
        return key.call.operands, key.call.run
    return [integer(key)], INT.scalar


def _item(container: Any, key: object) -> object:
    try:
        return container[key]
    except (LookupError, TypeError):
        return MISSING

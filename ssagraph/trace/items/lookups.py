"""Subscripts of Python containers, where the key is known only at run time."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from ssagraph.ir import INT, Operand, Value
from ssagraph.trace.arrays.handles import Scalar
from ssagraph.trace.flow.choices import position_in
from ssagraph.trace.flow.runs import FEWEST_ITEMS, Rounds, open_rounds
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import depends_on_data, tabulated, varies_with
from ssagraph.trace.values.forms import DICTS
from ssagraph.trace.values.operands import integer, is_integer
from ssagraph.trace.values.text import RunTimeText

from .anywhere import DataSelection, Unselectable
from .rounds import RoundSelection

# A longer list is worth a stack even if unrolling a few loops would make the position a constant.
_MOST_UNROLLED = 256


def look_up(container: Any, key: object) -> object:
    """A stand-in for `container[key]`, or MISSING if none is to be had."""
    is_sequence = type(container) in (list, tuple)
    if not isinstance(key, (Scalar, RunTimeText)) or not (is_sequence or type(container) in DICTS):
        return MISSING
    if not current_trace().hints.may_roll or not (isinstance(key, RunTimeText) or is_integer(key)):
        return MISSING
    for rounds in open_rounds():
        if keys := _keys_by_round(key, rounds):
            return pick_by_round([_item(container, one) for one in keys], rounds)
    if is_sequence and isinstance(key, Scalar) and len(container) >= FEWEST_ITEMS:
        position = integer(key)
        if isinstance(position, Value) and (len(container) > _MOST_UNROLLED or depends_on_data(position)):
            return _pick_by_data(container, position)
    return MISSING


def _keys_by_round(key: Scalar | RunTimeText, rounds: Rounds) -> list[object] | None:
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

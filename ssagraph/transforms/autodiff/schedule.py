"""The order in which a loop is checkpointed and reversed. It is worked out at run time, in the program.

This is Griewank's binomial schedule: with `s` checkpoints, and no segment of the loop run more than `r`
extra times, C(s + r, r) segments can be reversed.
"""

from __future__ import annotations

from typing import NamedTuple

from ssagraph.ir import Operand, Variable, current_builder
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.control import Loop, while_

# With fewer checkpoints, the time of a long loop would tend to the square of its length.
_FEWEST_SLOTS = 4


class Schedule(NamedTuple):
    # The steps that are taped at a time, how many such segments the loop has, and the checkpoints kept.
    stride: Operand
    segments: Operand
    slots: Operand


def least_room(count: Operand, state: Operand, step: Operand) -> Operand:
    """The bytes that a loop needs, given those of a checkpoint and those that one step tapes."""
    return ew.minimum(_all_at_once(count, state, step), _bare(state, step))


def schedule_for(count: Operand, state: Operand, step: Operand, room: Operand) -> Schedule:
    """Of the room that is not strictly needed, half goes to the tapes and the rest to checkpoints."""
    longest = ew.add(
        ew.floor_divide(ew.subtract(room, _bare(state, step)), ew.maximum(ew.multiply(step, 2), 1)), 1
    )
    stride = ew.maximum(ew.where(ew.less_equal(_all_at_once(count, state, step), room), count, longest), 1)
    segments = sizes.steps_in(count, stride)
    slots = ew.floor_divide(ew.subtract(room, ew.multiply(stride, step)), ew.maximum(state, 1))
    return Schedule(stride, segments, ew.maximum(ew.minimum(slots, ew.subtract(segments, 1)), 1))


def next_stop(segments: Operand, slots: Operand) -> Operand:
    """How many segments to go on from a checkpoint, given those ahead and the slots, its own included."""
    # C(s + r, r) for the last three r, up to the first that covers all the segments.
    before, last, reach = Variable(0), Variable(0), Variable(1)
    loop = Loop(while_, ew.less(1, segments))
    with current_builder().inside(loop.scope):
        runs = ew.add(loop.counter, 1)
        before.set(last.get())
        last.set(reach.get())
        reach.set(ew.floor_divide(ew.multiply(reach.get(), ew.add(slots, runs)), runs))
        falls_short = ew.less(reach.get(), segments)
    loop.finish({}, falls_short)
    beyond = ew.subtract(reach.get(), last.get())
    distance = ew.maximum(ew.maximum(before.get(), ew.subtract(segments, beyond)), 1)
    return ew.minimum(distance, ew.subtract(segments, 1))


def _all_at_once(count: Operand, state: Operand, step: Operand) -> Operand:
    return ew.add(state, ew.multiply(count, step))


def _bare(state: Operand, step: Operand) -> Operand:
    return ew.add(ew.multiply(state, _FEWEST_SLOTS), step)

"""Assigns one view of an array to another, as NumPy does.

NumPy copies an overlapping source first, except between vectors that run the same way. It copies those
element by element, so with unequal strides, as in `x[::2] = x[:n]`, a write can overtake the reads.
"""

from __future__ import annotations

from functools import partial

from ssagraph.ir import INT, Operand, Variable, current_builder, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.control import Loop, for_, when
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import broadcast, iota, reshape
from ssagraph.ops.slicing import are_disjoint
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.arrays.views import View, Window


def assign(target: Array, source: object, value: Operand) -> None:
    """Write `value`, which is `source` as it was read and fitted to the target."""
    if not isinstance(source, Array) or not (strides := _unequal_strides(target, source)):
        return target.write(value)
    (count,), (writing, reading) = target.sizes, strides
    # NumPy goes up through memory, or down if the source starts lower.
    goes_down, overtakes = abs(reading) > abs(writing), Variable(False)

    def compare_starts() -> None:
        lowest = 0 if writing > 0 else sizes.minus(count, 1)
        is_lower = ew.less(_rank(source, lowest), _rank(target, lowest))
        overtakes.set(is_lower if goes_down else ew.logical_not(is_lower))

    when(ew.logical_and(sizes.is_equal(count, *source.sizes), ew.less(1, count)), compare_starts)
    copy = partial(_copy_in_turn, target.view, source.view, goes_down == (writing > 0))
    when(overtakes.get(), lambda: target.cell.change(copy))
    when(ew.logical_not(overtakes.get()), lambda: target.write(value))
    return None


def _unequal_strides(target: Array, source: Array) -> tuple[int, int] | None:
    """Those of two vectors that run the same way, and may overlap."""
    views = target.view, source.view
    if source.cell is not target.cell or not all(map(_is_vector, views)) or views[0].part != views[1].part:
        return None
    first, second = (view.stages[0] for view in views)
    if first.source == second.source and are_disjoint(first.entries, second.entries):
        return None
    (writing,), (reading,) = target.layout or (0,), source.layout or (0,)
    return (writing, reading) if writing * reading > 0 and writing != reading else None


def _is_vector(view: View) -> bool:
    return len(view.shape) == 1 and isinstance(view.stages[-1], Window)


def _rank(vector: Array, position: Operand) -> Operand:
    """How many elements of its array lie before this element of a vector in memory."""
    shape, strides, rank = vector.cell.type.shape, vector.cell.strides, 0
    assert strides is not None
    element = vector.view.narrowed({0: position})._replace(part=None)
    for axis in layout.memory_order(shape, strides):
        along = reshape(iota(shape[axis]), (shape[axis], *[1] * (len(shape) - axis - 1)))
        step = cast(element.read(broadcast(along, shape)), to=INT)
        rank = (ew.add if strides[axis] > 0 else ew.subtract)(ew.multiply(rank, shape[axis]), step)
    return rank


def _copy_in_turn(target: View, source: View, is_backward: bool, whole: Operand) -> Operand:
    (count,) = target.shape
    loop = Loop(for_, count)
    array = loop.scope.carry(whole, type_of(whole).shape)
    with current_builder().inside(loop.scope):
        at = {0: sizes.minus(sizes.minus(count, 1), loop.counter) if is_backward else loop.counter}
        written = target.narrowed(at).write(array, source.narrowed(at).read(array))
    return loop.finish({array: written})[array]

"""Swaps the loops of a triangular nest, which may also have statements on its diagonal.

for j < n:                                         for i < n:
    x[j] /= a[j, j]                          ->        for j < i: x[i] -= a[i, j] * x[j]
    for i from j + 1: x[i] -= a[i, j] * x[j]           x[i] /= a[i, i]

Every counter starts at 0, so that of a range which starts at the outer counter is first skewed back.
"""

from __future__ import annotations

from dataclasses import replace

from ssagraph.analysis.nests.bounds import at_most
from ssagraph.analysis.nests.dependence import Freedom, Instances, accesses, can_interchange, freedom
from ssagraph.analysis.nests.structure import can_reload
from ssagraph.ir.nests import ZERO, Allocate, Block, Check, Compute, Load, Loop, Store, Var, summarise
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import weighted_accesses


def is_triangular(outer: Loop, inner: Loop) -> bool:
    slope, rest = inner.count.split(outer.counter)
    return slope.constant in (1, -1) and rest.variables.isdisjoint(outer.summary.defines)


def skew_of(outer: Loop, inner: Loop) -> int:
    """How far the inner range starts further on in each outer iteration, as the subscripts see it."""
    growth = inner.count.slope(outer.counter).offset
    subscripts = (x for access, _ in weighted_accesses(inner.body) for x in access.subscripts)
    is_skewed = growth and any(
        x.slope(outer.counter) == x.slope(inner.counter) * -growth != ZERO for x in subscripts
    )
    return -growth if is_skewed else 0


def swap_triangle(outer: Loop, inner: Loop) -> Block:
    """The nest with these two loops swapped; or as it was, if that is not legal."""
    values, diagonal = _split(outer, inner)
    growth, skew = inner.count.slope(outer.counter).offset, skew_of(outer, inner)
    # The statements on the diagonal keep their order.
    is_backward = bool(diagonal) and (skew or growth) < 0
    whole, inside = replace(inner, body=values + inner.body), outer.summary.defines
    is_legal = (
        all(isinstance(x, (Compute, Load)) for x in values)
        and (whole.summary.uses & inside) <= {outer.counter}
        and can_reload(values, inner, inside - {outer.counter})
        and not (is_backward and freedom(inner) < Freedom.REDUCTION)
        and can_interchange(outer, whole, skew, is_backward=is_backward)
        and not (diagonal and _crosses(outer, whole, diagonal, growth, skew))
    )
    return _swapped(outer, whole, diagonal, skew, is_backward=is_backward) if is_legal else (outer,)


def _split(outer: Loop, inner: Loop) -> tuple[Block, Block]:
    """The inner loop's values, and the diagonal: after a loop that grows, before one that shrinks."""
    place = outer.body.index(inner)
    before, after = outer.body[:place], outer.body[place + 1 :]
    if inner.count.slope(outer.counter).offset > 0:
        return before, before + after if after else ()
    end = max((k + 1 for k, x in enumerate(before) if not isinstance(x, (Compute, Load))), default=0)
    values, diagonal = before[end:] + after, before[:end]
    if diagonal and isinstance(last := diagonal[-1], Store) and not last.combine:
        if isinstance(last.value, Var) and last.value in summarise(diagonal).defines:
            values = (Load(last.value, last.buffer, last.subscripts), *values)
    return values, diagonal


def _crosses(outer: Loop, inner: Loop, diagonal: Block, growth: int, skew: int) -> bool:
    """Whether an iteration may conflict with a statement of the diagonal that it would pass."""
    kinds = outer.summary.kinds
    if Check in kinds or Allocate in kinds or not at_most(0, inner.count):
        return True
    j, distance = outer.counter.index, inner.counter.index if skew else inner.count - 1 - inner.counter.index
    low, high = (j + 1, j + distance) if growth < 0 else (j - distance, j - 1)
    passed, written = {outer.counter: Var(lower=(low,), upper=(high,)).index}, outer.summary.writes
    others = [x.substitute(passed) for x in accesses(diagonal, written)]
    pairs = Instances(outer.summary.defines).conflicts(accesses(inner.body, written), others)
    return not all(first.commutes_with(second) for first, second in pairs)


def _swapped(outer: Loop, inner: Loop, diagonal: Block, skew: int, *, is_backward: bool) -> Block:
    cloner, (growth, width) = Cloner(), inner.count.split(outer.counter)
    # For the outer counter j, the inner range goes from `skew * j` to `width + spread * j`.
    spread, last = growth.offset + skew, outer.count - 1
    first = last * min(skew, 0) - bool(diagonal and skew)
    end = width + last * max(spread, 0) + bool(diagonal and spread)

    with cloner.loop(end - first, inner.counter.name) as step:
        position = end - 1 - step if is_backward else first + step
        # The value of j whose range stops just short of this position.
        edge = (position + 1) * skew + (position - width) * spread

        def emit_diagonal() -> None:
            tests = cloner.less_equal(0, edge), cloner.less_equal(edge, last)
            with cloner.when(cloner.compute("logical_and", *tests)):
                cloner.values[outer.counter] = edge
                cloner.clone(diagonal)

        if growth.offset > 0:
            emit_diagonal()
            start, stop = cloner.integer("maximum", edge + 1, 0), outer.count
        else:
            start, stop = ZERO, cloner.integer("minimum", edge, outer.count)
        with cloner.loop(stop - start, outer.counter.name) as counter:
            cloner.values[outer.counter] = start + counter
            cloner.values[inner.counter] = position - (start + counter) * skew
            cloner.clone(inner.body)
        if growth.offset < 0:
            emit_diagonal()
    return cloner.finish()

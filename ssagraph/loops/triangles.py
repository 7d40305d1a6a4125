"""The bounds of a triangular nest whose loops have been swapped.

for j < n:                                          for i < n:
    for i < n - j: y[j + i] += a[j + i, j]    ->        for j < i + 1: y[i] += a[i, j]

Every counter starts at 0, so that of a range which starts at the outer counter is first skewed back.
"""

from __future__ import annotations

from ssagraph.ir.nests import ZERO, Block, Loop

from .cloning import Cloner
from .costs import weighted_accesses


def is_triangular(outer: Loop, inner: Loop) -> bool:
    slope, rest = inner.count.split(outer.counter)
    return slope.constant in (1, -1) and rest.variables.isdisjoint(outer.summary.defines)


def skew_of(outer: Loop, inner: Loop) -> int:
    """How far the inner range starts further on in each outer iteration, as the subscripts see it."""
    growth = inner.count.slope(outer.counter).offset
    subscripts = (
        (x for access, _ in weighted_accesses(inner.body) for x in access.subscripts) if growth else ()
    )
    is_skewed = any(x.slope(outer.counter) == x.slope(inner.counter) * -growth != ZERO for x in subscripts)
    return -growth if is_skewed else 0


def swapped_triangle(outer: Loop, inner: Loop, body: Block) -> Block:
    cloner, skew = Cloner(), skew_of(outer, inner)
    growth, width = inner.count.split(outer.counter)
    # The inner range goes from `skew * j` to `width + spread * j`, for the outer counter j.
    spread, last = growth.offset + skew, outer.count - 1
    first = last * min(skew, 0)
    with cloner.loop(width + last * max(spread, 0) - first, inner.counter.name) as step:
        position, start, stop = first + step, ZERO, outer.count
        if skew == -1 or spread == 1:
            start = cloner.integer("maximum", -position if skew else position - width + 1, 0)
        else:
            stop = cloner.integer("minimum", position + 1 if skew else width - position, stop)
        with cloner.loop(stop - start, outer.counter.name) as counter:
            cloner.values[outer.counter] = start + counter
            cloner.values[inner.counter] = position - (start + counter) * skew
            cloner.clone(body)
    return cloner.finish()

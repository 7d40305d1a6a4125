"""Strip-mining: cuts a loop into strips of some length, on which other transformations then work.

for i < n: ...    ->    for strip < n / 8:
                            for i < min(n - 8*strip, 8): ...
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ssagraph.ir.nests import ZERO, Block, Index, Loop

from .builder import Builder
from .cloning import Cloner


def strip_mine(
    loop: Loop, length: Index | int, after_each: Callable[[Builder], object] = lambda _: None
) -> Block:
    """A loop over strips of so many iterations."""
    cloner = Cloner()
    with strips(cloner, loop.count, length) as strip:
        cloner.clone_range(loop, *strip)
        after_each(cloner)
    return cloner.finish()


@contextmanager
def strips(builder: Builder, count: Index, length: Index | int) -> Iterator[tuple[Index, Index]]:
    """A loop that gives the start and the length of each strip."""
    total = builder.integer("maximum", count, 0)
    is_even = builder.integer("remainder", total, length) == ZERO
    with builder.loop(builder.integer("floor_divide", total - 1, length) + 1, "strip") as strip:
        start = strip * length
        yield start, Index.of(length) if is_even else builder.integer("minimum", count - start, length)

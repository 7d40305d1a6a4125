"""Strip-mining, and the tiles that keep a total in registers while several rows are added to it.

for k < m:                        for b < m / 8:
    for j < n:              ->        for j < n:
        y[j] += a[k, j]                   for k < 8: y[j] += a[8*b + k, j]
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ssagraph.analysis.bounds import highest
from ssagraph.analysis.dependence import Freedom, freedom
from ssagraph.ir.nests import ZERO, Block, Index, Loop, Statement, Store

from .builder import Builder
from .cloning import Cloner
from .costs import is_short, stride, weighted_accesses
from .interchange import interchange, only_loop
from .machine import Machine


def clone_range(cloner: Cloner, loop: Loop, start: Index, count: Index) -> None:
    """Emit some of the iterations of a loop."""
    with cloner.loop(count, loop.counter.name, like=loop) as counter:
        cloner.values[loop.counter] = start + counter
        cloner.clone(loop.body)


def strip_mine(
    loop: Loop, length: Index | int, after_each: Callable[[Builder], object] = lambda _: None
) -> Block:
    """A loop over strips of so many iterations."""
    cloner = Cloner()
    with strips(cloner, loop.count, length) as strip:
        clone_range(cloner, loop, *strip)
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


def tile_for_registers(block: Block, machine: Machine) -> Block:
    result: list[Statement] = []
    for statement in block:
        statement = statement.map_blocks(lambda nested: tile_for_registers(nested, machine))
        result += _tiled(statement, machine) if isinstance(statement, Loop) else [statement]
    return tuple(result)


def _tiled(outer: Loop, machine: Machine) -> Block:
    inner = only_loop(outer)
    if inner is None or is_short(inner, machine) or outer.proceed:
        return (outer,)
    strides = [
        (x, stride(x, outer.counter), stride(x, inner.counter)) for x, _ in weighted_accesses(inner.body)
    ]
    is_reused = any(isinstance(x, Store) and not down and abs(across) == 1 for x, down, across in strides)
    if not (machine.accepts(is_reused) and freedom(inner) is Freedom.INDEPENDENT):
        return (outer,)
    swapped = interchange(outer)
    is_streaming = any(down and across for _, down, across in strides)
    if swapped == (outer,) or not is_streaming or highest(outer.count) <= 2 * machine.streams:
        return swapped

    def swap_last(body: Block) -> Block:
        return (*body[:-1], *interchange(body[-1])) if isinstance(body[-1], Loop) else body

    return tuple(x.map_blocks(swap_last) for x in strip_mine(outer, machine.streams))

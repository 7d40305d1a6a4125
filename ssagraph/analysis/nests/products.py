"""Finds the accumulations in a nest that are matrix products, and the part that each loop plays in them.

In `c[i, j] += h * (f * g)` the factors may be any expressions. The loops along which only `f` changes make
the rows, and those of `g` alone the columns. Those along which both change, but neither `h` nor the target,
make the terms.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ssagraph.ir.nests import (
    ONE,
    ZERO,
    Allocate,
    Block,
    Compute,
    Index,
    Load,
    Loop,
    Scalar,
    Storage,
    Store,
    Var,
    variables_in,
)


class Axis(NamedTuple):
    """A loop, within the rectangle around a nest that may be triangular."""

    loop: Loop
    position: Index
    extent: Index
    # The counter of the outer loop that its count follows, and the value of that for which it is longest.
    follows: dict[Var, Index]


Axes = tuple[Axis, ...]


class Product(NamedTuple):
    store: Store
    multiplication: Compute
    # All the loops around the store, outermost first.
    axes: Axes
    rows: Axes
    terms: Axes
    columns: Axes


def volume(axes: Iterable[Axis]) -> Index:
    return math.prod((axis.extent for axis in axes), start=ONE)


def products_in(loop: Loop) -> Iterator[Product]:
    """Those in which this loop is one of the rows, terms or columns. Dependences are the caller's concern."""
    return _Search(loop).visit((loop,), ())


class _Search:
    def __init__(self, outermost: Loop) -> None:
        self._inside = outermost.summary.defines
        self._computes: dict[Scalar, Compute] = {}
        # The counters along which each variable and each private buffer changes.
        self._counters: dict[Var | Storage, set[Var]] = {}
        # Each counter in terms of its position, for which it then stands.
        self._skews: dict[Var, Index] = {}

    def visit(self, block: Block, axes: Axes) -> Iterator[Product]:
        for statement in block:
            match statement:
                case Loop(counter, _, body) if axis := self._axis(statement, axes):
                    self._counters[counter] = {counter}
                    if axis.position != counter.index:
                        self._skews[counter] = counter.index * 2 - axis.position
                    yield from self.visit(body, (*axes, axis))
                case Allocate(buffer):
                    self._counters[buffer.storage] = {axis.loop.counter for axis in axes}
                case Compute(result, _, arguments):
                    self._computes[result], self._counters[result] = statement, self._along(*arguments)
                case Load(result):
                    self._counters[result] = self._moves(statement)
                case Store(buffer, _, value, "add") if len(axes) > 2 and buffer.dtype.char in "fdFD":
                    yield from self._products(statement, value, self._moves(statement), axes)

    def _axis(self, loop: Loop, outer: Axes) -> Axis | None:
        if loop.proceed:
            return None
        if not (varying := loop.count.variables & self._inside):
            return Axis(loop, loop.counter.index, loop.count, {})
        parent = next((x.loop for x in outer if {x.loop.counter} == varying), None)
        slope = parent and loop.count.slope(parent.counter).constant
        if parent is None or slope not in (1, -1) or any(x.follows for x in outer):
            return None
        longest = {parent.counter: parent.count - 1 if slope == 1 else ZERO}
        position = loop.counter.index + (0 if slope == 1 else parent.counter.index)
        return Axis(loop, position, loop.count.substitute(longest), longest)

    def _along(self, *scalars: Scalar) -> set[Var]:
        variables = variables_in(x.substitute(self._skews) if isinstance(x, Index) else x for x in scalars)
        return {counter for var in variables for counter in self._counters.get(var, ())}

    def _moves(self, access: Load | Store) -> set[Var]:
        own = self._counters.get(access.buffer.storage, set())
        return own | self._along(*access.subscripts, *access.buffer.shape)

    def _products(self, store: Store, term: Scalar, kept: set[Var], axes: Axes) -> Iterator[Product]:
        """The target and the factors around `term` change along the `kept` counters."""
        step = self._computes.get(term)
        if step is None or step.op not in ("multiply", "scale", "divide", "negative"):
            return
        first, last = step.arguments[0], step.arguments[-1]
        left, right = self._along(first), self._along(last)
        groups = [
            tuple(axis for axis in axes if axis.loop.counter in counters)
            for counters in (left - right, (left & right) - kept, right - left)
        ]
        if step.op != "divide" and all(groups) and any(axes[0] in group for group in groups):
            yield Product(store, step, axes, *groups)
            return
        yield from self._products(store, first, kept if step.op == "negative" else kept | right, axes)
        if step.op in ("multiply", "scale"):
            yield from self._products(store, last, kept | left, axes)

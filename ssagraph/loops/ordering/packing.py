"""Writes a matrix product as a call. A factor that is not a matrix in memory is first packed in one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from ssagraph.analysis.nests.bounds import at_most
from ssagraph.analysis.nests.products import Axes, Axis, Product, volume
from ssagraph.ir.nests import (
    ONE,
    ZERO,
    Address,
    Block,
    Buffer,
    Call,
    Compute,
    Index,
    Load,
    Scalar,
    Storage,
    Store,
    variables_in,
)
from ssagraph.loops.building.arithmetic import TRUE, constant
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import stride


def as_call(product: Product, values: list[Compute | Load]) -> Block:
    """The nest holds nothing but the product's loops, its store, and these values."""
    return _Emitter(product, values).block()


class _Emitter(Cloner):
    def __init__(self, product: Product, values: list[Compute | Load]) -> None:
        super().__init__()
        self._product, self._statements = product, values

    def block(self) -> Block:
        store, multiplication, axes, rows, terms, columns = self._product
        factors, strong = multiplication.arguments, [multiplication.op == "scale", False]
        if _is_column_major([store], rows, columns):
            rows, columns, factors, strong = columns, rows, factors[::-1], strong[::-1]
        # With an empty loop nothing is loaded, so the subscripts need not be in bounds.
        runs = self.reduce("logical_and", TRUE, [self.less_equal(1, axis.extent) for axis in axes])
        with self.when(runs), self._nest(tuple(x for x in axes if x not in rows + terms + columns)):
            left, left_strides = self._operand(factors[0], rows, terms)
            right, right_strides = self._operand(factors[1], terms, columns)
            result = self._temporary("product", rows + columns)
            pointers = left, right, Address(result, (ZERO,) * len(result.shape), True, result.shape)
            sizes = map(volume, (rows, terms, columns))
            arguments: tuple[Scalar, ...] = *sizes, *left_strides, *right_strides, *map(np.bool_, strong)
            self.emit(Call("matmul", pointers, arguments, None, work=volume(rows + terms + columns)))
            total = Load(multiplication.result, result, tuple(axis.position for axis in rows + columns))
            self._statements = [total if x is multiplication else x for x in self._statements]
            with self._nest(rows + columns):
                self.clone([*self._needed(store.value, *store.subscripts), store])
        return self.finish()

    def _operand(self, factor: Scalar, down: Axes, across: Axes) -> tuple[Address, tuple[Index, ...]]:
        """Its corner and strides: where it lies, or else in a temporary."""
        needed, axes = self._needed(factor), down + across
        has_gaps = any(x in axes or not at_most(1, x.loop.count) for x in self._followers(axes))
        if isinstance(load := needed[0], Load) and len(needed) == 1 and not has_gaps:
            if strides := _strides(load, down, across):
                self._reset_counters()
                self.values |= {axis.loop.counter: ZERO for axis in axes}
                return Address(*self.place(load.buffer, load.subscripts)), self.indices(strides)
        is_turned = _is_column_major([x for x in needed if isinstance(x, Load)], down, across)
        axes = across + down if is_turned else axes
        packed = self._temporary("factor", axes)
        if has_gaps:
            with self.nest(packed.shape) as position:
                self.store(packed, position, constant(0, packed.dtype))
        with self._nest(axes):
            self.clone(needed)
            self.store(packed, self.indices(x.position for x in axes), self.scalar(factor))
        corner = Address(packed, (ZERO,) * len(packed.shape))
        return corner, (ONE, volume(down)) if is_turned else (volume(across), ONE)

    def _temporary(self, name: str, axes: Axes) -> Buffer:
        shape = tuple(axis.extent for axis in axes)
        return self.allocate(Buffer(Storage(name), self._product.store.buffer.dtype, shape))

    def _reset_counters(self) -> None:
        """Fix the counters of the product's loops where the nest is widest."""
        _, _, axes, rows, terms, columns = self._product
        self.values |= {axis.loop.counter: ZERO for axis in rows + terms + columns}
        self.values |= {var: value for axis in axes for var, value in axis.follows.items()}

    def _followers(self, axes: Axes) -> list[Axis]:
        """The loops whose counts follow one of these."""
        return [x for x in self._product.axes if any(axis.loop.counter in x.follows for axis in axes)]

    @contextmanager
    def _nest(self, axes: Axes) -> Iterator[None]:
        """Some of the loops, in their old order, for those iterations in which the others run."""
        self._reset_counters()
        with ExitStack() as stack:
            for loop in (axis.loop for axis in self._product.axes if axis in axes):
                counter = stack.enter_context(self.loop(self.index(loop.count), loop.counter.name))
                self.values[loop.counter] = counter
            for follower in (x for x in self._followers(axes) if x not in axes):
                stack.enter_context(self.when(self.less_equal(1, self.index(follower.loop.count))))
            yield

    def _needed(self, *scalars: Scalar) -> list[Compute | Load]:
        wanted, needed = variables_in(scalars), []
        for statement in reversed(self._statements):
            if statement.result in wanted:
                wanted |= statement.summary.uses
                needed.append(statement)
        return needed[::-1]


def _is_column_major(found: Sequence[Load | Store], down: Axes, across: Axes) -> bool:
    def shortest_step(axes: Axes) -> float:
        steps = (abs(stride(access, axis.loop.counter)) for access in found for axis in axes)
        return min(filter(None, steps), default=math.inf)

    return shortest_step(down) < shortest_step(across)


def _strides(load: Load, *sides: Axes) -> list[Index] | None:
    """If each side takes even steps, and they are such as BLAS takes. NumPy's routine copes with any."""
    offset, counters = load.buffer.offset(load.subscripts), {x.loop.counter for side in sides for x in side}
    strides = [offset.slope(side[-1].loop.counter) for side in sides]
    is_even = counters.isdisjoint(variables_in(strides)) and all(
        offset.slope(axis.loop.counter) == step * volume(side[place + 1 :])
        for side, step in zip(sides, strides, strict=True)
        for place, axis in enumerate(side)
    )
    fits = (strides[k] == ONE and strides[1 - k].typical >= volume(sides[k]).typical for k in (0, 1))
    return strides if is_even and any(fits) else None

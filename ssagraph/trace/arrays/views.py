"""Views as maps from an array to a part of it, which can be read and written back."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ssagraph.ir import Operand, Shape, Size, Span, Value, map_values, type_of, values_in
from ssagraph.ops import sizes
from ssagraph.ops.elementwise import add, imag, make_complex, multiply, real
from ssagraph.ops.gathering import index_get, index_put
from ssagraph.ops.shapes import broadcast, inverse, reshape, transpose
from ssagraph.ops.slicing import Index, numpy_index, set_slice, slice_, whole
from ssagraph.trace.objects.typing import NDArray
from ssagraph.transforms.masks import mask_behind

# How many positions along an axis a window may leave out, and still count as most of the array.
_MARGIN = 8


class Window(NamedTuple):
    """Any run of basic indexing, transposes and broadcasts of an array of shape `source`, as one step."""

    source: Shape
    entries: Index
    # For each axis of the result: the source axis that it runs along, or None if it is new.
    axes: tuple[int | None, ...]
    shape: Shape

    @staticmethod
    def onto(shape: Shape) -> Window:
        return Window(shape, whole(shape), tuple(range(len(shape))), shape)

    def narrowed(self, entries: Mapping[int, Operand | Span]) -> Window:
        """With a position, a span or an array applied to some axes. Only a span keeps its axis."""
        index, kept = list(self.entries), []
        for axis, source_axis in enumerate(self.axes):
            entry = entries.get(axis, Span(0, self.shape[axis]))
            if isinstance(entry, Span):
                kept.append((source_axis, entry.size))
            if source_axis is not None and axis in entries:
                index[source_axis] = _compose(index[source_axis], entry)
        return Window(self.source, tuple(index), tuple(a for a, _ in kept), tuple(size for _, size in kept))

    def read(self, x: Operand) -> Operand:
        part = transpose(slice_(reshape(x, self.source), self.entries), axes=self.order)
        return broadcast(reshape(part, self._unbroadcast_shape), self.shape)

    def write(self, x: Operand, value: Operand) -> Operand:
        if type_of(value).shape:
            along_source = [
                size for axis, size in zip(self.axes, self.shape, strict=True) if axis is not None
            ]
            value = transpose(
                reshape(broadcast(value, self.shape), tuple(along_source)), axes=inverse(self.order)
            )
        return reshape(set_slice(reshape(x, self.source), self.entries, value), type_of(x).shape)

    def covers(self) -> bool:
        """Whether it is known to have most of the elements."""
        return all(
            isinstance(entry, Span) and sizes.at_most(sizes.Linear.of(size) - _MARGIN, entry.size)
            for size, entry in zip(self.source, self.entries, strict=True)
        )

    def as_run(self) -> Span | None:
        """Its elements as positions in the flattened source, if they are known to be evenly spaced."""
        spans = {axis: entry for axis, entry in enumerate(self.entries) if isinstance(entry, Span)}
        axes = [axis for axis, size in zip(self.axes, self.shape, strict=True) if size != 1]
        if None in axes or axes != [axis for axis in spans if axis in axes]:
            return None
        strides = [sizes.product(self.source[axis + 1 :]) for axis in range(len(self.source))]
        steps = {axis: sizes.times(strides[axis], span.step) for axis, span in spans.items() if axis in axes}
        for slow, fast in pairwise(steps):
            if sizes.is_equal(steps[slow], sizes.times(steps[fast], spans[fast].size)) is not True:
                return None
        starts = [entry.start if isinstance(entry, Span) else entry for entry in self.entries]
        start = functools.reduce(sizes.plus, map(sizes.times, starts, strides), 0)
        return Span(start, sizes.product(self.shape), [1, *steps.values()][-1])

    def view_of(self, array: NDArray) -> NDArray:
        """The same window, with every size known, onto a real array."""
        source: Any = self.source
        shape: Any = self.shape
        part = array.reshape(source)[(*numpy_index(self.entries), ...)].transpose(self.order)
        part = part[(*[slice(None) if axis is not None else None for axis in self.axes], ...)]
        return part if part.shape == shape else np.broadcast_to(part, shape)

    @property
    def order(self) -> tuple[int, ...]:
        """The transpose from the spans of the index to the axes of the result."""
        along = [axis for axis in self.axes if axis is not None]
        return tuple(sorted(along).index(axis) for axis in along)

    @property
    def _unbroadcast_shape(self) -> Shape:
        return tuple(1 if axis is None else size for axis, size in zip(self.axes, self.shape, strict=True))


def _compose(outer: Span, inner: Operand | Span) -> Operand | Span:
    if isinstance(inner, Span):
        return Span(_compose(outer, inner.start), inner.size, sizes.times(outer.step, inner.step))
    if type_of(inner).shape:
        return add(multiply(inner, outer.step), outer.start)
    return sizes.plus(outer.start, sizes.times(inner, outer.step))


class Gather(NamedTuple):
    """A window whose index holds arrays of shape `positions`. Their axes stand at `place` in the result."""

    window: Window
    positions: Shape
    place: int
    accumulate: bool = False

    @property
    def shape(self) -> Shape:
        return (*self.window.shape[: self.place], *self.positions, *self.window.shape[self.place :])

    def read(self, x: Operand) -> Operand:
        return transpose(index_get(reshape(x, self.window.source), self.window.entries), axes=self._order)

    def write(self, x: Operand, value: Operand) -> Operand:
        shape, order = type_of(value).shape, self._order
        if shape and list(order) != sorted(order):
            value = transpose(reshape(value, (1,) * (len(order) - len(shape)) + shape), axes=inverse(order))
        changed = index_put(
            reshape(x, self.window.source), self.window.entries, value, accumulate=self.accumulate
        )
        return reshape(changed, type_of(x).shape)

    def covers(self) -> bool:
        """Whether it selects by a mask, which costs as much as to read every element."""
        return mask_behind(self.window.entries, self.window.source) is not None

    @property
    def _order(self) -> tuple[int, ...]:
        spans = [len(self.positions) + axis for axis in self.window.order]
        return (*spans[: self.place], *range(len(self.positions)), *spans[self.place :])


class View(NamedTuple):
    """Windows, each onto the one before it reshaped, and then perhaps the real or imaginary part."""

    stages: tuple[Any, ...]
    part: str | None = None

    @staticmethod
    def onto(shape: Shape) -> View:
        return _onto(shape) if set(map(type, shape)) <= {int} else View((Window.onto(shape),))

    @property
    def shape(self) -> Shape:
        return tuple(self.stages[-1].shape)

    def read(self, x: Operand) -> Operand:
        for stage in self.stages:
            x = stage.read(x)
        return {"real": real, "imag": imag}[self.part](x) if self.part else x

    def write(self, x: Operand, value: Operand) -> Operand:
        """`x` after a write through the view of `value`, which has its dtype and broadcasts to it."""
        if self.part:
            other = self._replace(part="imag" if self.part == "real" else "real").read(x)
            value = broadcast(value, self.shape)
            value = make_complex(value, other) if self.part == "real" else make_complex(other, value)
        inputs = [x]
        for stage in self.stages[:-1]:
            inputs.append(stage.read(inputs[-1]))
        for stage, before in zip(reversed(self.stages), reversed(inputs), strict=True):
            value = stage.write(before, value)
        return value

    def covers(self) -> bool:
        return all(stage.covers() for stage in self.stages)

    def values(self) -> list[Value]:
        """The numbers in it that are known only at run time."""
        return values_in(self.stages)

    def mapped(self, function: Callable[[Value], Operand]) -> View:
        """With each of those replaced, in the same order."""
        return View(tuple(Window(*map_values(function, tuple(stage))) for stage in self.stages), self.part)

    def with_source(self, shape: Shape) -> View:
        """The same view, with other operands for the sizes of the array."""
        return View((self.stages[0]._replace(source=shape), *self.stages[1:]), self.part)

    def reshaped(self, shape: Shape) -> View:
        last = self.stages[-1]
        earlier = self.stages[:-1] if last == Window.onto(last.source) else self.stages
        return View((*earlier, Window.onto(shape)), self.part)

    def collapsed(self) -> View:
        """The same view, with one stage for each stretch of stages that are runs."""
        stages: list[Window] = []
        outer: Span | None = None
        for stage in self.stages:
            if (run := stage.as_run()) is not None:
                if outer is not None:
                    run, stage = _compose(outer, run), stages.pop()
                stage = Window((sizes.product(stage.source),), (run,), (0,), (run.size,))
            stages.append(stage)
            outer = run
        return View(tuple(stages if outer is None else [*stages, Window.onto(self.shape)]), self.part)

    def narrowed(self, entries: Mapping[int, Operand | Span]) -> View:
        """Basic indexing: a position or a span for some axes."""
        last = self.stages[-1]
        resizes_new_axis = any(
            last.axes[axis] is None and isinstance(entry, Span) and entry.size != 1
            for axis, entry in entries.items()
        )
        view = self.reshaped(self.shape) if resizes_new_axis else self
        return view._with_last(view.stages[-1].narrowed(entries))

    def followed_by(self, view: View, base: Shape) -> View:
        """`view` of what this one gives, which has the shape `base`. Only a reshape adds a stage."""
        first, *rest = view.stages
        is_gather = isinstance(first, Gather)
        window = first.window if is_gather else first
        if window.source != base or (is_gather and None in self.stages[-1].axes):
            return View((*self.stages, *view.stages), self.part or view.part)
        kept = [axis for axis, entry in enumerate(window.entries) if isinstance(entry, Span)]
        joined = self.narrowed(dict(enumerate(window.entries))).rearranged(
            [None if axis is None else kept.index(axis) for axis in window.axes],
            [size for axis, size in zip(window.axes, window.shape, strict=True) if axis is None],
        )
        if is_gather:
            joined = joined._with_last(first._replace(window=joined.stages[-1]))
        return View((*joined.stages, *rest), self.part or view.part)

    def gathered(self, arrays: Mapping[int, Operand], place: int, *, accumulate: bool = False) -> View:
        """Advanced indexing: arrays of one shape for some axes."""
        view = self.reshaped(self.shape) if None in self.stages[-1].axes else self
        positions = type_of(next(iter(arrays.values()))).shape
        return view._with_last(Gather(view.stages[-1].narrowed(arrays), positions, place, accumulate))

    def rearranged(self, axes: Sequence[int | None], new_sizes: Sequence[Size] = ()) -> View:
        """With its axes in this order. A None makes a new one, sized from `new_sizes` or else 1."""
        last, new = self.stages[-1], iter(new_sizes)
        shape = tuple(next(new, 1) if axis is None else last.shape[axis] for axis in axes)
        sources = tuple(None if axis is None else last.axes[axis] for axis in axes)
        return self._with_last(last._replace(axes=sources, shape=shape))

    def _with_last(self, stage: Window | Gather) -> View:
        return View((*self.stages[:-1], stage), self.part)


@functools.lru_cache(maxsize=256)
def _onto(shape: Shape) -> View:
    """The items of a long list all have the same."""
    return View((Window.onto(shape),))

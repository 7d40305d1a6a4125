"""Overlapping windows, and what an array says of its place in memory."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.lib import stride_tricks

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Size, Type
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.gathering import POSITION
from ssagraph.ops.limits import require_size
from ssagraph.ops.scans import positions_along
from ssagraph.ops.shapes import zeros
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, Handle, wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, BoolLike, IntLike, ShapeLike
from ssagraph.trace.rules import OBJECTS, PROPERTIES, implements, require_default
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, as_axis, as_shape, integers, operand, wrap_shape

from .creation import array_shape, is_fortran, known_layout
from .matrices import selection
from .rearranging import flatten, moveaxis, transpose
from .reductions import all_
from .taking import pick
from .ufuncs import example


@implements(stride_tricks.sliding_window_view)
def sliding_window_view(
    x: ArrayLike,
    window_shape: ShapeLike,
    axis: Axes | None = None,
    *,
    subok: BoolLike = False,
    writeable: BoolLike = False,
) -> Array:
    require_default("writeable", writeable, False)
    source = as_array(x)
    rank = len(source.sizes)
    axes = range(rank) if axis is None else [as_axis(wrap(one), rank) for one in integers(axis)]
    widths = list(zip(axes, as_shape(window_shape), strict=True))
    return selection(source, partial(_windows, widths), writable=False)


def _windows(widths: list[tuple[int, Size]], windows: Array) -> Operand:
    for along, width in widths:
        size = windows.sizes[along]
        ensure(
            sizes.is_at_most(width, size), ValueError, "window shape cannot be larger than input array shape"
        )
        shape = sizes.plus(sizes.minus(size, width), 1), width
        require_size(
            (*windows.sizes[:along], *shape, *windows.sizes[along + 1 :]), windows.type.dtype.itemsize
        )
        positions = ew.add(positions_along(shape, 0), positions_along(shape, 1))
        windows = moveaxis(pick(windows, wrap(positions), along), along + 1, -1)
    return windows.read()


@implements(stride_tricks.as_strided)
def as_strided(
    x: ArrayLike,
    shape: ShapeLike | None = None,
    strides: ShapeLike | None = None,
    subok: BoolLike = False,
    writeable: BoolLike = True,
) -> Array:
    source = as_array(x)
    if not layout.is_contiguous(source.sizes, source.layout):
        raise CompileError("as_strided needs an array in C order", "Pass np.ascontiguousarray(x).")
    lengths = source.sizes if shape is None else array_shape(shape, source.type.dtype)
    itemsize = source.type.dtype.itemsize
    positions = zeros(Type(POSITION, lengths))
    for axis, stride in zip(
        range(len(lengths)), integers(_strides(x) if strides is None else strides), strict=True
    ):
        ensure(ew.equal(ew.remainder(stride, itemsize), 0), CompileError, "a stride splits an element")
        positions = ew.add(
            positions, ew.multiply(positions_along(lengths, axis), ew.floor_divide(stride, itemsize))
        )
    count, at = wrap(sizes.product(source.sizes)), wrap(positions)
    ensure(
        operand(all_((at >= 0) & (at < count))),
        CompileError,
        "as_strided reaches outside its array",
    )
    # Elements may coincide, so a write is refused.
    return selection(
        source, lambda now: operand(pick(flatten(now), at)), writable=None if writeable else False
    )


def _strides(a: ArrayLike) -> tuple[IntLike, ...]:
    x = as_array(a)
    itemsize, strides = x.type.dtype.itemsize, x.layout
    if layout.is_contiguous(x.sizes, strides) and strides == layout.dense(x.sizes):
        return wrap_shape(
            tuple(sizes.product((itemsize, *x.sizes[axis + 1 :])) for axis in range(len(x.sizes)))
        )
    if strides is None or not (x.type.is_static and x.cell.type.is_static) or 1 in x.sizes:
        raise CompileError("the strides of this array are not known", "Use those of a copy in C order.")
    return tuple(stride * itemsize for stride in strides)


class Flags:
    """`x.flags`, as far as the model of layouts knows them."""

    def __init__(self, a: ArrayLike) -> None:
        self._array = as_array(a)

    def __getitem__(self, name: str) -> bool:
        x, name = self._array, name.lower()
        if name in ("c", "contiguous", "c_contiguous", "f", "fortran", "f_contiguous"):
            return _is_in_c_order(transpose(x) if name[0] == "f" else x)
        if name in ("forc", "fnc"):
            return self["c"] or self["f"] if name == "forc" else self["f"] and not self["c"]
        if name in ("w", "writeable") and x.writable is not None:
            return x.writable
        raise CompileError(f"the flag `{name}` of this array is not known", "Make a copy instead of asking.")

    def __setitem__(self, name: str, value: bool) -> None:
        require_default("flag", name.lower(), "w", "writeable")
        setflags(self._array, value)

    assign = __setitem__


@implements(method="setflags")
def setflags(a: Array, write: bool | None = None) -> None:
    if write is None or bool(write) == a.writable:
        return
    if write or a.cell.is_shared or not a.cell.is_local:
        cause = "an array can be made read-only only in the function, branch or loop that made it"
        raise CompileError(cause, "Do it on a copy.")
    a.writable = False


def _is_in_c_order(x: Array) -> bool:
    if layout.is_contiguous(x.sizes, x.layout):
        return True
    sizes = known(wrap_shape(x.sizes), "whether an array is contiguous")
    if x.layout is None or not x.cell.type.is_static:
        order = layout.memory_order(sizes, known_layout(x))
        if order == sorted(order):
            raise CompileError("whether this array is contiguous is not known", "Use np.ascontiguousarray.")
        return 0 in sizes
    return layout.is_contiguous(sizes, x.layout)


def _shares_memory(a: ArrayLike, b: ArrayLike, max_work: int | None = None) -> bool:
    x, y = as_array(a), as_array(b)
    if x.cell is y.cell and x.view == y.view and x.type.is_static:
        return 0 not in x.sizes
    if x.cell is y.cell or (x.cell.is_shared and y.cell.is_shared):
        raise CompileError("whether these arrays share memory is not known", "Make a copy instead of asking.")
    return False


OBJECTS[Flags] = Flags.__getitem__
implements(np.shares_memory, np.may_share_memory)(_shares_memory)
implements(np.common_type)(lambda *arrays: np.common_type(*[example(as_array(x)) for x in arrays]))
PROPERTIES.update(flags=Flags, strides=_strides, device=lambda a: "cpu")
implements(np.isfortran)(lambda a: is_fortran(as_array(a)))
implements(np.iscomplexobj)(lambda x: as_array(x).type.dtype.kind == "c")
implements(np.isrealobj)(lambda x: as_array(x).type.dtype.kind != "c")
implements(np.can_cast)(
    lambda from_, to, casting="safe": np.can_cast(
        example(from_) if isinstance(from_, Handle) else from_, to, casting
    )
)

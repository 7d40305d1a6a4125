"""`np.nditer` and `np.broadcast`, which go through the elements of several arrays at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import common_shape
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.flow.iteration import Indexed, Once
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.rules import OBJECTS, Rule, implements
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import condition, integer, wrap_shape

from ..traced_numpy import xp
from .creation import known_layout
from .taking import place_of
from .ufuncs import require_shape

_WAY_OUT = "Loop over np.ndindex of the shape."


class _Together(Once):
    """Arrays that are broadcast to one shape, whose axes are gone through in `order`."""

    def __init__(self, kind: type, arrays: Sequence[Array], order: Sequence[int] | None = None) -> None:
        self._sizes = common_shape([x.sizes for x in arrays])
        self._arrays = [x if x.sizes == self._sizes else xp.broadcast_to(x, self.shape) for x in arrays]
        self._order = range(len(self._sizes)) if order is None else order
        super().__init__(kind, sizes.product(self._sizes), self._item)

    @property
    def shape(self) -> tuple[Numeric, ...]:
        return wrap_shape(self._sizes)

    @property
    def ndim(self) -> int:
        return len(self._sizes)

    @property
    def size(self) -> Numeric:
        return wrap(sizes.product(self._sizes))

    def _index(self, count: Operand) -> tuple[Numeric, ...]:
        place = dict(
            zip(self._order, place_of(count, tuple(self._sizes[axis] for axis in self._order)), strict=True)
        )
        return tuple(place[axis] for axis in range(self.ndim))

    def _item(self, count: Operand) -> object:
        return tuple(x[self._index(count)] for x in self._arrays)


class Iterator(_Together):
    def __init__(self, arrays: Sequence[Array], flags: Sequence[str], order: Sequence[int]) -> None:
        super().__init__(np.nditer, arrays, order)
        self._flags = flags
        # It is an array so that loops and branches carry it.
        self._count = xp.array(0)
        self._is_looped_over = False

    def take(self) -> Indexed:
        ensure(condition(self._count == 0), CompileError, "this np.nditer has been advanced. Make a new one.")
        self._is_looped_over = True
        return super().take()

    def _item(self, count: Operand) -> object:
        set_item(self._count, ..., wrap(count))
        return self.value

    def _now(self) -> tuple[Numeric, ...]:
        ensure(condition(self._count < self.size), ValueError, "Iterator is past the end")
        return self._index(integer(self._count))

    @property
    def value(self) -> object:
        values = tuple(self[k] for k in range(len(self._arrays)))
        return values if values[1:] else values[0]

    @property
    def multi_index(self) -> tuple[Numeric, ...]:
        ensure("multi_index" in self._flags, ValueError, "Iterator is not tracking a multi-index")
        return self._now()

    @property
    def index(self) -> object:
        ensure(
            "c_index" in self._flags or "f_index" in self._flags,
            ValueError,
            "Iterator does not have an index",
        )
        return call(
            int, xp.ravel_multi_index(self._now(), self.shape, order="C" if "c_index" in self._flags else "F")
        )

    @property
    def finished(self) -> object:
        if self._is_looped_over:
            _refuse("`finished` in or after a for loop")
        return call(int, self._count) >= self.size

    def iternext(self) -> object:
        set_item(self._count, ..., xp.minimum(self._count + 1, self.size))
        return call(bool, xp.logical_not(self.finished))

    def __getitem__(self, position: int) -> Any:
        return self._arrays[position][(*self._now(), ...)]

    def __setitem__(self, position: int, value: object) -> None:
        set_item(self[position], ..., value)

    def __enter__(self) -> Iterator:
        return self

    def __exit__(self, *_: object) -> None:
        pass


@implements(np.nditer)
def nditer(
    op: Any, flags: Sequence[str] | None = None, op_flags: Any = None, *, order: str = "K"
) -> Iterator:
    given = list(op) if isinstance(op, (list, tuple)) else [op]
    if any(x is None for x in given):
        _refuse("allocating a result")
    arrays, flags = [call(np.asarray, x) for x in given], flags or ()
    modes = (
        op_flags
        if op_flags and not isinstance(op_flags[0], str)
        else [op_flags or ["readonly"]] * len(arrays)
    )
    for flag in {*flags, *(flag for mode in modes for flag in mode)}:
        if flag not in (
            "multi_index",
            "c_index",
            "f_index",
            "zerosize_ok",
            "refs_ok",
            "readonly",
            "readwrite",
            "writeonly",
        ):
            _refuse(f"the flag {flag!r}")
    shape = common_shape([x.sizes for x in arrays])
    ensure(
        "zerosize_ok" in flags or sizes.is_at_most(1, sizes.product(shape)),
        ValueError,
        "Iteration of zero-sized operands is not enabled",
    )
    for position, (x, mode) in enumerate(zip(arrays, modes, strict=True)):
        if "readonly" in mode:
            arrays[position] = Array(x.cell, x.view, writable=False)
        else:
            x.require_writable()
            require_shape(x.sizes, shape, "non-broadcastable output operand")
    return Iterator(arrays, flags, _axes_in_order(arrays, len(shape), order))


def _axes_in_order(arrays: Sequence[Array], rank: int, order: str) -> Sequence[int]:
    if order in ("C", "F"):
        return range(rank)[:: 1 if order == "C" else -1]
    orders = [layout.memory_order(x.sizes, known_layout(x)) for x in arrays]
    if order == "K" and all(x.layout is not None and min(x.layout, default=0) >= 0 for x in arrays):
        if all(axes == sorted(axes) for axes in orders):
            return range(rank)
        if all(len(axes) == rank and axes == orders[0] for axes in orders):
            return orders[0]
    raise CompileError(
        "the order in which np.nditer would take these elements is not known", "Pass order='C'."
    )


implements(np.broadcast)(lambda *arrays: _Together(np.broadcast, [call(np.asarray, x) for x in arrays]))


def _attribute(iterator: _Together, name: str) -> object:
    if name in ("iternext", "__enter__", "__exit__") and isinstance(iterator, Iterator):
        return Rule(name, getattr(iterator, name))
    # Without a multi-index, NumPy merges axes.
    is_merged = isinstance(iterator, Iterator) and name in ("shape", "ndim")
    if is_merged or not isinstance(getattr(type(iterator), name, None), property):
        _refuse(f"`.{name}`")
    return getattr(iterator, name)


def _refuse(what: str) -> NoReturn:
    raise CompileError(f"{what} is not supported for this iterator", _WAY_OUT)


OBJECTS[_Together] = OBJECTS[Iterator] = _attribute

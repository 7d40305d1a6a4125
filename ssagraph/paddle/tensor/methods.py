"""Gives `Tensor` its operators, its in-place methods, and the functions that Paddle also has as methods."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ssagraph.ir import building
from ssagraph.library.numpy import products
from ssagraph.library.numpy.operator_ufuncs import BINARY, OTHERS
from ssagraph.ops.markers import stop_gradient
from ssagraph.trace.arrays.cells import Link
from ssagraph.trace.arrays.handles import Array, Handle

from ..dynamic.cells import Eager, EagerCell
from ..dynamic.detached import detached
from ..dynamic.tape import Node
from . import accumulation, arithmetic, creation, indexing, protocols, reductions, shapes
from .core import Tensor, constant_tensor, numpy_call, run, run_pure
from .modes import MODE, no_grad
from .typing import TensorLike
from .writes import run_write

_OPERANDS = (Tensor, Handle, int, float, complex, np.ndarray, np.number, np.bool_, list, tuple)


def _operator(ufunc: np.ufunc, *, reflected: bool = False) -> Callable[..., object]:
    def method(self: Tensor, *other: object) -> object:
        if other and not isinstance(other[0], _OPERANDS):
            return NotImplemented
        return run_pure(arithmetic.elementwise, ufunc, *((*other, self) if reflected else (self, *other)))

    return method


def _in_place(ufunc: np.ufunc) -> Callable[..., Tensor]:
    def method(self: Tensor, y: TensorLike, name: str | None = None) -> Tensor:
        run_write(self, arithmetic.elementwise, ufunc, self, y, out=self)
        return self

    method.__doc__ = f"`np.{ufunc.__name__}` of each element, in place."
    return method


def _setitem(self: Tensor, key: object, value: TensorLike) -> None:
    # `w[0] *= 2` ends by assigning a view to itself, which must not put a leaf on the tape.
    if not (isinstance(value, Tensor) and _is_part(value, self, key)):
        run_write(self, indexing.assign_item, self, key, value)


def _is_part(part: Tensor, whole: Tensor, key: object) -> bool:
    cell = part.handle.cell
    if cell is not whole.handle.cell or not isinstance(cell, EagerCell) or MODE.graph is not None:
        return False
    chosen = indexing.getitem(whole, key).handle
    return chosen.cell is cell and chosen.view == part.handle.view and chosen.writable is True


def detach(self: Tensor) -> Tensor:
    """The same memory, without the history."""
    handle = self.handle
    if isinstance(handle.cell, EagerCell) and MODE.graph is None:
        return Tensor.box(detached(handle))
    stopped: Tensor = run(_stopped, self)
    stopped.detached_from = self
    return stopped


def _stopped(x: Array) -> Array:
    result = Array.new(stop_gradient(x.read()))
    for cell in (x.cell, *x.cell.links):
        result.cell.link(cell, Link(overlaps=True))
    return result


def fill_(self: Tensor, value: TensorLike) -> Tensor:
    """Write `value` to every element."""
    self[...] = value
    return self


def zero_(self: Tensor) -> Tensor:
    """Write 0 to every element."""
    return fill_(self, 0)


def dim(self: Tensor) -> int:
    """The number of axes."""
    return self.ndim


def set_value(self: Tensor, value: TensorLike) -> None:
    """Replace the contents by an array or tensor of the same shape, off the tape and in either mode."""
    cell = self._cell("set_value()")
    array = np.array(value)
    if array.shape != self.handle.sizes:
        raise ValueError(
            f"set_value: the tensor has shape {self.shape}, but the value has {list(array.shape)}"
        )
    data = array.astype(self.dtype, casting="same_kind", copy=False)[()]
    if self.handle.is_whole:
        return cell.assign(data)
    with no_grad(), building(Eager()):
        self.handle.write(Node(data))


_METHODS: dict[str, object] = {
    "__array_ufunc__": protocols.array_ufunc,
    "__array_function__": protocols.array_function,
    "apply_numpy": staticmethod(protocols.apply_in_trace),
    "holding": staticmethod(constant_tensor),
    "detach": detach,
    "__getitem__": indexing.getitem,
    "__setitem__": _setitem,
    "__matmul__": lambda self, other: run_pure(products.matmul, self, other),
    "__rmatmul__": lambda self, other: run_pure(products.matmul, other, self),
    "T": property(lambda self: numpy_call(np.transpose, self), doc="A view with the axes reversed."),
    "increment": accumulation.increment,
    "astype": arithmetic.cast,
    "clone": creation.clone,
    "fill_": fill_,
    "zero_": zero_,
    "set_value": set_value,
    "dim": dim,
    **{f"{ufunc.__name__}_": _in_place(ufunc) for ufunc in (np.add, np.subtract, np.multiply, np.divide)},
    **{f"__{name}__": _operator(ufunc) for name, ufunc in (BINARY | OTHERS).items()},
    **{f"__r{name}__": _operator(ufunc, reflected=True) for name, ufunc in BINARY.items()},
    **{f"__i{name}__": _in_place(ufunc) for name, ufunc in BINARY.items()},
}
for _module in (arithmetic, indexing, reductions, shapes):
    _METHODS.update(
        {
            name: getattr(_module, name)
            for name in _module.__all__
            if name not in ("complex", "concat", "stack")
        }
    )
for _name, _method in _METHODS.items():
    setattr(Tensor, _name, _method)

"""`Tensor`: an array handle with a gradient. `methods` attaches its operators and most methods."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, building
from ssagraph.ops.markers import stop_gradient
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, Boxed, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.objects.typing import ArrayLike, DType, DTypeLike, NDArray
from ssagraph.trace.rules import METHODS
from ssagraph.trace.state.context import current_trace, is_tracing
from ssagraph.trace.state.known import known

from ..dynamic.backward import backward
from ..dynamic.cells import Eager, EagerCell, new_cell
from ..dynamic.detached import detached
from ..dynamic.tape import Node
from .device import CPUPlace
from .modes import is_building_program


class Tensor(Boxed):
    """An array that records what is computed from it, so that `backward()` can fill in `.grad`.

    Make one with `to_tensor`. Basic indexing and reshapes give views, which see each other's writes.
    """

    name: str | None = None
    # Whether `Layer.parameters()` lists it.
    is_parameter = False
    _is_view = False

    def __init__(self) -> None:
        raise TypeError("make a Tensor with ssagraph.to_tensor")

    @classmethod
    def box(cls, handle: Array) -> Self:
        tensor = object.__new__(cls)
        tensor.handle = handle
        if isinstance(cell := handle._cell, EagerCell):
            if cell.has_owner:
                tensor._is_view = True
            cell.has_owner = True
        return tensor

    @property
    def shape(self) -> list[Any]:
        """The sizes, as a list."""
        return [wrap(size) for size in self.handle.sizes]

    @property
    def dtype(self) -> DType:
        """The NumPy dtype of the elements."""
        return self.handle.type.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.handle.sizes)

    @property
    def size(self) -> Any:
        """The number of elements."""
        count = 1
        for size in self.shape:
            count = count * size
        return count

    @property
    def place(self) -> CPUPlace:
        """The device, which is always the CPU."""
        return CPUPlace()

    @property
    def stop_gradient(self) -> bool:
        """False if gradients flow to this tensor. A view follows its base until it is set itself."""
        return not self._cell("stop_gradient").needs_gradient

    @stop_gradient.setter
    def stop_gradient(self, stops: bool) -> None:
        if is_tracing():
            if stops or not ask_input(self.handle.cell, "needs_gradient"):
                way_out = "Write y = y.detach()." if stops else "Set it before the call."
                raise CompileError("`.stop_gradient` cannot be changed in a compiled function", way_out)
            return
        cell = self._cell("stop_gradient")
        # As in Paddle, an integer tensor takes the setting and never gets a gradient.
        if not stops and (cell.needs_gradient or self.dtype.kind not in "fc"):
            return
        if self._is_view:
            self.handle = detached(self.handle)
            del self._is_view
            cell = self._cell("stop_gradient")
            cell.has_owner = True
        if stops:
            cell.stop_gradient()
        else:
            cell.start_gradient()

    @property
    def trainable(self) -> bool:
        """The opposite of `stop_gradient`."""
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, is_trainable: bool) -> None:
        self.stop_gradient = not is_trainable

    @property
    def grad_name(self) -> str:
        """In static mode: the name under which its gradient can be fetched, after `append_backward`."""
        return f"{self.name}@GRAD"

    @property
    def is_leaf(self) -> bool:
        """Whether the tape starts at this tensor."""
        return self._cell("is_leaf").is_leaf

    @property
    def grad(self) -> Tensor | None:
        """For a leaf: the sum of the gradients of every `backward()` since `clear_grad()`, or None."""
        cell = self._cell("grad").gradient()
        view = None if self.handle.is_whole else self.handle.view
        return None if cell is None else Tensor.box(Array(cell, view))

    @grad.setter
    def grad(self, value: ArrayLike | Tensor | None) -> None:
        if value is None:
            return self.clear_grad(set_to_zero=False)
        cell, data = self._cell("grad"), np.array(value).astype(self.dtype, casting="same_kind", copy=False)
        if list(data.shape) != self.shape:
            raise ValueError(f"the tensor has shape {self.shape}, but the gradient has {list(data.shape)}")
        if self.handle.is_whole:
            return cell.set_gradient(data[()])
        if self.grad is None:
            cell.set_gradient(None)
        gradient: Any = self.grad
        gradient.set_value(data)

    def backward(self, grad_tensor: ArrayLike | Tensor | None = None, retain_graph: bool = False) -> None:
        """Add this tensor's gradient, weighted by `grad_tensor` or else summed, to each leaf's `.grad`."""
        backward(*self.seeded(grad_tensor), retain_graph=retain_graph)

    def seeded(self, grad_tensor: object) -> tuple[Node, Operand]:
        """Where a backward pass from this tensor starts, and with what cotangent."""
        cell, view = self._cell("backward()"), self.handle.view
        # The gradient of a real part is that of the whole, so a loss that ends in `.real()` needs no copy.
        is_real_part = view.part == "real" and view.stages == cell.whole.stages
        node = cell.read() if is_real_part else self._node()
        shape = node.type.shape
        if grad_tensor is None:
            seed = np.ones(node.data.shape, node.data.dtype) if shape else node.type.scalar(1)
        elif (seed := np.array(grad_tensor, self.dtype)[()]).shape != shape:
            raise ValueError(
                f"grad_tensor has shape {list(seed.shape)}, but the tensor has shape {self.shape}"
            )
        return node, seed

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Set `.grad` to zeros, or else to None."""
        accumulator = self._cell("clear_grad()").accumulator
        if accumulator is not None and (self.handle.is_whole or not self._is_view):
            accumulator.clear(set_to_zero)
        elif (gradient := self.grad) is not None:
            gradient[...] = 0

    clear_gradient = clear_grad

    def numpy(self) -> Any:
        """A copy, as an ndarray."""
        if not isinstance(self.handle.cell, EagerCell):
            return Array.new(stop_gradient(self.handle.read()))
        return np.array(self._data(), order="C")

    def item(self) -> Any:
        """The one element, as a Python number."""
        return (
            self.numpy().item() if isinstance(self.handle.cell, EagerCell) else METHODS["item"](self.numpy())
        )

    def tolist(self) -> Any:
        """The elements, as nested lists of Python numbers."""
        return self._known("tolist()").tolist()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise ValueError("a Tensor never hands over its memory")
        return np.asarray(self._known("converting a Tensor to an ndarray"), dtype)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of a 0-d tensor")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[position] for position in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._known("this test"))

    def __float__(self) -> float:
        return float(self._known("float()").item())

    def __int__(self) -> int:
        return int(self._known("int()").item())

    def __complex__(self) -> complex:
        return complex(self._known("complex()").item())

    def __index__(self) -> int:
        return int(self._known("an index").squeeze().__index__())

    def __format__(self, spec: str) -> str:
        return format(self._known("formatting").item(), spec) if spec else repr(self)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        values = np.array2string(self._known("formatting"), separator=", ", prefix=" " * 7)
        head = (
            f"shape={self.shape}, dtype={self.dtype}, place={self.place}, stop_gradient={self.stop_gradient}"
        )
        return "Parameter containing:\n" * self.is_parameter + f"Tensor({head},\n       {values})"

    def __reduce__(self) -> tuple[object, ...]:
        return (
            _restore,
            (self.numpy(), self.stop_gradient, self.is_parameter),
            {k: v for k, v in vars(self).items() if k not in ("handle", "_is_view")},
        )

    if TYPE_CHECKING:
        # `methods` attaches these. A type checker looks for operators by name, not through `__getattr__`.
        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: object) -> Tensor: ...
        def __setitem__(self, key: object, value: object) -> None: ...
        def __eq__(self, other: object) -> Any: ...
        def __ne__(self, other: object) -> Any: ...
        def _unary(self) -> Tensor: ...
        def _binary(self, other: object) -> Tensor: ...

        __neg__ = __pos__ = __abs__ = __invert__ = _unary
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __matmul__ = __rmatmul__ = _binary
        __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _binary
        __pow__ = __rpow__ = __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _binary
        __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = _binary
        __lt__ = __le__ = __gt__ = __ge__ = _binary

    def require_writable(self) -> None:
        if is_building_program():
            raise RuntimeError(
                "a tensor cannot be changed in place in static mode, where each value is assigned once. "
                "Instead of x[i] = v, write x = ssagraph.static.setitem(x, i, v)."
            )

    def operand_handle(self) -> Array:
        """What a rule gets for this tensor, outside static mode."""
        return self.handle

    def _cell(self, use: str) -> EagerCell:
        cell = self.handle.cell
        if not isinstance(cell, EagerCell):
            raise CompileError(f"{use} belongs to dynamic mode", "Use it outside the compiled function.")
        return cell

    def _node(self) -> Node:
        """The present contents, in dynamic mode."""
        handle = self.handle
        if handle.is_whole:
            return handle.cell.read()  # type: ignore[no-any-return]
        with building(Eager()):
            value = handle.read()
        return value if isinstance(value, Node) else Node(value)

    def _data(self) -> Operand:
        """The same without the history. They must not be changed."""
        view, cell = self.handle.view, self.handle.cell
        if view.stages != cell.whole.stages:
            return self._node().data
        data = cell.read().data
        return getattr(data, view.part) if view.part else data

    def _known(self, use: str) -> Any:
        return self.numpy() if isinstance(self.handle.cell, EagerCell) else known(self.handle, use)


def ask_input(cell: Cell, attribute: str) -> object:
    """An attribute of the caller's cell that `cell` stands for, or None. The program relies on it."""
    outside = CURRENT_OUTSIDE.get()
    read = outside.read_of(cell)
    is_tensor = read is not None and isinstance(current_trace().guards.examples[read], EagerCell)
    return outside.fetch(read, getattr, attribute) if read is not None and is_tensor else None


def constant_tensor(array: NDArray) -> Tensor:
    """A dynamic-mode tensor, whatever the mode, that takes over an array which nothing else holds."""
    return Tensor.box(Array(new_cell(array[()])))


def _restore(array: NDArray, stops_gradient: bool, is_parameter: bool = False) -> Tensor:
    tensor = constant_tensor(array)
    tensor._cell("a parameter").is_parameter = is_parameter
    tensor.stop_gradient = stops_gradient
    return tensor

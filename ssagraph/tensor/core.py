"""`Tensor`: an array handle with a gradient. `methods` attaches its operators and most methods."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ssagraph.dynamic.backward import backward
from ssagraph.dynamic.cells import DetachedCell, Eager, EagerCell, new_cell
from ssagraph.dynamic.recipes import recipe_for
from ssagraph.dynamic.tape import Node
from ssagraph.errors import CompileError
from ssagraph.ir import active_builder, building
from ssagraph.ops.markers import stop_gradient
from ssagraph.trace.cells import Link
from ssagraph.trace.constants import known
from ssagraph.trace.handles import Array, Boxed, Scalar, wrap
from ssagraph.trace.operands import as_array
from ssagraph.trace.rules import FUNCTIONS, METHODS, RESOLVERS, Rule

from .modes import MODE, SETTINGS


class Tensor(Boxed):
    """An array that records what is computed from it, so that `backward()` can fill in `.grad`.

    Make one with `to_tensor`. Basic indexing and reshapes give views, which see each other's writes.
    """

    name: str | None = None
    # Whether `Layer.parameters()` lists it.
    is_parameter = False

    def __init__(self) -> None:
        raise TypeError("make a Tensor with ssagraph.to_tensor")

    @property
    def shape(self) -> list[Any]:
        return [wrap(size) for size in self.handle.sizes]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.handle.type.dtype

    @property
    def ndim(self) -> int:
        return len(self.handle.sizes)

    @property
    def size(self) -> Any:
        count = 1
        for size in self.shape:
            count = count * size
        return count

    @property
    def stop_gradient(self) -> bool:
        """False if gradients flow to this tensor. Its views share the setting."""
        return not self._cell("stop_gradient").needs_gradient

    @stop_gradient.setter
    def stop_gradient(self, stops: bool) -> None:
        cell = self._cell("stop_gradient")
        if not stops:
            # As in Paddle, an integer tensor takes the setting and never gets a gradient.
            if self.dtype.kind in "fc":
                cell.start_gradient()
        elif self.handle.is_whole:
            cell.stop_gradient()
        elif cell.needs_gradient:
            self.handle = self.detach().handle

    @property
    def grad_name(self) -> str:
        """In static mode: the name under which its gradient can be fetched, after `append_backward`."""
        return f"{self.name}@GRAD"

    @property
    def is_leaf(self) -> bool:
        return self._cell("is_leaf").is_leaf

    @property
    def grad(self) -> Tensor | None:
        """For a leaf: the sum of the gradients of every `backward()` since `clear_grad()`, or None."""
        cell = self._cell("grad").gradient()
        view = None if self.handle.is_whole else self.handle.view
        return None if cell is None else Tensor.box(Array(cell, view))

    def backward(self, grad_tensor: Any = None, retain_graph: bool = False) -> None:
        """Add this tensor's gradient, weighted by `grad_tensor` or else summed, to each leaf's `.grad`."""
        cell, view = self._cell("backward()"), self.handle.view
        # The gradient of a real part is that of the whole, so a loss that ends in `.real()` needs no copy.
        is_real_part = view.part == "real" and view.stages == cell.whole.stages
        node = cell.read() if is_real_part else self._node()
        if node.source is None:
            return
        shape = node.type.shape
        if grad_tensor is None:
            seed = np.ones(node.data.shape, node.data.dtype) if shape else node.type.scalar(1)
        elif (seed := np.array(grad_tensor, self.dtype)[()]).shape != shape:
            raise ValueError(
                f"grad_tensor has shape {list(seed.shape)}, but the tensor has shape {self.shape}"
            )
        backward(node, seed, retain_graph=retain_graph)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        sink = self._cell("clear_grad()").sink
        if sink is not None and self.handle.is_whole:
            sink.clear(set_to_zero)
        elif (gradient := self.grad) is not None:
            gradient[...] = 0

    clear_gradient = clear_grad

    def detach(self) -> Tensor:
        """The same memory, without the history."""
        handle = self.handle
        if isinstance(handle.cell, EagerCell) and MODE.graph is None:
            return Tensor.box(Array(DetachedCell(handle.cell), handle.view, writable=handle.writable))
        detached: Tensor = run(_stopped, self)
        return detached

    def numpy(self) -> Any:
        """A copy, as an ndarray."""
        if not isinstance(self.handle.cell, EagerCell):
            return Array.new(stop_gradient(self.handle.read()))
        return np.array(self._data(), order="C")

    def item(self) -> Any:
        return (
            self.numpy().item() if isinstance(self.handle.cell, EagerCell) else METHODS["item"](self.numpy())
        )

    def tolist(self) -> Any:
        return self._known("tolist()").tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a Tensor never hands over its memory")
        return np.asarray(self._known("converting a Tensor to an ndarray"), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return _protocol_call(ufunc if method == "__call__" else getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _protocol_call(function, args, kwargs)

    @classmethod
    def apply_numpy(cls, rule: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return run(rule, *args, **kwargs)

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
        return int(self._known("an index").__index__())

    def __format__(self, spec: str) -> str:
        return format(self._known("formatting").item(), spec) if spec else repr(self)

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        values = np.array2string(self._known("formatting"), separator=", ", prefix=" " * 7)
        head = f"shape={self.shape}, dtype={self.dtype}, place=Place(cpu), stop_gradient={self.stop_gradient}"
        return "Parameter containing:\n" * self.is_parameter + f"Tensor({head},\n       {values})"

    def __reduce__(self) -> Any:
        return (
            _restore,
            (self.numpy(), self.stop_gradient),
            {k: v for k, v in vars(self).items() if k != "handle"},
        )

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: Any) -> Tensor: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...

    def require_writable(self) -> None:
        if MODE.graph is not None and active_builder() is None:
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

    def _data(self) -> Any:
        """The same without the history. They must not be changed."""
        view, cell = self.handle.view, self.handle.cell
        if view.stages != cell.whole.stages:
            return self._node().data
        data = cell.read().data
        return getattr(data, view.part) if view.part else data

    def _known(self, use: str) -> Any:
        return self.numpy() if isinstance(self.handle.cell, EagerCell) else known(self.handle, use)


def constant_tensor(array: Any) -> Tensor:
    """A dynamic-mode tensor, whatever the mode, that takes over an array which nothing else holds."""
    return Tensor.box(Array(new_cell(array[()])))


def run(rule: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Apply a rule, which works on handles, to tensors in whichever mode is on."""
    if active_builder() is not None:
        return _boxed(rule(*unboxed_all(args), **{key: unboxed_all(x) for key, x in kwargs.items()}))
    if MODE.graph is not None:
        return MODE.graph.emit(rule, args, kwargs)
    with building(Eager()), np.errstate(all="ignore"):
        return _boxed(rule(*unboxed_all(args), **{key: unboxed_all(x) for key, x in kwargs.items()}))


def run_pure(rule: Callable[..., Any], /, *args: Any) -> Any:
    """`run`, for a rule that writes nothing and gives one array, of a shape that the types decide."""
    if MODE.graph is not None or active_builder() is not None:
        return run(rule, *args)
    key: list[Any] = [rule, SETTINGS.dtype]
    cells = []
    for x in args:
        kind = type(x)
        if kind is Tensor:
            handle = x.handle
            cell = handle.cell
            # Reading a part of a buffer that is being written in place must not give the buffer away.
            if not handle.is_whole and (cell.is_private or handle.view.stages != cell.whole.stages):
                return run(rule, *args)
            cells.append(cell)
            key += cell.type, cell.strides, handle.view.part, handle.writable
        elif kind in _KEYED_BY_VALUE or (kind is tuple and all(type(n) is int for n in x)):
            key += kind, x
        elif kind is float or kind is complex:
            key += kind, repr(x)  # Which tells 0.0 from -0.0.
        else:
            return run(rule, *args)
    recipe = recipe_for(tuple(key), rule, args) if cells else None
    return run(rule, *args) if recipe is None else Tensor.box(recipe.apply(cells))


_KEYED_BY_VALUE = {int, bool, str, type(None), np.ufunc}


def numpy_rule(function: Any) -> Callable[..., Any]:
    rule = FUNCTIONS.get(function) or next(filter(None, (resolve(function) for resolve in RESOLVERS)), None)
    if rule is None:
        raise TypeError(
            f"{function.__name__} does not take Tensors. Call .numpy() first, which leaves the tape."
        )
    return rule


def numpy_call(function: Any, /, *args: Any, **kwargs: Any) -> Tensor:
    """`function(*args)` for a function of NumPy's that gives one array."""
    tensor: Tensor = run(numpy_rule(function), *args, **kwargs)
    return tensor


def unboxed_all(x: Any, unbox: Callable[[Tensor], Array] = lambda tensor: tensor.operand_handle()) -> Any:
    kind = type(x)
    if kind is tuple or kind is list:
        return kind([unboxed_all(item, unbox) for item in x])
    if kind is slice:
        return slice(*unboxed_all((x.start, x.stop, x.step), unbox))
    return unbox(x) if isinstance(x, Tensor) else as_array(x) if kind is np.ndarray else x


def map_arrays(make: Callable[[Array], Any], result: Any) -> Any:
    """A rule's result with something made of each array and NumPy scalar in it."""
    if isinstance(result, Array):
        return make(result)
    if isinstance(result, (tuple, list)):
        items = [map_arrays(make, item) for item in result]
        return getattr(type(result), "_make", type(result))(items)
    is_numpy_scalar = isinstance(result, Scalar) and not all(type_.weak for type_ in result.types)
    return make(as_array(result)) if is_numpy_scalar or isinstance(result, (np.number, np.bool_)) else result


def _boxed(result: Any) -> Any:
    return map_arrays(Tensor.box, result)


def _protocol_call(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    out = kwargs.get("out")
    if any(
        isinstance(target, np.ndarray) for target in (out if isinstance(out, tuple) else [out, *args[:1]])
    ):
        if out is not None or function in _WRITE_THEIR_FIRST or getattr(function, "__name__", "") == "at":
            raise TypeError("a Tensor cannot be written into an ndarray. Call .numpy() on it first.")
    return run(numpy_rule(function), *args, **kwargs)


_WRITE_THEIR_FIRST = {np.copyto, np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal}


def _stopped(x: Array) -> Array:
    result = Array.new(stop_gradient(x.read()))
    result.cell.link(x.cell, Link(overlaps=True))
    return result


def _restore(array: Any, stops_gradient: bool) -> Tensor:
    tensor = constant_tensor(array)
    tensor.stop_gradient = stops_gradient
    return tensor


def _resolve(function: Any) -> Rule | None:
    """Our functions on tensors work on traced ones as they are."""
    is_ours = str(getattr(function, "__module__", "")).startswith("ssagraph.tensor.") and not isinstance(
        function, type
    )
    return Rule(function.__name__, function) if is_ours else None


RESOLVERS.insert(0, _resolve)

"""`Variable`: a tensor that stands for one value of a Program."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

from ssagraph.ir import Value
from ssagraph.library.numpy.operator_ufuncs import BINARY
from ssagraph.trace.arrays.handles import Array

from ..dynamic.cells import EagerCell
from ..tensor.core import Tensor
from ..tensor.indexing import with_item
from ..tensor.shapes import numel
from ..tensor.typing import TensorLike

if TYPE_CHECKING:
    from .graph import Graph


class Variable(Tensor):
    """An immutable symbolic tensor: it has a shape and a dtype, and a value only in a run."""

    name: str
    # Whether `stop_gradient` was set, and not only inherited from its operands.
    is_barrier = False

    def __init__(self, graph: Graph, handle: Array, value: Value, name: str, *, stops: bool) -> None:
        self.graph = graph
        self.handle = handle
        self.value = value
        self.name = name
        self._stops = stops

    @property
    def shape(self) -> list[Any]:
        """With -1 for a size that only a run knows."""
        return [-1 if isinstance(size, Value) else size for size in self.handle.sizes]

    @property
    def size(self) -> Any:
        return numel(self) if -1 in self.shape else super().size

    @property
    def stop_gradient(self) -> bool:
        return self._stops

    @stop_gradient.setter
    def stop_gradient(self, stops: bool) -> None:
        self._stops = self.is_barrier = stops

    def __len__(self) -> int:
        return (
            self._no_value("len() of an axis of unknown size")
            if self.shape[:1] == [-1]
            else super().__len__()
        )

    def __repr__(self) -> str:
        head = f"var {self.name} : shape{tuple(self.shape)}.dtype({self.dtype})"
        return f"{head}.stop_gradient({self.stop_gradient})"

    def numpy(self) -> NoReturn:
        self._no_value("numpy()")

    def item(self) -> NoReturn:
        self._no_value("item()")

    def signature(self) -> NoReturn:
        self._no_value("passing it to a compiled function")

    def operand_handle(self) -> Array:
        raise RuntimeError(f"{self.name} is a Variable of a Program, and can be used only in static mode")

    def _cell(self, use: str) -> NoReturn:
        raise RuntimeError(
            f"{use} belongs to dynamic mode. In static mode, use append_backward or gradients."
        )

    def _known(self, use: str) -> NoReturn:
        self._no_value(use)

    def _no_value(self, use: str) -> NoReturn:
        raise RuntimeError(f"{use} needs the value of {self.name}, which only Executor.run gives")


class LiveVariable(Variable):
    """Stands for a dynamic-mode tensor, such as a parameter, which may be frozen or thawed at any time."""

    def __init__(self, graph: Graph, handle: Array, value: Value, name: str, cell: EagerCell) -> None:
        super().__init__(graph, handle, value, name, stops=False)
        self._source = cell

    @property
    def stop_gradient(self) -> bool:
        return not self._source.needs_gradient

    @stop_gradient.setter
    def stop_gradient(self, stops: bool) -> None:
        if stops:
            self._source.stop_gradient()
        elif self.dtype.kind in "fc":
            self._source.start_gradient()


# `x += 1` makes a new Variable, as it makes a new int.
for _name in BINARY:
    setattr(Variable, f"__i{_name}__", getattr(Tensor, f"__{_name}__"))


def setitem(x: Tensor, indices: object, value: TensorLike) -> Tensor:
    """A new Variable that is `x` after `x[indices] = value`. `x` stays as it was."""
    return with_item(x, indices, value)

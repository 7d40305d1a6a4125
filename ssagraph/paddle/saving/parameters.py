"""Stores and restores Tensors, and rebuilds the Layer that held them."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from ssagraph.api.saving.archive import BadFile
from ssagraph.api.saving.nodes import Node
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.objects.typing import NDArray

from ..dynamic.cells import EagerCell
from ..nn.layer import Layer
from ..tensor.core import Tensor, constant_tensor


class _TensorFormat:
    tensor = Tensor

    def store(self, cell: Cell) -> tuple[Node, NDArray]:
        assert isinstance(cell, EagerCell)
        settings = {"trainable": cell.needs_gradient, "parameter": cell.is_parameter}
        return settings, np.asarray(cell.read().data, order="C")

    def restore(self, entry: Node, array: NDArray) -> Tensor:
        tensor = constant_tensor(array.copy())
        tensor.name = entry["name"]
        tensor.is_parameter = tensor._cell("a parameter").is_parameter = entry["parameter"]
        tensor.stop_gradient = not entry["trainable"]
        return tensor


TENSORS = _TensorFormat()


def layer_of(forward: Callable[..., object], parameters: Iterable[Tensor]) -> Layer:
    """A Layer whose parameters have the dotted names that they had."""
    root = Layer()
    for parameter in parameters:
        if name := parameter.name:
            layer, (*path, last) = root, name.split(".")
            for part in path:
                layer = vars(layer).setdefault(part, Layer())
                if not isinstance(layer, Layer):
                    raise BadFile(f"it is damaged: {name!r} lies inside another parameter")
            vars(layer)[last] = parameter
    vars(root)["forward"] = forward
    return root

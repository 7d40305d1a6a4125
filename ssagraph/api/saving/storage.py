"""The arrays that are saved along with programs."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from ssagraph.ir import Operand, Region, Value
from ssagraph.ops.shapes import constant
from ssagraph.paddle.dynamic.cells import EagerCell
from ssagraph.paddle.tensor.core import Tensor, constant_tensor

from .archive import Contents
from .nodes import Node


class Storage:
    """Numbers the arrays, each once however many programs use it."""

    def __init__(self) -> None:
        self.entries: list[Node] = []
        self.arrays: list[np.ndarray[Any, Any]] = []
        # By id, with the thing itself so that its id stays its own.
        self._numbers: dict[Hashable, tuple[int, object]] = {}

    def add(self, thing: Any) -> int:
        """For an input of a program: an array, a number, or the cell of a Tensor."""
        if isinstance(thing, EagerCell):
            return self.add_tensor(thing, None)
        return self._add(thing, thing, {"kind": "array" if isinstance(thing, np.ndarray) else "constant"})

    def add_tensor(self, cell: EagerCell, name: str | None) -> int:
        entry = {"name": name, "trainable": cell.needs_gradient, "parameter": cell.is_parameter}
        return self._add(cell, cell.read().data, {"kind": "tensor", **entry})

    def lift_constants(self, body: Region) -> list[list[int]]:
        """Turn each constant into a parameter, in place. Returns their positions and their numbers."""
        stored = []
        for region in body.tree():
            for operation in region.operations:
                if operation.kind is constant:
                    array = operation.attrs["value"]
                    stored.append([len(body.params), self._add(array, array, {"kind": "constant"})])
                    body.params.append(operation.result)
            region.operations = [
                operation for operation in region.operations if operation.kind is not constant
            ]
        return stored

    def _add(self, owner: object, data: Any, entry: Node) -> int:
        key = id(owner), entry["kind"]
        if key not in self._numbers:
            self._numbers[key] = len(self.arrays), owner
            self.entries.append(entry)
            self.arrays.append(np.asarray(data, order="C"))
        return self._numbers[key][0]


def restore_state(contents: Contents) -> dict[int, Any]:
    """By number: an array or a Tensor for each saved array that may change."""
    state = {}
    for number, (entry, array) in enumerate(zip(contents.manifest["arrays"], contents.arrays, strict=True)):
        if entry["kind"] != "constant":
            state[number] = _tensor(entry, array) if entry["kind"] == "tensor" else array
    return state


def with_state(contents: Contents, state: dict[int, Any]) -> Contents:
    """The inverse of `restore_state`."""
    entries, arrays = list(contents.manifest["arrays"]), list(contents.arrays)
    for number, x in state.items():
        if isinstance(x, Tensor):
            entries[number] = entries[number] | {"trainable": not x.stop_gradient}
        arrays[number] = x.numpy() if isinstance(x, Tensor) else x
    return Contents(contents.manifest | {"arrays": entries}, contents.texts, arrays)


def restore_constant(param: Value, array: np.ndarray[Any, Any]) -> Operand:
    return constant(value=array) if array.shape else param.type.scalar(array[()])


def _tensor(entry: Node, array: np.ndarray[Any, Any]) -> Tensor:
    tensor = constant_tensor(array.copy())
    tensor.name = entry["name"]
    tensor.is_parameter = tensor._cell("a parameter").is_parameter = entry["parameter"]
    tensor.stop_gradient = not entry["trainable"]
    return tensor

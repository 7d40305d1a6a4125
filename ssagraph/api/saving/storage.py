"""The arrays that are saved along with programs."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Protocol, TypeAlias

import numpy as np

from ssagraph.ir import Operand, Region, Value
from ssagraph.ops.shapes import constant
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Boxed
from ssagraph.trace.objects.typing import NDArray

from .archive import Contents
from .nodes import Node

# By number: an array or a tensor for each saved array that may change.
State: TypeAlias = dict[int, NDArray | Boxed]


class TensorFormat(Protocol):
    """How a framework's tensors are kept in a file."""

    @property
    def tensor(self) -> type[Boxed]: ...

    def store(self, cell: Cell) -> tuple[Node, NDArray]:
        """The settings and the contents of the tensor that owns `cell`."""

    def restore(self, entry: Node, array: NDArray) -> Boxed: ...


class Storage:
    """Numbers the arrays, each once however many programs use it."""

    def __init__(self, tensors: TensorFormat) -> None:
        self._tensors = tensors
        self.entries: list[Node] = []
        self.arrays: list[NDArray] = []
        # By id, with the thing itself so that its id stays its own.
        self._numbers: dict[Hashable, tuple[int, object]] = {}

    def add(self, thing: object) -> int:
        """For an input of a program: an array, a number, or the cell of a Tensor."""
        if isinstance(thing, Cell):
            return self.add_tensor(thing, None)
        return self._add(thing, thing, {"kind": "array" if isinstance(thing, np.ndarray) else "constant"})

    def add_tensor(self, cell: Cell, name: str | None) -> int:
        entry, array = self._tensors.store(cell)
        return self._add(cell, array, {"kind": "tensor", "name": name, **entry})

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

    def _add(self, owner: object, data: object, entry: Node) -> int:
        key = id(owner), entry["kind"]
        if key not in self._numbers:
            self._numbers[key] = len(self.arrays), owner
            self.entries.append(entry)
            self.arrays.append(np.asarray(data, order="C"))
        return self._numbers[key][0]


def restore_state(contents: Contents, tensors: TensorFormat) -> State:
    pairs = zip(contents.manifest["arrays"], contents.arrays, strict=True)
    return {
        number: tensors.restore(entry, array) if entry["kind"] == "tensor" else array
        for number, (entry, array) in enumerate(pairs)
        if entry["kind"] != "constant"
    }


def with_state(contents: Contents, state: State, tensors: TensorFormat) -> Contents:
    """The inverse of `restore_state`."""
    entries, arrays = list(contents.manifest["arrays"]), list(contents.arrays)
    for number, x in state.items():
        if isinstance(x, Boxed):
            entry, arrays[number] = tensors.store(x.handle.cell)
            entries[number] = entries[number] | entry
        else:
            arrays[number] = x
    return Contents(contents.manifest | {"arrays": entries}, contents.texts, arrays)


def restore_constant(param: Value, array: NDArray) -> Operand:
    return constant(value=array) if array.shape else param.type.scalar(array[()])

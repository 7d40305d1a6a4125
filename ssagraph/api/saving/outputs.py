"""Describes what a traced function returns and writes, in terms of the outputs of its program."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Span, Value, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, Boxed, Choice, Scalar
from ssagraph.trace.arrays.views import Window
from ssagraph.trace.boundary.results import refuse_overlap
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import python_type
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.values.parts import items_of, kind_of

from .nodes import Node, container_node

PLAIN = "arrays, numbers, strings and None, in tuples, lists, dicts, named tuples and dataclasses"


class Outputs:
    def __init__(
        self, outputs: list[Operand], inputs: dict[Cell, Value], params: list[Value], fixes_layout: bool
    ) -> None:
        self._outputs = outputs
        self._inputs = {cell: (param, params.index(param)) for cell, param in inputs.items()}
        self._fixes_layout = fixes_layout
        self._bases = {cell: {"input": position} for cell, (_, position) in self._inputs.items()}

    def written(self) -> list[list[int]]:
        return [
            [position, self._output(cell.read())]
            for cell, (param, position) in self._inputs.items()
            if cell.read() is not param
        ]

    def node(self, thing: object) -> Node:
        if isinstance(thing, Array):
            return self._array(thing)
        if isinstance(thing, Boxed):
            return {"tensor": self._array(thing.handle)}
        if isinstance(thing, Choice):
            return self._cases(thing.tag, {tag: self.node(case) for tag, case in thing.cases().items()})
        if isinstance(thing, Scalar):
            output, types = self._output(thing.read()), sorted(thing.types, key=str)
            cases = {SCALAR_TYPES.index(type_): {"number": output, "type": str(type_)} for type_ in types}
            return self._cases(thing.tag, cases)
        if thing is None or type(thing) in (bool, int, str):
            return {"constant": thing}
        if is_literal(thing):
            return {"number": self._output(thing), "type": str(type_of(thing))}
        if (items := fields_in_trace(thing)) is None:
            _refuse_result(thing)
        return container_node(kind_of(thing), {key: self.node(item) for key, item in items.items()})

    def _cases(self, tag: Operand, cases: dict[int, Node]) -> Node:
        (_, node), *others = cases.items()
        for value, case in others:
            node = self._choice(ew.equal(tag, value), case, node)
        return node

    def _choice(self, test: Operand, then: Node, otherwise: Node) -> Node:
        if not isinstance(test, Value):
            return then if test else otherwise
        return {"if": self._output(test), "then": then, "else": otherwise}

    def _array(self, array: Array) -> Node:
        base, writable = self._base(array.cell), array.writable is not False
        if array.is_whole and writable:
            return base
        windows = [] if array.is_whole else list(map(self._window, array.view.stages))
        return {"view": base, "windows": windows, "part": array.view.part, "writable": writable}

    def _base(self, cell: Cell) -> Node:
        """A new array, unless the data makes it one that is known already."""
        if cell in self._bases:
            return self._bases[cell]
        node: Node = {"array": self._output(cell.read()), "order": _order(cell)}
        for base, view, holds in cell.anchors:
            node = self._choice(holds, self._array(Array(base, view)), node)
        for other, link in cell.peers.items():
            if other in self._bases:
                if link.overlaps is not False and not self._fixes_layout:
                    raise CompileError(
                        "whether a result is a view depends on the layout of an argument", "Return a copy."
                    )
                refuse_overlap(link)
                node = self._choice(link.same, self._bases[other], node)
        self._bases[cell] = node
        return node

    def _window(self, window: Window) -> Node:
        def numbers(x: Operand) -> object:
            if isinstance(x, (tuple, Span)):
                return list(map(numbers, x))
            return {"number": self._output(x)} if isinstance(x, Value) else int(x)

        pairs = zip(window.axes, window.shape, strict=True)
        axes = [[numbers(size)] if axis is None else axis for axis, size in pairs]
        return {"source": numbers(window.source), "index": numbers(window.entries), "axes": axes}

    def _output(self, operand: Operand) -> int:
        self._outputs.append(operand)
        return len(self._outputs) - 1


def fields_in_trace(thing: object) -> dict[Hashable, object] | None:
    """The items of a container, or the fields of a dataclass."""
    if not isinstance(thing, Instance):
        return None if isinstance(thing, Boxed) else items_of(thing)
    if not dataclasses.is_dataclass(thing.kind):
        return None
    return {field.name: attr(thing, field.name) for field in dataclasses.fields(thing.kind)}


def _order(cell: Cell) -> list[int] | None:
    """The axes from slowest to fastest, if that is known."""
    if cell.strides is None:
        return None
    order = layout.memory_order(cell.type.shape, cell.strides)
    everything = list(range(cell.type.rank))
    return (
        everything if order == sorted(order) else [axis for axis in everything if axis not in order] + order
    )


def _refuse_result(thing: object) -> NoReturn:
    kind = python_type(thing).__name__
    what = f"{kind} whose length only a run knows" if hasattr(type(thing), "as_array") else kind
    raise CompileError(f"a saved function cannot return a {what}", f"Return {PLAIN}.")

"""From what a traced function returns to the program's outputs, and on each call back again."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Region, Value, is_literal, map_values, values_in
from ssagraph.ops.checks import check
from ssagraph.ops.elementwise import logical_not
from ssagraph.ops.pointwise import cast

from . import layout
from .cells import Cell
from .forms import Absent, items_of, rebuild
from .guards import BY_VALUE, is_constant
from .handles import SCALAR_TYPES, Array, Scalar
from .standins import Instance
from .views import Window


class Run(NamedTuple):
    """One call: what the guards read, the program's inputs among that, and its outputs."""

    reads: list[Any]
    inputs: list[Any]
    outputs: list[Any]


Maker: TypeAlias = Callable[[Run], Any]


class Exporter:
    def __init__(self, body: Region, input_cells: Mapping[Cell, Value]) -> None:
        self._body = body
        self._positions: dict[Value, int] = {}
        self._bases = {cell: _input(body.params.index(param)) for cell, param in input_cells.items()}

    def output(self, operand: Operand) -> int:
        """Make `operand` a new result of the program. Returns its position."""
        self._body.results.append(operand)
        return len(self._body.results) - 1

    def maker(self, thing: Any) -> Maker:
        """A function that builds, from a run, what `thing` stands for."""
        if isinstance(thing, Array):
            return self._array(thing)
        if isinstance(thing, Scalar):
            value, tag = self._scalar(thing.read()), self._scalar(thing.tag)
            return (lambda run: cast.run(value(run), to=SCALAR_TYPES[tag(run)])) if thing.is_mixed else value
        if isinstance(thing, Instance):
            return self._instance(thing)
        if (items := items_of(thing)) is not None:
            kind, makers = type(thing), {key: self.maker(item) for key, item in items.items()}
            return lambda run: rebuild(kind, {key: make(run) for key, make in makers.items()})
        if isinstance(thing, slice):
            bounds = self.maker((thing.start, thing.stop, thing.step))
            return lambda run: slice(*bounds(run))
        if not (is_literal(thing) or type(thing) in BY_VALUE or is_constant(thing)):
            raise CompileError(
                f"a compiled function cannot return a {type(thing).__name__}",
                "Return arrays and numbers, or tuples, lists and dicts of them.",
            )
        return lambda run: None if thing is Absent.UNSET else copy.copy(thing)

    def _scalar(self, operand: Operand) -> Maker:
        if not isinstance(operand, Value):
            return lambda run: operand
        if operand not in self._positions:
            self._positions[operand] = self.output(operand)
        position = self._positions[operand]
        return lambda run: run.outputs[position]

    def _instance(self, instance: Instance) -> Maker:
        read, makers = instance.read, {name: self.maker(value) for name, value in instance.attributes.items()}

        def make(run: Run) -> Any:
            result = copy.copy(run.reads[read]) if makers else run.reads[read]
            for name, make_attribute in makers.items():
                object.__setattr__(result, name, make_attribute(run))
            return result

        return make

    def _array(self, array: Array) -> Maker:
        base = self._base(array.cell)
        if array.is_whole:
            return base
        view, writable = array.view, array.writable
        sizes = {value: self._scalar(value) for value in values_in([tuple(window) for window in view.stages])}

        def make(run: Run) -> Any:
            result = base(run)
            for window in view.stages:
                result = Window(*map_values(lambda value: sizes[value](run), tuple(window))).view_of(result)
            result = getattr(result, view.part) if view.part else result
            result.flags.writeable &= writable is not False
            return result

        return make

    def _base(self, cell: Cell) -> Maker:
        """The whole array of a cell. Results that share a cell share its memory, as do results and inputs."""
        if cell not in self._bases:
            links = {other: link for other, link in cell.links.items() if other in self._bases}
            for link in links.values():
                cause = (
                    "a result may share part of its memory with an input or another result. Return a copy."
                )
                check(logical_not(link.overlaps), error=CompileError(cause))
            candidates = [(self._scalar(link.same), self._bases[other]) for other, link in links.items()]
            position, order = self.output(cell.read()), _unusual_order(cell)

            def make(run: Run) -> Any:
                for is_same, other in candidates:
                    if is_same(run):
                        return other(run)
                array = np.asarray(run.outputs[position])
                if order:
                    array = np.ascontiguousarray(array.transpose(order)).transpose(np.argsort(order))
                run.outputs[position] = array
                return array

            self._bases[cell] = make
        return self._bases[cell]


def _input(position: int) -> Maker:
    return lambda run: run.inputs[position]


def _unusual_order(cell: Cell) -> list[int] | None:
    """The order in which NumPy would hold the axes in memory, unless it is C's."""
    shape = cell.type.shape
    if cell.strides is None or layout.is_contiguous(shape, cell.strides):
        return None
    order = layout.memory_order(shape, cell.strides)
    return [axis for axis in range(len(shape)) if axis not in order] + order

"""The IR behind a Program, which only ever grows."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

from ssagraph.dynamic.cells import EagerCell
from ssagraph.errors import Location
from ssagraph.ir import INT, Builder, Operand, Type, Value, building
from ssagraph.ops.markers import label, stop_gradient
from ssagraph.tensor.core import Tensor, map_arrays, unboxed_all
from ssagraph.trace.handles import Array

from .variable import Variable

_LONGEST_AXIS = 2**48


class Graph:
    """Each parameter of its region is fed, or is a size of what is fed, a live tensor, or a random draw."""

    def __init__(self) -> None:
        self._builder = Builder(_callers_line)
        self.region = self._builder.scope.region
        self.variables: dict[str, Variable] = {}
        self.feeds: dict[str, Value] = {}
        self.draws: dict[Value, Callable[[], Any]] = {}
        # The dynamic-mode tensors that it reads, parameters among them: each with its input and its variable.
        self.tensors: dict[EagerCell, tuple[Value, Variable]] = {}
        self.parameters: dict[Tensor, Variable] = {}

    @contextmanager
    def building(self) -> Iterator[None]:
        with building(self._builder):
            yield

    def emit(self, rule: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        used: list[Variable] = []

        def unbox(tensor: Tensor) -> Array:
            used.append(self.variable_of(tensor))
            # A cell of its own, so that not even a rule that writes can change the variable.
            return Array.new(used[-1].value)

        with self.building():
            handles = unboxed_all(list(args), unbox)
            result = rule(*handles, **{key: unboxed_all(x, unbox) for key, x in kwargs.items()})
            stops = all(variable.stop_gradient for variable in used)
            return map_arrays(lambda array: self.define(array.read(), stops=stops), result)

    def define(self, operand: Operand, name: str | None = None, *, stops: bool) -> Variable:
        """A new variable. Its marker keeps it apart from every other that has the same value."""
        if name in self.variables:
            raise ValueError(f"this program has a variable named {name!r} already")
        stops = stops or bool(
            isinstance(operand, Value) and operand.operation and operand.operation.kind is stop_gradient
        )
        with self.building():
            value = label(operand)
            value.name = name = name or f"tmp_{len(self.variables)}"
            self.variables[name] = Variable(self, Array.new(value), value, name, stops=stops)
        return self.variables[name]

    def feed(self, name: str, dtype: Any, shape: Sequence[int | None]) -> Variable:
        sizes = [self._input(INT, "n") if size is None else size for size in shape]
        for size in sizes:
            if isinstance(size, Value):
                size.limit = _LONGEST_AXIS
        param = self._input(Type(dtype, tuple(sizes)), name)
        variable = self.define(param, name, stops=True)
        self.feeds[name] = param
        return variable

    def draw(self, sample: Callable[[], Any], type_: Type) -> Variable:
        param = self._input(type_, "random")
        self.draws[param] = sample
        return self.define(param, stops=True)

    def variable_of(self, tensor: Tensor) -> Variable:
        if isinstance(tensor, Variable):
            if tensor.graph is not self:
                raise ValueError(
                    f"{tensor.name} belongs to another Program; use it inside that one's program_guard"
                )
            return tensor
        cell = tensor.handle.cell
        assert isinstance(cell, EagerCell)
        if cell not in self.tensors:
            name = tensor.name if tensor.handle.is_whole and tensor.name not in self.variables else None
            param = self._input(cell.type, name)
            self.tensors[cell] = param, self.define(param, name, stops=not cell.needs_gradient)
        variable = self.tensors[cell][1]
        if tensor.is_parameter:
            self.parameters[tensor] = variable
        if tensor.handle.is_whole:
            return variable
        with self.building():
            return self.define(tensor.handle.view.read(variable.value), stops=variable.stop_gradient)

    def _input(self, type_: Type, name: str | None) -> Value:
        self.region.params.append(Value(type_, name))
        return self.region.params[-1]


def _callers_line() -> Location | None:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in (
        "ssagraph",
        "numpy",
        "contextlib",
    ):
        frame = frame.f_back
    return frame and Location(frame.f_code.co_filename, frame.f_lineno)

"""The IR behind a Program, which only ever grows."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from types import FrameType

from ssagraph.analysis.dataflow import reachable
from ssagraph.errors import Location
from ssagraph.ir import INT, Builder, Operand, Operation, Region, Scope, Type, Value, building
from ssagraph.ops.definition import made_by
from ssagraph.ops.markers import label, stop_gradient
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.boundary.inputs import LONGEST_AXIS
from ssagraph.trace.objects.typing import DType, NDArray

from ..dynamic.cells import EagerCell
from ..dynamic.tape import RECORDING
from ..tensor.core import Tensor, map_arrays, unboxed_all
from .variable import LiveVariable, Variable


class Graph:
    """The operations of a Program. Its inputs are feeds and their sizes, live tensors, and random draws."""

    def __init__(self) -> None:
        self._builder = Builder(_callers_line)
        self.region = self._builder.scope.region
        self.variables: dict[str, Variable] = {}
        self.feeds: dict[str, Value] = {}
        self.draws: dict[Value, Callable[[], NDArray]] = {}
        # The dynamic-mode tensors that it reads, parameters among them: each with its input and its variable.
        self.tensors: dict[EagerCell, tuple[Value, Variable]] = {}
        self.parameters: dict[Tensor, Variable] = {}
        # For each variable: those that it was made from, and the operations that were added with it.
        self._sources: dict[Value, Sequence[Value]] = {}
        self._added: dict[Value, list[Operation]] = {}
        # For a variable that was overwritten: what it means now.
        self._successors: dict[Value, Variable] = {}
        self._top = self._builder.scope
        # For each open branch or loop: the variables that it has read.
        self._reads: tuple[list[Variable], ...] = ()

    def __contains__(self, variable: Variable) -> bool:
        return variable.value in self._sources

    def fork(self) -> Graph:
        """A graph with the same variables, which grows on its own from here."""
        twin = copy.copy(self)
        vars(twin).update({name: dict(table) for name, table in vars(self).items() if type(table) is dict})
        twin._builder = Builder(_callers_line)
        twin.region = Region(list(self.region.params), list(self.region.operations))
        twin._top = twin._builder.scope
        twin._top.region = twin.region
        return twin

    @contextmanager
    def adding(self, sources: Sequence[Variable]) -> Iterator[None]:
        """Emit operations. Variables defined meanwhile rely on their checks, and on those of `sources`."""
        operations = self._builder.scope.region.operations
        start = len(operations)
        with building(self._builder):
            yield
        added = operations[start:]
        for value in (result for operation in added for result in operation.results):
            if value in self._sources and value not in self._added:
                self._sources[value], self._added[value] = [source.value for source in sources], added

    @contextmanager
    def block(self, scope: Scope, used: list[Variable]) -> Iterator[None]:
        """Let the user's code add to a branch or a loop. `used` gains the variables that it reads.

        The variables that it makes end with it.
        """
        self._reads += (used,)
        try:
            with self._builder.inside(scope), building(None):
                yield
        finally:
            self._reads = self._reads[:-1]
            inner = {result for operation in scope.region.operations for result in operation.results}
            for name, variable in list(self.variables.items()):
                if variable.value in inner:
                    if variable.is_barrier and (marker := variable.value.operation):
                        marker.mutate(stop_gradient)
                    del self.variables[name]
            for value in inner:
                self._sources.pop(value, None)
            used[:] = [variable for variable in used if variable in self]

    def overwrite(self, tensor: Tensor, successor: Variable) -> None:
        """Let a variable, and its name, mean `successor` from now on. Earlier operations keep the old one."""
        if not isinstance(tensor, Variable):
            return tensor.require_writable()
        old = self.variable_of(tensor)
        if old.value.operation not in self._builder.scope.region.operations:
            raise RuntimeError(
                f"{old.name} cannot be changed in a branch or a loop that it was made outside of. "
                "Pass it in loop_vars, or return its new value."
            )
        self._successors[old.value] = successor
        for name in [name for name, variable in self.variables.items() if variable is old]:
            self.variables[name], self.variables[f"{name}@{len(self._successors)}"] = successor, old

    def added_for(self, values: Sequence[Value]) -> set[Operation]:
        """The operations that came with these variables and with all that they were made from."""
        batches = {id(self._added[value]): self._added[value] for value in reachable(values, self._sources)}
        return {operation for batch in batches.values() for operation in batch}

    def rely_on_everything(self) -> None:
        """Let each variable so far rely on every check, for when it is not known which came with it."""
        everything = list(self.region.operations)
        self._added = dict.fromkeys(self._sources, everything)

    def emit(
        self, rule: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object:
        used: list[Variable] = []
        handles: list[Array] = []

        def unbox(tensor: Tensor) -> Array:
            used.append(self.variable_of(tensor))
            # A cell of its own, so that not even a rule that writes can change the variable.
            handles.append(Array.new(used[-1].value))
            return handles[-1]

        with self.adding(used):
            result = rule(
                *unboxed_all(list(args), unbox), **{k: unboxed_all(x, unbox) for k, x in kwargs.items()}
            )
            result = map_arrays(lambda array: self.define_from(used, array.read()), result)
        for variable, handle in zip(used, handles, strict=True):
            if handle.cell.is_written:
                variable.require_writable()
        return result

    def define_from(self, sources: Sequence[Variable], operand: Operand) -> Variable:
        """A new variable for what an operation made of `sources`."""
        operand = operand if RECORDING.get() else stop_gradient(operand)
        return self.define(operand, stops=all(variable.stop_gradient for variable in sources))

    def define(self, operand: Operand, name: str | None = None, *, stops: bool) -> Variable:
        """A new variable. Call it while `adding`."""
        stops = stops or bool(made_by(operand, stop_gradient))
        value, name = self._labelled(operand, name)
        self.variables[name] = Variable(self, Array.new(value), value, name, stops=stops)
        return self.variables[name]

    def feed(self, name: str, dtype: DType, shape: Sequence[int | None]) -> Variable:
        sizes = [self._input(INT, "n") if size is None else size for size in shape]
        for size in sizes:
            if isinstance(size, Value):
                size.limit = LONGEST_AXIS
        param = self._input(Type(dtype, tuple(sizes)), name)
        with self._builder.inside(self._top), self.adding([]):
            variable = self.define(param, name, stops=True)
        self.feeds[name] = param
        return variable

    def draw(self, sample: Callable[[], NDArray], type_: Type) -> Variable:
        if any(scope.is_loop for scope in self._builder.scope.outward()):
            raise RuntimeError(
                "a Program cannot draw random numbers in a loop. Draw them all before it, or use to_static."
            )
        param = self._input(type_, "random")
        self.draws[param] = sample
        with self.adding([]):
            return self.define(param, stops=True)

    def variable_of(self, tensor: Tensor) -> Variable:
        variable = self._variable_of(tensor)
        for used in self._reads:
            used.append(variable)
        return variable

    def _variable_of(self, tensor: Tensor) -> Variable:
        if isinstance(tensor, Variable):
            while tensor.value in self._successors:
                tensor = self._successors[tensor.value]
            if tensor not in self and tensor.graph is self:
                raise ValueError(f"{tensor.name} was made in a branch or a loop; return it from there")
            if tensor not in self:
                raise ValueError(
                    f"{tensor.name} belongs to another Program; use it inside that one's program_guard"
                )
            return tensor
        cell = tensor.handle.cell
        assert isinstance(cell, EagerCell)
        if cell not in self.tensors:
            name = tensor.name if tensor.handle.is_whole and tensor.name not in self.variables else None
            param = self._input(cell.type, name)
            with self._builder.inside(self._top), self.adding([]):
                value, name = self._labelled(param, name)
                self.variables[name] = LiveVariable(self, Array.new(value), value, name, cell)
            self.tensors[cell] = param, self.variables[name]
        variable = self.tensors[cell][1]
        if tensor.is_parameter:
            self.parameters[tensor] = variable
        if tensor.handle.is_whole:
            return variable
        with self.adding([variable]):
            return self.define(tensor.handle.view.read(variable.value), stops=variable.stop_gradient)

    def _labelled(self, operand: Operand, name: str | None) -> tuple[Value, str]:
        """The marker keeps a variable apart from every other that has the same value."""
        if name in self.variables:
            raise ValueError(f"this program has a variable named {name!r} already")
        value = label(operand)
        candidates = (f"tmp_{number}" for number in count(len(self.variables)))
        value.name = name = name or next(one for one in candidates if one not in self.variables)
        self._sources[value] = ()
        return value, name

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

"""Saves and restores the Programs of static mode."""

from __future__ import annotations

from collections.abc import Mapping

from ssagraph import ir
from ssagraph.api.saving.archive import BadFile, Contents
from ssagraph.api.saving.manifest import Saved
from ssagraph.api.saving.nodes import Node
from ssagraph.api.saving.operations import require_storable
from ssagraph.api.saving.storage import Storage, restore_constant
from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Operation, Region, Value
from ssagraph.ops.markers import MarkerOperation
from ssagraph.transforms.rewrite import Rewriter
from ssagraph.transforms.safety import Checked, require_shape

from ..static.graph import Graph
from ..static.program import Program
from ..static.variable import LiveVariable, Variable
from ..tensor.core import Tensor
from .parameters import TENSORS


def contents_of_program(program: Program) -> Contents:
    """The results of the saved IR are all the variables."""
    graph, storage = program._graph, Storage(TENSORS)
    if graph.draws:
        raise CompileError("a Program that draws random numbers cannot be saved", "Feed it the numbers.")
    for tensor in program._updates:
        graph.variable_of(tensor)
    variables = program.list_vars()
    position, params = {variable: k for k, variable in enumerate(variables)}, graph.region.params
    numbers = {cell: storage.add_tensor(cell, variable.name) for cell, (_, variable) in graph.tensors.items()}
    body = Rewriter().rebuild(Region(params, graph.region.operations, [x.value for x in variables]))
    saved = ir.Program("main", body)
    require_storable(saved)
    stored = [[params.index(param), numbers[cell]] for cell, (param, _) in graph.tensors.items()]
    entry = {
        "variables": [
            {"name": x.name, "stop_gradient": x.stop_gradient, "barrier": x.is_barrier} for x in variables
        ],
        "names": {name: position[x] for name, x in graph.variables.items() if name != x.name},
        "feeds": [params.index(param) for param in graph.feeds.values()],
        "stored": stored + storage.lift_constants(body),
        "updates": [
            [storage.add(tensor.handle.cell), position[variable]]
            for tensor, variable in program._updates.items()
        ],
    }
    return Contents(
        {"kind": "program", "programs": [entry], "arrays": storage.entries}, [str(saved)], storage.arrays
    )


def restore_program(saved: Saved, state: Mapping[int, Tensor]) -> Program:
    (entry, *_), body = saved.manifest["programs"], saved.programs[0].body
    program = Program()
    graph = program._graph
    described = dict(zip(body.results, entry["variables"], strict=True))
    restoring = _Restoring(graph, described)
    labels = {x.operation.x: x for x in reversed(body.results)}
    try:
        with graph.adding([]):
            for position in entry["feeds"]:
                param = body.params[position]
                shape = [None if isinstance(size, Value) else size for size in param.type.shape]
                require_shape(tuple(size for size in shape if size is not None))
                variable = graph.feed(described[labels[param]]["name"], param.type.dtype, shape)
                restoring.adopt(param, labels[param], variable)
            for position, number in entry["stored"]:
                param = body.params[position]
                if number in state:
                    restoring.adopt(param, labels[param], graph.variable_of(state[number]))
                else:
                    restoring.define(param, restore_constant(param, saved.contents.arrays[number]))
            restoring.inline(body)
    except ValueError as error:
        raise BadFile(f"it is damaged: {error}") from None
    graph.rely_on_everything()
    variables = [restoring.variables[result] for result in body.results]
    for variable, node in zip(variables, entry["variables"], strict=True):
        if not isinstance(variable, LiveVariable):
            variable.stop_gradient, variable.is_barrier = node["stop_gradient"], node["barrier"]
    graph.variables.update({name: variables[position] for name, position in entry["names"].items()})
    program.add_updates({state[number]: variables[position] for number, position in entry["updates"]})
    return program


class _Restoring(Checked):
    """Makes a variable of each label that the manifest describes."""

    def __init__(self, graph: Graph, described: dict[Value, Node]) -> None:
        super().__init__()
        self._graph = graph
        self._described = described
        self.variables: dict[Value, Variable] = {}

    def adopt(self, param: Value, label: Value, variable: Variable) -> None:
        """Let an input be a variable that the graph has made."""
        self.variables[label] = variable
        self.define(param, variable.value)
        for saved, size in zip(param.type.shape, variable.value.type.shape, strict=True):
            if isinstance(saved, Value):
                if saved in self.replacements:
                    raise ValueError("two inputs share a size")
                self.define(saved, size)

    def emit(self, operation: Operation) -> list[Operand]:
        if not isinstance(operation, MarkerOperation) or (label := operation.result) not in self._described:
            return super().emit(operation)
        if label not in self.variables:
            name = self._described[label]["name"]
            self.variables[label] = self._graph.define(self.get(operation.x), name, stops=False)
        return [self.variables[label].value]

"""Traces one kind of call into a program, and a description of its arguments and its result."""

from __future__ import annotations

import dataclasses
import inspect
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Program, Region, Span, Value, is_literal, type_of
from ssagraph.ir.references import name_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import blame_operation, certain_error, raise_
from ssagraph.ops.foreign import foreign_effect
from ssagraph.passes.simplify import remove_dead_code
from ssagraph.tensor.core import Tensor
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, Boxed, Choice, Scalar
from ssagraph.trace.arrays.views import Window
from ssagraph.trace.boundary.inputs import LONGEST_AXIS
from ssagraph.trace.boundary.outlines import Blank, Constant, Outline, Record
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.boundary.results import refuse_overlap
from ssagraph.trace.boundary.variation import Variation
from ssagraph.trace.flow.failures import attempt, throw
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call, python_type
from ssagraph.trace.objects.places import Items, Place
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.rules import Rule
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.tracer import Invocation, trace_call
from ssagraph.trace.values.forms import Absent, contents_of, items_of, kind_of, rebuild

from .manifest import Node, constant_node

_PLAIN = "arrays, numbers, strings and None, in tuples, lists, dicts, named tuples and dataclasses"


@dataclasses.dataclass
class Exported:
    program: Program
    entry: Node
    # By the position of a parameter: what the function captured for it.
    captured: dict[int, Any]


def export(
    callee: Any, name: str, signature: inspect.Signature, arguments: Record, *, fixes_layout: bool
) -> Exported:
    """Unless it `fixes_layout`, the program must be right however the arrays that it is given lie in memory.

    If the function can only raise, so does this.
    """
    tracing = _Tracing(signature, arguments, fixes_layout)
    invocation: Invocation = Rule("save", tracing.run, takes_mixed=True), (callee,), {}
    traced, reads = trace_call(invocation, None, Variation())
    _fix_messages(traced.program.body)
    if failure := certain_error(traced.program.body):
        blame_operation(*failure)
        raise failure[0]
    if tracing.entry is None:
        raise ValueError(f"{name} raises an exception on every path")
    body, captured = traced.program.body, traced.guards.inputs(reads)
    body.params = [*body.params[len(captured) :], *body.params[: len(captured)]]
    del body.results[tracing.output_count :]
    first = len(body.params) - len(captured)
    return Exported(Program(name, body), tracing.entry, dict(enumerate(captured, first)))


def _fix_messages(body: Region) -> None:
    """Python formats a message that has run-time values in it. A file can only raise a fixed one."""
    for operation in body.walk():
        if operation.kind is foreign_effect and name_of(operation.attrs["function"]) == name_of(throw):
            (error,) = operation.attrs["function"].errors
            operation.kind, operation.args, operation.attrs = raise_, (), {"error": error}
    remove_dead_code(body)


class _Tracing:
    def __init__(self, signature: inspect.Signature, arguments: Record, fixes_layout: bool) -> None:
        self._signature = signature
        self._arguments = arguments
        self._fixes_layout = fixes_layout
        self.entry: Node | None = None
        self.output_count = 0

    def run(self, callee: Any) -> None:
        body, given = current_trace().builder.scope.region, _Arguments(self._fixes_layout)
        made = {key: given.make(outline, self._name(key)) for key, outline in self._arguments.items}
        args, kwargs = split_arguments({key: stand_in for key, (stand_in, _) in made.items()})
        self.entry, result = None, attempt(lambda: call(callee, *args, **kwargs))
        if result is not Absent.UNSET:
            _refuse_changes({**given.contents, **current_trace().open[0].journal})
            captured = CURRENT_OUTSIDE.get().params
            results = _Results(
                body.results, {**given.cells, **captured}, [*given.params, *body.params], self._fixes_layout
            )
            self.entry = {
                "arguments": self._by_parameter({key: node for key, (_, node) in made.items()}),
                "layouts": given.layouts,
                "result": results.node(result),
                "written": results.written(),
            }
        self.output_count = len(body.results)
        current_trace().open[0].journal.clear()
        # Only now, since the tracer may fix the value of an int that is among the parameters.
        body.params += given.params

    def _name(self, key: int | str) -> str:
        names = list(self._signature.parameters)
        return key if isinstance(key, str) else names[min(key, len(names) - 1)]

    def _by_parameter(self, nodes: dict[Any, Node]) -> dict[str, Node]:
        args, kwargs = split_arguments(nodes)
        bound = self._signature.bind(*args, **kwargs).arguments
        for name, parameter in self._signature.parameters.items():
            if name in bound and parameter.kind is parameter.VAR_POSITIONAL:
                bound[name] = _container(tuple, dict(enumerate(bound[name])))
            elif name in bound and parameter.kind is parameter.VAR_KEYWORD:
                bound[name] = _container(dict, bound[name])
        return dict(bound)


def split_arguments(arguments: dict[Any, Any]) -> tuple[list[Any], dict[str, Any]]:
    """Those under a number, and those under a name."""
    named = {key: x for key, x in arguments.items() if isinstance(key, str)}
    return [x for key, x in arguments.items() if key not in named], named


class _Arguments:
    """Makes parameters, and the stand-ins that hold them."""

    def __init__(self, fixes_layout: bool) -> None:
        self._fixes_layout = fixes_layout
        self.params: list[Value] = []
        self.cells: dict[Cell, Value] = {}
        self.layouts: list[list[Any]] = []
        # What each list, dict and dataclass held at first.
        self.contents: dict[Place, Any] = {}

    def make(self, outline: Outline, name: str) -> tuple[Any, Node]:
        if isinstance(outline, Constant):
            return outline.value, {"constant": outline.value}
        if isinstance(outline, Blank):
            return self._blank(outline, name)
        if not isinstance(outline, Record):
            raise CompileError(
                f"`{name}` is a {outline.name}, which a saved function cannot take",
                f"It takes {_PLAIN}. Fix any other argument first, with functools.partial.",
            )
        made = {key: self.make(item, key if isinstance(key, str) else name) for key, item in outline.items}
        container = rebuild(outline.kind, {key: stand_in for key, (stand_in, _) in made.items()})
        if not isinstance(container, tuple):
            place = Items(contents_of(container))
            current_trace().note_birth(place.holder)
            self.contents[place] = place.get()
        return container, _container(outline.kind, {key: node for key, (_, node) in made.items()})

    def _blank(self, blank: Blank, name: str) -> tuple[Any, Node]:
        if blank.role == "number":
            return Scalar(self._add(Value(blank.element, name))), {"number": len(self.params) - 1}
        shape = tuple(self._size() if size is None else size for size in blank.shape)
        param = self._add(Value(blank.element.with_shape(shape), name))
        strides: layout.Strides = None
        if self._fixes_layout or not shape:
            strides = layout.dense(shape, range(len(shape))[:: 1 if blank.order == "C" else -1])
            self.layouts += [[len(self.params) - 1, blank.order]] if shape else []
        cell = Cell(param, strides)
        cell.is_shared, self.cells[cell] = True, param
        node = {"input": len(self.params) - 1}
        return (Tensor.box(Array(cell)), {"tensor": node}) if blank.role == "tensor" else (Array(cell), node)

    def _size(self) -> Value:
        size = self._add(Value(INT, "n"))
        size.limit = LONGEST_AXIS
        return size

    def _add(self, param: Value) -> Value:
        self.params.append(param)
        return param


class _Results:
    """Describes what a function returns, and adds the outputs that the description refers to."""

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

    def node(self, thing: Any) -> Node:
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
        return _container(kind_of(thing), {key: self.node(item) for key, item in items.items()})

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
                    raise CompileError("whether a result is a view depends on the layout of an argument")
                refuse_overlap(link)
                node = self._choice(link.same, self._bases[other], node)
        self._bases[cell] = node
        return node

    def _window(self, window: Window) -> Node:
        def numbers(x: Any) -> Any:
            if isinstance(x, (tuple, Span)):
                return list(map(numbers, x))
            return {"number": self._output(x)} if isinstance(x, Value) else int(x)

        pairs = zip(window.axes, window.shape, strict=True)
        axes = [[numbers(size)] if axis is None else axis for axis, size in pairs]
        return {"source": numbers(window.source), "index": numbers(window.entries), "axes": axes}

    def _output(self, operand: Operand) -> int:
        self._outputs.append(operand)
        return len(self._outputs) - 1


def fields_in_trace(thing: Any) -> dict[Any, Any] | None:
    """The items of a container, or the fields of a dataclass."""
    if not isinstance(thing, Instance):
        return None if isinstance(thing, Boxed) else items_of(thing)
    if not dataclasses.is_dataclass(thing.kind):
        return None
    return {field.name: attr(thing, field.name) for field in dataclasses.fields(thing.kind)}


def _container(kind: type, items: dict[Any, Node]) -> Node:
    if kind in (tuple, list):
        return {kind.__name__: list(items.values())}
    if kind is dict:
        keys = list(map(constant_node, items))
        if None in keys:
            raise CompileError("a dict with such keys cannot be saved", "Use strings or numbers as its keys.")
        return {"dict": list(map(list, zip(keys, items.values(), strict=True)))}
    if (fields := getattr(kind, "_fields", None)) is not None:
        return {"namedtuple": kind.__name__, "fields": dict(zip(fields, items.values(), strict=True))}
    return {"dataclass": kind.__name__, "fields": items}


def _order(cell: Cell) -> list[int] | None:
    """The axes from slowest to fastest, if that is known."""
    if cell.strides is None:
        return None
    order = layout.memory_order(cell.type.shape, cell.strides)
    everything = list(range(cell.type.rank))
    return (
        everything if order == sorted(order) else [axis for axis in everything if axis not in order] + order
    )


def _refuse_result(thing: Any) -> NoReturn:
    kind = python_type(thing).__name__
    what = f"{kind} whose length only a run knows" if hasattr(type(thing), "as_array") else kind
    raise CompileError(f"a saved function cannot return a {what}", f"Return {_PLAIN}.")


def _refuse_changes(earlier: dict[Place, Any]) -> None:
    for place, before in earlier.items():
        if not _is_unchanged(place, before):
            raise CompileError(
                f"a function that changes {place} for its caller cannot be saved",
                "Return the new value, or keep it in an array and write to that.",
            )


def _is_unchanged(place: Place, before: Any) -> bool:
    """`d[k] += v` assigns the array that was there already."""
    if not isinstance(place, Items):
        return place.get() is before
    old, new = items_of(before) or {}, items_of(place.get()) or {}
    return list(old) == list(new) and all(new[key] is item for key, item in old.items())

"""Traces one kind of call into a program, and a description of its arguments and its result."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import TypeVar

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Function, Program, Region, Value, once_per_function
from ssagraph.ir.references import name_of
from ssagraph.ops.calls import calls_in
from ssagraph.ops.checks import blame_operation, certain_error, raise_
from ssagraph.ops.foreign import foreign_effect
from ssagraph.ops.shapes import constant, static_size
from ssagraph.ops.unwinding import INPUTS, OBJECTS, kind_of_cleanup
from ssagraph.ops.warning import library_call, original, warn
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, Boxed, Scalar
from ssagraph.trace.boundary.inputs import LONGEST_AXIS
from ssagraph.trace.boundary.outlines import Blank, Constant, Outline, Record
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.boundary.variation import Variation
from ssagraph.trace.flow.failures import attempt, throw
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.places import Items, Place
from ssagraph.trace.rules import Rule
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.tracer import Invocation, trace_call
from ssagraph.trace.values.forms import Absent
from ssagraph.trace.values.parts import contents_of, items_of, rebuild
from ssagraph.transforms.inlining import inline_calls
from ssagraph.transforms.simplify import remove_dead_code
from ssagraph.transforms.stacks import without_stacks
from ssagraph.transforms.unwinding import remove_cleanups

from .nodes import Node, container_node
from .outputs import PLAIN, Outputs

T = TypeVar("T")

_MOST_IN_TEXT = 1000


@dataclasses.dataclass
class Exported:
    program: Program
    entry: Node
    # By the position of a parameter: what the function captured for it.
    captured: dict[int, object]


def export(
    callee: Callable[..., object],
    name: str,
    signature: inspect.Signature,
    arguments: Record,
    *,
    box: type[Boxed],
    fixes_layout: bool,
) -> Exported:
    """Unless it `fixes_layout`, the program must be right however the arrays that it is given lie in memory.

    If the function can only raise, so does this.
    """
    tracing = _Tracing(signature, arguments, box, fixes_layout)
    invocation: Invocation = Rule("save", tracing.run, takes_mixed=True), (callee,), {}
    traced, reads = trace_call(invocation, None, Variation())
    # A file keeps the constants of its program as arrays, but those of a function as text.
    traced.program.body = inline_calls(traced.program.body, lambda op: _has_large_constant(op.callee))
    _fix_messages(traced.program.body)
    _drop_cleanups(traced.program.body)
    _forget_call_sites(traced.program.body)
    if failure := certain_error(traced.program.body):
        blame_operation(*failure)
        raise failure[0]
    if tracing.entry is None:
        raise ValueError(f"{name} raises an exception on every path")
    body, captured = without_stacks(traced.program.body), traced.guards.inputs(reads)
    body.params = [*body.params[len(captured) :], *body.params[: len(captured)]]
    del body.results[tracing.output_count :]
    first = len(body.params) - len(captured)
    return Exported(Program(name, body), tracing.entry, dict(enumerate(captured, first)))


@once_per_function
def _has_large_constant(function: Function) -> bool:
    sizes = [static_size(op.result.type) for op in function.body.walk() if op.kind is constant]
    callees = (operation.callee for operation in calls_in(function.body))
    return sum(sizes) > _MOST_IN_TEXT or any(map(_has_large_constant, callees))


def _drop_cleanups(body: Region) -> None:
    """A file makes its writes at the end of a run, and holds no changes to objects."""
    remove_cleanups(body, INPUTS)
    for region in body.tree():
        for operation, following in pairwise(region.operations):
            if kind_of_cleanup(operation) and following.kind is raise_:
                cause = "a function that changes an object for its caller before it raises cannot be saved"
                raise CompileError(cause, "Put the values in the message.", following.location)
    remove_cleanups(body, OBJECTS)


def _fix_messages(body: Region) -> None:
    """Python formats a message that has run-time values in it. A file can only raise a fixed one."""
    for operation in body.walk():
        if operation.kind is foreign_effect and name_of(operation.attrs["function"]) == name_of(throw):
            (error,) = operation.attrs["function"].errors
            operation.mutate(raise_, (), {"error": error})
    remove_dead_code(body)


def _forget_call_sites(body: Region) -> None:
    """A file has no source, so its warnings name the line that calls it."""
    for operation in body.walk():
        if operation.kind is warn:
            operation.attrs = {key: attr for key, attr in operation.attrs.items() if key != "module"}
        elif operation.kind is library_call:
            operation.attrs = {**operation.attrs, "function": original(operation.attrs["function"])}


class _Tracing:
    def __init__(
        self, signature: inspect.Signature, arguments: Record, box: type[Boxed], fixes_layout: bool
    ) -> None:
        self._box = box
        self._signature = signature
        self._arguments = arguments
        self._fixes_layout = fixes_layout
        self.entry: Node | None = None
        self.output_count = 0

    def run(self, callee: Callable[..., object]) -> None:
        body, given = current_trace().builder.scope.region, _Arguments(self._box, self._fixes_layout)
        made = {key: given.make(outline, self._name(key)) for key, outline in self._arguments.items}
        args, kwargs = split_arguments({key: stand_in for key, (stand_in, _) in made.items()})
        self.entry, result = None, attempt(lambda: call(callee, *args, **kwargs))
        if result is not Absent.UNSET:
            _refuse_changes({**given.contents, **current_trace().open[0].journal})
            captured = CURRENT_OUTSIDE.get().params
            results = Outputs(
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

    def _by_parameter(self, nodes: dict[int | str, Node]) -> dict[str, Node]:
        args, kwargs = split_arguments(nodes)
        bound = self._signature.bind(*args, **kwargs).arguments
        for name, parameter in self._signature.parameters.items():
            if name in bound and parameter.kind is parameter.VAR_POSITIONAL:
                bound[name] = container_node(tuple, dict(enumerate(bound[name])))
            elif name in bound and parameter.kind is parameter.VAR_KEYWORD:
                bound[name] = container_node(dict, bound[name])
        return dict(bound)


def split_arguments(arguments: Mapping[int | str, T]) -> tuple[list[T], dict[str, T]]:
    """Those under a number, and those under a name."""
    named = {key: x for key, x in arguments.items() if isinstance(key, str)}
    return [x for key, x in arguments.items() if key not in named], named


class _Arguments:
    """Makes parameters, and the stand-ins that hold them."""

    def __init__(self, box: type[Boxed], fixes_layout: bool) -> None:
        self._box = box
        self._fixes_layout = fixes_layout
        self.params: list[Value] = []
        self.cells: dict[Cell, Value] = {}
        self.layouts: list[list[int | str]] = []
        # What each list, dict and dataclass held at first.
        self.contents: dict[Place, object] = {}

    def make(self, outline: Outline, name: str) -> tuple[object, Node]:
        if isinstance(outline, Constant):
            return outline.value, {"constant": outline.value}
        if isinstance(outline, Blank):
            return self._blank(outline, name)
        if not isinstance(outline, Record):
            raise CompileError(
                f"`{name}` is a {outline.name}, which a saved function cannot take",
                f"It takes {PLAIN}. Fix any other argument first, with functools.partial.",
            )
        made = {key: self.make(item, key if isinstance(key, str) else name) for key, item in outline.items}
        container = rebuild(outline.kind, {key: stand_in for key, (stand_in, _) in made.items()})
        if not isinstance(container, tuple):
            place = Items(contents_of(container))
            current_trace().note_birth(place.holder)
            self.contents[place] = place.get()
        return container, container_node(outline.kind, {key: node for key, (_, node) in made.items()})

    def _blank(self, blank: Blank, name: str) -> tuple[object, Node]:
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
        return (
            (self._box.box(Array(cell)), {"tensor": node}) if blank.role == "tensor" else (Array(cell), node)
        )

    def _size(self) -> Value:
        size = self._add(Value(INT, "n"))
        size.limit = LONGEST_AXIS
        return size

    def _add(self, param: Value) -> Value:
        self.params.append(param)
        return param


def _refuse_changes(earlier: dict[Place, object]) -> None:
    for place, before in earlier.items():
        if not _is_unchanged(place, before):
            raise CompileError(
                f"a function that changes {place} for its caller cannot be saved",
                "Return the new value, or keep it in an array and write to that.",
            )


def _is_unchanged(place: Place, before: object) -> bool:
    """`d[k] += v` assigns the array that was there already."""
    if not isinstance(place, Items):
        return place.get() is before
    old, new = items_of(before) or {}, items_of(place.get()) or {}
    return list(old) == list(new) and all(new[key] is item for key, item in old.items())

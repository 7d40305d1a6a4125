"""Calls a function of the user's that cannot be compiled. It is trusted to compute, and do nothing else.

It only ever runs on the values of a real call. The types of its results are declared, or learned from that.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ssagraph.errors import Case, CompileError
from ssagraph.ir import Operand, Shape, Type, Value, type_of
from ssagraph.ops.foreign import call_foreign, is_numeric
from ssagraph.ops.resuming import Pause
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.flow.failures import Unreachable
from ssagraph.trace.language.trees import Path, Tree
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.observations import can_pause, emit_pause, observation
from ssagraph.trace.values.operands import operand
from ssagraph.trace.values.parts import rebuild

from .python_calls import PythonCall, branches_of, mapped
from .staging import filled


class UnknownTypes(CompileError):
    """The types of a result are needed where no run can be asked for them."""


def call_observed(refusal: CompileError, function: Callable[..., object], /, *args: object) -> object:
    """`function(*args)` by a call from the program, with the types that a run has found it to give."""
    call, guards = PythonCall(refusal, function, args), current_trace().guards
    seen = observation(call.key, lambda: _Results(call))
    guards.read(guards.root(seen), getattr, "revision", f"what {call.name} is known to return")
    outline, may_pause = seen.outline, can_pause()
    if outline is None:
        if current_trace().observed is None:
            call.refuse("a saved function cannot call your Python")
        if not may_pause:
            error = call.refusal("no call can show the types of its results here, so give it a `result_like`")
            raise UnknownTypes(error.cause, error.way_out, error.location)
        emit_pause(lambda *values: seen.admit(call, values, call(*values)), call.operands)
        raise Unreachable

    def run(*values: object) -> list[object]:
        result = call(*values)
        if may_pause and not outline.fits(values, _leaves(call, result)):
            seen.admit(call, values, result)
            reason = "the sizes of its results have changed. They are open from now on, so call again"
            raise Pause(call.refusal(reason))
        return _leaves(call, result)

    if may_pause and any(size is not None for shape in outline.shapes for size in shape):
        # Like a trap, it may stop a run that has had effects.
        vars(run)["case"], current_trace().traps.are_likely = Case(current_trace().site(), "sizes"), True
    results = iter(call_foreign(call.named(run), call.operands, outline.types_for(call.operands)))

    def traced(kind: type | None) -> object:
        return kind and (Array.new(next(results)) if kind is np.ndarray else wrap(next(results)))

    return mapped(traced, outline.structure, record=rebuild)


def call_declared(
    refusal: CompileError,
    function: Callable[..., object],
    args: Sequence[object],
    like: Tree,
    read: Callable[[object], object] = lambda result: result,
    *,
    partly: bool = False,
) -> object:
    """Call `function` from the program, where `read(result)` has the structure and types of `like`.

    With `partly`, None stands for zeros.
    """
    call, types = PythonCall(refusal, function, args), [type_of(operand(leaf)) for leaf in like.leaves]
    paths = like.paths

    def run(shapes: Sequence[Shape], *values: object) -> list[object]:
        result = read(call(*values))
        wanted = zip(paths, types, shapes, strict=True)
        return [
            _conformed(_part(result, path), type_._replace(shape=shape), call.name, partly=partly)
            for path, type_, shape in wanted
        ]

    shapes = tuple(type_.shape for type_ in types)
    return filled(like, call_foreign(call.named(run), [shapes, *call.operands], types))


def _part(tree: object, path: Path) -> object:
    for key in path:
        if tree is not None:
            if key not in (branches := branches_of(tree) or {}):
                raise TypeError(f"the result of a custom_vjp function has nothing at [{key!r}]")
            tree = branches[key]
    return tree


def _conformed(x: object, type_: Type, name: str, *, partly: bool) -> object:
    shape: Any = type_.shape
    array = np.zeros(shape, type_.dtype) if x is None and partly else np.asarray(x)
    if not np.can_cast(array.dtype, type_.dtype, "same_kind"):
        raise TypeError(f"{name} gave a result of dtype {array.dtype}, where {type_.dtype} is needed")
    if array.shape != shape:
        raise ValueError(f"{name} gave a result of shape {array.shape}, which must have shape {shape}")
    return array.astype(type_.dtype) if shape else type_.scalar(array.astype(type_.dtype)[()])


class _SizeOf(NamedTuple):
    """The size of an operand along an axis."""

    position: int
    axis: int


class _Outline(NamedTuple):
    """The results so far. A size is a constant, that of an operand, or None if it depends on the data."""

    # The result, with the class of each leaf in its place.
    structure: object
    elements: list[Type]
    shapes: list[tuple[int | _SizeOf | None, ...]]

    def types_for(self, operands: Sequence[Operand]) -> list[Type]:
        def resolved(size: int | _SizeOf | None, name: str) -> Operand:
            if isinstance(size, _SizeOf):
                return type_of(operands[size.position]).shape[size.axis]
            return name if size is None else size

        return [
            element._replace(shape=tuple(resolved(size, f"n{leaf}_{k}") for k, size in enumerate(shape)))
            for leaf, (element, shape) in enumerate(zip(self.elements, self.shapes, strict=True))
        ]

    def widened(self, values: Sequence[Operand], leaves: list[object]) -> _Outline:
        """With room for the sizes of these results. Any other difference is for the program to refuse."""
        found, expected = list(map(type_of, leaves)), self.types_for(values)
        if [type_.rank for type_ in found] != [type_.rank for type_ in expected]:
            return self
        shapes = [
            tuple(size if m == n else None for size, m, n in zip(shape, a.shape, b.shape, strict=True))
            for shape, a, b in zip(self.shapes, found, expected, strict=True)
        ]
        return self._replace(shapes=shapes)

    def fits(self, values: Sequence[Operand], leaves: list[object]) -> bool:
        return not any(self.shapes) or self.widened(values, leaves).shapes == self.shapes


class _Results:
    """What one kind of call has returned."""

    def __init__(self, call: PythonCall) -> None:
        self._call = call  # It holds the objects that its key knows by their ids.
        self.outline: _Outline | None = None
        self.revision = 0

    def admit(self, call: PythonCall, values: Sequence[Operand], result: object) -> None:
        leaves = _leaves(call, result)
        if self.outline is not None:
            self.outline = self.outline.widened(values, leaves)
        else:
            open_sizes = {
                np.shape(values[position])[axis]: _SizeOf(position, axis)
                for position, x in enumerate(call.operands)
                for axis, size in enumerate(type_of(x).shape)
                if isinstance(size, Value)
            }
            self.outline = _Outline(
                mapped(lambda leaf: None if leaf is None else type(leaf), result),
                [type_of(leaf).element for leaf in leaves],
                [tuple(open_sizes.get(size, size) for size in np.shape(leaf)) for leaf in leaves],
            )
        self.revision += 1


def _leaves(call: PythonCall, result: object) -> list[Operand]:
    leaves: list[Operand] = []
    mapped(leaves.append, result)
    for leaf in leaves:
        if leaf is not None and not is_numeric(leaf):
            call.refuse(f"it returns a {type(leaf).__name__}, which is not a number or an array of numbers")
    return [leaf for leaf in leaves if leaf is not None]

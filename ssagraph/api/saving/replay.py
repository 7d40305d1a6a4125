"""A loaded function as a step of a trace. So it is compiled, differentiated and taped like any other."""

from __future__ import annotations

import collections
import dataclasses
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ssagraph.ir import Operand, Program, Shape, Span, current_builder, type_of
from ssagraph.ir.values import NAMED_TYPES
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import reshape
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, Boxed, wrap
from ssagraph.trace.arrays.views import View, Window
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.failures import Unreachable
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import as_array
from ssagraph.trace.values.parts import contents_of, rebuild
from ssagraph.transforms.safety import Checked, require_inside, require_same_count, require_shape

from .arguments import ArgumentBinder
from .manifest import Saved
from .nodes import Node, constant_of, parts_of, signature_of
from .storage import State, restore_constant


def replay(saved: Saved, box: type[Boxed], state: State, /, *args: object, **kwargs: object) -> object:
    """Emit the first program that these arguments fit. `state` holds the saved arrays that may change."""
    entry, program, binder = _choose(saved, args, kwargs)
    checked, params = Checked(), program.body.params
    for position, number in entry["stored"]:
        if number in state:
            binder.fit_saved(position, state[number])
        else:
            checked.define(
                params[position], restore_constant(params[position], saved.contents.arrays[number])
            )
    written = dict(entry["written"])
    checked.replacements.update(binder.operands(list(written)))
    outputs = checked.inline(program.body)
    if checked.has_failed:
        raise Unreachable
    for position, output in written.items():
        array = binder.arrays[position]
        array.write(reshape(outputs[output], array.sizes))
    return _Results(outputs, binder, box).make(entry["result"])


def _choose(
    saved: Saved, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[Node, Program, ArgumentBinder]:
    signature = signature_of(saved.manifest["signature"])
    given, misfits = signature.bind(*args, **kwargs).arguments, []
    for entry, program in zip(saved.manifest["programs"], saved.programs, strict=True):
        binder = ArgumentBinder(program, must_decide=len(saved.programs) > 1)
        try:
            binder.fit_call(entry, signature, given)
        except (TypeError, ValueError) as misfit:
            misfits.append(misfit)
        else:
            return entry, program, binder
    # A wrong shape is a nearer miss than a wrong type.
    kind = ValueError if any(isinstance(misfit, ValueError) for misfit in misfits) else TypeError
    raise kind("; or ".join(dict.fromkeys(map(str, misfits))))


class _Results:
    def __init__(self, outputs: list[Operand], binder: ArgumentBinder, box: type[Boxed]) -> None:
        self._box = box.box
        self._outputs = outputs
        self._binder = binder
        self._scope = current_builder().scope
        # So that results which shared an array share one again: by output, and by the text of a node.
        self._bases: dict[int, Array] = {}
        self._arrays: dict[str, Array] = {}
        # Results follow the arguments, where these are no longer the Tensors or the arrays that they were.
        boxing = binder.boxing
        self._boxes_arrays = (False, True) in boxing
        self._boxes_tensors = (True, False) not in boxing or any(is_tensor for _, is_tensor in boxing)

    def make(self, node: Node) -> object:
        if "constant" in node or "float" in node:
            return constant_of(node)
        if (parts := parts_of(node)) is not None:
            made = rebuild(self._class(node), {key: self.make(part) for key, part in parts.items()})
            current_trace().note_birth(contents_of(made))
            return made
        if "if" in node:
            return self._either(node, self.make)
        if "number" in node:
            type_ = NAMED_TYPES[node["type"]]
            number = wrap(cast(self._outputs[node["number"]], to=type_))
            return self._box(as_array(number)) if self._boxes_arrays and not type_.weak else number
        array = self._array(node.get("tensor", node))
        return (
            self._box(array) if (self._boxes_tensors if "tensor" in node else self._boxes_arrays) else array
        )

    def _either(self, node: Node, make: Callable[[Node], object]) -> object:
        """A view makes sense only on the path that chooses it."""

        def arm(key: str) -> object:
            outer = dict(self._arrays)
            made = make(node[key])
            self._arrays = outer
            return made

        return choose(wrap(self._outputs[node["if"]]), lambda: arm("then"), lambda: arm("else"))

    def _base(self, output: int, order: list[int] | None) -> Array:
        if output not in self._bases:
            value = self._outputs[output]
            with current_builder().inside(self._scope):
                strides = None if order is None else layout.dense(type_of(value).shape, order)
                self._bases[output] = Array.new(value, strides)
        return self._bases[output]

    def _class(self, node: Node) -> type:
        if "fields" not in node:
            return tuple if "tuple" in node else list if "list" in node else dict
        fields = tuple(node["fields"])
        kind = next(iter(node.keys() - {"fields"}))
        return self._binder.classes.get(fields) or _record_class(kind, node[kind], fields)

    def _array(self, node: Node) -> Array:
        key = json.dumps(node)
        if key not in self._arrays:
            self._arrays[key] = self._new_array(node)
        return self._arrays[key]

    def _new_array(self, node: Node) -> Any:
        if "input" in node:
            return self._binder.arrays[node["input"]]
        if "if" in node:
            return self._either(node, self._array)
        if "array" in node:
            return self._base(node["array"], node["order"])
        base = self._array(node["view"])
        stages = [] if base.is_whole and node["windows"] else list(base.view.stages)
        for window in node["windows"]:
            stages.append(self._window(window, stages[-1].shape if stages else base.sizes))
        if node["part"] and base.type.dtype.kind != "c":
            raise ValueError("the program is damaged: only a complex array has parts")
        view = View(tuple(stages), node["part"] or base.view.part)
        return Array(base.cell, view, writable=node["writable"] and base.writable)

    def _window(self, node: Node, before: Shape) -> Window:
        def number(x: Any) -> Any:
            if isinstance(x, list):
                return Span(*map(number, x))
            return self._outputs[x["number"]] if isinstance(x, dict) else x

        source, index = tuple(map(number, node["source"])), tuple(map(number, node["index"]))
        axes = tuple(None if isinstance(axis, list) else axis for axis in node["axes"])
        shape = tuple(number(x[0]) if isinstance(x, list) else index[x].size for x in node["axes"])
        require_shape(source, [before])
        require_same_count(before, source)
        require_inside(source, index)
        require_shape(shape, [source])
        return Window(source, index, axes, shape)


@functools.cache
def _record_class(kind: str, name: str, fields: tuple[str, ...]) -> type:
    """Stands for a class of the user's, which a file cannot hold."""
    if kind == "namedtuple":
        return collections.namedtuple(name, fields, rename=True)
    return dataclasses.make_dataclass(name, fields)

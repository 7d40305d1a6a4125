"""Saves and restores functions, and the `forward` of layers."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Literal

from ssagraph.errors import CompileError
from ssagraph.ir import Type
from ssagraph.ir.values import WEAK_TYPES
from ssagraph.support import signatures
from ssagraph.trace.arrays.handles import Boxed
from ssagraph.trace.boundary.outlines import Blank, Outline, Record, merged, outline_call, skeleton
from ssagraph.trace.rules import Rule

from ..frameworks import is_layer
from ..input_spec import InputSpec
from ..static_function import StaticFunction, calls_traced, definition_of
from .archive import Contents
from .export import Exported, export, split_arguments
from .manifest import Saved
from .nodes import parameter_node, signature_of
from .operations import require_storable
from .replay import replay
from .storage import State, Storage, TensorFormat, with_state


def contents_of_function(
    fn: Callable[..., object], input_spec: Sequence[object] | None, tensors: TensorFormat
) -> Contents:
    if input_spec is None and (loaded := _as_loaded(fn, tensors)):
        return loaded
    function, storage = _Function(fn, tensors.tensor), Storage(tensors)
    for name, parameter in fn.named_parameters() if is_layer(fn) else ():
        storage.add_tensor(parameter.handle.cell, name)
    exports = function.export_calls() if input_spec is None else [function.export_spec(input_spec)]
    for exported in exports:
        require_storable(exported.program)
        captured = [[position, storage.add(x)] for position, x in exported.captured.items()]
        exported.entry["stored"] = captured + storage.lift_constants(exported.program.body)
    manifest = {
        "kind": "layer" if is_layer(fn) else "function",
        "signature": list(map(parameter_node, function.signature.parameters.values())),
        "programs": [exported.entry for exported in exports],
        "arrays": storage.entries,
    }
    return Contents(manifest, [str(exported.program) for exported in exports], storage.arrays)


def restore_function(saved: Saved, state: State, box: type[Boxed]) -> StaticFunction[..., object]:
    name = saved.programs[0].name
    callee = functools.partial(_Replay(name, saved, box), state)
    # It lends its name and its signature. Through `operator.call`, no code of ours passes for its source.
    original = functools.partial(operator.call, callee)
    vars(original).update(
        __name__=name, __doc__="A loaded function.", __signature__=signature_of(saved.manifest["signature"])
    )
    return StaticFunction(callee, original, None)


class _Replay(Rule):
    def __init__(self, name: str, saved: Saved, box: type[Boxed]) -> None:
        super().__init__(name, functools.partial(replay, saved, box))
        self.contents = saved.contents


def _as_loaded(fn: Callable[..., object], tensors: TensorFormat) -> Contents | None:
    """What `fn` was loaded from, if it was, with the values that its arrays have now."""
    callee = definition_of(fn.forward if is_layer(fn) else fn).callee
    if isinstance(callee, functools.partial) and isinstance(callee.func, _Replay) and len(callee.args) == 1:
        return None if callee.keywords else with_state(callee.func.contents, callee.args[0], tensors)
    return None


class _Function:
    def __init__(self, fn: Callable[..., object], box: type[Boxed]) -> None:
        self._box = box
        self._is_layer = is_layer(fn)
        own = fn.forward if is_layer(fn) else fn
        callee, original, _, self._input_spec = definition_of(own)
        self._callee = fn if self._is_layer else callee
        self._name = type(fn).__name__ if self._is_layer else getattr(original, "__name__", "function")
        self._calls = calls_traced(own)
        try:
            self.signature = signatures.signature(original, follow_wrapped=False)
        except ValueError:
            self.signature = inspect.signature(lambda *args, **kwargs: None)

    def export_spec(self, input_spec: Sequence[object]) -> Exported:
        """An `InputSpec` stands for an array, unless the function has had Tensors or fails on arrays."""
        arrays, tensors = (
            outline_call(input_spec, {}, functools.partial(_specified, role=role))
            for role in ("array", "tensor")
        )
        roles = {getattr(x, "role", None) for call in self._calls for _, x in call.items}
        if self._is_layer or "tensor" in roles:
            return self._export(tensors)
        try:
            return self._export(arrays)
        except (AttributeError, TypeError) as error:
            try:
                return self._export(tensors)
            except Exception:
                raise error from None

    def export_calls(self) -> list[Exported]:
        """A program for each kind of call so far. Calls that differ only in sizes and ints share one."""
        if not self._calls:
            if self._input_spec or not self._needs_arguments():
                return [self.export_spec(self._input_spec)]
            raise ValueError(
                f"{self._name} has not been compiled for any call yet, so save needs an input_spec"
            )
        groups: dict[Outline, list[Record]] = {}
        for call in map(self._as_declared, self._calls):
            groups.setdefault(skeleton(call), []).append(call)
        exports, failures = [], []
        for calls in groups.values():
            if len(set(calls)) > 1:
                with contextlib.suppress(Exception):
                    exports.append(self._export(merged(calls)))
                    continue
            for call in dict.fromkeys(calls):
                try:
                    exports.append(self._export(call))
                except CompileError:
                    raise
                except Exception as error:
                    # The call itself failed so, and there is nothing of it to keep.
                    failures.append(error)
        if not exports:
            raise failures[0]
        return exports

    def _needs_arguments(self) -> bool:
        return any(parameter.default is parameter.empty for parameter in self.signature.parameters.values())

    def _as_declared(self, call: Record) -> Record:
        """With the sizes open that the function's own `input_spec` leaves open."""
        items = dict(call.items)
        for position, spec in enumerate(self._input_spec):
            if isinstance(spec, InputSpec) and isinstance(blank := items.get(position), Blank):
                items[position] = dataclasses.replace(blank, shape=spec.shape)
        return Record(dict, tuple(items.items()))

    def _export(self, call: Record) -> Exported:
        """The most general program that can be had. Failing all, the plainest attempt tells why."""
        attempt = functools.partial(export, self._callee, self._name, self.signature, box=self._box)
        forms = dict.fromkeys([self._with_float_defaults(call), call])
        for arguments, fixes_layout in list(itertools.product(forms, (False, True)))[:-1]:
            with contextlib.suppress(Exception):
                return attempt(arguments, fixes_layout=fixes_layout)
        return attempt(call, fixes_layout=True)

    def _with_float_defaults(self, call: Record) -> Record:
        """A float that was left at its default can still be an input."""
        args, kwargs = split_arguments(dict(call.items))
        given = self.signature.bind(*args, **kwargs).arguments
        defaults = {
            name: parameter.default
            for name, parameter in self.signature.parameters.items()
            if type(parameter.default) is float and name not in given
        }
        return Record(dict, call.items + outline_call((), defaults).items)


def _specified(x: object, role: Literal["array", "tensor"]) -> Outline | None:
    if isinstance(x, InputSpec):
        return Blank(role, Type(x.dtype), x.shape)
    return Blank("number", WEAK_TYPES[x]) if isinstance(x, type) and x in WEAK_TYPES else None

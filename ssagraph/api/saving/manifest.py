"""Checks a manifest against the programs and arrays that it describes. docs/saving.md gives its format."""

from __future__ import annotations

import itertools
import json
import keyword
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeGuard

from ssagraph.ir import (
    BOOL,
    INT,
    Function,
    IRError,
    ParseError,
    Program,
    Region,
    Type,
    parse,
    type_of,
    values_in,
    verify,
)
from ssagraph.ir.parser import MOST_AXES, MOST_NESTING
from ssagraph.ir.values import NAMED_TYPES
from ssagraph.ops import OPS
from ssagraph.ops.markers import custom_vjp
from ssagraph.trace.objects.typing import NDArray

from .archive import BadFile, Contents, program_member
from .nodes import PARAMETER_KINDS, Node, signature_of
from .operations import Unstorable, require_storable

_MOST_RULES = 8


@dataclass(eq=False)
class Saved:
    """The contents of a file, parsed and found valid."""

    contents: Contents
    programs: list[Program]

    @property
    def manifest(self) -> Node:
        return self.contents.manifest

    def __reduce__(self) -> tuple[object, ...]:
        return validated, (self.contents,)


def validated(contents: Contents) -> Saved:
    programs = [read_program(text, program_member(number)) for number, text in enumerate(contents.texts)]
    manifest = contents.manifest
    _expect(manifest.get("kind") in ("function", "layer", "program"), manifest.get("kind"))
    for entry in manifest["arrays"]:
        match entry:
            case {"kind": "constant" | "array"}:
                pass
            case {"kind": "tensor", "name": str() | None, "trainable": bool(), "parameter": bool()}:
                pass
            case _:
                _reject(entry)
    if manifest["kind"] != "program":
        _check_signature(manifest.get("signature"))
    for entry, program in zip(manifest["programs"], programs, strict=True):
        _expect(isinstance(entry, dict), entry)
        checker = _Checker(program, manifest["arrays"], contents.arrays)
        (checker.graph if manifest["kind"] == "program" else checker.call)(entry)
    return Saved(contents, programs)


def read_program(text: str, name: str, *, located: bool = False) -> Program:
    """A verified program within the format. If `located`, its operations point at their lines in `name`."""
    try:
        program = parse(text, OPS, name if located else None)
        _read_rules(program.body)
        require_storable(program)
        verify(program)
    except Unstorable as error:
        raise BadFile(f"{error.location or name}: {error.cause}") from None
    except (ParseError, IRError) as error:
        cause = str(error).partition("\n")[0]
        raise BadFile(cause if cause.startswith(f"{name}:") else f"{name}: {cause}") from None
    return program


def _read_rules(body: Region, depth: int = 0) -> None:
    """Make a function of each rule that is the text of a program, as in version 1. In place."""
    for operation in body.walk():
        if operation.kind is custom_vjp and isinstance(text := operation.attrs["rule"], str):
            if depth == _MOST_RULES:
                raise Unstorable(f"the rules of custom_vjp nest more than {_MOST_RULES} deep")
            rule = parse(text, OPS)
            _read_rules(rule.body, depth + 1)
            operation.attrs = {**operation.attrs, "rule": Function(rule.name, rule.body)}


def _check_signature(parameters: Any) -> None:
    _expect(isinstance(parameters, list), parameters)
    for parameter in parameters:
        match parameter:
            case {"name": str(name), "kind": str(kind)} if name.isidentifier() and kind in PARAMETER_KINDS:
                if parameter.get("default") is not None:
                    _check_constant(parameter["default"])
            case _:
                _reject(parameter)
    try:
        signature_of(parameters)
    except ValueError:
        _reject(parameters)


def _check_constant(node: Node, depth: int = 0) -> None:
    match node:
        case {"tuple": [*items]} if len(node) == 1 and depth < MOST_NESTING:
            for item in items:
                _check_constant(item, depth + 1)
        case {"constant": None | int() | str()} if len(node) == 1:
            pass
        case {"float": str(text)} if len(node) == 1:
            try:
                float(text)
            except ValueError:
                _reject(node)
        case _:
            _reject(node)


class _Checker:
    """Of what a manifest says about one program."""

    def __init__(self, program: Program, kinds: list[Node], arrays: list[NDArray]) -> None:
        self._params = program.body.params
        self._results = program.body.results
        self._kinds = kinds
        self._arrays = arrays
        # The positions of the parameters that get a value, and of those among them that get an array.
        self._given: set[int] = set()
        self._handles: set[int] = set()

    def call(self, entry: Node) -> None:
        match entry:
            case {
                "arguments": dict(arguments),
                "written": [*written],
                "result": result,
                "layouts": [*layouts],
            }:
                for node in arguments.values():
                    self._tree(node, self._argument)
                for pair in layouts:
                    _expect(pair in [[param, order] for param in self._handles for order in "CF"], pair)
                self._stored(entry)
                for param, output in _pairs(written):
                    _expect(param in self._handles, written)
                    _expect(self._output(output) == self._params[param].type, written)
                self._tree(result, self._result)
            case _:
                _reject(entry)

    def graph(self, entry: Node) -> None:
        match entry:
            case {"variables": [*variables], "feeds": [*feeds], "names": dict(names), "updates": [*updates]}:
                _expect(len(variables) == len(self._results) == len(set(values_in(self._results))), variables)
            case _:
                _reject(entry)
        for variable, value in zip(variables, self._results, strict=True):
            match variable:
                case {"name": str(), "stop_gradient": bool(), "barrier": bool()}:
                    _expect(value.operation and value.operation.kind.name == "label", variable)
                    _expect(not value.type.weak, variable)
                case _:
                    _reject(variable)
        _expect(len({variable["name"] for variable in variables}) == len(variables), variables)
        _expect(all(_is_index(position, variables) for position in names.values()), names)
        for position in feeds:
            self._argument({"input": position})
        self._stored(entry)
        tensors = {number for _, number in entry["stored"] if self._kinds[number]["kind"] == "tensor"}
        for number, output in _pairs(updates):
            _expect(number in tensors and self._output(output) == type_of(self._arrays[number]), updates)
        labelled = [value.operation.x for value in self._results]
        _expect(all(self._params[position] in labelled for position in self._handles), entry["feeds"])

    def _stored(self, entry: Node) -> None:
        for position, number in _pairs(entry.get("stored")):
            _expect(_is_index(number, self._arrays), entry["stored"])
            is_constant = self._kinds[number]["kind"] == "constant"
            type_ = self._give(position, is_handle=not is_constant)
            if type_._replace(weak=False) != type_of(self._arrays[number]):
                raise BadFile(
                    f"it is damaged: array {number} is {type_of(self._arrays[number])}, not {type_}"
                )
        given = [self._params[position] for position in self._given]
        sizes = values_in([param.type.shape for param in given])
        if {*given, *sizes} != set(self._params):
            raise BadFile("it is damaged: the manifest leaves a parameter of a program without a value")

    def _tree(self, node: Node, leaf: Callable[[Node], None], depth: int = 0) -> None:
        _expect(depth < MOST_NESTING, "nodes that nest too deeply")
        match node:
            case {"constant": _} | {"float": _}:
                return _check_constant(node)
            case {"if": test, "then": then, "else": otherwise} if leaf == self._result and len(node) == 3:
                _expect(self._output(test) == BOOL, node)
                items = [then, otherwise]
            case {"tuple": [*items]} | {"list": [*items]} if len(node) == 1:
                pass
            case {"dict": [*pairs]} if len(node) == 1:
                _expect(all(isinstance(pair, list) and len(pair) == 2 for pair in pairs), node)
                items = [item for _, item in pairs]
                for key, _ in pairs:
                    _check_constant(key)
            case {"namedtuple": str(name), "fields": dict(fields)} | {
                "dataclass": str(name),
                "fields": dict(fields),
            } if len(node) == 2:
                _expect(all(x.isidentifier() and not keyword.iskeyword(x) for x in (name, *fields)), node)
                items = list(fields.values())
            case _:
                return leaf(node)
        for item in items:
            self._tree(item, leaf, depth + 1)

    def _argument(self, node: Node) -> None:
        match node:
            case {"input": position} | {"tensor": {"input": position}} if len(node) == 1:
                self._give(position, is_handle=True)
            case {"number": position} if len(node) == 1:
                _expect(not self._give(position, is_handle=False).shape, node)
            case _:
                _reject(node)

    def _give(self, position: int, *, is_handle: bool) -> Type:
        _expect(_is_index(position, self._params) and position not in self._given, {"input": position})
        _expect(not (is_handle and self._params[position].type.weak), {"input": position})
        self._given.add(position)
        self._handles |= {position} if is_handle else set()
        return self._params[position].type

    def _result(self, node: Node) -> None:
        match node:
            case {"number": output, "type": str(name)} if len(node) == 2:
                _expect(name in NAMED_TYPES and not self._output(output).shape, node)
            case {"tensor": array} if len(node) == 1:
                self._array(array, 0)
            case _:
                self._array(node, 0)

    def _array(self, node: Node, depth: int) -> None:
        _expect(depth < MOST_NESTING, "nodes that nest too deeply")
        match node:
            case {"input": int(position)} if len(node) == 1:
                _expect(position in self._handles, node)
            case {"array": output, "order": None | [*_] as order} if len(node) == 2:
                type_ = self._output(output)
                _expect(order is None or _is_permutation(order, range(type_.rank)), node)
            case {"if": test, "then": then, "else": otherwise} if len(node) == 3:
                _expect(self._output(test) == BOOL, node)
                self._array(then, depth + 1)
                self._array(otherwise, depth + 1)
            case {"view": base, "windows": [*windows], "part": None | "real" | "imag", "writable": bool()}:
                _expect(len(node) == 4, node)
                self._array(base, depth + 1)
                for window in windows:
                    self._window(window)
            case _:
                _reject(node)

    def _window(self, window: object) -> None:
        match window:
            case {"source": [*source], "index": [*index], "axes": [*axes]} if len(source) == len(index):
                spans = {axis: entry for axis, entry in enumerate(index) if isinstance(entry, list)}
                new = [axis for axis in axes if isinstance(axis, list)]
            case _:
                _reject(window)
        _expect(max(len(source), len(axes)) <= MOST_AXES, window)
        _expect(all(len(span) == 3 for span in spans.values()) and all(len(x) == 1 for x in new), window)
        _expect(_is_permutation([axis for axis in axes if not isinstance(axis, list)], list(spans)), window)
        entries = [entry if isinstance(entry, list) else [entry] for entry in (*index, *new)]
        for number in itertools.chain(source, *entries):
            is_output = isinstance(number, dict) and self._output(number.get("number")) == INT
            _expect(is_output or (type(number) is int and abs(number) < 2**63), window)

    def _output(self, position: object) -> Type:
        if not _is_index(position, self._results):
            _reject({"output": position})
        return type_of(self._results[position])


def _pairs(items: Any) -> list[list[int]]:
    _expect(isinstance(items, list), items)
    for item in items:
        _expect(isinstance(item, list) and list(map(type, item)) == [int, int], item)
    return list(items)


def _is_index(position: object, items: Sequence[object]) -> TypeGuard[int]:
    return type(position) is int and 0 <= position < len(items)


def _is_permutation(items: list[int], of: Sequence[int]) -> bool:
    return all(type(item) is int for item in items) and sorted(items) == list(of)


def _expect(condition: object, part: object) -> None:
    if not condition:
        _reject(part)


def _reject(part: object) -> NoReturn:
    raise BadFile(f"it is damaged: the manifest has {json.dumps(part):.120}, which does not fit")

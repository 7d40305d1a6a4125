"""Fits the arguments of a call to the parameters of a saved program."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Hashable, Mapping

from ssagraph.ir import INT, Operand, Program, Size, Type, Value, is_literal, same, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import reshape
from ssagraph.ops.slicing import are_disjoint
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, Boxed, Scalar, unboxed, wrap
from ssagraph.trace.language.calls import python_type
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, is_integer, operand
from ssagraph.trace.values.parts import kind_of

from .nodes import Node, constant_of, parts_of
from .outputs import fields_in_trace


class ArgumentBinder:
    """Raises `TypeError` or `ValueError` where an argument does not fit, and emits nothing that can fail.

    If it `must_decide`, it fixes the sizes that it compares. Otherwise `operands` checks them at run time.
    """

    def __init__(self, program: Program, *, must_decide: bool) -> None:
        self._params = program.body.params
        self._must_decide = must_decide
        self._numbers: dict[Value, Operand] = {}
        self._conditions: list[tuple[Operand, str]] = []
        # By the position of a parameter.
        self.arrays: dict[int, Array] = {}
        self._labels: dict[int, str] = {}
        # The caller's classes, by the names of their fields.
        self.classes: dict[tuple[str, ...], type] = {}
        # For each array: whether it was saved as a Tensor, and whether it is one now.
        self.boxing: set[tuple[bool, bool]] = set()

    def fit_call(self, entry: Node, signature: inspect.Signature, given: dict[str, object]) -> None:
        for name, parameter in signature.parameters.items():
            empty: dict[object, object] = {parameter.VAR_POSITIONAL: (), parameter.VAR_KEYWORD: {}}
            default = empty.get(parameter.kind, parameter.default)
            if name in entry["arguments"]:
                if name not in given and default is ...:
                    raise TypeError(f"{name} must be given, since it was when the function was saved")
                self.fit(entry["arguments"][name], given.get(name, default), name)
            elif name in given and not _equals(given[name], default):
                raise TypeError(f"{name} cannot be given, since it was not when the function was saved")
        for position, order in entry["layouts"]:
            array, way = self.arrays[position], 1 if order == "C" else -1
            if not layout.is_contiguous(array.sizes[::way], array.layout and array.layout[::way]):
                way_out = f'Pass np.asarray(..., order="{order}").'
                raise ValueError(f"{self._labels[position]} must be {order}-contiguous. {way_out}")

    def fit(self, node: Node, x: object, label: str) -> None:
        if "constant" in node or "float" in node:
            if not _equals(x, constant_of(node)):
                raise ValueError(
                    f"{label} must be {constant_of(node)!r}, as it was when the function was saved"
                )
        elif (parts := parts_of(node)) is not None:
            self._container(node, parts, x, label)
        elif "number" in node:
            param = self._params[node["number"]]
            self._numbers[param] = cast(operand(_numeric(x, param.type, label)), to=param.type)
        else:
            self._array(node.get("tensor", node)["input"], x, label)
            self.boxing.add(("tensor" in node, isinstance(x, Boxed)))

    def fit_saved(self, position: int, x: object) -> None:
        """For an array or a Tensor that came with the program."""
        self._array(position, x, "a saved array")
        self.boxing.add((isinstance(x, Boxed),) * 2)

    def operands(self, written: list[int]) -> dict[Value, Operand]:
        """What each parameter is, after the checks that had to wait for a run."""
        conditions = list(self._conditions)
        for a, b in itertools.product(written, self.arrays):
            if a != b:
                message = f"{self._labels[a]} is written, so it must not share memory with {self._labels[b]}"
                conditions.append((ew.logical_not(_may_share(self.arrays[a], self.arrays[b])), message))
        for condition, message in conditions:
            ensure(condition, ValueError, message.replace("{", "{{").replace("}", "}}"))
        found = dict(self._numbers)
        for position, array in self.arrays.items():
            param = self._params[position]
            found[param] = reshape(array.read(), tuple(map(self._size, param.type.shape)))
        return found

    def _container(self, node: Node, parts: Mapping[Hashable, Node], x: object, label: str) -> None:
        items = fields_in_trace(x)
        if "fields" in node and items is not None and isinstance(x, tuple):
            items = dict(zip(getattr(x, "_fields", parts), x, strict=False)) if len(x) == len(parts) else None
        is_sequence = "tuple" in node or "list" in node
        if items is None or items.keys() != parts.keys() or (is_sequence and isinstance(x, dict)):
            kind = next(iter(node.keys() - {"fields"}))
            wanted = f"{kind} of length {len(parts)}" if is_sequence else f"{kind} with {list(parts)}"
            raise TypeError(f"{label} must be a {wanted}, as it was when the function was saved")
        if "fields" in node and kind_of(x) not in (tuple, dict):
            self.classes[tuple(node["fields"])] = kind_of(x)
        for key, part in parts.items():
            self.fit(part, items[key], f"{label}.{key}" if "fields" in node else f"{label}[{key!r}]")

    def _array(self, position: int, x: object, label: str) -> None:
        type_ = self._params[position].type
        array = self.arrays[position] = as_array(_numeric(x, type_, label))
        self._labels[position] = label
        message = f"{label} is {array.type}, but the function was saved for {type_}"
        if len(array.sizes) != type_.rank:
            raise ValueError(message)
        for size, saved in zip(array.sizes, type_.shape, strict=True):
            if isinstance(saved, Value) and saved not in self._numbers:
                self._numbers[saved] = size
            elif (holds := sizes.is_equal(size, self._size(saved))) is not True:
                if holds is False or (
                    self._must_decide and not known(wrap(holds), "choosing a saved program")
                ):
                    raise ValueError(message + ", with a size of another argument" * isinstance(saved, Value))
                self._conditions.append((holds, message))

    def _size(self, saved: Size) -> Size:
        return self._numbers[saved] if isinstance(saved, Value) else saved


def _numeric(x: object, wanted: Type, label: str) -> object:
    x = unboxed(x)
    is_numeric = isinstance(x, (Array, Scalar)) or is_literal(x)
    found = type_of(operand(x)) if is_numeric else None
    if found == INT and wanted == type_of(0.0):
        return x
    if found is None or found.dtype != wanted.dtype or (found.shape and not wanted.shape):
        what = found or f"a {python_type(x).__name__}"
        raise TypeError(f"{label} is {what}, but the function was saved for {wanted}")
    return x


def _equals(x: object, constant: object) -> bool:
    if type(constant) is int and is_integer(x) and not isinstance(x, bool):
        return bool(known(x, "an argument that was saved as a constant") == constant)
    if type(constant) is tuple and type(x) is tuple:
        return len(x) == len(constant) and all(map(_equals, x, constant))
    return type(x) is type(constant) and bool(x == constant)


def _may_share(a: Array, b: Array) -> Operand:
    if a.cell is not b.cell:
        links = [*filter(None, (a.cell.links.get(b.cell), b.cell.links.get(a.cell)))]
        return ew.logical_or(*links[0]) if links else False
    first, second = a.view.stages[0], b.view.stages[0]
    return not (same(first.source, second.source) and are_disjoint(first.entries, second.entries))

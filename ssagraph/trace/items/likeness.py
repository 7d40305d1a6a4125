"""Which items one stand-in can stand for."""

from __future__ import annotations

from collections.abc import Hashable
from types import MethodType
from typing import Any

from ssagraph.ir import Operand, Span, Value, is_literal, type_of
from ssagraph.ir.values import identity
from ssagraph.ops.control import IfOperation, LoopOperation
from ssagraph.ops.sizes import INT_MAX
from ssagraph.ops.stacking import UnstackOperation
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, Scalar
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import is_plain
from ssagraph.trace.values.parts import DICTS


def kind_of_item(x: Any) -> Any:
    """Equal for items that are alike, as far as can be seen without looking at their parts."""
    if (isinstance(x, Scalar) and x.bound is True) or (is_literal(x) and not _is_huge(x)):
        return Scalar
    if isinstance(x, Array) and x.bound is True:
        return _kind_of_array(x)
    if type(x) in (str, MethodType):
        return type(x)
    if type(x) in (tuple, list) or (isinstance(x, tuple) and hasattr(x, "_fields")):
        return type(x), len(x)
    if isinstance(x, dict) and type(x) in DICTS:
        return type(x), identity(tuple(x))
    if type(x) is Instance and is_plain(x.kind) and is_library(x.kind.__getattribute__):
        return x.kind
    if isinstance(x, Function) and x.definition is not None:
        return x.definition
    return id(x)


def details_of(x: object) -> Hashable:
    """What like items may differ in, at the price of its being a run-time value."""
    if isinstance(x, Array):
        return x.sizes
    if type(x) in (int, bool, str):
        return x
    return x.types if isinstance(x, Scalar) else frozenset([type_of(x)]) if is_literal(x) else None


def is_stacked_for_free(operand: Operand) -> bool:
    """Whether it may be an input, or a row of another stack. Anything else would be copied by itself."""
    source = operand.operation if isinstance(operand, Value) else None
    return source is None or isinstance(source, (UnstackOperation, LoopOperation, IfOperation))


def _is_huge(x: object) -> bool:
    return type(x) is int and abs(x) > INT_MAX


def _kind_of_array(x: Array) -> Hashable:
    if not x.is_whole:
        stages = tuple((s.axes, tuple(isinstance(e, Span) for e in s.entries)) for s in x.view.stages)
        return stages, x.view.part, x.writable
    dtype, shape, _ = x.cell.type
    is_contiguous = layout.is_contiguous(shape, x.layout)
    return dtype, len(shape), x.writable, is_contiguous or (shape, x.layout)

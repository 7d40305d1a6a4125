"""The arguments of a call without their data: enough to trace the same kind of call again."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from ssagraph.ir import INT, Type, is_literal, is_supported, type_of
from ssagraph.trace.arrays.handles import Boxed
from ssagraph.trace.values.parts import items_of

# A dataclass may lead back to itself.
_DEEPEST = 32


@dataclass(frozen=True)
class Blank:
    """An array or a number that only a run knows. A size of None is open."""

    role: Literal["array", "tensor", "number"]
    element: Type
    shape: tuple[int | None, ...] = ()
    order: Literal["C", "F"] = "C"


@dataclass(frozen=True)
class Constant:
    # Tells True from 1.
    kind: type
    value: int | str | None


@dataclass(frozen=True)
class Record:
    """A tuple, list, dict, named tuple or dataclass."""

    kind: type
    items: tuple[tuple[Any, Outline], ...]


@dataclass(frozen=True)
class Other:
    """Any other object, by the name of its class."""

    name: str


Outline: TypeAlias = Blank | Constant | Record | Other


def outline_call(
    args: Sequence[object],
    kwargs: Mapping[str, object],
    special: Callable[[object], Outline | None] = lambda _: None,
) -> Record:
    """A record of the positional arguments by number, and the others by name. `special` is asked first."""

    def outline(x: object, depth: int) -> Outline:
        if (found := special(x) or _leaf(x)) is not None:
            return found
        items = fields_of(x) if dataclasses.is_dataclass(x) and not isinstance(x, type) else items_of(x)
        if items is None or depth > _DEEPEST:
            return Other(type(x).__name__)
        return Record(type(x), tuple((key, outline(item, depth + 1)) for key, item in items.items()))

    return Record(dict, tuple((key, outline(x, 0)) for key, x in (*enumerate(args), *kwargs.items())))


def fields_of(x: Any) -> dict[str, object]:
    return {field.name: getattr(x, field.name, None) for field in dataclasses.fields(x)}


def with_leaves(outline: Outline, change: Callable[[Outline], Outline]) -> Outline:
    if isinstance(outline, Record):
        return Record(outline.kind, tuple((key, with_leaves(item, change)) for key, item in outline.items))
    return change(outline)


def merged(outlines: Sequence[Outline]) -> Any:
    """Join outlines that differ at most in their sizes and ints, leaving open those that differ."""
    first = outlines[0]
    if len(set(outlines)) == 1:
        return first
    if isinstance(first, Record):
        records = [x for x in outlines if isinstance(x, Record)]
        items = [(key, merged([x.items[k][1] for x in records])) for k, (key, _) in enumerate(first.items)]
        return Record(first.kind, tuple(items))
    if isinstance(first, Blank):
        columns = map(set, zip(*(x.shape for x in outlines if isinstance(x, Blank)), strict=True))
        return dataclasses.replace(first, shape=tuple(c.pop() if len(c) == 1 else None for c in columns))
    return Blank("number", INT)


def skeleton(outline: Outline) -> Outline:
    """Equal for the outlines that can be merged."""

    def blurred(leaf: Outline) -> Outline:
        if isinstance(leaf, Blank):
            return dataclasses.replace(leaf, shape=(None,) * len(leaf.shape))
        return Constant(int, None) if isinstance(leaf, Constant) and leaf.kind is int else leaf

    return with_leaves(outline, blurred)


def _leaf(x: object) -> Outline | None:
    if x is None or type(x) is bool or type(x) is int or type(x) is str:
        return Constant(type(x), x)
    if isinstance(x, Boxed):
        dtype, shape, _ = x.handle.type
        return Blank("tensor", Type(dtype), tuple(size if isinstance(size, int) else None for size in shape))
    if type(x) is np.ndarray and is_supported(x.dtype):
        return Blank("array", Type(x.dtype), x.shape, "F" if x.flags.fnc else "C")
    return Blank("number", type_of(x)) if is_literal(x) and is_supported(type_of(x).dtype) else None

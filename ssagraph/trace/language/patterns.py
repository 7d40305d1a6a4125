"""The tests that `match` and `in` make."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Mapping
from types import BuiltinMethodType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Array, Choice, Scalar, TracedSequence, wrap
from ssagraph.trace.containers.promotion import before_search
from ssagraph.trace.flow.branches import logical_and, logical_or, truth
from ssagraph.trace.flow.choices import for_each_choice
from ssagraph.trace.flow.iteration import Guarded, Indexed, Range
from ssagraph.trace.flow.mixed import for_each_type
from ssagraph.trace.objects.addresses import Address
from ssagraph.trace.objects.library_code import is_tracers
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import defines
from ssagraph.trace.objects.typing import IntLike
from ssagraph.trace.values.operands import is_integer
from ssagraph.trace.values.text import RunTimeText, holds_run_time_values

from .attributes import attr, is_stand_in_for_builtin
from .calls import call, python_type
from .comprehensions import fold
from .instances import if_missing
from .mutation import fresh

# A pattern such as `int(n)` captures the subject itself.
_SELF_MATCHING = (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)
# How a class tells `match` that it is a sequence. Whether ndarray does depends on NumPy's version.
_SEQUENCE_FLAG = 1 << 5
_SCANNED: tuple[type, ...] = (tuple, list, Indexed, Guarded, type({}.values()))
_KEYED: tuple[type, ...] = (dict, set, frozenset, range, type({}.keys()))


def is_in(item: object, container: Any) -> object:
    if isinstance(container, Array):
        return truth(call(attr(container == item, "any")))
    if isinstance(container, TracedSequence) and container.contains is not None:
        return container.contains(item)
    if isinstance(container, Instance):
        return truth(container.__contains__(item))  # type: ignore[operator]
    if isinstance(container, (range, Range)) and is_integer(item):
        return _is_in_range(call(operator.index, item), container)
    if isinstance(container, (tuple, list)) and not holds_run_time_values((item, container)):
        return item in container
    if isinstance(container, Choice) or (isinstance(container, str) and isinstance(item, Choice)):
        return for_each_choice(is_in, [item, container])
    before_search(container, item)
    is_searched = isinstance(container, _KEYED) and isinstance(item, (Scalar, tuple, Choice))
    if isinstance(container, _SCANNED) or (is_searched and holds_run_time_values(item)):
        return fold(lambda _, other: other is item or _are_equal(item, other), container, False, until=truth)
    if isinstance(item, RunTimeText):
        item.require_constant()
    return item in container


def _are_equal(a: Any, b: Any) -> object:
    """`a == b`, where Python would compare tuples or lists item by item."""
    if not any(isinstance(a, kind) and isinstance(b, kind) for kind in (tuple, list)):
        return truth(a == b)
    equal: object = len(a) == len(b)
    for x, y in zip(a, b, strict=False):
        equal = logical_and(equal, lambda x=x, y=y: x is y or _are_equal(x, y))  # type: ignore[misc]
    return equal


def _is_in_range(item: IntLike, container: range | Range) -> object:
    start, stop, step = container.start, container.stop, container.step
    if isinstance(container, Range):
        start, stop, step = wrap(start), wrap(stop), wrap(step)
    is_within = logical_or(
        (step > 0) & (start <= item) & (item < stop), lambda: (step < 0) & (stop < item) & (item <= start)
    )
    return logical_and(is_within, lambda: (item - start) % step == 0)


def type_in_python(x: object) -> type:
    """`type(x)`, which is never a class of the tracer's."""
    if is_tracers(kind := int if isinstance(x, Address) else python_type(x)):
        raise CompileError("asking for the type of this object is not supported", "Use it without asking.")
    return kind


def has_attribute(thing: object, name: str) -> object:
    if isinstance(thing, (Array, Scalar)):
        return for_each_type(lambda x: defines(python_type(x), name), [thing])
    if is_stand_in_for_builtin(thing) and (kind := python_type(thing)) is not BuiltinMethodType:
        return defines(kind, name)
    return if_missing(lambda: attr(thing, name), lambda: MISSING) is not MISSING


def is_sequence(subject: object, count: int, allows_more: bool) -> object:
    if not type_in_python(subject).__flags__ & _SEQUENCE_FLAG:
        return False
    return call(len, subject) >= count if allows_more else call(len, subject) == count


def has_keys(subject: object, *keys: object) -> bool:
    if not issubclass(type_in_python(subject), Mapping):
        return False
    if not isinstance(subject, dict):
        raise CompileError("matching a mapping that is not a dict is not supported", "Pass a dict.")
    return all(key in subject for key in keys)


def without_keys(subject: Mapping[Hashable, object], *keys: object) -> object:
    return fresh({key: value for key, value in subject.items() if key not in keys})


def has_fields(subject: object, kind: type, *keys: int | str) -> object:
    """Whether a class pattern applies. A key is the name of a field, or its position."""
    names = [_field_name(kind, key) for key in keys]
    return logical_and(
        call(isinstance, subject, kind),
        lambda: all(name is None or has_attribute(subject, name) for name in names),
    )


def field(subject: object, kind: type, key: int | str) -> object:
    name = _field_name(kind, key)
    return subject if name is None else attr(subject, name)


def _field_name(kind: type, key: int | str) -> str | None:
    if isinstance(key, str):
        return key
    names: tuple[str | None, ...] = (None,) if issubclass(kind, _SELF_MATCHING) else ()
    names = getattr(kind, "__match_args__", names)
    if key >= len(names):
        raise TypeError(f"{kind.__name__}() accepts {len(names)} positional sub-patterns")
    return names[key]

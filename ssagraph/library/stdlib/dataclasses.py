"""`dataclasses`, and the methods that it writes for a class, which have no source."""

from __future__ import annotations

import dataclasses
import operator
import sys
from collections.abc import Callable
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.flow.branches import choose, logical_and, logical_not
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call, python_type
from ssagraph.trace.language.definitions import as_local
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.language.special_methods import GENERATED
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import LOCAL_CLASSES
from ssagraph.trace.rules import Rule, implements
from ssagraph.trace.values.text import concatenate

from .copy import copied, deep_copy
from .ordering import are_equal

implements(dataclasses.field, takes_mixed=True)(dataclasses.field)
implements(dataclasses.is_dataclass)(lambda x: dataclasses.is_dataclass(_class_of(x)))


@implements(dataclasses.dataclass)
def dataclass(kind: type | None = None, /, **options: bool) -> object:
    if kind is None:
        return Rule("dataclass", lambda kind: dataclass(kind, **options))
    if kind not in LOCAL_CLASSES:
        raise CompileError("changing a class from outside is not supported", "Decorate it outside.")
    kind.__doc__ = kind.__doc__ or kind.__name__  # Or the defaults would be formatted to make one.
    return as_local(dataclasses.dataclass(**options)(kind))


@implements(dataclasses.fields)
def fields(x: object, /) -> object:
    kind = _class_of(x)
    return tuple(attr(kind, "__dataclass_fields__")[field.name] for field in dataclasses.fields(kind))


def _class_of(x: object) -> type:
    return x if isinstance(x, type) else python_type(x)


def _fields(x: object) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(python_type(x))


@implements(dataclasses.replace, takes_mixed=True)
def replace(x: Instance, /, **changes: object) -> object:
    if any(not field.init and field.name in changes for field in _fields(x)):
        raise (TypeError if sys.version_info >= (3, 13) else ValueError)(
            "a field is declared with init=False"
        )
    kept = {f.name: attr(x, f.name) for f in _fields(x) if f.init and f.name not in changes}
    return call(x.kind, **kept, **changes)


def _flattened(x: object, pack: Callable[[dict[str, object]], object]) -> object:
    if isinstance(x, Instance) and dataclasses.is_dataclass(x.kind):
        return fresh(pack({field.name: _flattened(attr(x, field.name), pack) for field in _fields(x)}))
    if isinstance(x, (tuple, list, dict)):
        return copied(x, lambda part: _flattened(part, pack))
    return deep_copy(x)


def _register_flattening(
    function: Callable[..., object], pack: Callable[[dict[str, object]], object]
) -> None:
    @implements(function)
    def flatten(x: object, /) -> object:
        _fields(x)  # Raises for anything but a dataclass.
        return _flattened(x, pack)


def _equal(owner: type, a: Instance, b: object) -> object:
    if not isinstance(b, Instance) or b.kind is not a.kind:
        return NotImplemented
    # Since Python 3.13 the fields are compared on their own, and the last `==` gives the result as it is.
    compare = are_equal if sys.version_info < (3, 13) or a is b else operator.eq
    equal: object = True
    for name in _compared(owner):
        equal = logical_and(equal, lambda name=name: compare(attr(a, name), attr(b, name)))  # type: ignore[misc]
    return equal


def _ordering(name: str) -> Callable[[type, Instance, object], object]:
    def compare(a: Instance, b: object, names: list[str]) -> object:
        """As tuples are compared: by the first fields that differ."""
        if not names:
            return name in ("__le__", "__ge__")
        x, y = attr(a, names[0]), attr(b, names[0])
        differ = logical_not(are_equal(x, y))
        return choose(differ, lambda: getattr(operator, name)(x, y), lambda: compare(a, b, names[1:]))

    return lambda owner, a, b: compare(a, b, _compared(owner)) if python_type(b) is a.kind else NotImplemented


def _hash(owner: type, x: Instance) -> object:
    hashed = [f.name for f in dataclasses.fields(owner) if (f.compare if f.hash is None else f.hash)]
    return hash(tuple(attr(x, name) for name in hashed))


def _repr(owner: type, x: Instance) -> object:
    shown = [(f.name, call(repr, attr(x, f.name))) for f in dataclasses.fields(owner) if f.repr]
    parts = [part for name, text in shown for part in (", ", f"{name}=", text)]
    return concatenate(x.kind.__qualname__, "(", *parts[1:], ")")


def _compared(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.compare]


_register_flattening(dataclasses.asdict, dict)
_register_flattening(dataclasses.astuple, lambda fields: tuple(fields.values()))
GENERATED.update({name: _ordering(name) for name in ("__lt__", "__le__", "__gt__", "__ge__")})
GENERATED.update(__eq__=_equal, __hash__=_hash, __repr__=_repr)

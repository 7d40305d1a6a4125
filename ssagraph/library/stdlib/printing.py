"""Formatting and `print`."""

from __future__ import annotations

import functools
import inspect
import io
import operator
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, ClassVar

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Value
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.templates import Text, nodes
from ssagraph.trace.flow.iteration import Once
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.fields import plain_items
from ssagraph.trace.language.special_methods import special
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import container_of, owner_of
from ssagraph.trace.rules import IMPORTS, OBJECTS, Rule, implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import depends_on_data
from ssagraph.trace.values.text import Deferred, RunTimeText, text

from ..run_time_objects import RunTimeObject

_CONVERSIONS: dict[str, Callable[[object], str]] = {"s": str, "r": repr, "a": ascii}

# The bases whose way of printing needs no tracing.
_PLAIN = object, np.ndarray
# The methods of a string that only lay it out.
_LAYOUT = "capitalize center ljust lower lstrip replace rjust rstrip strip title upper zfill"


def _text_attribute(owner: RunTimeText, name: str) -> Rule:
    if name in ("startswith", "endswith"):
        return Rule(f"str.{name}", functools.partial(owner.answer, getattr(str, name)))
    if name not in _LAYOUT.split():
        owner.require_constant()
    return Rule(f"str.{name}", functools.partial(text, getattr(str, name), owner), takes_mixed=True)


class Stream(RunTimeObject):
    """An open file from outside, such as `sys.stdout`."""

    kind = io.TextIOWrapper
    methods: ClassVar = {"write": int, "writelines": None, "flush": None, "isatty": bool}

    def __bool__(self) -> bool:
        return True


def _import_stream(read: int, _: str | None) -> Stream:
    stream = Stream(read)
    stream.kind = type(current_trace().guards.examples[read])
    return stream


OBJECTS[RunTimeText] = _text_attribute
# The class that is behind `io.IOBase`, and behind the streams of C too.
IMPORTS[io.IOBase.__base__] = _import_stream


def formatted(x: object, conversion: str | None, spec: object) -> object:
    """One field of an f-string."""
    return format_(_converted(_CONVERSIONS[conversion], x) if conversion else x, spec)


def modulo(a: Any, b: object) -> object:
    return text(operator.mod, a, b) if isinstance(a, str) else a % b


def text_method(owner: object, name: str) -> object:
    """`owner.format` or `owner.join`."""
    if type(owner) is not str:
        return attr(owner, name)
    if name == "join":
        return Rule("str.join", lambda parts, /: text(str.join, owner, _listed(parts)))
    return Rule("str.format", functools.partial(text, str.format, owner), takes_mixed=True)


@implements(format, takes_mixed=True)
def format_(x: object, spec: object = "", /) -> object:
    if isinstance(x, Instance) and spec != "" and container_of(x.kind) and not _has_own(x, "__format__"):
        x = plain_items(x)
    if _has_own(x, "__format__"):
        return call(attr(x, "__format__"), spec)
    return _converted(str, x) if isinstance(x, Instance) and spec == "" else text(format, x, spec)


@implements(str, takes_mixed=True)
def str_(x: object = "", *decoding: object) -> object:
    return text(str, x, *decoding) if decoding else _converted(str, x)


implements(repr, takes_mixed=True)(lambda x: _converted(repr, x))
implements(ascii, takes_mixed=True)(lambda x: _converted(ascii, x))


@implements(print, takes_mixed=True)
def print_(*args: object, **options: object) -> None:
    print_all(args, (), **options)


def print_all(
    args: Sequence[object],
    rest: object,
    /,
    *,
    sep: object = None,
    end: object = None,
    file: object = None,
    flush: object = False,
) -> None:
    """`print(*args, *rest)`, where only a run may know how long the rest is."""
    if file is not None and not isinstance(file, Stream):
        raise CompileError("printing to this object is not supported", "Pass an open file, or sys.stderr.")
    texts = [_converted(str, x) for x in args]
    function, values = (_print_both, (texts, rest)) if isinstance(rest, GrowingList) else (print, texts)
    Deferred(function, *values, sep=sep, end=end, file=file, flush=flush).emit()


def _print_both(first: list[object], rest: list[object], **options: Any) -> None:
    print(*first, *rest, **options)


def _listed(parts: Any) -> object:
    if _holds_text(parts):
        return parts
    length = parts.length if isinstance(parts, (Once, GrowingList)) else None
    return call(list, parts) if isinstance(length, Value) and depends_on_data(length) else list(parts)


def _holds_text(x: object) -> bool:
    return isinstance(x, GrowingList) and any(isinstance(node, Text) for node in nodes(x.template))


def _converted(function: Callable[[object], str], x: object) -> object:
    if isinstance(x, Instance) and issubclass(x.kind, tuple) and hasattr(x.kind, "_fields"):
        if is_library(x.kind.__repr__) and is_library(x.kind.__str__):
            return text(function, tuple.__new__(x.kind, plain_items(x)))
    for name in ("__str__", "__repr__") if function is str else ("__repr__",) if function is repr else ():
        if isinstance(x, Instance) and not is_library(x.kind) and owner_of(x.kind, name) not in _PLAIN:
            return special(name, x)
        if _has_own(x, name):
            return call(attr(x, name))
    return text(function, x)


def _has_own(x: object, name: str) -> bool:
    if isinstance(x, BaseException):
        return isinstance(getattr(type(x), name), FunctionType) and not is_library(getattr(type(x), name))
    return isinstance(x, Instance) and isinstance(inspect.getattr_static(x.kind, name, None), FunctionType)

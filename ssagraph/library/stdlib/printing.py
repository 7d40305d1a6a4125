"""Formatting and `print`."""

from __future__ import annotations

import functools
import inspect
import io
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ops.call_objects import CALL_OBJECTS
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.rules import OBJECTS, Rule, implements
from ssagraph.trace.values.text import Deferred, RunTimeText, text

_CONVERSIONS: dict[str, Callable[[object], str]] = {"s": str, "r": repr, "a": ascii}

OBJECTS[RunTimeText] = RunTimeText.require_constant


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
        return Rule("str.join", lambda parts, /: text(str.join, owner, list(parts)))
    return Rule("str.format", functools.partial(text, str.format, owner), takes_mixed=True)


@implements(format, takes_mixed=True)
def format_(x: object, spec: object = "", /) -> object:
    if _has_own(x, "__format__"):
        return call(attr(x, "__format__"), spec)
    return _converted(str, x) if isinstance(x, Instance) and spec == "" else text(format, x, spec)


@implements(str, takes_mixed=True)
def str_(x: object = "", *decoding: object) -> object:
    return text(str, x, *decoding) if decoding else _converted(str, x)


implements(repr, takes_mixed=True)(lambda x: _converted(repr, x))
implements(ascii, takes_mixed=True)(lambda x: _converted(ascii, x))


@implements(print, takes_mixed=True)
def print_(
    *args: object, sep: object = None, end: object = None, file: object = None, flush: object = False
) -> None:
    if file is not None and not (isinstance(file, Instance) and issubclass(file.kind, io.IOBase)):
        raise CompileError("printing to this object is not supported", "Pass an open file, or sys.stderr.")
    texts = [_converted(str, x) for x in args]
    Deferred(_print, None if file is None else file.read, *texts, sep=sep, end=end, flush=flush).emit()


def _print(file: int | None, *args: object, **options: Any) -> None:
    print(*args, file=None if file is None else CALL_OBJECTS.get()[file], **options)


def _converted(function: Callable[[object], str], x: object) -> object:
    for name in ("__str__", "__repr__") if function is str else ("__repr__",) if function is repr else ():
        if _has_own(x, name):
            return call(attr(x, name))
    return text(function, x)


def _has_own(x: object, name: str) -> bool:
    if isinstance(x, BaseException):
        return isinstance(getattr(type(x), name), FunctionType) and not is_library(getattr(type(x), name))
    return isinstance(x, Instance) and isinstance(inspect.getattr_static(x.kind, name, None), FunctionType)

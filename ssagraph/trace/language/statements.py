"""The helpers for Python's other statements and expressions."""

from __future__ import annotations

import contextlib
import importlib
import itertools
from collections.abc import Callable, Iterator
from typing import NoReturn

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Handle
from ssagraph.trace.flow.iteration import items
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import Absent

from .attributes import attr
from .mutation import fresh

_FOREVER = itertools.repeat(None)


def import_from(module: str, name: str, package: str | None = None) -> object:
    source = importlib.import_module(module, package)
    if not hasattr(source, name):
        try:
            importlib.import_module(f"{source.__name__}.{name}")
        except ModuleNotFoundError:
            raise ImportError(f"cannot import name {name!r} from {source.__name__!r}") from None
    return attr(source, name)


def variables(**readers: Callable[[], object]) -> object:
    """`locals()`, from a function that reads each variable."""
    values = {}
    for name, read in readers.items():
        with contextlib.suppress(NameError):
            values[name] = read()
    for name, value in values.items():
        if isinstance(value, Handle) and value.bound is not True:
            raise CompileError(f"data decides whether locals() has `{name}`", "Assign it on every path.")
    return fresh({name: value for name, value in values.items() if not isinstance(value, Absent)})


def unrolled(iterable: object = _FOREVER) -> Iterator[object]:
    """The items for a loop that yields, which must run in Python. A `while` has no iterable."""
    for item in items(iterable):
        current_trace().spend()
        yield item


def unsupported(construct: str, way_out: str) -> NoReturn:
    raise CompileError(f"{construct} is not supported yet", way_out)

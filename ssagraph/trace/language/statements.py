"""The helpers for Python's other statements and expressions."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Iterator
from typing import NoReturn

from ssagraph.errors import CompileError
from ssagraph.trace.flow.iteration import items
from ssagraph.trace.state.context import current_trace

from .attributes import attr

_FOREVER = itertools.repeat(None)


def import_from(module: str, name: str, package: str | None = None) -> object:
    source = importlib.import_module(module, package)
    if not hasattr(source, name):
        try:
            importlib.import_module(f"{source.__name__}.{name}")
        except ModuleNotFoundError:
            raise ImportError(f"cannot import name {name!r} from {source.__name__!r}") from None
    return attr(source, name)


def unrolled(iterable: object = _FOREVER) -> Iterator[object]:
    """The items for a loop that yields, which must run in Python. A `while` has no iterable."""
    for item in items(iterable):
        current_trace().spend()
        yield item


def unsupported(construct: str, way_out: str) -> NoReturn:
    raise CompileError(f"{construct} is not supported yet", way_out)

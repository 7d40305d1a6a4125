"""The helpers for Python's other statements and expressions."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Iterator
from typing import Any

from . import comprehensions, handlers, patterns, text
from .calls import attr, call, prepare_change, python_type
from .context import current_trace
from .handles import Array
from .iteration import items
from .library import contexts, printing

_FOREVER = itertools.repeat(None)


def delitem(x: Any, key: Any) -> None:
    if isinstance(x, Array):
        raise ValueError("cannot delete array elements")
    if not hasattr(python_type(x), "__delitem__"):
        raise TypeError(f"'{python_type(x).__name__}' object doesn't support item deletion")
    if isinstance(x, (list, dict)):
        prepare_change(x)
        del x[key]
    else:
        call(attr(x, "__delitem__"), key)


def import_from(module: str, name: str, package: str | None = None) -> Any:
    source = importlib.import_module(module, package)
    if not hasattr(source, name):
        try:
            importlib.import_module(f"{source.__name__}.{name}")
        except ModuleNotFoundError:
            raise ImportError(f"cannot import name {name!r} from {source.__name__!r}") from None
    return attr(source, name)


def unrolled(iterable: Any = _FOREVER) -> Iterator[Any]:
    """The items for a loop that yields, which must run in Python. A `while` has no iterable."""
    for item in items(iterable):
        current_trace().spend()
        yield item


STATEMENT_HELPERS: dict[str, Any] = {
    "collect": comprehensions.collect,
    "concatenate": text.concatenate,
    "decided": comprehensions.decided,
    "delitem": delitem,
    "each": comprehensions.Each,
    "field": patterns.field,
    "formatted": printing.formatted,
    "generator": comprehensions.generator,
    "has_fields": patterns.has_fields,
    "has_keys": patterns.has_keys,
    "import_from": import_from,
    "is_in": patterns.is_in,
    "is_sequence": patterns.is_sequence,
    "modulo": printing.modulo,
    "only_if": comprehensions.OnlyIf,
    "run_finally": handlers.run_finally,
    "run_try": handlers.run_try,
    "run_with": contexts.run_with,
    "text_method": printing.text_method,
    "unrolled": unrolled,
    "without_keys": patterns.without_keys,
}

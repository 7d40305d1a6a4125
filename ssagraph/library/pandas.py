"""The columns of a DataFrame from outside, and their values, which each call reads again.

A Series aligns its operands and skips NaNs, so nothing is computed on one until it is made an array.
"""

from __future__ import annotations

import functools
import importlib
import operator
from typing import Any, NoReturn

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import defines
from ssagraph.trace.objects.typing import DTypeLike, NDArray
from ssagraph.trace.rules import OBJECTS, Rule

from .numpy.overrides import CONVERSIONS, call_function


def _attribute(table: Instance, name: str) -> object:
    if table.read is None or table.attributes:
        _refuse(table, "changing an attribute")
    fetch = functools.partial(CURRENT_OUTSIDE.get().fetch, table.read)
    has_columns = defines(table.kind, "columns")

    def to_numpy(dtype: DTypeLike | None = None) -> object:
        return call(np.asarray, fetch(_values, None, "values"), dtype)

    def select(key: object) -> object:
        labels = tuple(key) if type(key) is list else (key,)
        if any(type(label) is not str for label in labels):
            _refuse(table, "a key other than names of columns")
        for label in labels:
            if not fetch(operator.contains, label):
                raise KeyError(label)
        return fetch(_columns, labels) if type(key) is list else fetch(operator.getitem, key)

    if name in ("to_numpy", "__array__"):
        return Rule(name, to_numpy)
    if name == "__array_function__":
        return Rule(name, functools.partial(_function, table))
    if name == "values":
        return to_numpy()
    if name == "__len__":
        return Rule("len", lambda: fetch(getattr, "shape")[0])
    if name == "__getitem__" and has_columns:
        return Rule("DataFrame.__getitem__", select)
    is_column = has_columns and not name.startswith("_") and not defines(table.kind, name)
    if is_column or name in ("shape", "ndim", "size"):
        return fetch(getattr, name)
    _refuse(table, f"`{name}`")


def _function(table: Instance, function: Any, _: object, args: Any, kwargs: Any) -> object:
    if function not in CONVERSIONS:
        _refuse(table, f"np.{function.__name__}")
    return call_function(function, args, kwargs)


def _values(table: Any, _: None) -> NDArray:
    """Read-only, since pandas may or may not have made a copy."""
    values: NDArray = table.to_numpy().view()
    values.flags.writeable = False
    return values


def _columns(frame: Any, labels: tuple[str, ...]) -> object:
    return frame[list(labels)]


def _refuse(table: Instance, what: str) -> NoReturn:
    raise CompileError(
        f"{what} of a {table.kind.__name__} is not supported", "Take its values first, with `.to_numpy()`."
    )


_pandas = importlib.import_module("pandas")
OBJECTS[_pandas.DataFrame] = OBJECTS[_pandas.Series] = _attribute

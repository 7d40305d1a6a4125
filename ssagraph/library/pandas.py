"""The columns of a DataFrame from outside, which each call reads again, and arithmetic on a Series.

pandas aligns two Series by their labels. Here they must have the same ones, which a guard checks.
"""

from __future__ import annotations

import importlib
import math
import operator
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.boundary.results import Exporter, Maker
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ARRAY
from ssagraph.trace.objects.typing import DTypeLike, NDArray
from ssagraph.trace.rules import EXPORTS, OBJECTS, implements, require_default
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, condition

from .constants import ask, required
from .numpy.models import Shaped, new_instance
from .numpy.operator_ufuncs import OPERATORS
from .numpy.overrides import call_function, gives_plain_arrays, plain
from .numpy.ufuncs import require_shape
from .sources import call_source, source_of
from .traced_numpy import xp

_pandas = importlib.import_module("pandas")
# For other dtypes, pandas promotes in ways of its own.
_DTYPES = (np.dtype(float), np.dtype(np.int64), np.dtype(bool))
# What stands for a missing value in each reduction.
_NEUTRAL = {"sum": 0, "prod": 1, "any": 0, "all": 1, "min": math.inf, "max": -math.inf}
_UFUNCS = {"abs": np.absolute, "isna": np.isnan, "isnull": np.isnan}


class Labels(NamedTuple):
    """The key of the name of a Series that is made inside: the read of one that has the same index."""

    read: int
    # What selected its rows from that one, if anything did.
    selection: object = None


class Table(Shaped):
    way_out = "Take its values first, with `.to_numpy()`."

    def _fetch(self, how: Callable[..., object], key: Any, name: str | None = None) -> Any:
        assert self.instance.read is not None
        return CURRENT_OUTSIDE.get().fetch(self.instance.read, how, key, name)

    @property
    def values(self) -> Any:
        if self.instance.read is not None:
            return self._fetch(_values, None, "values")
        values = as_array(self.instance)
        return Array(values.cell, values.view, writable=False)

    def to_numpy(self, dtype: DTypeLike | None = None, copy: bool = False) -> object:
        return call(np.array if copy else np.asarray, self.values, dtype)

    __array__ = to_numpy

    @property
    def shape(self) -> Any:
        return xp.shape(self.values) if self.instance.read is None else self._fetch(getattr, "shape")

    def __array_function__(self, function: Any, kinds: object, args: Any, kwargs: dict[str, Any]) -> object:
        if source_of(function) and not gives_plain_arrays(function):
            return call_source(function, *args, **kwargs)
        if function in (np.dot, np.inner, np.concatenate):
            return call(function, *plain(args), **plain(kwargs))
        return call_function(function, args, kwargs)


class DataFrame(Table):
    description = "a DataFrame"

    def missing(self, name: str) -> object:
        return super().missing(name) if name.startswith("_") else self._fetch(getattr, name)

    def __getitem__(self, key: Any) -> object:
        labels = tuple(key) if type(key) is list else (key,)
        if any(type(label) is not str for label in labels):
            self.refuse("a key other than names of columns")
        for label in labels:
            if not self._fetch(operator.contains, label):
                raise KeyError(label)
        return self._fetch(_columns, labels) if type(key) is list else self._fetch(operator.getitem, key)

    def operate(self, stem: str, *others: object) -> object:
        self.refuse("arithmetic")


class Series(Table):
    description = "a Series"

    @property
    def _numbers(self) -> Any:
        has_plain_dtype = self.instance.read is None or self._fetch(_has_plain_dtype, None, "dtype")
        if not has_plain_dtype or self.values.type.dtype not in _DTYPES:
            self.refuse("arithmetic in this dtype")
        return self.values

    @property
    def _labels(self) -> Labels:
        if self.instance.read is not None:
            return Labels(self.instance.read)
        labels: Any = list(self.instance.attributes)[1]
        return Labels(*labels)

    @property
    def name(self) -> object:
        is_input = self.instance.read is not None
        return self._fetch(getattr, "name") if is_input else list(self.instance.attributes.values())[1]

    @property
    def dtype(self) -> object:
        return self._numbers.type.dtype

    @property
    def iloc(self) -> object:
        return _ByPosition(self)

    def _like(self, values: object, *others: Series, labels: Labels | None = None) -> Instance:
        name = self.name if all(other.name == self.name for other in others) else None
        return new_instance(_pandas.Series, {ARRAY: as_array(values), labels or self._labels: name})

    def _require_aligned(self, other: Series) -> None:
        ours, theirs, guards = self._labels, other._labels, current_trace().guards
        if ours.read != theirs.read:
            guards.require(ours.read, _have_one_index, theirs.read)
        if ours.selection != theirs.selection or not _have_one_index(
            guards.examples[ours.read], guards.examples[theirs.read]
        ):
            raise CompileError(
                "these two Series may have different labels, which pandas would align",
                "Align them first, or work on `.to_numpy()`.",
            )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> object:
        series = [Series(x) for x in args if _is_series(x)]
        if method == "__call__" and set(kwargs) == {"out"} and isinstance(kwargs["out"][0], Array):
            return self._like(call(ufunc, *plain(args), **kwargs))
        if (
            method != "__call__"
            or kwargs
            or ufunc.nout > 1
            or any(isinstance(x, Instance) for x in args if not _is_series(x))
        ):
            self.refuse(f"this use of np.{ufunc.__name__}")
        for other in series[1:]:
            series[0]._require_aligned(other)
        result = call(ufunc, *[Series(x)._numbers if _is_series(x) else x for x in args])
        if ufunc is np.matmul:
            return result
        if ufunc in (np.floor_divide, np.remainder) and result.type.dtype.kind != "f":
            self.refuse("integer division")
        require_shape(result.sizes, self._numbers.sizes, "Length of values does not match length of index")
        return series[0]._like(result, *series[1:])

    def operate(self, stem: str, *others: object) -> object:
        if stem == "neg" and self.dtype == bool:
            return super().operate("invert")
        if stem in OPERATORS or stem[0] != "i":
            return super().operate(stem, *others)
        if self.instance.read is not None:
            self.refuse("changing an input")
        values = as_array(super().operate(stem[1:], *others))
        current_trace().record(Entry(self.instance.attributes, ARRAY), "a Series")
        self.instance.attributes[ARRAY] = values
        return self.instance

    def __getitem__(self, key: Any) -> object:
        if _is_series(key):
            self._require_aligned(Series(key))
        mask = plain(key)
        if not isinstance(mask, Array) or mask.type.dtype != bool:
            self.refuse("a key other than a mask")
        labels = self._labels
        return self._like(
            self._numbers[mask], labels=labels._replace(selection=(labels.selection, mask.read()))
        )

    def __iter__(self) -> object:
        return iter(call(attr(self.values, "tolist")))

    def method(self, name: str) -> Callable[..., object]:
        if name in _UFUNCS:
            return lambda: call(_UFUNCS[name], self.instance)
        if name in ("cumsum", "cumprod"):
            return partial(self._accumulate, name)
        return (
            partial(self._reduce, name)
            if name in (*_NEUTRAL, "mean", "median", "var", "std", "argmin", "argmax")
            else super().method(name)
        )

    def _reduce(
        self, name: str, axis: Any = None, *, dtype: None = None, out: None = None, ddof: Any = 1
    ) -> object:
        if axis not in (None, 0) or dtype is not None or out is not None:
            self.refuse(f"`.{name}` with these options")
        x, function = self._numbers, getattr(xp, name)
        is_there, count = ~xp.isnan(x), self.count()
        if name in _NEUTRAL:
            if x.type.dtype.kind != "f":
                ensure(
                    condition(count > 0) if name in ("min", "max") else True,
                    CompileError,
                    "this Series is empty",
                )
                return function(x)
            extreme = {"initial": _NEUTRAL[name]} if name in ("min", "max") else {}
            total = function(xp.where(is_there, x, _NEUTRAL[name]), **extreme)
            return xp.where(count > 0, total, math.nan)[()] if extreme else total
        if name in ("median", "argmin", "argmax"):
            return getattr(xp, f"nan{name}")(x)
        mean = xp.sum(xp.where(is_there, x, 0)) / count
        if name == "mean":
            return mean
        variance = xp.sum(xp.where(is_there, x - mean, 0) ** 2) / xp.where(
            count > ddof, count - ddof, math.nan
        )
        return variance if name == "var" else xp.sqrt(variance)

    def _accumulate(self, name: str, axis: Any = None, dtype: None = None, out: None = None) -> object:
        x = self._numbers
        totals = getattr(xp, f"nan{name}")(x, axis, dtype, out)
        return self._like(xp.where(xp.isnan(x), x, totals) if x.type.dtype.kind == "f" else totals)

    def count(self) -> Any:
        return xp.sum(~xp.isnan(self._numbers))

    def copy(self) -> object:
        return self._like(xp.array(self._numbers))

    def astype(self, dtype: DTypeLike) -> object:
        if np.dtype(dtype).kind != "f":
            self.refuse("this cast")
        return self._like(xp.array(self._numbers, dtype))

    def round(self, decimals: int = 0, out: None = None) -> object:
        require_default("out", out, None)
        return self._like(xp.round(self._numbers, decimals) if self.dtype != bool else self._numbers)

    def notna(self) -> object:
        return self._like(~xp.isnan(self._numbers))

    def dropna(self) -> object:
        return self[~xp.isnan(self._numbers)]

    def fillna(self, value: Any) -> object:
        if isinstance(value, (Instance, dict)):
            self.refuse("this filling")
        x = self._numbers
        return self._like(xp.where(xp.isnan(x), value, x) if x.type.dtype.kind == "f" else xp.array(x))

    def dot(self, other: object) -> object:
        return call(np.matmul, self.instance, other)

    def shift(self, periods: Any = 1) -> object:
        x, steps = self._numbers, known(periods, "a number of periods")
        if x.type.dtype.kind == "b" or not steps:
            self.refuse("this shift")
        origins = xp.arange(xp.size(x)) - steps
        return self._like(xp.where((origins >= 0) & (origins < xp.size(x)), xp.roll(x, steps), math.nan))

    def diff(self, periods: Any = 1) -> object:
        return call(np.subtract, self.instance, self.shift(periods))


class _ByPosition:
    """`.iloc`, for single elements."""

    def __init__(self, series: Series) -> None:
        self._series = series

    def __getitem__(self, key: object) -> object:
        element = self._series._numbers[key]
        return self._series.refuse("`.iloc` with this key") if isinstance(element, Array) else element


def _is_series(x: object) -> bool:
    return isinstance(x, Instance) and x.kind is _pandas.Series


def _values(table: Any, _: None) -> NDArray:
    """Read-only, since pandas may or may not have made a copy."""
    values: NDArray = table.to_numpy().view()
    values.flags.writeable = False
    return values


def _has_plain_dtype(series: Any, _: None) -> bool:
    return series.dtype in _DTYPES and isinstance(series.dtype, np.dtype)


def _have_one_index(a: Any, b: Any) -> bool:
    return bool(a.index.equals(b.index))


def _columns(frame: Any, labels: tuple[str, ...]) -> object:
    return frame[list(labels)]


def _export(instance: Instance, exporter: Exporter) -> Maker:
    series = Series(instance)
    (read, selection), make_parts = series._labels, exporter.maker((as_array(instance), series.name))
    if selection is not None:
        series.refuse("returning a selection")

    def make(run: Any) -> object:
        values, name = make_parts(run)
        return _pandas.Series(values, run.reads[read].index, name=name)

    return make


@implements(_pandas.read_csv)
def read_csv(path: object, /, **options: object) -> object:
    """Each call reads the table again, as it starts."""
    if not isinstance(path, (str, os.PathLike)) or options.keys() & {"chunksize", "iterator"}:
        raise CompileError("this call of read_csv is not supported", "Read the table outside.")
    return ask(_pandas.read_csv, *required("read_csv", ((path,), options)))


OBJECTS[_pandas.DataFrame] = lambda instance, name: DataFrame(instance).attribute(name)
OBJECTS[_pandas.Series] = lambda instance, name: Series(instance).attribute(name)
EXPORTS[_pandas.Series] = _export

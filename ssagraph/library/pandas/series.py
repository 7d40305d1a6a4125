"""A Series, and arithmetic on it. Each call reads one from outside again.

pandas aligns two Series by their labels. Here they must have the same ones, which a guard checks.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.boundary.makers import Maker, Run
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ARRAY
from ssagraph.trace.objects.typing import DTypeLike, NDArray
from ssagraph.trace.rules import EXPORTS, OBJECTS, require_default
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, condition, integer, is_integer

from ..numpy.models import Shaped, new_instance
from ..numpy.operator_ufuncs import OPERATORS
from ..numpy.overrides import call_function, gives_plain_arrays, plain
from ..numpy.ufuncs import require_shape
from ..sources import call_source, source_of
from ..traced_numpy import xp

pandas = importlib.import_module("pandas")
# For other dtypes, pandas promotes in ways of its own.
_DTYPES = (np.dtype(float), np.dtype(np.int64), np.dtype(bool))
# What stands for a missing value in each reduction.
_NEUTRAL = {"sum": 0, "prod": 1, "any": 0, "all": 1, "min": math.inf, "max": -math.inf}
_UNALIGNED = "these two Series may have different labels, which pandas would align"
_ALIGN = "Align them first, or work on `.to_numpy()`."
_UFUNCS = {"abs": np.absolute, "isna": np.isnan, "isnull": np.isnan}


class Labels(NamedTuple):
    """The key of the name of a Series that is made inside: the read of one that has the same index."""

    # None for the labels 0, 1, 2 and so on.
    read: int | None
    # What selected its rows from that one, if anything did.
    selection: object = None

    @property
    def are_positions(self) -> bool:
        if self.selection is not None or self.read is None:
            return self.selection is None
        return bool(CURRENT_OUTSIDE.get().fetch(self.read, _has_default_index, None, "index"))

    def require_same(self, other: Labels) -> None:
        guards = current_trace().guards
        if self.read is None or other.read is None:
            are_same = all(x._replace(selection=None).are_positions for x in (self, other))
        else:
            if self.read != other.read:
                guards.require(self.read, _have_one_index, other.read)
            are_same = _have_one_index(guards.examples[self.read], guards.examples[other.read])
        if not are_same or self.selection != other.selection:
            raise CompileError(_UNALIGNED, _ALIGN)

    def made_index(self, run: Run) -> object:
        return None if self.read is None else getattr(run.reads[self.read], "index")  # noqa: B009


class Table(Shaped):
    way_out = "Take its values first, with `.to_numpy()`."

    def _fetch(self, how: Callable[..., object], key: Any, name: str | None = None) -> Any:
        assert self.instance.read is not None
        return CURRENT_OUTSIDE.get().fetch(self.instance.read, how, key, name)

    @property
    def values(self) -> Any:
        if self.instance.read is not None:
            return self._fetch(values_of, None, "values")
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


class Series(Table):
    description = "a Series"

    @property
    def has_plain_dtype(self) -> bool:
        return self.instance.read is None or bool(self._fetch(_has_plain_dtype, None, "dtype"))

    @property
    def numbers(self) -> Any:
        if not self.has_plain_dtype or self.values.type.dtype not in _DTYPES:
            self.refuse("arithmetic in this dtype")
        return self.values

    @property
    def labels(self) -> Labels:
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
        return self.numbers.type.dtype

    @property
    def iloc(self) -> object:
        return _ByPosition(self)

    def _like(self, values: object, *others: Series, labels: Labels | None = None) -> Instance:
        name = self.name if all(other.name == self.name for other in others) else None
        return new_instance(pandas.Series, {ARRAY: as_array(values), labels or self.labels: name})

    def _require_aligned(self, other: Series) -> None:
        self.labels.require_same(other.labels)
        if None in (self.labels.read, other.labels.read):
            ensure(condition(self.size == other.size), CompileError, f"{_UNALIGNED}. {_ALIGN}")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> object:
        series = [Series(x) for x in args if is_series(x)]
        if method == "__call__" and set(kwargs) == {"out"} and isinstance(kwargs["out"][0], Array):
            return self._like(call(ufunc, *plain(args), **kwargs))
        if (
            method != "__call__"
            or kwargs
            or ufunc.nout > 1
            or any(isinstance(x, Instance) for x in args if not is_series(x))
        ):
            self.refuse(f"this use of np.{ufunc.__name__}")
        for other in series[1:]:
            series[0]._require_aligned(other)
        result = call(ufunc, *[Series(x).numbers if is_series(x) else x for x in args])
        if ufunc is np.matmul:
            return result
        if ufunc in (np.floor_divide, np.remainder) and result.type.dtype.kind != "f":
            self.refuse("integer division")
        require_shape(result.sizes, self.numbers.sizes, "Length of values does not match length of index")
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
        if isinstance(key, slice):
            return self._rows(key)
        if type(key) is str or (not isinstance(key, Instance) and is_integer(key)):
            return self.numbers[self._position(key)]
        if is_series(key):
            self._require_aligned(Series(key))
        mask = plain(key)
        if not isinstance(mask, Array) or mask.type.dtype != bool:
            self.refuse("a key other than a label, a slice of positions or a mask")
        labels = self.labels
        return self._like(
            self.numbers[mask], labels=labels._replace(selection=(labels.selection, mask.read()))
        )

    def _rows(self, key: slice) -> Instance:
        bounds, labels = (key.start, key.stop, key.step), self.labels
        if not all(x is None or is_integer(x) for x in bounds):
            self.refuse("a slice of labels")
        # A guard sees to it that two from outside have one length.
        length = integer(self.size) if labels.read is None else None
        selection = labels.selection, length, *[x if x is None else integer(x) for x in bounds]
        return self._like(self.numbers[key], labels=labels._replace(selection=selection))

    def _position(self, label: object) -> object:
        labels = self.labels
        if labels.are_positions and is_integer(label):
            position = integer(label)
            is_there = ew.logical_and(ew.less_equal(0, position), ew.less(position, integer(self.shape[0])))
            ensure(is_there, KeyError, "{}", position)
            return wrap(position)
        if labels.read is None or labels.selection is not None:
            raise CompileError("a label in a selection of a Series is not supported", "Use `.iloc`.")
        label = known(label, "a label of a Series")
        found = CURRENT_OUTSIDE.get().fetch(labels.read, _position_of, label, "index")
        if found is None:
            raise KeyError(label)
        return self.refuse("a label that is not that of one row") if found is False else found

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
        x, function = self.numbers, getattr(xp, name)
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
        x = self.numbers
        totals = getattr(xp, f"nan{name}")(x, axis, dtype, out)
        return self._like(xp.where(xp.isnan(x), x, totals) if x.type.dtype.kind == "f" else totals)

    def count(self) -> Any:
        return xp.sum(~xp.isnan(self.numbers))

    def copy(self) -> object:
        return self._like(xp.array(self.numbers))

    def astype(self, dtype: DTypeLike) -> object:
        if np.dtype(dtype).kind != "f":
            self.refuse("this cast")
        return self._like(xp.array(self.numbers, dtype))

    def round(self, decimals: int = 0, out: None = None) -> object:
        require_default("out", out, None)
        return self._like(xp.round(self.numbers, decimals) if self.dtype != bool else self.numbers)

    def notna(self) -> object:
        return self._like(~xp.isnan(self.numbers))

    def dropna(self) -> object:
        return self[~xp.isnan(self.numbers)]

    def fillna(self, value: Any) -> object:
        if isinstance(value, (Instance, dict)):
            self.refuse("this filling")
        x = self.numbers
        return self._like(xp.where(xp.isnan(x), value, x) if x.type.dtype.kind == "f" else xp.array(x))

    def dot(self, other: object) -> object:
        return call(np.matmul, self.instance, other)

    def shift(self, periods: Any = 1) -> object:
        x, steps = self.numbers, known(periods, "a number of periods")
        if x.type.dtype.kind == "b" or not steps:
            self.refuse("this shift")
        origins = xp.arange(xp.size(x)) - steps
        return self._like(xp.where((origins >= 0) & (origins < xp.size(x)), xp.roll(x, steps), math.nan))

    def diff(self, periods: Any = 1) -> object:
        return call(np.subtract, self.instance, self.shift(periods))


class _ByPosition:
    """`.iloc`, for single elements and slices."""

    def __init__(self, series: Series) -> None:
        self._series = series

    def __getitem__(self, key: object) -> object:
        if isinstance(key, slice):
            return self._series[key]
        element = self._series.numbers[key]
        return self._series.refuse("`.iloc` with this key") if isinstance(element, Array) else element


def is_series(x: object) -> bool:
    return isinstance(x, Instance) and x.kind is pandas.Series


def values_of(table: Any, _: None) -> NDArray:
    """Read-only, since pandas may or may not have made a copy."""
    values: NDArray = table.to_numpy().view()
    values.flags.writeable = False
    return values


def _has_plain_dtype(series: Any, _: None) -> bool:
    return series.dtype in _DTYPES and isinstance(series.dtype, np.dtype)


def _has_default_index(table: Any, _: None) -> bool:
    return bool(table.index.dtype == np.int64 and table.index.equals(pandas.RangeIndex(len(table))))


def _position_of(table: Any, label: object) -> int | None:
    """None if no row has the label, and False if it is not the whole label of one."""
    if label not in table.index:
        return None
    position = table.index.get_loc(label)
    return int(position) if isinstance(position, (int, np.integer)) else False


def _have_one_index(a: Any, b: Any) -> bool:
    return bool(a.index.equals(b.index))


def _export(instance: Instance, exporter: Exporter) -> Maker:
    series = Series(instance)
    labels, make_parts = series.labels, exporter.maker((as_array(instance), series.name))
    if labels.selection is not None:
        series.refuse("returning a selection")

    def make(run: Any) -> object:
        values, name = make_parts(run)
        return pandas.Series(values, labels.made_index(run), name=name)

    return make


OBJECTS[pandas.Series] = lambda instance, name: Series(instance).attribute(name)
EXPORTS[pandas.Series] = _export

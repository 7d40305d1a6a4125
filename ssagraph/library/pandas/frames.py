"""A DataFrame, as its columns. Each call reads those of one from outside again.

The stand-in holds the columns that traced code has assigned. One that is made inside also holds its `Labels`,
whose read is the frame that has the other columns, if it is a copy. One that is made from anything but a dict
of vectors holds only the arguments of that call, which is made when it leaves.
"""

from __future__ import annotations

import operator
import os
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.boundary.makers import Maker, Run
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.containers.growing import Growing
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ARRAY, ITEM
from ssagraph.trace.rules import EXPORTS, OBJECTS, implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import as_array, condition
from ssagraph.trace.values.parts import items_of, rebuild
from ssagraph.trace.values.text import REBUILDERS

from ..constants import ask, required
from ..numpy.models import new_instance
from ..traced_numpy import xp
from .series import Labels, Series, Table, is_series, pandas, values_of

_ARGUMENTS = "<arguments>"
# Before version 3, a change to a column in place shows in its frame.
_COPIES_ON_WRITE = int(pandas.__version__.split(".")[0]) >= 3


class DataFrame(Table):
    description = "a DataFrame"
    way_out = "Take its columns by name, and work on their `.to_numpy()`."

    @property
    def _assigned(self) -> dict[str, Any]:
        held = self.instance.attributes
        if _ARGUMENTS in held:
            raise CompileError(
                "a DataFrame that is made in this way can only be returned or printed",
                "Make it from a dict of vectors of numbers.",
            )
        return {key.removeprefix(ITEM): x for key, x in held.items() if type(key) is str}

    @property
    def _labels(self) -> Labels:
        keys: Any = self.instance.attributes
        return next((key for key in keys if isinstance(key, Labels)), Labels(self.instance.read))

    def _fetch(self, how: Any, key: Any, name: str | None = None) -> Any:
        assert self._labels.read is not None
        return CURRENT_OUTSIDE.get().fetch(self._labels.read, how, key, name)

    @property
    def _is_as_given(self) -> bool:
        return not self._assigned and self._labels.read is not None

    @property
    def _names(self) -> list[str]:
        given = () if self._labels.read is None else self._fetch(_names_in, None, "columns")
        return list(dict.fromkeys([*given, *self._assigned]))

    @property
    def values(self) -> Any:
        if self._is_as_given:
            return self._fetch(values_of, None, "values")
        columns = [Series(self[name]).values for name in self._names]
        if len({x.type.dtype.kind == "b" if isinstance(x, Array) else object() for x in columns}) != 1:
            self.refuse("making one array of the unlike columns")
        table = as_array(xp.column_stack(columns))
        return Array(table.cell, table.view, writable=False)

    @property
    def shape(self) -> Any:
        if self._is_as_given:
            return self._fetch(getattr, "shape")
        return self._length, len(self._names)

    @property
    def _length(self) -> object:
        if self._labels.read is not None:
            return self._fetch(getattr, "shape")[0]
        return next(map(xp.size, self._assigned.values()), 0)

    def missing(self, name: str) -> object:
        if name.startswith("_") or name not in self:
            if self._is_as_given and not name.startswith("_"):
                return self._fetch(getattr, name)
            return super().missing(name)
        return self[name]

    def __contains__(self, name: object) -> bool:
        if type(name) is not str:
            self.refuse("a key other than names of columns")
        is_copy = self._labels.read is not None
        return name in self._assigned or (is_copy and self._fetch(operator.contains, name))

    def __getitem__(self, key: Any) -> Any:
        for name in key if type(key) is list else [key]:
            if name not in self:
                raise KeyError(name)
        if type(key) is list:
            if self._assigned.keys() & key:
                self.refuse("a list of assigned columns as a key")
            return DataFrame(self._fetch(_columns, tuple(key))).copy()
        if (numbers := self._numbers(key)) is None:
            return self._fetch(operator.getitem, key)
        column = new_instance(pandas.Series, {ARRAY: numbers, self._labels: key})
        if not _COPIES_ON_WRITE:
            current_trace().freeze(column.attributes)
        return column

    def _numbers(self, name: str) -> Array | None:
        """The elements of a column, unless it has a dtype in which pandas has ways of its own."""
        if name in self._assigned:
            return as_array(self._assigned[name])
        given = self._fetch(operator.getitem, name)
        return Series(given).values if is_series(given) and Series(given).has_plain_dtype else None

    def __setitem__(self, name: str, value: object) -> None:
        trace, held = current_trace(), self.instance.attributes
        column = self._as_column(value)
        if name in self and len(trace.open) > 1 and (before := self._numbers(name)) is not None:
            held[ITEM + name] = before  # For the paths that do not assign it.
        trace.record(Entry(held, ITEM + name), "a DataFrame")
        held[ITEM + name] = column

    def _as_column(self, value: Any) -> Array:
        is_first = self._labels.read is None and not self._assigned
        if is_series(value):
            self._labels.require_same(Series(value).labels)
            error: type[Exception] = CompileError
            value = Series(value).numbers
        else:
            error = ValueError
        column = None if isinstance(value, (str, dict, Instance)) or value is None else call(np.array, value)
        if not isinstance(column, Array) or len(column.sizes) > 1 or (is_first and not column.sizes):
            self.refuse("assigning anything but a vector or a number to a column")
        if not column.sizes:
            column = as_array(xp.full(self._length, column))
        fits = is_first or condition(xp.size(column) == self._length)
        ensure(fits, error, "Length of values does not match length of index")
        return column

    def copy(self) -> Instance:
        trace, held = current_trace(), self.instance.attributes
        if self.instance.read is not None:
            count = trace.changes[id(held)]
            trace.final_checks.append(
                lambda: None if trace.changes[id(held)] == count else self.refuse("a change after `.copy()`")
            )
        return new_instance(pandas.DataFrame, {self._labels: None, **held})

    def assigned(self, **columns: object) -> Instance:
        """`.assign`."""
        frame = DataFrame(self.copy())
        for name, value in columns.items():
            is_function = callable(value) and not isinstance(value, Instance)
            frame[name] = call(value, frame.instance) if is_function else value
        return frame.instance

    def method(self, name: str) -> Any:
        return self.assigned if name == "assign" else super().method(name)

    def operate(self, stem: str, *others: object) -> object:
        self.refuse("arithmetic")


def _names_in(frame: Any, _: None) -> tuple[object, ...]:
    return tuple(frame.columns)


def _columns(frame: Any, names: tuple[str, ...]) -> object:
    return frame[list(names)]


@implements(pandas.DataFrame, takes_mixed=True)
def new_frame(*args: Any, **options: object) -> Instance:
    columns = args[0] if args else {}
    if not options.pop("copy", _COPIES_ON_WRITE or not isinstance(columns, (Array, Instance))):
        raise CompileError("a DataFrame that shares memory with an array is not supported", "Pass copy=True.")
    if options or args[1:] or type(columns) is not dict or not all(map(_is_column, columns.items())):
        return new_instance(pandas.DataFrame, {_ARGUMENTS: _snapshot((args, options))})
    frame = DataFrame(new_instance(pandas.DataFrame, {Labels(None): None}))
    for name, column in columns.items():
        frame[name] = column
    return frame.instance


def _snapshot(x: Any) -> object:
    """A copy of an argument, which later changes do not reach."""
    if type(x) in (tuple, list, dict):
        return fresh(rebuild(type(x), {key: _snapshot(item) for key, item in (items_of(x) or {}).items()}))
    if is_series(x) and x.read is not None:
        return x
    is_mutable = isinstance(x, (Array, Instance, Growing))
    return call(attr(x, "copy")) if is_mutable else x


def _is_column(item: tuple[object, Any]) -> bool:
    name, x = item
    is_vector = Series(x).labels.are_positions if is_series(x) else isinstance(x, Array) and len(x.sizes) == 1
    return type(name) is str and is_vector


def _export(instance: Instance, exporter: Exporter) -> Maker:
    if _ARGUMENTS in instance.attributes:
        make_arguments = exporter.maker(instance.attributes[_ARGUMENTS])
        return lambda run: _frame_of(*make_arguments(run))
    frame = DataFrame(instance)
    read, makers = frame._labels.read, {name: exporter.maker(x) for name, x in frame._assigned.items()}

    def make(run: Run) -> object:
        columns = {name: make_column(run) for name, make_column in makers.items()}
        given: Any = None if read is None else run.reads[read]
        return pandas.DataFrame(columns) if given is None else given.assign(**columns)

    return make


def _frame_of(args: tuple[object, ...], options: dict[str, object]) -> object:
    return pandas.DataFrame(*args, **options)


def _for_text(x: Instance, parts: Any) -> Maker | None:
    is_whole = x.kind is pandas.DataFrame and DataFrame(x)._labels.read is None
    return _export(x, parts) if is_whole else None


@implements(pandas.read_csv)
def read_csv(path: object, /, **options: object) -> object:
    """Each call reads the table again, as it starts."""
    if not isinstance(path, (str, os.PathLike)) or options.keys() & {"chunksize", "iterator"}:
        raise CompileError("this call of read_csv is not supported", "Read the table outside.")
    return ask(pandas.read_csv, *required("read_csv", ((path,), options)))


OBJECTS[pandas.DataFrame] = lambda instance, name: DataFrame(instance).attribute(name)
EXPORTS[pandas.DataFrame] = _export
REBUILDERS.append(_for_text)

"""Structured arrays, as a column for each field. A row is such an array with no axes."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import DType
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, as_axes, condition

from ..traced_numpy import xp
from .matrices import selection
from .models import new_instance
from .rearranged import COPYING, JOINING, VIEWING, Rearranged
from .subclasses import view_as

# The class of the rows of each class of array.
ROWS: dict[type, type] = {np.ndarray: np.void, np.recarray: np.record}


class Field(NamedTuple):
    """The key of a column. It has the dtype of the whole, so that only like arrays meet after a branch."""

    record: Any
    name: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.record[self.name].shape)

    def __repr__(self) -> str:
        return repr(self.name)


def is_records(x: object) -> bool:
    return isinstance(x, Instance) and isinstance(next(iter(x.attributes), None), Field)


def records(dtype: DType, column: Callable[[Field], object], kind: type = np.ndarray) -> Instance:
    if kind in (np.recarray, np.record):
        dtype = np.dtype((np.record, dtype))
    fields = [Field(dtype, name) for name in dtype.names or ()]
    return new_instance(kind, {field: column(field) for field in fields})


def filled(
    make: Callable[..., object], shape: tuple[Any, ...], dtype: Any, kind: type = np.ndarray
) -> Instance:
    """`make(shape, dtype)`, for a function such as `np.zeros`."""

    def column(field: Field) -> object:
        made = call(make, (*shape, *field.shape), dtype[field.name].base)
        if isinstance(made, Array):
            # The other fields lie between its elements, which decides whether a reshape is a view.
            step = -(-dtype.itemsize // made.type.dtype.itemsize)
            outer = layout.dense(made.sizes[: len(shape)])
            made.cell.strides = (*(stride * step for stride in outer), *layout.dense(field.shape))
        return made

    return records(dtype, column, kind)


def from_rows(rows: Any, dtype: DType, kind: type = np.ndarray) -> Instance:
    """`np.array(rows, dtype)`, where a tuple is one row."""
    if isinstance(rows, Array) or is_records(rows):
        shape = attr(rows, "shape")
    else:
        shape, inner = (), rows
        while isinstance(inner, list):
            shape, inner = (*shape, len(inner)), inner[0] if inner else None
    result = filled(np.zeros, shape, dtype, kind)
    Records(result).fill(rows)
    return result


def _column_of(rows: Any, field: Field) -> object:
    """A copy of what assigning `rows` puts in a field. Its last axes are those of the field's own shape."""
    names, new_axes = field.record.names, [None] * len(field.shape)
    if isinstance(rows, list):
        return [_column_of(row, field) for row in rows] or xp.zeros((0, *field.shape))
    if isinstance(rows, Array):
        return xp.copy(rows)[(..., *new_axes)]
    if isinstance(rows, tuple) or is_records(rows):
        parts = rows if isinstance(rows, tuple) else list(Records(rows).columns.values())
        if len(parts) != len(names):
            error = ValueError if isinstance(rows, tuple) else TypeError
            raise error(f"could not assign {len(parts)} values to a structure with {len(names)} fields")
        part = parts[names.index(field.name)]
        part = call(np.copy, part) if isinstance(part, (Array, Instance)) else part
        if is_records(rows):
            if Records(rows).dtype[names.index(field.name)].shape != field.shape:
                Records(rows).refuse("a cast to fields of other shapes")
            return part
        rows = part
    return call(np.broadcast_to, rows, field.shape) if field.shape else rows


class Records(Rearranged):
    description = "a structured array"
    way_out = "Work on its fields."

    @property
    def columns(self) -> dict[Field, Any]:
        return self.instance.attributes  # type: ignore[return-value]

    @property
    def names(self) -> tuple[str, ...]:
        return self.dtype.names or ()

    @property
    def dtype(self) -> Any:
        return next(iter(self.columns)).record

    @property
    def shape(self) -> tuple[Any, ...]:
        field, column = next(iter(self.columns.items()))
        shape: tuple[Any, ...] = attr(column, "shape")
        return shape[: len(shape) - len(field.shape)]

    @property
    def is_row(self) -> bool:
        return issubclass(self.instance.kind, np.void)

    def mapped(self, change: Callable[[Field, Any], object], kind: type | None = None) -> Instance:
        by_name = {field.name: column for field, column in self.columns.items()}
        return records(
            self.dtype, lambda field: change(field, by_name[field.name]), kind or self.instance.kind
        )

    def missing(self, name: str) -> object:
        has_attributes = self.instance.kind in (np.recarray, np.record)
        return self[name] if has_attributes and name in self.names else super().missing(name)

    def assign(self, name: str, value: object) -> None:
        if self.instance.kind not in (np.recarray, np.record) or name not in self.names:
            super().assign(name, value)
        self[name] = value

    def __len__(self) -> Any:
        return len(self.names) if self.is_row else super().__len__()

    def __iter__(self) -> Any:
        return iter([self[name] for name in self.names]) if self.is_row else super().__iter__()

    def _column(self, name: str) -> Any:
        if name not in self.names:
            raise ValueError(f"no field of name {name}")
        column = self.columns[Field(self.dtype, str(name))]
        is_recarray = self.instance.kind in (np.recarray, np.record) and is_records(column)
        return Records(column).view(np.recarray) if is_recarray else column

    def _name_in(self, key: Any) -> str | None:
        if self.is_row and not isinstance(key, (str, list, tuple)) and key is not ...:
            return str(self.names[known(key, "the position of a field")])
        return key if isinstance(key, str) else None

    def __getitem__(self, key: Any) -> Any:
        if (name := self._name_in(key)) is not None:
            column = self._column(name)
            return column[() if self.is_row and not attr(column, "shape") else ...]
        if _are_names(key):
            return records(self.dtype[key], lambda field: self._column(field.name), self.instance.kind)
        arrays = {rows: array for array, rows in ROWS.items()}.get(self.instance.kind, self.instance.kind)
        part = self.mapped(lambda field, column: column[self._key_for(field, key)], arrays)
        if not Records(part).shape and not any(item is ... for item in _items(key)):
            part.kind = ROWS[arrays]
        return part

    def _key_for(self, field: Field, key: object) -> tuple[object, ...]:
        items = _items(key)
        rest = () if any(item is ... for item in items) else (...,)
        return *items, *rest, *[slice(None)] * len(field.shape)

    def __setitem__(self, key: Any, value: Any) -> None:
        if (name := self._name_in(key)) is not None:
            self._column(name)[...] = value
        elif _are_names(key):
            Records(self[key]).fill(value)
        else:
            # All are read before any is written, since fields may change places.
            parts = [_column_of(value, field) for field in self.columns]
            for (field, column), part in zip(self.columns.items(), parts, strict=True):
                column[self._key_for(field, key)] = part

    def tolist(self) -> object:
        if self.shape:
            return [Records(self[k]).tolist() for k in range(known(self.shape[0], "a list of rows"))]
        return tuple(x if field.shape else call(attr(x, "tolist")) for field, x in self.columns.items())

    def item(self) -> object:
        return (
            Records(self[(0,) * self.ndim]).tolist()
            if known(self.size, "item") == 1
            else self.refuse("`.item`")
        )

    def view(self, dtype: Any = None) -> object:
        if dtype is None or dtype in ROWS:
            return self.mapped(lambda _, column: column, dtype)
        if isinstance(dtype, type) and issubclass(dtype, np.ndarray):
            return view_as(dtype, self.view(np.ndarray), self.instance)
        element, columns = np.dtype(dtype), list(self.columns.values())
        if (
            _uniform(self.dtype) != element.base
            or element.names
            or not all(isinstance(x, Array) for x in columns)
        ):
            self.refuse("this view")
        table = xp.concatenate(
            [xp.reshape(x, (*self.shape, math.prod(f.shape))) for f, x in self.columns.items()], -1
        )
        shape = (*self.shape, *element.shape) if element.shape else (*self.shape[:-1], -1)
        copies = [
            selection(x, lambda _: as_array(xp.reshape(table, shape)).read(), writable=x.writable)
            for x in columns
        ]
        for copy in copies[1:]:
            for cell, link in copy.cell.peers.items():
                copies[0].cell.link(cell, link)
        return copies[0]

    def converted(self, dtype: DType, *, copy: bool, keeps_class: bool) -> object:
        kind = self.instance.kind if keeps_class else np.ndarray
        if not dtype.names:
            self.refuse("a cast to a dtype without fields")
        if dtype == self.dtype and not copy:
            return self.instance if kind is self.instance.kind else self.mapped(lambda _, x: x, kind)
        return from_rows(self.instance, dtype, kind)

    def sort(self, axis: int = -1, kind: object = None, order: Any = None) -> None:
        self.fill(call(np.sort, self.instance, axis, order=order))

    def operate(self, stem: str, *others: Any) -> object:
        if stem not in ("eq", "ne") or not is_records(others[0]) or Records(others[0]).names != self.names:
            self.refuse("arithmetic")
        agree = [
            call(np.all, column == others[0][field.name], tuple(range(-len(field.shape), 0)))
            for field, column in self.columns.items()
        ]
        equal = functools.reduce(operator.and_, agree)
        return equal if stem == "eq" else ~equal

    def apply(self, function: Any, args: Any, kwargs: dict[str, Any]) -> object:
        if function in JOINING and all(is_records(x) and Records(x).dtype == self.dtype for x in args[0]):
            return self._joined(function, [Records(x) for x in args[0]], args[1:], kwargs)
        if args[0] is not self.instance:
            self.refuse(f"np.{function.__name__}")
        if function in (np.sort, np.argsort):
            return self._sorted(function, *args[1:], **kwargs)
        if function in COPYING:
            return Records(self.flatten())[call(function, self._positions(), *args[1:], **kwargs)]  # type: ignore[arg-type]
        if function in (np.reshape, np.ravel) and kwargs.get("order", "C") == "C" and not args[2:]:
            shape = attr(call(function, self._positions(), *args[1:], **kwargs), "shape")
            return self.mapped(
                lambda field, x: call(np.reshape, x, (*shape, *field.shape)), self._array_class
            )
        if function is np.transpose and not kwargs:
            axes = as_axes(args[1], self.ndim) if args[1:] and args[1] is not None else range(self.ndim)[::-1]
            return self.mapped(
                lambda f, x: call(function, x, (*axes, *range(self.ndim, self.ndim + len(f.shape))))
            )
        if function in VIEWING and not any(field.shape for field in self.columns):
            return self.mapped(lambda _, x: call(function, x, *args[1:], **kwargs), self._array_class)
        self.refuse(f"np.{function.__name__}")

    @property
    def _array_class(self) -> type:
        return np.ndarray if self.is_row else self.instance.kind

    def _positions(self) -> Any:
        return xp.reshape(xp.arange(self.size), self.shape)

    def _joined(self, function: Any, parts: list[Records], args: Any, kwargs: dict[str, Any]) -> object:
        flat = [call(np.ravel, part.instance) for part in parts]
        whole = records(self.dtype, lambda field: call(np.concatenate, [x[field.name] for x in flat]))
        if function is np.concatenate and all(part.ndim == 1 for part in parts) and not (args or kwargs):
            return whole
        starts = [sum(part.size for part in parts[:k]) for k in range(len(parts))]  # type: ignore[misc]
        positions = [part._positions() + start for part, start in zip(parts, starts, strict=True)]
        return Records(whole)[call(function, positions, *args, **kwargs)]

    def _sorted(self, function: Any, axis: int = -1, kind: object = None, order: Any = None) -> object:
        first = [order] if isinstance(order, str) else list(order or ())
        keys = [self._column(name) for name in dict.fromkeys([*first, *self.names])]
        if self.ndim != 1 or axis not in (0, -1) or any(is_records(key) for key in keys):
            self.refuse("this sort")
        # A field with a shape is compared as bytes, which only ties would show.
        positions = call(np.lexsort, [_ranks(key) for key in keys if len(attr(key, "shape")) == 1][::-1])
        if any(field.shape for field in self.columns):
            _require_no_ties(keys, positions)
        return positions if function is np.argsort else self[positions]


def _require_no_ties(keys: list[Any], positions: Array) -> None:
    leading = list(itertools.takewhile(lambda key: len(attr(key, "shape")) == 1, keys))
    ordered = [_ranks(key)[positions] for key in leading]
    ties = xp.any(xp.all([x[1:] == x[:-1] for x in ordered], 0)) if ordered else True
    cause = "rows that tie would be sorted by a field with a shape. Use np.argsort of a field."
    ensure(condition(xp.logical_not(ties)), CompileError, cause)


def _ranks(key: Any) -> Any:
    """Numbers that sort as the column does."""
    return key if isinstance(key, Array) else call(np.unique, key, return_inverse=True)[1]


def _items(key: object) -> tuple[object, ...]:
    return key if isinstance(key, tuple) else (key,)


def _are_names(key: object) -> bool:
    return type(key) is list and bool(key) and all(isinstance(name, str) for name in key)


def _uniform(dtype: Any) -> DType | None:
    """The one dtype of all the fields, if they lie in order with no gaps."""
    parts = [(name, dtype[name]) for name in dtype.names or ()]
    bases = {part.base for _, part in parts}
    return bases.pop() if len(bases) == 1 and np.dtype(parts) == dtype else None


def view_as_records(x: Array, dtype: DType) -> Instance | None:
    """`x.view(dtype)`, if each field is a run of elements of `x`."""
    if _uniform(dtype) != x.type.dtype or not x.sizes:
        return None
    width = x.type.dtype.itemsize
    outer = attr(x, "shape")[:-1]
    table = call(np.reshape, x, (*outer, -1, dtype.itemsize // width))

    def column(field: Field) -> object:
        start = (dtype.fields or {})[field.name][1] // width  # type: ignore[index]
        return call(
            np.reshape,
            table[..., start : start + math.prod(field.shape)],
            (*attr(table, "shape")[:-1], *field.shape),
        )

    return records(dtype, column)

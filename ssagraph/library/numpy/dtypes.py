"""The functions that make an array, for a dtype of fields, objects or strings."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import defines
from ssagraph.trace.objects.typing import DType, DTypeLike, ShapeLike
from ssagraph.trace.rules import OBJECTS, OVERRIDES, implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_shape, wrap_shape

from ..sources import SUBSTITUTES
from .categories import Categories, is_categories
from .objects import (
    KINDS,
    OBJECT,
    Objects,
    adopted,
    from_nested,
    is_objects,
    objects,
    real,
    skeleton,
)
from .records import ROWS, Records, filled, from_rows, is_records

_FILLS = {np.zeros: 0, np.ones: 1, np.empty: None, np.ndarray: None}
_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.astype, np.ndarray.astype, np.fromiter)
_LIKE = {np.zeros_like: np.zeros, np.ones_like: np.ones, np.empty_like: np.empty, np.full_like: np.full}
# Where each function takes its dtype.
_POSITIONS: dict[object, int] = {
    **dict.fromkeys((*_FILLS, *_CONVERSIONS, *_LIKE), 1),
    np.full: 2,
    np.full_like: 2,
}


def _create(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    if function not in _POSITIONS or (args and (is_records(args[0]) or is_objects(args[0]))):
        return NotImplemented
    count = _POSITIONS[function]
    spec = args[count] if args[count:] else kwargs.get("dtype")
    given = [*args[:count], *(kwargs[name] for name in ("shape", "fill_value") if name in kwargs)]
    if len(given) != count:
        return NotImplemented
    dtype = (
        _dtype_for(given[-1]) if spec is None and function not in _FILLS else np.dtype(known(spec, "a dtype"))
    )
    if dtype is None or not (dtype.names or dtype.kind in KINDS):
        return NotImplemented
    if args[count + 1 :] or set(kwargs) - {"dtype", "shape", "fill_value", "copy"}:
        raise CompileError(f"these options are not supported for the dtype {dtype}", "Leave them out.")
    if function in _LIKE:
        return call(_LIKE[function], call(np.shape, given[0]), *given[1:], dtype)
    if function in _CONVERSIONS:
        source = call(list, given[0]) if function is np.fromiter else given[0]
        if dtype.names:
            return from_rows(source, dtype)
        if spec is None and dtype == OBJECT:
            np.array(skeleton(source))  # Unless it is asked for objects, NumPy rejects what is ragged.
        return from_nested(source, spec and dtype if dtype != OBJECT else dtype)
    return _filled(function, wrap_shape(as_shape(given[0])), dtype, *given[1:])


def _filled(function: Any, shape: tuple[Any, ...], dtype: DType, *value: object) -> object:
    if dtype.names:
        result = filled(function if function in (np.ones, np.empty) else np.zeros, shape, dtype)
        for one in value:
            Records(result).fill(one)
        return result
    shape = known(shape, "the shape of an array of objects or strings")
    if dtype != OBJECT:
        make: Any = np.zeros if function in (np.empty, np.ndarray) else function
        return adopted(make(shape, *real(value), dtype=dtype if dtype.itemsize or not value else None))
    result = objects([_FILLS.get(function)] * math.prod(shape), shape)
    for one in value:
        Objects(result)[...] = one
    return result


def _dtype_for(nested: object) -> DType | None:
    """What NumPy finds for nested sequences, unless they hold only numbers."""
    leaves = [
        x
        for x in _leaves(nested)
        if x is None or callable(x) or isinstance(x, (str, bytes, dict, Function, Instance))
    ]
    if any(map(_is_only_an_object, leaves)):
        return OBJECT
    if leaves and all(map(is_records, leaves)):
        return np.dtype(Records(leaves[0]).dtype)  # type: ignore[arg-type]
    return np.dtype(str) if any(isinstance(x, (str, bytes)) or is_objects(x) for x in leaves) else None


def _leaves(nested: object) -> Iterator[object]:
    if type(nested) in (list, tuple):
        for item in nested:  # type: ignore[attr-defined]
            yield from _leaves(item)
    else:
        yield nested


def _is_only_an_object(x: object) -> bool:
    if not isinstance(x, Instance):
        return not isinstance(x, (str, bytes))
    if is_objects(x):
        return Objects(x).dtype == OBJECT
    names = ("__array__", "__array_interface__", "__buffer__", "__getitem__", "__array_function__")
    return not issubclass(x.kind, (int, float, complex, str)) and not any(
        defines(x.kind, name) for name in names
    )


@implements(np.recarray)
def recarray(shape: ShapeLike, dtype: DTypeLike) -> object:
    return filled(np.zeros, wrap_shape(as_shape(shape)), np.dtype(dtype), np.recarray)


def _from_arrays(arrayList: Any, dtype: DTypeLike | None = None, *, names: Any = None) -> object:
    columns = [call(np.asarray, x) for x in arrayList]
    if dtype is None:
        dtype = np.rec.format_parser([attr(x, "dtype") for x in columns], names, None).dtype
    record: Any = np.dtype(dtype)
    shape = attr(columns[0], "shape")
    result = filled(np.zeros, shape[: len(shape) - len(record[0].shape)], record, np.recarray)
    for name, column in zip(record.names, columns, strict=True):
        Records(result)[name] = column
    return result


def _attribute(instance: Instance, name: str) -> object:
    model = Records if is_records(instance) else Categories if is_categories(instance) else Objects
    return model(instance).attribute(name)


OVERRIDES.insert(0, _create)
SUBSTITUTES[np.rec.fromarrays] = _from_arrays
OBJECTS.update(dict.fromkeys((*ROWS, *ROWS.values()), _attribute))

"""Subclasses of ndarray. An instance is an object like any other, which also holds a plain array.

The methods of its class are traced. Those that it inherits work on the plain array, and give new instances.
"""

from __future__ import annotations

from typing import Any, TypeGuard

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Array, base_array
from ssagraph.trace.boundary.changes import ShapeOfInput
from ssagraph.trace.boundary.makers import Maker, Run
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.language.attributes import attr, set_attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.instances import is_of_arrays
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ARRAY, extends_array, member_of, store
from ssagraph.trace.objects.typing import NDArray
from ssagraph.trace.rules import OBJECTS
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import wrap_shape

from ..sources import SUBSTITUTES
from .rearranging import reshape


class _Bare(np.ndarray):
    """An instance can be made without running any Python, and then be given another class."""


def is_subclass(x: object) -> TypeGuard[Instance]:
    return isinstance(x, Instance) and extends_array(x.kind)


def is_base_array(x: object) -> bool:
    """Whether it stands for an instance of `ndarray` itself, of any dtype."""
    return isinstance(x, Array) or (isinstance(x, Instance) and x.kind is np.ndarray)


def view_as(kind: type, array: Any, parent: object) -> Any:
    """A new instance of `kind` on the memory of `array`. Its `__array_finalize__` is given `parent`."""
    view = array[...]
    if kind is np.ndarray:
        return view
    if kind in OBJECTS and kind is not np.recarray and isinstance(view, Array):
        return call(kind, view)
    if not extends_array(kind):
        raise CompileError(f"the class {kind.__name__} is not supported", "Use a plain array.")
    instance = fresh(Instance(kind, None, {ARRAY: view}))
    if (finalize := member_of(kind, "__array_finalize__")) is not None and not is_of_arrays(finalize):
        call(attr(instance, "__array_finalize__"), parent)
    return instance


def assign_attribute(name: str, x: Any, value: object) -> None:
    if name != "shape":
        return set_attr(base_array(x), name, value)
    if isinstance(x, Array):
        return _assign_shape(x, reshape(x, value))  # type: ignore[arg-type]
    if x.read is not None:
        raise CompileError("assigning `.shape` of this array is not supported", "Write x = x.reshape(...).")
    reshaped = reshape(base_array(x), value)  # type: ignore[arg-type]
    if reshaped.cell is not base_array(x).cell:
        base_array(x).assign_shape(reshaped)  # It raises.
    current_trace().record(Entry(x.attributes, ARRAY), "a shape")
    x.attributes[ARRAY] = reshaped
    return None


def _assign_shape(x: Array, reshaped: Array) -> None:
    """That of an input is assigned again after each run, for the caller to see."""
    trace, outside = current_trace(), CURRENT_OUTSIDE.get()
    read = outside.read_of(x.cell)
    if read is None or len(trace.open) > 1 or reshaped.cell is not x.cell or x.cell.links:
        return x.assign_shape(reshaped)
    if x is outside.bring(read):
        holder: dict[str, object] = {}
        outside.origins[id(holder)] = read
        trace.note_outside(holder)
        trace.record(ShapeOfInput(holder, "shape"), "a shape")
        holder["shape"] = wrap_shape(reshaped.sizes)
    elif trace.hints.sharing or x.is_whole:
        return x.assign_shape(reshaped)  # It may stand for another input.
    x.view, x.is_whole = reshaped.view, reshaped.is_whole
    return None


def import_instance(read: int, name: str | None) -> Instance:
    kind = type(current_trace().guards.examples[read])
    return Instance(kind, read, {ARRAY: CURRENT_OUTSIDE.get().fetch(read, plain_view, None, name)})


def plain_view(x: NDArray, _: None) -> NDArray:
    return np.ndarray.view(x, np.ndarray)


def export_instance(instance: Instance, exporter: Exporter) -> Maker:
    kind, read = instance.kind, instance.read
    makers = {name: exporter.maker(value) for name, value in instance.attributes.items()}
    make_array = makers.pop(ARRAY)

    def make(run: Run) -> object:
        result = make_array(run).view(_Bare)
        try:
            result.__class__ = kind
        except TypeError:  # It has slots.
            result = result.view(kind)
        if read is not None:
            vars(result).update(vars(run.reads[read]))
        for name, make_attribute in makers.items():
            store(result, name, make_attribute(run))
        return result

    return make


def _matrix_item(m: Instance, key: object) -> object:
    """NumPy's own method sets a flag on the matrix, which a loop would have to carry."""
    part = base_array(m)[key]
    if not isinstance(part, Array) or not part.sizes:
        return part[()] if isinstance(part, Array) else part
    if len(part.sizes) == 1:
        is_column = isinstance(key, (tuple, list)) and len(key) > 1 and call(np.isscalar, key[1])
        part = part[:, None] if is_column else part[None]
    return view_as(m.kind, part, m)


def _finalize_matrix(m: Instance, parent: object) -> None:
    shape = attr(m, "shape")
    if len(shape) > 2:
        shape = tuple(size for size in shape if size > 1)
        if len(shape) > 2:
            raise ValueError("shape too large to be a matrix.")
    if len(base_array(m).sizes) != 2:
        assign_attribute("shape", m, (1, 1, *shape)[-2:])
    set_attr(m, "_getitem", False)


_parse_matrix = np.matrixlib.defmatrix._convert_from_string  # type: ignore[attr-defined]
SUBSTITUTES.update({np.matrix.__getitem__: _matrix_item, np.matrix.__array_finalize__: _finalize_matrix})
SUBSTITUTES[_parse_matrix] = _parse_matrix

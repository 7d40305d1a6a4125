"""How arrays other than plain ones of numbers come into a trace, and are made again after a run."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import is_supported
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.boundary.makers import Maker, Run
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ARRAY, extends_array
from ssagraph.trace.objects.typing import NDArray
from ssagraph.trace.rules import EXPORTS, IMPORTS, for_class
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import as_array
from ssagraph.trace.values.text import REBUILDERS

from .categories import Categories, is_categories
from .objects import KINDS, OBJECT, Objects, adopted, objects
from .records import ROWS, Records, is_records, records
from .reinterpreting import byteswap
from .subclasses import export_instance, import_instance, plain_view


def _import(read: int, name: str | None) -> object:
    x, fetch = current_trace().guards.examples[read], CURRENT_OUTSIDE.get().fetch
    kind = type(x)
    if kind is np.memmap:
        return fetch(read, plain_view, None, name)
    if extends_array(kind):
        return import_instance(read, name)
    if x.dtype.names and kind in (*ROWS, *ROWS.values()):
        return _import_records(read, name)
    if kind is np.ndarray and x.dtype.kind in KINDS:
        return _import_objects(read, name)
    if kind is np.ndarray and x.dtype.kind in "iufc" and is_supported(x.dtype.newbyteorder("=")):
        # The input is its raw memory, whose sharing with others is guarded. A write to the copy is refused.
        swapped = as_array(byteswap(fetch(read, _raw, None, name)))
        return Array(swapped.cell, writable=None if x.flags.writeable else False)
    what = f"dtype {x.dtype}" if kind is np.ndarray else f"type {kind.__name__}"
    raise CompileError(
        f"{f'`{name}`' if name else 'an input'} is an array of {what}, which is not supported",
        "Convert it first, with np.asarray or astype.",
    )


def _raw(x: NDArray, _: None) -> NDArray:
    return x.view(x.dtype.newbyteorder("="))


def _export(instance: Instance, exporter: Exporter) -> Maker:
    if ARRAY in instance.attributes:
        return export_instance(instance, exporter)
    if is_categories(instance):
        return Categories(instance).export(exporter)
    return (_export_records if is_records(instance) else _export_objects)(instance, exporter)


def _for_text(x: Instance, parts: Any) -> Maker | None:
    """A user's subclass is left out, since showing it would run the user's Python."""
    if not issubclass(x.kind, (np.ndarray, np.void)) or not x.kind.__module__.startswith("numpy"):
        return None
    export = for_class(EXPORTS, x.kind)
    return export and export(Instance(x.kind, None, x.attributes), parts)


def _import_records(read: int, name: str | None) -> Instance:
    guards = current_trace().guards
    x = guards.examples[read]
    guards.relax(
        read, lambda one: (type(one), getattr(one, "dtype", None))
    )  # The columns have guards for the rest.
    return records(x.dtype, lambda f: CURRENT_OUTSIDE.get().fetch(read, _field, f.name, f.name), type(x))


def _field(x: NDArray, name: str) -> NDArray:
    column: NDArray = np.asarray(x)[name]  # type: ignore[call-overload]
    return column


def _export_records(instance: Instance, exporter: Exporter) -> Maker:
    model, kind = Records(instance), instance.kind
    dtype, make_shape = model.dtype, exporter.maker(model.shape)
    makers = {
        field.name: exporter.copier(x) if isinstance(x, Array) else exporter.maker(x)
        for field, x in model.columns.items()
    }

    def make(run: Run) -> object:
        result: Any = np.zeros(make_shape(run), dtype)
        for name, make_column in makers.items():
            result[name] = make_column(run)
        return result[()] if issubclass(kind, np.void) else result.view(kind)

    return make


def _import_objects(read: int, name: str | None) -> Instance:
    trace, fetch = current_trace(), CURRENT_OUTSIDE.get().fetch
    x = trace.guards.examples[read]
    if x.dtype == OBJECT:
        instance = objects((fetch(read, _item, k, name) for k in range(x.size)), x.shape)
    else:
        trace.guards.require(read, np.ndarray.tobytes)
        instance = adopted(x)
    trace.freeze(Objects(instance).items)
    return instance


def _item(x: NDArray, position: int) -> object:
    return x.item(position)


def _export_objects(instance: Instance, exporter: Exporter) -> Maker:
    model = Objects(instance)
    shape, dtype = model.shape, model.dtype
    makers = {at: exporter.maker(model.items[model.positions[at]]) for at in np.ndindex(shape)}

    def make(run: Run) -> NDArray:
        result = np.empty(shape, dtype)
        for at, make_item in makers.items():
            result[at] = make_item(run)
        return result

    return make


REBUILDERS.append(_for_text)
for _kind in (np.ndarray, np.void):
    IMPORTS[_kind], EXPORTS[_kind] = _import, _export

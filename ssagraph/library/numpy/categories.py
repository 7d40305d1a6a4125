"""Strings or dates that data selects, as the distinct ones and an array of positions among those.

names[x > 0] == "b"      ->      (distinct == "b")[codes[x > 0]]
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.boundary.makers import Maker
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.operators import getitem
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import DType, NDArray
from ssagraph.trace.values.operands import as_array

from ..traced_numpy import xp
from .models import new_instance
from .rearranged import COPYING, VIEWING, Rearranged


class Distinct:
    """The key of the codes, so that only arrays of the same things meet after a branch."""

    def __init__(self, values: NDArray) -> None:
        self.values = values
        self._key = values.dtype, values.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Distinct) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return "items"


def is_categories(x: object) -> bool:
    return isinstance(x, Instance) and isinstance(next(iter(x.attributes), None), Distinct)


def categories(x: NDArray) -> Categories:
    values, codes = np.unique(x, return_inverse=True)
    return Categories(new_instance(np.ndarray, {Distinct(values): as_array(codes.reshape(x.shape))}))


class Categories(Rearranged):
    description = "an array of strings or dates that data has selected"
    way_out = "Select from an array of numbers instead, such as the inverse that np.unique gives."

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        ((self._distinct, self._codes),) = instance.attributes.items()  # type: ignore[assignment]

    _distinct: Distinct
    _codes: Any

    @property
    def dtype(self) -> DType:
        return self._distinct.values.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(xp.shape(self._codes))

    def _with(self, codes: object) -> object:
        if isinstance(codes, Array):
            return new_instance(np.ndarray, {self._distinct: codes})
        return getitem(list(self._distinct.values), codes)

    def __getitem__(self, key: object) -> object:
        return self._with(self._codes[key])

    def __setitem__(self, key: object, value: object) -> None:
        self.refuse("assigning an item")

    def __contains__(self, item: object) -> object:
        return call(np.any, self.instance == item)

    def converted(self, dtype: DType, *, copy: bool, keeps_class: bool) -> object:
        if dtype != self.dtype:
            self.refuse("a cast")
        return self._with(xp.array(self._codes)) if copy else self.instance

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: object, **kwargs: object) -> object:
        constants = (str, bytes, np.datetime64, np.timedelta64)
        if method == "__call__" and not kwargs:
            if all(x is self.instance or isinstance(x, constants) for x in args):
                table = ufunc(*[self._distinct.values if x is self.instance else x for x in args])
                if table.dtype.kind in "biuf":
                    return as_array(table)[self._codes]
        self.refuse(f"this use of np.{ufunc.__name__}")

    def apply(self, function: Any, args: Any, kwargs: dict[str, Any]) -> object:
        # The codes are in the order of what they stand for.
        if args[0] is not self.instance or function not in (*VIEWING, *COPYING, np.sort, np.unique):
            self.refuse(f"np.{function.__name__}")
        result = call(function, self._codes, *args[1:], **kwargs)
        return (self._with(result[0]), *result[1:]) if isinstance(result, tuple) else self._with(result)

    def export(self, exporter: Exporter) -> Maker:
        values, make_codes = self._distinct.values, exporter.copier(self._codes)
        return lambda run: values[make_codes(run), ...]

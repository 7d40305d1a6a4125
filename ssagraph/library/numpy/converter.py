"""NumPy's `_array_converter`, through which the source of many of its functions keeps a subclass."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir.references import name_of
from ssagraph.trace.arrays.handles import base_array
from ssagraph.trace.language.calls import call
from ssagraph.trace.rules import OBJECTS, RESOLVERS, Rule

from .overrides import is_array_like, priority, wrapped


class _Converter:
    """Converts some arguments, and wraps a result as the one with the highest priority asks."""

    def __init__(self, *things: object) -> None:
        self._things = things

    def __getitem__(self, position: int) -> object:
        return call(np.asanyarray, self._things[position])

    def __iter__(self) -> Iterator[object]:
        return map(self.__getitem__, range(len(self._things)))

    def as_arrays(self, subok: bool = True) -> tuple[object, ...]:
        return tuple(call(np.asanyarray if subok else np.asarray, x) for x in self._things)

    def wrap(self, result: object, to_scalar: bool | None = None) -> object:
        if to_scalar is not False and not all(call(np.ndim, x) for x in self._things):
            raise CompileError("this call is not supported for scalars", "Pass arrays.")
        return wrapped(
            base_array(result), max(filter(is_array_like, self._things), key=priority, default=None)
        )

    def attribute(self, name: str) -> Rule:
        if name not in ("as_arrays", "wrap"):
            raise CompileError(
                "this function is not supported for these arrays", "Convert them with np.asarray."
            )
        return Rule(name, getattr(self, name))


def _resolve(function: object) -> Rule | None:
    is_converter = isinstance(function, type) and name_of(function).endswith("umath._array_converter")
    return Rule("converter", _Converter) if is_converter else None


OBJECTS[_Converter] = _Converter.attribute
RESOLVERS.append(_resolve)

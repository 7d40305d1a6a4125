"""The builtins that make containers and exceptions, or measure them."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable
from types import MethodType

import numpy as np

from ssagraph.ops import sizes
from ssagraph.trace.arrays.handles import Array, Handle, TracedSequence, unboxed, wrap
from ssagraph.trace.flow.branches import truth
from ssagraph.trace.flow.iteration import Range
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.language.patterns import type_in_python
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import defines
from ssagraph.trace.rules import implements
from ssagraph.trace.values.operands import as_array
from ssagraph.trace.values.text import Late

implements(bool, takes_mixed=True)(lambda x=False: truth(x))
implements(np.isscalar)(
    lambda x: not isinstance(x, Array) and (isinstance(x, Handle) or np.isscalar(_example(x)))
)
implements(np.iterable)(
    lambda y: bool(y.sizes) if isinstance(y, Array) else defines(type_in_python(y), "__iter__")
)
implements(divmod, takes_mixed=True)(lambda a, b: (a // b, a % b))


def _example(x: object) -> object:
    """For text or bytes that only a run has, a constant of the same class."""
    return x.kind() if isinstance(x, Late) and x.kind in (str, bytes) else x


def _register_plain(function: Callable[..., object]) -> None:
    """These only move objects about, or apply operators to them, which handles answer for themselves."""
    implements(function, takes_mixed=True)(lambda *args, **kwargs: fresh(function(*args, **kwargs)))


_EXCEPTIONS = {x for x in vars(builtins).values() if isinstance(x, type) and issubclass(x, Exception)}
_KINDS: list[type] = [frozenset, slice, functools.partial, *_EXCEPTIONS]
for _kind in _KINDS:
    _register_plain(_kind)
for _kind in (property, classmethod, staticmethod, MethodType):
    _register_plain(_kind)
for _function in (abs, pow, bin, chr, hex, oct, ord):
    _register_plain(_function)


@implements(len)
def length(x: object) -> object:
    x = unboxed(x)
    if isinstance(x, Handle):
        if not as_array(x).sizes:
            raise TypeError("len() of unsized object")
        return wrap(as_array(x).sizes[0])
    if isinstance(x, (Range, TracedSequence)):
        return wrap(sizes.larger(x.length, 0))
    return x.__len__() if isinstance(x, Instance) else len(x)  # type: ignore[attr-defined]

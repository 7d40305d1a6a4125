"""`np.vectorize`, as one loop over the elements; and `np.frompyfunc`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Shape, Type
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import common_shape
from ssagraph.ops.checks import ensure
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.iteration import range_
from ssagraph.trace.flow.loops import run_for
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.typing import DTypeLike, IntLike
from ssagraph.trace.rules import RESOLVERS, Rule
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import as_array, as_dtype, wrap_shape

from ..traced_numpy import xp
from .objects import elementwise
from .overrides import is_array_like
from .ufuncs import require_shape

_WAY_OUT = "Write the loop."
# For each argument or result, the names of its own axes.
Cores = list[list[str]]


@dataclass
class _Vectorized:
    pyfunc: Callable[..., object]
    otypes: Sequence[DTypeLike] | None
    excluded: Collection[object]
    signature: str | None
    cache: bool

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        given: dict[Any, object] = {**dict(enumerate(args)), **kwargs}
        keys = [key for key in given if key not in self.excluded]
        arrays: dict[object, Array] = {}

        def function(*values: object) -> tuple[object, ...]:
            now = given | dict(zip(arrays, values, strict=True))
            result = call(
                self.pyfunc, *[now[k] for k in range(len(args))], **{name: now[name] for name in kwargs}
            )
            return result if isinstance(result, tuple) else (result,)

        if not keys:
            return call(self.pyfunc, *args, **kwargs)
        refusal = CompileError("a vectorized function takes only plain arrays of numbers", _WAY_OUT)
        if any(is_array_like(given[key]) and issubclass(given[key].kind, np.ndarray) for key in keys):  # type: ignore[attr-defined]
            raise refusal
        # One thing that is no number, such as None, a string or a function, goes to every call as it is.
        for key in keys:
            if isinstance(x := call(np.asarray, given[key]), Array):
                arrays[key] = x
            elif self.signature or attr(x, "ndim") or _is_converted(given[key]):
                raise refusal
        results = self._loop(function, list(arrays.values()))
        return results[0] if len(results) == 1 else tuple(results)

    def _loop(self, function: Callable[..., tuple[object, ...]], arrays: list[Array]) -> list[Array]:
        inputs, outputs = _parsed(self.signature) if self.signature else ([[]] * len(arrays), None)
        ensure(len(inputs) == len(arrays), TypeError, "wrong number of positional arguments")
        named: dict[str, Any] = {}
        cores = [_core_shape(x.sizes, names, named) for x, names in zip(arrays, inputs, strict=True)]
        shape = common_shape(
            [(), *(x.sizes[: len(x.sizes) - len(core)] for x, core in zip(arrays, cores, strict=True))]
        )
        count = sizes.product(shape)
        stacks = [
            Array.new(reshape(xp.broadcast_to(x, wrap_shape((*shape, *core))).read(), (count, *core)))
            for x, core in zip(arrays, cores, strict=True)
        ]

        def at(k: IntLike) -> tuple[object, ...]:
            # Without a signature it gets Python's numbers. With one, a write to its arguments is refused.
            rows = [Array(x.cell, writable=None)[k] for x in stacks]
            return function(*(rows if self.signature else [call(attr(x, "item")) for x in rows]))

        def step(k: IntLike, values: tuple[object, ...] | None = None) -> None:
            for result, value in zip(results, values or at(k), strict=True):
                require_shape(
                    as_array(value).sizes if self.signature else (), result.sizes[1:], "inconsistent size"
                )
                set_item(result, k, value)

        if self.otypes is not None and not self.signature:
            first, types = None, [Type(as_dtype(otype)) for otype in self.otypes]
        else:
            # Without a signature, NumPy finds the dtypes by one more call, which gets NumPy's scalars.
            is_filled = sizes.is_at_most(1, count)
            ensure(
                is_filled,
                ValueError if self.otypes is None else CompileError,
                "cannot call `vectorize` on size 0 inputs",
            )
            first = at(0) if self.signature else function(*[x[0] for x in stacks])
            types = _result_types(first, outputs, self.otypes, named)
        results = [Array.new(zeros(type_.with_shape((count, *type_.shape)))) for type_ in types]
        keeps_first = first is not None and bool(self.signature or self.cache)
        if keeps_first:
            step(0, first)
        run_for(range_(int(keeps_first), wrap(count)), step)
        order = "C" if len(shape) < 2 or self.signature else None
        return [Array.new(reshape(x.read(), (*shape, *x.sizes[1:])), order) for x in results]


def _is_converted(x: object) -> bool:
    """Whether NumPy would pass something else in its place, as it does a `datetime` for a `datetime64`."""
    return isinstance(x, np.generic) or is_array_like(x)


def _parsed(signature: str) -> tuple[Cores, Cores]:
    inputs, outputs = (
        [re.findall(r"\w+", core) for core in re.findall(r"\(.*?\)", side)] for side in signature.split("->")
    )
    return inputs, outputs


def _core_shape(shape: Shape, names: list[str], named: dict[str, Any]) -> Shape:
    """The last sizes of a shape, which must be those that their names have had before."""
    ensure(
        len(shape) >= len(names),
        ValueError,
        "an array does not have enough dimensions for its core dimensions",
    )
    core = shape[len(shape) - len(names) :]
    for name, size in zip(names, core, strict=True):
        ensure(
            sizes.is_equal(named.setdefault(name, size), size), ValueError, f"inconsistent size for {name!r}"
        )
    return core


def _result_types(
    first: tuple[object, ...],
    outputs: Cores | None,
    otypes: Sequence[DTypeLike] | None,
    named: dict[str, Any],
) -> list[Type]:
    types = [as_array(x).type for x in first]
    if outputs is None and any(type_.shape for type_ in types):
        raise CompileError("a vectorized function must return numbers", "Give it a signature.")
    if outputs is not None:
        ensure(len(outputs) == len(types), ValueError, "wrong number of outputs from pyfunc")
        types = [
            t.with_shape(_core_shape(t.shape, names, named)) for t, names in zip(types, outputs, strict=True)
        ]
    return (
        types if otypes is None else [Type(as_dtype(o), t.shape) for o, t in zip(otypes, types, strict=True)]
    )


def vectorize(
    pyfunc: Callable[..., object] | None = None,
    otypes: Sequence[DTypeLike] | None = None,
    doc: str | None = None,
    excluded: Collection[object] | None = None,
    cache: bool = False,
    signature: str | None = None,
) -> Rule:
    if pyfunc is None:
        return Rule(
            "np.vectorize", lambda function: vectorize(function, otypes, doc, excluded, cache, signature)
        )
    return Rule("a vectorized function", _Vectorized(pyfunc, otypes, excluded or (), signature, cache))


def frompyfunc(function: Callable[..., object], /, nin: int, nout: int) -> Rule:
    if nout != 1:
        raise CompileError("np.frompyfunc with several results is not supported", "Use np.vectorize.")
    return Rule(
        "np.frompyfunc",
        lambda *args: (
            elementwise(functools.partial(call, function), *args[:nin])
            if len(args) == nin
            else _wrong_count()
        ),
    )


def _wrong_count() -> None:
    raise CompileError("this call of a function from np.frompyfunc is not supported", "Pass only its inputs.")


def _resolve(function: object) -> Rule | None:
    """For the class, and for an instance that was made outside."""
    if function is np.vectorize or function is np.frompyfunc:
        return Rule(f"np.{function.__name__}", vectorize if function is np.vectorize else frompyfunc)
    if type(function) is not np.vectorize:
        return None
    return Rule("a vectorized function", functools.partial(_call_from_outside, function))


def _call_from_outside(function: object, /, *args: object, **kwargs: object) -> object:
    fetch = functools.partial(CURRENT_OUTSIDE.get().fetch, current_trace().guards.root(function), getattr)
    options = {name: fetch(name) for name in ("pyfunc", "otypes", "excluded", "cache", "signature")}
    return vectorize(**options)(*args, **kwargs)


RESOLVERS.append(_resolve)

"""`jvp` and `vjp`: products with the Jacobian, which is never formed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from ssagraph.ir import Operand, Value
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.boundary.makers import Maker
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.rules import Rule, implements
from ssagraph.trace.transforms.linear import Transposed, linearised, trace_jvp
from ssagraph.trace.transforms.staging import transform
from ssagraph.trace.values.operands import as_array
from ssagraph.transforms.autodiff.activity import is_inexact

from ..input_spec import InputSpec
from ..static_function import StaticFunction, definition_of, plain_function

# For how many functions the programs are kept.
_MOST_FUNCTIONS = 64
# The back end of the call that is running, which a pullback that it gives is to have too.
_BACKEND: ContextVar[str | None] = ContextVar("backend", default=None)


def jvp(
    fn: Callable[..., object], primals: Sequence[object], tangents: Sequence[object], has_aux: bool = False
) -> Any:
    """`(fn(*primals), its derivative in the direction of tangents)`, and with `has_aux` also the aux."""
    return _run(trace_jvp, fn, primals, tangents, has_aux)


def vjp(fn: Callable[..., object], *primals: object, has_aux: bool = False) -> Any:
    """`(fn(*primals), pullback)`, and with `has_aux` also the aux.

    `pullback(cotangent)` gives a tuple with a cotangent for each primal. It may be called many times.
    """
    return _run(_trace_vjp, fn, *primals, has_aux=has_aux)


def _run(
    transform: Callable[..., object], fn: Callable[..., object], /, *args: object, **kwargs: object
) -> Any:
    """The function is an argument of the compiled call, so a lambda that is made anew finds its program."""
    callee, original, backend, _ = definition_of(fn)
    function = plain_function(original)
    code = function.__code__ if function else type(fn).__qualname__
    token = _BACKEND.set(backend)
    try:
        return _compiled(transform, code, backend)(callee, *args, **kwargs)
    finally:
        _BACKEND.reset(token)


@functools.lru_cache(maxsize=_MOST_FUNCTIONS)
def _compiled(transform: Callable[..., object], code: Hashable, backend: str) -> StaticFunction[..., object]:
    """`code` only keys the cache, so that each function has its own room for programs."""
    return StaticFunction(transform, _named(transform.__name__.rpartition("_")[2]), backend)


def _named(name: str) -> Any:
    """Stands for the original of a compiled function that has no source to show."""
    return SimpleNamespace(__name__=name)


@transform
def _trace_vjp(fn: Callable[..., object], *primals: object, has_aux: bool = False) -> tuple[object, ...]:
    value, aux, transposed, saved = linearised(fn, primals, has_aux)
    return (value, _Pullback(transposed, saved), aux)[: 3 if has_aux else 2]


class _Pullback(functools.partial[object]):
    """A pullback in a trace. If it is returned, its backward sweep becomes a compiled function of its own."""

    _transposed: Transposed

    def __new__(cls, transposed: Transposed, saved: list[Operand]) -> _Pullback:
        self = super().__new__(cls, Rule("pullback", transposed, takes_mixed=True), *map(wrap, saved))
        self._transposed = transposed
        return self

    def export(self, exporter: Exporter) -> Maker:
        # The lengths of tapes vary from call to call.
        specs = [
            InputSpec([None if isinstance(size, Value) else size for size in x.type.shape], x.type.dtype)
            for x in self._transposed.saved
        ]
        sweep: StaticFunction[..., object] = StaticFunction(
            self.func, _named("pullback"), _BACKEND.get(), specs
        )
        # As tensors, the saved values keep the pullback's results on the tape.
        box, pairs = self._transposed.box, zip(self.args, self._transposed.saved, strict=True)
        saved = exporter.maker([box.box(as_array(x)) if box and is_inexact(kept) else x for x, kept in pairs])
        return lambda run: functools.partial(sweep, *saved(run))


implements(jvp, takes_mixed=True)(
    lambda fn, primals, tangents, has_aux=False: trace_jvp(fn, primals, tangents, has_aux)
)
implements(vjp, takes_mixed=True)(_trace_vjp)

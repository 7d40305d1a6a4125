"""Tools for finding what is wrong with a derivative."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ssagraph.errors import CompileError
from ssagraph.trace.language.calls import call
from ssagraph.trace.rules import implements, step
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.transforms.projection import trace_projections

from ..static_function import P, R, StaticFunction, definition_of
from .wrappers import compiled

_MODES = {"fwd": "forward", "rev": "reverse"}
# A difference quotient may be off by this many roundings of what it is the difference of.
_ROUNDINGS = 10
# The derivative along each sequence of modes, and the precision of the dtypes.
_Projections: TypeAlias = tuple[dict[tuple[str, ...], float], float]


def check_grads(
    fn: Callable[..., object],
    args: Sequence[object],
    order: int = 1,
    modes: Sequence[str] | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    eps: float | None = None,
) -> None:
    """Raise `AssertionError` unless the derivatives of `fn` at `args` agree with central differences.

    They are compared along random directions, up to `order`, in every sequence of `modes`: "fwd" and "rev".
    The default is both, or "rev" if a `custom_vjp` rule cannot serve forward mode. Integers stay as they are.
    `eps` is the relative step. Its default, and those of the tolerances, follow from the dtypes.
    """
    if not isinstance(args, (tuple, list)):
        raise TypeError(f"args must be a tuple with an item per argument, not a {type(args).__name__}")
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"order must be an int of at least 1, not {order!r}")
    if modes is not None and not (modes and set(modes) <= _MODES.keys()):
        raise ValueError(f'modes must hold "fwd", "rev" or both, not {modes!r}')
    callee, original, backend, _ = definition_of(fn)
    projections: StaticFunction[..., _Projections] = StaticFunction(trace_projections, original, backend)

    def evaluate(position: int = 0, distance: float = 0.0) -> _Projections:
        steps = [distance if k == position else 0.0 for k in range(order)]
        return projections(callee, tuple(modes or _MODES), args, *steps)

    try:
        exact, precision = evaluate()
    except CompileError:
        if modes is not None:
            raise
        return check_grads(fn, args, order, ["rev"], atol, rtol, eps)
    # The first step balances rounding against curvature. A function that turns fast needs a shorter one.
    steps = [eps] if eps else [precision ** (1 / 3) / shrink for shrink in (1, 8, 64)]
    rtol = precision ** (1 / 3) if rtol is None else rtol
    shifted = functools.cache(lambda position, distance: evaluate(position, distance)[0])
    for path in filter(None, exact):
        lower = path[:-1]
        size = max(abs(exact[path[:k]]) for k in range(len(path)))
        for h in steps:
            quotient = (shifted(len(lower), h)[lower] - shifted(len(lower), -h)[lower]) / (2 * h)
            noise = _ROUNDINGS * precision * size / h if atol is None else atol
            if abs(exact[path] - quotient) <= noise + rtol * abs(quotient):
                break
        else:
            mode = " over ".join(_MODES[name] for name in reversed(path))
            raise AssertionError(
                f"the derivative of order {len(path)} in {mode} mode is {exact[path]:.8g} "
                f"along a random direction, but finite differences give {quotient:.8g}"
            )


def debug_nans(fn: Callable[P, R]) -> StaticFunction[P, R]:
    """`fn`, compiled to raise `FloatingPointError` at the first NaN or infinity that it makes.

    The error names the line. To cover a backward sweep too, put this outside: `debug_nans(grad(f))`.
    """
    return compiled(_debug_nans, fn)


@implements(debug_nans)
def _debug_nans(fn: Callable[..., object]) -> Callable[..., object]:
    return functools.partial(_trace_with_checks, fn)


@step
def _trace_with_checks(fn: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    current_trace().checks_finite = True
    return call(fn, *args, **kwargs)

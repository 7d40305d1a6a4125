"""`custom_vjp` and `stop_gradient`. In plain Python, without Tensors, neither changes a value."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from ssagraph.support import signatures
from ssagraph.trace.arrays.handles import Boxed
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.rules import implements, step
from ssagraph.trace.transforms.custom import trace_custom, trace_stop_gradient
from ssagraph.trace.values.parts import items_of, rebuild

from ..frameworks import FRAMEWORKS
from ..pickling import Decorated
from ..static_function import P, R, StaticFunction

T = TypeVar("T")


class custom_vjp(Traceable, Decorated, Generic[P, R]):
    """A function with a hand-written derivative, which `defvjp` gives. Use as a decorator.

    The arguments at `nondiff_argnums` get no cotangent, and may be functions or other objects.
    `result_like(*args)` gives something with the structure, shapes and dtypes of the result. It serves if
    `fn` cannot be compiled, in place of learning those from a call.
    """

    def __init__(
        self,
        fn: Callable[P, R],
        nondiff_argnums: Sequence[int] = (),
        result_like: Callable[..., object] | None = None,
    ) -> None:
        if not callable(fn):
            raise TypeError(f"expected a function, not a {type(fn).__name__}")
        functools.update_wrapper(self, fn, updated=())
        self._fn = fn
        self._nondiff = tuple(nondiff_argnums)
        self._result_like = result_like
        self._set_rule(None, None)

    def defvjp(self, fwd: Callable[..., object], bwd: Callable[..., object]) -> None:
        """`fwd(*args)` gives `(value, residuals)`.

        `bwd(*nondiff_args, residuals, cotangent)` gives a tuple: a cotangent, or None, per other argument.
        """
        if not callable(fwd) or not callable(bwd):
            raise TypeError("defvjp takes two functions")
        self._set_rule(fwd, bwd)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if _holds_tensor((args, kwargs)):
            # The tape knows of a rule only through a compiled call.
            return self._compiled(*args, **kwargs)
        # New arrays, as in a program, where the result has a derivative of its own.
        result: R = _copied(self._fn(*args, **kwargs))
        return result

    def _set_rule(self, fwd: Callable[..., object] | None, bwd: Callable[..., object] | None) -> None:
        self.callee = functools.partial(
            _trace_call, self._fn, fwd, bwd, self._nondiff, self._result_like, *_parameters(self._fn)
        )
        self._compiled: StaticFunction[P, R] = StaticFunction(self.callee, self._fn, None)


def _parameters(function: object) -> tuple[tuple[str, ...], dict[str, object]]:
    """The names of those that can be given by position, and their defaults."""
    every = signatures.signature(function).parameters.values() if inspect.isfunction(function) else ()
    found = [p for p in every if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return tuple(p.name for p in found), {p.name: p.default for p in found if p.default is not p.empty}


@step
def _trace_call(
    fn: Callable[..., object],
    fwd: Callable[..., object] | None,
    bwd: Callable[..., object] | None,
    nondiff: tuple[int, ...],
    like: Callable[..., object] | None,
    names: tuple[str, ...],
    defaults: dict[str, object],
    /,
    *args: object,
    **kwargs: object,
) -> object:
    """The rule sees every argument by position."""
    if fwd is None or bwd is None:
        raise TypeError("this custom_vjp function has no rule yet: call its defvjp(fwd, bwd) first")
    rest, given = names[len(args) :], {**defaults, **kwargs}
    if unknown := [name for name in kwargs if name not in rest]:
        raise TypeError(f"a custom_vjp function cannot take the keyword argument {unknown[0]!r} by position")
    if missing := [name for name in rest if name not in given]:
        raise TypeError(f"a custom_vjp function is missing its argument {missing[0]!r}")
    return trace_custom(fn, fwd, bwd, nondiff, like, *args, *[given[name] for name in rest])


def _holds_tensor(thing: object) -> bool:
    return isinstance(thing, Boxed) or any(map(_holds_tensor, (items_of(thing) or {}).values()))


def stop_gradient(x: T) -> T:
    """A copy of `x`, which may be a tree of arrays and numbers. Every derivative takes it for a constant."""
    copied: T = _copied(x, _detached_copy)
    return copied


def _detached_copy(tensor: Boxed) -> Boxed:
    copies = (framework.detached_copy(tensor) for framework in FRAMEWORKS)
    return next(made for made in copies if made is not None)


def _copied(x: Any, of_tensor: Callable[[Boxed], Boxed] = lambda tensor: tensor) -> Any:
    """A tree with a copy of each array."""
    if isinstance(x, Boxed):
        return of_tensor(x)
    if (items := items_of(x)) is not None:
        return rebuild(type(x), {key: _copied(item, of_tensor) for key, item in items.items()})
    if not dataclasses.is_dataclass(type(x)):
        return x.copy() if isinstance(x, np.ndarray) else x
    record = copy.copy(x)
    for field in dataclasses.fields(x):
        object.__setattr__(record, field.name, _copied(getattr(x, field.name), of_tensor))
    return record


implements(custom_vjp)(custom_vjp)
implements(custom_vjp.defvjp)(custom_vjp.defvjp)
implements(stop_gradient)(trace_stop_gradient)

"""A call of one of the user's functions that is being traced."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType

from ssagraph.ir import Operand
from ssagraph.trace.state.context import Construct


@dataclass(eq=False)
class Activation:
    function: FunctionType
    args: tuple[object, ...]
    kwargs: dict[str, object]
    # The innermost construct around it, and the innermost that is a staged call.
    construct: Construct
    stage: Construct
    # How much had been traced when it began.
    start: int
    # How many calls are under way in plain Python: a number known at run time, and one to add to it.
    depth: tuple[Operand, int]
    # Where it is called, if an earlier attempt found that it must not be traced as a recursive function.
    unfolded_at: Hashable | None = None
    # How many calls of the same function have been unfolded inside it.
    repeats: int = 0

    @cached_property
    def identity(self) -> Hashable:
        """Equal for functions that differ at most in their defaults, as when one is read by two paths."""
        function = self.function
        return id(function.__code__), id(function.__globals__), *map(id, function.__closure__ or ())

    @cached_property
    def arguments(self) -> dict[Hashable, object] | None:
        """By parameter, with the defaults. None if they do not fit."""
        with contextlib.suppress(TypeError):
            bound = inspect.signature(self.function).bind(*self.args, **self.kwargs)
            bound.apply_defaults()
            return {**bound.arguments}  # type: ignore[dict-item]
        return None

    def is_repeated_by(self, inner: Activation) -> bool:
        """Whether a call inside this one is of the same function, with no derivative or the like between."""
        is_same_code = self.function.__code__ is inner.function.__code__
        return is_same_code and self.stage is inner.stage and self.identity == inner.identity

    def call_with(self, arguments: Mapping[Hashable, object]) -> object:
        signature = inspect.signature(self.function)
        bound = signature.bind_partial()
        bound.arguments.update({name: arguments[name] for name in signature.parameters})
        return self.function(*bound.args, **bound.kwargs)

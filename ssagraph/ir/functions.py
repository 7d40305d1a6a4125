"""Functions, which operations name in their attributes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from ssagraph.support.graphs import postorder

from .operations import Region

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(eq=False, repr=False)
class Function:
    """A named region that captures nothing and never changes, so that all its callers can share it.

    An open size of a parameter is an earlier parameter. That of a result is a parameter or an earlier result.
    A function can name only older ones, so there is no recursion.
    """

    name: str
    body: Region
    # What `once_per_function` remembers.
    derived: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"&{self.name}"


def once_per_function(derive: Callable[Concatenate[Function, P], T]) -> Callable[Concatenate[Function, P], T]:
    """Remembers what is derived from a function, by the other arguments, as long as the function lives."""

    @functools.wraps(derive)
    def remembered(function: Function, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = derive, args, *kwargs.items()
        if key not in function.derived:
            function.derived[key] = derive(function, *args, **kwargs)
        result: T = function.derived[key]
        return result

    return remembered


def functions_in(region: Region) -> list[Function]:
    """Those that a region names, directly or not. Each comes once, after those that it names."""
    return postorder(_named_in(region), lambda function: _named_in(function.body))


def _named_in(region: Region) -> list[Function]:
    return [x for operation in region.walk() for x in operation.attrs.values() if isinstance(x, Function)]

"""The tables of what traced code may call, and what runs in its place."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.support import forks
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.objects.typing import Numeric

from .flow.emptiness import for_empty_or_not, undecided_length
from .flow.mixed import for_each_type

V = TypeVar("V")
F = TypeVar("F", bound=Callable[..., object])


class Rule:
    """Stands in for a library function. An argument that it lacks is refused, never ignored."""

    def __init__(
        self,
        name: str,
        function: Callable[..., object],
        *,
        original: Callable[..., object] | None = None,
        takes_mixed: bool = False,
    ) -> None:
        self.name = name
        self.function = function
        # The library's function, if a call is to be checked against it.
        self.original = original
        self._takes_mixed = takes_mixed

    @forks.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if self.original and kwargs:
            kwargs = {name: x for name, x in kwargs.items() if not _is_idle(name, x)}
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            way_out = f"It takes ({', '.join(self._signature.parameters)})."
            raise CompileError(f"this call of {self.name} is not supported: {error}", way_out) from None
        given = [*args, *kwargs.values()]
        if (length := undecided_length(given)) is not None:
            return for_empty_or_not(length, lambda: self(*args, **kwargs))
        if self._takes_mixed:
            return self.function(*args, **kwargs)

        def invoke(*values: object) -> object:
            return self.function(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))

        return for_each_type(invoke, given)


def _is_idle(name: str, value: object) -> bool:
    """Whether a keyword argument says nothing about plain arrays. NumPy's own code passes many such."""
    is_default = name in ("device", "like", "order", "stable") and (
        value is None or (type(value) is str and value == "cpu")
    )
    is_default = is_default or (name == "like" and isinstance(value, Array))
    return is_default or name == "subok" or value is vars(np)["_NoValue"]


# Modules of rules, each with the package that must have been imported for them to be of use.
WAITING: dict[str, str] = {}


class _Table(dict[object, V]):
    """A table that, on a miss, imports the waiting modules whose packages are now loaded, and looks again."""

    def __contains__(self, key: object) -> bool:
        if not super().__contains__(key):
            for module, package in list(WAITING.items()):
                # One that is still being imported stays, so that other threads wait for it.
                if package in sys.modules and not _is_loading(forks.import_module(module)):
                    WAITING.pop(module, None)
        return super().__contains__(key)

    def __missing__(self, key: object) -> V:
        if key not in self:
            raise KeyError(key)
        return self[key]

    def get(self, key: object, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def _is_loading(module: ModuleType) -> bool:
    return getattr(module.__spec__, "_initializing", False)


FUNCTIONS: dict[object, Rule] = _Table()
# Of arrays and NumPy's scalars.
METHODS: dict[str, Rule] = {}
PROPERTIES: dict[str, Callable[[Numeric], object]] = {}
# Each gives the rule for a family of callables that `FUNCTIONS` lacks, and None for any other.
RESOLVERS: list[Callable[[Callable[..., object]], Rule | None]] = []
# The same, for what no resolver knows.
FALLBACKS: list[Callable[[Callable[..., object]], Rule | None]] = []
# By the class of a library's object, such as `np.r_`: given its stand-in and a name, that attribute or
# special method of it.
OBJECTS: dict[object, Callable[[Any, str], object]] = _Table()
# By the class of a library's descriptor: given a stand-in, a class and a name in it, what `__get__` gives.
DESCRIPTORS: dict[type, Callable[[Any, type, str], object]] = {}
# Each sees a library function with the arguments of a call. It makes the call, or gives NotImplemented.
OVERRIDES: list[Callable[[Any, tuple[Any, ...], dict[str, Any]], object]] = []
# By class, for what is no plain array but holds arrays. From the read of one and its name, its stand-in.
IMPORTS: dict[object, Callable[[int, str | None], object]] = _Table()
# The way back: from a stand-in and the exporter, what makes the object after a run.
EXPORTS: dict[object, Callable[[Any, Any], Callable[[Any], object]]] = _Table()


def for_class(table: dict[object, V], kind: type) -> V | None:
    """The entry for a class, or else for the nearest of its bases that has one."""
    return next((table[base] for base in kind.__mro__ if base in table), None)


def implements(
    *functions: Callable[..., object], method: str | None = None, takes_mixed: bool = False
) -> Callable[[F], F]:
    """Register the decorated function for these library functions, and perhaps as a method of arrays.

    Unless it `takes_mixed`, it is traced once for each type that a scalar argument may have.
    """

    def register(implementation: F) -> F:
        for function in functions:
            rule = Rule(function.__name__, implementation, original=function, takes_mixed=takes_mixed)
            _enter(FUNCTIONS, function, rule)
        if method:
            rule = Rule(f"ndarray.{method}", implementation, original=getattr(np.ndarray, method))
            _enter(METHODS, method, rule)
        return implementation

    return register


def _enter(table: dict[V, Rule], key: V, rule: Rule) -> None:
    # Between two rules, the order of imports would decide.
    assert key not in table.keys(), f"{key} has a rule already"  # noqa: SIM118 - `in` would import
    table[key] = rule


def resolve(function: Callable[..., object]) -> Rule | None:
    """The rule for a callable that `FUNCTIONS` lacks, if there is one."""
    return next(filter(None, (resolver(function) for resolver in (*RESOLVERS, *FALLBACKS))), None)


def step(function: F) -> F:
    """Register a function of ours as its own rule, so that traced code can call it on handles."""
    return implements(function, takes_mixed=True)(function)


def require_default(name: str, value: object, *supported: object) -> None:
    if not any(value is option or (isinstance(value, str) and value == option) for option in supported):
        raise CompileError(f"this value of `{name}` is not supported yet", f"Leave `{name}` out.")

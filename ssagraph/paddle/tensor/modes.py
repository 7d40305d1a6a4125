"""Which mode is on, and the other settings of the process."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator, Mapping, Sequence
from contextvars import Token
from typing import Any, Protocol, TypeVar, cast, overload

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Type, active_builder
from ssagraph.support import forks
from ssagraph.trace.objects.typing import DType, NDArray
from ssagraph.trace.rules import implements

from ..dynamic.tape import RECORDING

F = TypeVar("F", bound=Callable[..., Any])


class Graph(Protocol):
    """Receives the operations on tensors in static mode."""

    def emit(
        self, rule: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> Any: ...

    def draw(self, sample: Callable[[], NDArray], type_: Type) -> Any:
        """A variable that gets a new sample on each run."""

    def overwrite(self, variable: Any, successor: Any) -> None:
        """Let a variable mean its successor in the operations that are added from now on."""

    def adopt(self, tensor: Any, startup: Any = None) -> None:
        """Note a tensor that lives across runs, and that running the startup program resets."""

    def parameter_named(self, name: str) -> Any:
        """The parameter of that name in the default programs, or None."""


class Mode:
    # In static mode: where operations go.
    graph: Graph | None = None


class Settings:
    dtype: DType = np.dtype(np.float32)

    @forks.cached_property
    def generator(self) -> np.random.Generator:
        return np.random.default_rng()


MODE, SETTINGS = Mode(), Settings()


def in_dynamic_mode() -> bool:
    """False between `enable_static` and `disable_static`."""
    return MODE.graph is None


def is_building_program() -> bool:
    """Whether an operation on tensors now goes to a Program. In a compiled function it never does."""
    return MODE.graph is not None and active_builder() is None


@overload
def no_grad(func: None = None) -> _NoGrad: ...
@overload
def no_grad(func: F) -> F: ...
def no_grad(func: Callable[..., object] | None = None) -> object:
    """No gradient passes through what is inside. Use as `with no_grad():`, `@no_grad()` or `@no_grad`."""
    return _NoGrad() if func is None else _NoGrad()(func)


@implements(no_grad)
def _refuse_no_grad(func: Callable[..., object] | None = None) -> None:
    raise CompileError(
        "no_grad cannot be used in a compiled function",
        "Call .detach() on tensors that should pass no gradient, or put no_grad around the compiled call.",
    )


class _NoGrad:
    def __init__(self) -> None:
        self._tokens: list[Token[bool]] = []

    def __enter__(self) -> None:
        self._tokens.append(RECORDING.set(False))

    def __exit__(self, *_: object) -> None:
        RECORDING.reset(self._tokens.pop())

    def __call__(self, function: F) -> F:
        def call(*args: object, **kwargs: object) -> object:
            with _NoGrad():
                return function(*args, **kwargs)

        def generate(*args: object, **kwargs: object) -> Generator[object, object, object]:
            return (yield from _resumed_off_tape(function(*args, **kwargs)))

        return cast(F, functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call))


def _resumed_off_tape(generator: Generator[object, object, object]) -> Generator[object, object, object]:
    """The caller's code between two items stays on the tape."""
    resume: Callable[[Any], Any] = generator.send
    message = None
    while True:
        try:
            with _NoGrad():
                item = resume(message)
        except StopIteration as stop:
            return stop.value
        try:
            resume, message = generator.send, (yield item)
        except BaseException as error:
            resume, message = generator.throw, error

"""`to_static`: a function that runs as compiled programs."""

from __future__ import annotations

import copy
import functools
import inspect
import threading
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, overload

from ssagraph.errors import CompileError, Location, blame
from ssagraph.ir import Program
from ssagraph.ops.call_objects import CALL_OBJECTS
from ssagraph.runtime.backends import BACKENDS, backend_name
from ssagraph.runtime.executable import Executable
from ssagraph.trace.results import Run
from ssagraph.trace.rules import implements
from ssagraph.trace.signatures import Traceable
from ssagraph.trace.tracer import Traced, trace_call
from ssagraph.trace.variation import Variation
from ssagraph.transpile import convert

# How many programs one function keeps. The oldest makes way.
MOST_PROGRAMS = 64


class Specialisation:
    """One traced program. It is compiled when it first has to run."""

    def __init__(self, traced: Traced, backend: str) -> None:
        self.traced = traced
        self._backend = backend

    @functools.cached_property
    def executable(self) -> Executable:
        return BACKENDS[self._backend](self.traced.program, self.traced.written)

    def run(self, reads: list[Any]) -> Any:
        inputs = self.traced.guards.inputs(reads)
        token = CALL_OBJECTS.set(reads)
        try:
            outputs = self.executable(inputs)
        finally:
            CALL_OBJECTS.reset(token)
        for position, output in self.traced.written.items():
            if outputs[output] is not inputs[position]:
                inputs[position][...] = outputs[output]
        run = Run(reads, inputs, outputs)
        self.traced.replay_changes(run)
        return self.traced.make_result(run)


class StaticFunction(Traceable):
    """A function that is traced once for each kind of call, and from then on runs as a program."""

    def __init__(self, callee: Any, original: Any, backend: str | None) -> None:
        functools.update_wrapper(self, original, updated=())
        self.callee = callee
        self._original = original
        self._backend = backend_name(backend)
        self._specialisations: list[Specialisation] = []
        self._variation = Variation()
        self._lock = threading.RLock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        specialisation, reads = self._specialise(args, kwargs)
        return specialisation.run(reads)

    def __get__(self, instance: object, owner: type | None = None) -> StaticFunction:
        """As a method, it shares its programs among all instances."""
        if instance is None:
            return self
        bound = copy.copy(self)
        bound.callee = MethodType(self.callee, instance)
        bound._original = bound.__wrapped__ = MethodType(self._original, instance)  # type: ignore[attr-defined]
        return bound

    @property
    def code(self) -> str:
        """The function's source, as rewritten for tracing."""
        function = _plain_function(self._original)
        if function is None:
            raise CompileError(
                f"{self._original!r} has no Python source", "Call it from a function of your own."
            )
        return convert(function).code

    def program(self, /, *args: Any, **kwargs: Any) -> Program:
        """The program for a call with these arguments. Its `str()` is the IR text. Nothing is run."""
        return self._specialise(args, kwargs)[0].traced.program

    def _specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Specialisation, list[Any]]:
        invocation = self.callee, args, kwargs
        if found := self._find(invocation):
            return found
        with self._lock:
            # Another thread may have traced it meanwhile.
            if found := self._find(invocation):
                return found
            traced, reads = self._trace(invocation)
            specialisation = Specialisation(traced, self._backend)
            self._specialisations[:] = [specialisation, *self._specialisations[: MOST_PROGRAMS - 1]]
            return specialisation, reads

    def _find(self, invocation: tuple[Any, ...]) -> tuple[Specialisation, list[Any]] | None:
        for specialisation in self._specialisations:
            reads = specialisation.traced.guards.replay(invocation)
            if reads is not None:
                return specialisation, reads
        return None

    def _trace(self, invocation: Any) -> tuple[Traced, list[Any]]:
        try:
            return trace_call(invocation, self._original, self._variation)
        except CompileError as error:
            if function := _plain_function(self._original):
                blame(error, Location(function.__code__.co_filename, function.__code__.co_firstlineno))
            # The message shows the user's line. Our own frames would only bury it.
            raise error.with_traceback(None) from None


@overload
def to_static(fn: Callable[..., Any], *, backend: str | None = None) -> StaticFunction: ...
@overload
def to_static(*, backend: str | None = None) -> Callable[[Callable[..., Any]], StaticFunction]: ...
def to_static(fn: Callable[..., Any] | None = None, *, backend: str | None = None) -> Any:
    """Compile a NumPy function, unchanged. Use as `@to_static` or `@to_static(backend=...)`.

    `backend` is "native" or "interpreter". The default is `SSAGRAPH_BACKEND`, or else "native".
    """
    if fn is None:
        return functools.partial(to_static, backend=backend_name(backend))
    if not callable(fn):
        raise TypeError(f"to_static needs a function, not a {type(fn).__name__}")
    if isinstance(fn, StaticFunction):
        return StaticFunction(fn.callee, fn._original, fn._backend if backend is None else backend)
    return StaticFunction(fn, fn, backend)


# Inside a trace, everything is compiled anyway.
implements(to_static)(lambda fn=None, *, backend=None: (lambda given: given) if fn is None else fn)


def _plain_function(function: Any) -> FunctionType | None:
    """The `def` or lambda behind a method, a partial or a callable object."""
    while not isinstance(function, FunctionType):
        if isinstance(function, (MethodType, functools.partial)):
            function = function.__func__ if isinstance(function, MethodType) else function.func
        elif isinstance(function, StaticFunction):
            function = function._original
        else:
            method = inspect.getattr_static(type(function), "__call__", None)
            return method if isinstance(method, FunctionType) else None
    return function

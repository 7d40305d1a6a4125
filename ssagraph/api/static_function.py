"""`to_static`: a function that runs as compiled programs."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any, Generic, NamedTuple, ParamSpec, Protocol, TypeVar, overload

from ssagraph.errors import CompileError, Location, blame
from ssagraph.ir import Program
from ssagraph.ops.resuming import Log, Pause, logging_to
from ssagraph.runtime.backends import backend_name, load_backend
from ssagraph.support import forks, signatures
from ssagraph.trace.boundary.outlines import Record
from ssagraph.trace.objects.library_code import name_of
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.rules import implements
from ssagraph.trace.survey import other_refusals
from ssagraph.trace.tracer import Traced, declare_open_sizes
from ssagraph.transpile import convert

from .explanation import explain
from .frameworks import Layer, is_layer
from .hot_calls import DECLINED
from .input_spec import InputSpec, require_match
from .low_memory import with_checkpoints
from .pickling import Decorated
from .programs import Found, Programs
from .specialisation import Specialisation, Trapped

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
L = TypeVar("L", bound=Layer)


class Definition(NamedTuple):
    """The arguments that construct a `StaticFunction`."""

    # What is traced, and the user's function, which gives it a name, a signature and source.
    callee: Callable[..., object]
    original: Callable[..., object]
    backend: str | None
    input_spec: Sequence[InputSpec | None] = ()


class StaticFunction(Traceable, Decorated, Generic[P, R]):
    """A function that is traced once for each kind of call, and from then on runs as a program."""

    def __init__(
        self,
        callee: Callable[..., object],
        original: Callable[..., object],
        backend: str | None,
        input_spec: Sequence[InputSpec | None] = (),
    ) -> None:
        functools.update_wrapper(self, original, updated=())
        self.callee = callee
        self._original = original
        self._backend = backend_name(backend)
        load_backend(self._backend)
        self._programs = Programs(original, self._backend, functools.partial(_complete, original))
        self._hot: list[Callable[..., R]] = self._programs.hot
        self._input_spec = tuple(input_spec)
        for position, spec in enumerate(self._input_spec):
            if isinstance(spec, InputSpec):
                declare_open_sizes(self._programs.variation, position, spec.shape)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        # A program's guards admit only what the `input_spec` does, but they look for arguments by position.
        if kwargs and self._input_spec:
            args, kwargs = self._as_specified(args, kwargs)  # type: ignore[assignment]
        invocation = self.callee, args, kwargs
        result: R
        trap = found = None
        try:
            for hot in self._hot:
                if (result := hot(invocation)) is not DECLINED:
                    return result
            specialisation, reads = self._specialise(args, kwargs)
            if not specialisation.is_logged:
                if specialisation.has_run:
                    self._programs.make_hot(specialisation, reads)
                result = specialisation.run(reads)
                return result
            found = specialisation, reads
        except Pause:
            pass
        except Trapped as trapped:
            trap = trapped.with_traceback(None)
        except MemoryError as error:
            found = self._programs.find(invocation)
            if not (frugal := found and self._with_checkpoints(found[0], error)):
                raise
            return frugal(*args, **kwargs)
        return self._run_with_log(args, kwargs, found, trap)

    def _run_with_log(
        self, args: tuple[object, ...], kwargs: dict[str, object], found: Found | None, trap: Trapped | None
    ) -> R:
        """Run one program after another, each knowing more, until one gets to its end.

        The first is one that has been `found`, or takes over from a `trap`, or else is any that serves.
        """
        self._programs.limit_observations()
        function: StaticFunction[..., R] = self
        traps: list[Trapped] = []
        with logging_to(log := Log()):
            while True:
                if trap:
                    traps.append(trap)
                    found = self._programs.take_over((function.callee, args, kwargs), traps)
                specialisation, reads = found or function._specialise(args, kwargs)
                trap = found = None
                log.rewind(is_recording=specialisation.is_logged, room=specialisation.log_room)
                try:
                    result: R = specialisation.run(reads)
                    return result
                except Pause:
                    pass
                except Trapped as trapped:
                    trap = trapped.with_traceback(None)
                except MemoryError as error:
                    if not (frugal := function._with_checkpoints(specialisation, error)):
                        raise
                    function = frugal

    def _with_checkpoints(self, failed: Specialisation, error: MemoryError) -> StaticFunction[..., R] | None:
        callee = with_checkpoints(self.callee, failed.traced, error)
        if callee is None:
            return None
        # The traceback would keep the memory of the run that failed.
        error.__traceback__ = None
        return self._with_callee(callee)

    def _with_callee(self, callee: Callable[..., object]) -> StaticFunction[..., R]:
        """It shares the programs of this one."""
        other = object.__new__(StaticFunction)
        other.__dict__ = self.__dict__ | {"callee": callee}
        return other

    def __getstate__(self) -> list[object]:
        """Programs stay behind. The receiver compiles its own, for its own processor."""
        return list(definition_of(self))

    def __setstate__(self, parts: Sequence[Any]) -> None:
        StaticFunction.__init__(self, *parts)

    def __get__(self, instance: object, owner: type | None = None) -> StaticFunction[..., R]:
        """As a method, it shares its programs among all instances."""
        if instance is None:
            return self
        bound = self._with_callee(MethodType(self.callee, instance))
        bound._original = bound.__wrapped__ = MethodType(self._original, instance)  # type: ignore[attr-defined]
        return bound

    @property
    def code(self) -> str:
        """The function's source, as rewritten for tracing."""
        function = plain_function(self._original)
        if function is None:
            raise CompileError(
                f"{name_of(self._original)} has no Python source", "Call it from a function of your own."
            )
        with forks.postponed():
            return convert(function).code

    def program(self, /, *args: object, **kwargs: object) -> Program:
        """The program for a call with these arguments. Its `str()` is the IR text. Nothing is run."""
        return self._specialise(args, kwargs)[0].traced.program

    def explain(self, /, *args: object, **kwargs: object) -> str:
        """By source line: what stayed a loop, runs in NumPy, is copied or is taped. Nothing is run."""
        specialisation, reads = self._specialise(args, kwargs)
        with forks.postponed():
            specialisation.prepare(reads)
            return explain(specialisation, self._backend)

    def _specialise(self, args: tuple[object, ...], kwargs: dict[str, object]) -> Found:
        if self._input_spec:
            args, kwargs = self._as_specified(args, kwargs)
        return self._programs.find_or_trace((self.callee, args, kwargs))

    def _as_specified(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[tuple[object, ...], dict[str, object]]:
        """The arguments, by position where they can be, checked against the `input_spec`."""
        if kwargs:
            bound = signatures.signature(self._original).bind(*args, **kwargs)
            args, kwargs = bound.args, bound.kwargs
        for position, (x, spec) in enumerate(zip(args, self._input_spec, strict=False)):
            if isinstance(spec, InputSpec):
                require_match(spec, x, f"argument {position}")
        return args, kwargs


def _complete(original: Callable[..., object], error: CompileError) -> None:
    if function := plain_function(original):
        blame(error, Location(function.__code__.co_filename, function.__code__.co_firstlineno))
        error.others = other_refusals(function, error)


class _Decorator(Protocol):
    """The decorator that `to_static` returns when it is given only options."""

    @overload
    def __call__(self, fn: L) -> L: ...
    @overload
    def __call__(self, fn: Callable[P, R]) -> StaticFunction[P, R]: ...


@overload
def to_static(
    fn: L,
    *,
    input_spec: Sequence[InputSpec | None] | None = None,
    backend: str | None = None,
    full_graph: bool = True,
) -> L: ...
@overload
def to_static(
    fn: Callable[P, R],
    *,
    input_spec: Sequence[InputSpec | None] | None = None,
    backend: str | None = None,
    full_graph: bool = True,
) -> StaticFunction[P, R]: ...
@overload
def to_static(
    *,
    input_spec: Sequence[InputSpec | None] | None = None,
    backend: str | None = None,
    full_graph: bool = True,
) -> _Decorator: ...
def to_static(
    fn: Layer | Callable[..., object] | None = None,
    *,
    input_spec: Sequence[InputSpec | None] | None = None,
    backend: str | None = None,
    full_graph: bool = True,
) -> object:
    """Compile a NumPy function, unchanged. Use as `@to_static` or `@to_static(backend=...)`.

    Gives a `StaticFunction`; or, for a Layer, that Layer with its `forward` compiled.
    `input_spec` has an `InputSpec`, or None, for each leading argument: one program then serves all
    the sizes that it leaves open.
    `backend` is "native" or "interpreter"; the default is `SSAGRAPH_BACKEND`, or "native".
    `full_graph` is Paddle's, and changes nothing: the whole function is always compiled.
    """
    if fn is None:
        return functools.partial(to_static, input_spec=input_spec, backend=backend_name(backend))
    if not isinstance(input_spec, (list, tuple, type(None))):
        raise TypeError(f"input_spec must be a list of InputSpec, not {input_spec!r}")
    if is_layer(fn):
        fn.forward = static_function(fn.forward, backend, input_spec)  # type: ignore[misc]
        return fn
    return static_function(fn, backend, input_spec)


def static_function(
    fn: object,
    backend: str | None = None,
    input_spec: Sequence[InputSpec | None] | None = None,
) -> StaticFunction[..., object]:
    own = definition_of(fn, backend)
    return StaticFunction(*own._replace(input_spec=input_spec or own.input_spec))


def definition_of(fn: object, backend: str | None = None) -> Definition:
    """Of a plain or a compiled function. A compiled one keeps its back end, unless one is given."""
    if not callable(fn):
        raise TypeError(f"expected a function, not a {type(fn).__name__}")
    if isinstance(fn, StaticFunction):
        return Definition(fn.callee, fn._original, backend or fn._backend, fn._input_spec)
    return Definition(fn, fn, backend_name(backend))


def traced_for(
    function: StaticFunction[..., object], /, *args: object, **kwargs: object
) -> tuple[Traced, list[object]]:
    """The trace that serves for a call, and the inputs of its program. Nothing is run."""
    specialisation, reads = function._specialise(args, kwargs)
    return specialisation.traced, specialisation.traced.guards.inputs(reads)


def calls_traced(fn: object) -> list[Record]:
    """The kinds of call that a function has been traced for, each once."""
    return list(dict.fromkeys(fn._programs.variation.calls)) if isinstance(fn, StaticFunction) else []


# Inside a trace, everything is compiled anyway.
implements(to_static)(
    lambda fn=None, *, input_spec=None, backend=None, full_graph=True: (
        (lambda given: given) if fn is None else fn
    )
)


def plain_function(function: object) -> FunctionType | None:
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

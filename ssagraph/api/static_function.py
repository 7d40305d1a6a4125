"""`to_static`: a function that runs as compiled programs."""

from __future__ import annotations

import contextlib
import functools
import inspect
import logging
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType, MethodType
from typing import Any, Generic, NamedTuple, ParamSpec, Protocol, TypeVar, overload

from ssagraph.errors import Case, CompileError, Location, blame
from ssagraph.ir import Program
from ssagraph.ops.resuming import Log, Pause, logging_to
from ssagraph.runtime.backends import backend_name, load_backend
from ssagraph.support import forks, signatures
from ssagraph.trace.boundary.outlines import Record
from ssagraph.trace.boundary.variation import Variation
from ssagraph.trace.objects.library_code import name_of
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.rules import implements
from ssagraph.trace.survey import other_refusals
from ssagraph.trace.tracer import Invocation, Traced, declare_open_sizes, trace_call
from ssagraph.transpile import convert

from .explanation import explain
from .frameworks import Layer, is_layer
from .hot_calls import DECLINED, hot_call
from .input_spec import InputSpec, require_match
from .low_memory import with_checkpoints
from .pickling import Decorated
from .specialisation import Specialisation

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
L = TypeVar("L", bound=Layer)

# How many programs one function keeps. The oldest is evicted first.
MOST_PROGRAMS = 64
_MOST_OBSERVATIONS = 1024

_NO_CASES: frozenset[Case] = frozenset()

_logger = logging.getLogger("ssagraph")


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
        self._specialisations: list[Specialisation] = []
        # The fast paths of those that have run before.
        self._hot: list[Callable[[Invocation], R]] = []
        # Not on the specialisation, which they refer to: a cycle would delay freeing its memory.
        self._hot_calls: dict[Specialisation, Callable[[Invocation], R]] = {}
        self._variation = Variation()
        self._observed: dict[Hashable, object] = {}
        self._variation.observed = self._observed
        self._input_spec = tuple(input_spec)
        for position, spec in enumerate(self._input_spec):
            if isinstance(spec, InputSpec):
                declare_open_sizes(self._variation, position, spec.shape)
        self._lock = forks.Lock()

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        # A program's guards admit only what the `input_spec` does, but they look for arguments by position.
        if kwargs and self._input_spec:
            args, kwargs = self._as_specified(args, kwargs)  # type: ignore[assignment]
        invocation = self.callee, args, kwargs
        result: R
        met: frozenset[Case] = _NO_CASES
        try:
            for hot in self._hot:
                if (result := hot(invocation)) is not DECLINED:
                    return result
            specialisation, reads = self._specialise(args, kwargs)
            if not specialisation.is_logged:
                if specialisation.has_run and specialisation not in self._hot_calls:
                    self._hot_calls[specialisation] = hot_call(specialisation, reads)
                    self._list_hot_calls()
                result = specialisation.run(reads)
                return result
        except Pause:
            pass
        except MemoryError as error:
            found = self._find(invocation)
            if not (frugal := found and self._with_checkpoints(found[0], error)):
                raise
            return frugal(*args, **kwargs)
        except CompileError as error:
            met = self._foresee(invocation, error, met)
        return self._run_with_pauses(args, kwargs, met)

    def _foresee(self, invocation: Invocation, trap: CompileError, met: frozenset[Case]) -> frozenset[Case]:
        """Put first a program that serves the case of a trap, and those that the call has `met` before it.

        Returns them all. If there can be no such program, the call is refused.
        """
        case, trap.case = trap.case, None
        if case is None or case in met:
            raise trap
        with self._lock:
            serving = [x for x in self._specialisations if x.traced.guards.replay(invocation) is not None]
            if not serving or not serving[0].can_make_way_for(case):
                raise trap
            met |= {case}
            better = next((x for x in serving if met <= x.traced.foresight.met), None)
            if better is None:
                _logger.info("tracing %s again: %s", getattr(self, "__name__", self._original), trap.cause)
                better = self._for_cases(invocation, met, serving[0].traced.foresight.cases)
            for other in serving:
                if other is not better:
                    self._hot_calls.pop(other, None)
            self._put_first(better)
        return met

    def _for_cases(
        self, invocation: Invocation, met: frozenset[Case], earlier: frozenset[Case]
    ) -> Specialisation:
        """A new program for the cases that a call has `met`, and if possible those of `earlier` calls."""
        if not earlier <= met:
            with contextlib.suppress(CompileError):
                return self._trace(invocation, met, earlier)[0]
        return self._trace(invocation, met)[0]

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

    def _run_with_pauses(
        self, args: tuple[object, ...], kwargs: dict[str, object], met: frozenset[Case]
    ) -> R:
        """Run one program after another, each knowing more, until one gets to its end."""
        if len(self._observed) > _MOST_OBSERVATIONS:
            self._observed.clear()
        function: StaticFunction[..., R] = self
        with logging_to(log := Log()):
            while True:
                specialisation, reads = function._specialise(args, kwargs)
                log.rewind(is_recording=specialisation.is_logged, room=specialisation.log_room)
                try:
                    result: R = specialisation.run(reads)
                    return result
                except Pause:
                    pass
                except MemoryError as error:
                    if not (frugal := function._with_checkpoints(specialisation, error)):
                        raise
                    function = frugal
                except CompileError as error:
                    met = function._foresee((function.callee, args, kwargs), error, met)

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

    def _specialise(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[Specialisation, list[object]]:
        """The program that serves for these arguments, and what its guards read."""
        if self._input_spec:
            args, kwargs = self._as_specified(args, kwargs)
        invocation = self.callee, args, kwargs
        if found := self._find(invocation):
            return found
        with self._lock:
            # Another thread may have traced it meanwhile.
            if found := self._find(invocation):
                return found
            if self._specialisations and _logger.isEnabledFor(logging.INFO):
                reason = self._specialisations[0].traced.guards.why_not(invocation)
                _logger.info("tracing %s again: %s", getattr(self, "__name__", self._original), reason)
            specialisation, reads = self._trace(invocation)
            self._put_first(specialisation)
            return specialisation, reads

    def _put_first(self, specialisation: Specialisation) -> None:
        others = [other for other in self._specialisations if other is not specialisation]
        self._specialisations[:] = [specialisation, *others[: MOST_PROGRAMS - 1]]
        self._list_hot_calls()

    def _list_hot_calls(self) -> None:
        with self._lock:
            for dropped in self._hot_calls.keys() - set(self._specialisations):
                del self._hot_calls[dropped]
            self._hot[:] = filter(None, map(self._hot_calls.get, self._specialisations))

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

    def _find(self, invocation: Invocation) -> tuple[Specialisation, list[object]] | None:
        for specialisation in self._specialisations:
            reads = specialisation.traced.guards.replay(invocation)
            if reads is not None:
                return specialisation, reads
        return None

    def _trace(self, invocation: Invocation, *cases: frozenset[Case]) -> tuple[Specialisation, list[object]]:
        try:
            traced, reads = trace_call(invocation, self._original, self._variation, *cases)
        except CompileError as error:
            if function := plain_function(self._original):
                blame(error, Location(function.__code__.co_filename, function.__code__.co_firstlineno))
                error.others = other_refusals(function, error)
            # The message shows the user's line. Our own frames would only bury it.
            error.case = None
            raise error.with_traceback(None) from None
        return Specialisation(traced, self._backend, reads), reads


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
    return list(dict.fromkeys(fn._variation.calls)) if isinstance(fn, StaticFunction) else []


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

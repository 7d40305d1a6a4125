"""Text made from values that are known only at run time."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ssagraph.errors import CompileError, parts_of, with_parts
from ssagraph.ir import BOOL, Operand, Type, Value, is_literal
from ssagraph.ops.call_objects import CALL_OBJECTS
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import zeros
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, Boxed, Choice, Handle, Scalar, wrap
from ssagraph.trace.objects.addresses import Address
from ssagraph.trace.objects.containers import TracedContainer
from ssagraph.trace.objects.signatures import BY_VALUE, is_constant
from ssagraph.trace.objects.standins import Function, Instance, TracedText
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import depends_on_data, known

from .forms import TextForm
from .parts import items_of, rebuild

Maker: TypeAlias = Callable[[Sequence[Any]], Any]

# Each gives the maker of a library's object that it knows, from something that acts as an `Exporter`.
REBUILDERS: list[Callable[[Instance, Any], Callable[[Any], object] | None]] = []
# By the class of a growing container: gives its operands, and the maker of the plain one from their values.
SNAPSHOTS: dict[type, Callable[[Any], tuple[list[Operand], Maker]]] = {}

# What the `np.printoptions` around the trace have set, outermost first.
PRINT_OPTIONS: ContextVar[tuple[tuple[str, Any], ...]] = ContextVar("print options", default=())

_USE = "using formatted text other than as a message"


class Deferred:
    """A Python call that the program makes at run time, with the values that its arguments have here."""

    def __init__(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> None:
        self.operands: list[Operand] = []
        makers, named = list(map(self._maker, args)), {name: self._maker(x) for name, x in kwargs.items()}

        # Text among the arguments has the options of the place that made it.
        invoke = _with_options(function, dict(PRINT_OPTIONS.get())) if PRINT_OPTIONS.get() else function

        def python(*values: Operand) -> object:
            given = [make(values) for make in makers]
            return invoke(*given, **{name: make(values) for name, make in named.items()})

        # The IR text shows this name.
        self.run = functools.update_wrapper(python, function, ("__module__", "__qualname__"), ())
        self.function, self._arguments = function, (args, kwargs)
        # For a file, which cannot hold the call: the exceptions among its arguments, as far as is known.
        vars(self.run)["errors"] = [_sketched(arg) for arg in args if isinstance(arg, BaseException)]

    def sketch(self) -> object:
        """The text that the call gives, with a `?` for each value that only a run knows."""
        args, kwargs = self._arguments
        try:
            return self.function(*_sketched(args), **_sketched(kwargs))
        except (TypeError, ValueError, LookupError, AttributeError):
            return "?"

    def emit(self) -> None:
        call_foreign(self.run, self.operands, [], effect=True)

    def _maker(self, thing: object) -> Maker:
        """A function that builds, from the values of the operands, what `thing` stands for."""
        at = len(self.operands)
        if isinstance(thing, Array):
            self.operands.append(thing.read())
            return lambda values: np.array(values[at])
        if isinstance(thing, Scalar):
            self.operands += [thing.read(), thing.tag]
            if not thing.is_mixed:
                (convert,) = [type(type_.scalar(0)) for type_ in thing.types]
                return lambda values: convert(values[at])
            return lambda values: cast.run(values[at], to=SCALAR_TYPES[values[at + 1]])
        if isinstance(thing, Late):
            self.operands += thing.call.operands
            run, end = thing.call.run, len(self.operands)
            return lambda values: run(*values[at:end])
        if isinstance(thing, Choice):
            self.operands.append(thing.tag)
            cases = {tag: self._maker(case) for tag, case in thing.cases().items()}
            return lambda values: cases[values[at]](values)
        if type(thing) in SNAPSHOTS:
            operands, make_container = SNAPSHOTS[type(thing)](thing)
            self.operands += operands
            return lambda values: make_container(values[at : at + len(operands)])
        if isinstance(thing, Boxed):
            make_array, box = self._maker(thing.handle), type(thing).holding
            return lambda values: box(make_array(values))
        if isinstance(thing, Instance):
            parts = SimpleNamespace(maker=self._maker, copier=self._maker)
            if make := next(filter(None, (rebuilder(thing, parts) for rebuilder in REBUILDERS)), None):
                return make
        if not isinstance(thing, Instance) and (items := items_of(thing)) is not None:
            kind, makers = type(thing), {key: self._maker(item) for key, item in items.items()}
            return lambda values: rebuild(kind, {key: make(values) for key, make in makers.items()})
        if isinstance(thing, BaseException) and holds_run_time_values(thing):
            make_parts = self._maker(parts_of(thing))
            return lambda values: with_parts(thing, make_parts(values))
        if isinstance(thing, Address):
            thing.refuse()
        if not (_is_plain(thing) or isinstance(thing, BaseException)):
            shown = thing.kind if isinstance(thing, Instance) else type(thing)
            raise CompileError(
                f"turning a {shown.__name__} into text is not supported",
                "Format the numbers, arrays and strings that it holds.",
            )
        kept = copy.copy(thing) if isinstance(thing, set) else thing
        return lambda values: kept


def _with_options(function: Callable[..., object], options: dict[str, Any]) -> Callable[..., object]:
    def invoke(*args: object, **kwargs: object) -> object:
        with np.printoptions(**options):
            return function(*args, **kwargs)

    return invoke


class Late:
    """Something that only a run has. `call` gives it there."""

    # What it is in plain Python.
    kind: type
    call: Deferred

    def export(self, exporter: Any) -> Callable[[Any], object]:
        values, make = exporter.maker(tuple(map(wrap, self.call.operands))), self.call.run

        def made(run: Any) -> object:
            token = CALL_OBJECTS.set(run.reads)
            try:
                return make(*values(run))
            finally:
                CALL_OBJECTS.reset(token)

        return made


class RunTimeText(Late, TracedText):
    """A string that can be printed, joined to others, kept, returned, or be the message of an exception.

    Any other use has the trace start again, and format it at once from the values that it then must know.
    """

    kind = str

    def __init__(self, call: Deferred, *sites: Hashable) -> None:
        self.call = call
        self.sites = frozenset(sites)

    def __add__(self, other: object) -> object:
        return concatenate(self, other) if isinstance(other, (str, RunTimeText)) else NotImplemented

    def __radd__(self, other: object) -> object:
        return concatenate(other, self) if isinstance(other, str) else NotImplemented

    def with_operands(self, operands: list[Operand]) -> RunTimeText:
        """The same text, from other operands that have the same values."""
        call = copy.copy(self.call)
        call.operands = operands
        return RunTimeText(call, *self.sites)

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(str, name):
            self.require_constant()
        raise AttributeError(f"'str' object has no attribute '{name}'")

    def export(self, exporter: Any) -> Callable[[Any], object]:
        if not self._is_data:
            self.require_constant()
        return super().export(exporter)

    def answer(self, question: Callable[..., bool], *others: object) -> object:
        """Only text that data decides is worth a call at run time."""
        if not self._is_data:
            self.require_constant()
        return wrap(_result_of(Deferred(question, self, *others), BOOL))

    def __eq__(self, other: object) -> Any:
        return self.answer(operator.eq, other) if isinstance(other, (str, RunTimeText)) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self.answer(operator.ne, other) if isinstance(other, (str, RunTimeText)) else NotImplemented

    @property
    def _is_data(self) -> bool:
        return any(isinstance(x, Value) and depends_on_data(x) for x in self.call.operands)

    def require_constant(self, *_: object) -> NoReturn:
        current_trace().unroll(list(self.sites), CompileError(f"{_USE} is not supported", "Use the numbers."))


_OTHER_USES = "bool contains float format ge getitem gt hash int iter le len lt mod mul repr rmul str"
for _name in _OTHER_USES.split():
    setattr(RunTimeText, f"__{_name}__", RunTimeText.require_constant)


def text(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """`function(*args, **kwargs)`: a string if that is known while tracing."""
    trace, call = current_trace(), Deferred(function, *args, **kwargs)
    if call.operands and (site := trace.site()) not in trace.hints.unrolled:
        return RunTimeText(call, site)
    return call.run(*[known(wrap(operand), _USE) for operand in call.operands])


def as_bytes(string: object) -> Operand:
    """The array that keeps a `RunTimeText`. It is empty for anything else, which nothing will read."""
    if not isinstance(string, RunTimeText):
        return zeros(Type(TextForm.dtype, (0,)))
    if string.call.function is decoded:
        return string.call.operands[0]
    return _result_of(Deferred(_encoded, string), Type(TextForm.dtype, ("n",)))  # type: ignore[arg-type]


def from_bytes(codes: Operand, sites: frozenset[Hashable]) -> RunTimeText:
    return RunTimeText(Deferred(decoded, Array.new(codes)), *sites)


def decoded(codes: NDArray[np.uint8]) -> str:
    return codes.tobytes().decode(errors="surrogatepass")


def _encoded(string: str) -> NDArray[np.uint8]:
    return np.frombuffer(string.encode(errors="surrogatepass"), TextForm.dtype)


def _result_of(call: Deferred, type_: Type) -> Operand:
    return call_foreign(call.run, call.operands, [type_])[0]


def concatenate(*parts: object) -> object:
    return text(str.join, "", parts)


def holds_run_time_values(x: object) -> bool:
    parts = parts_of(x) if isinstance(x, BaseException) else (items_of(x) or {}).values()
    return isinstance(x, (Handle, Choice, Late, TracedContainer)) or any(map(holds_run_time_values, parts))


class _Unknown:
    def __format__(self, spec: str) -> str:
        return "?"

    def __repr__(self) -> str:
        return "?"


def _sketched(thing: object) -> Any:
    if isinstance(thing, RunTimeText):
        return thing.call.sketch()
    if isinstance(thing, BaseException) and holds_run_time_values(thing):
        *parts, _ = [str(_sketched(x)) if holds_run_time_values(x) else x for x in parts_of(thing)]
        return with_parts(thing, [*parts, None])
    if type(thing) in (tuple, list, dict):
        return rebuild(type(thing), {key: _sketched(x) for key, x in (items_of(thing) or {}).items()})
    return _Unknown() if holds_run_time_values(thing) else thing


def _is_plain(thing: object) -> bool:
    if isinstance(thing, (Instance, Function)):
        return False
    if isinstance(thing, slice):
        return not holds_run_time_values((thing.start, thing.stop, thing.step))
    return is_literal(thing) or type(thing) in BY_VALUE or is_constant(thing)

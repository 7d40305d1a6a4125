"""Calls that are made while tracing: from stand-ins to the real constants, and from their results back."""

from __future__ import annotations

import decimal
import functools
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import is_literal
from ssagraph.support.interception import intercepted_warnings
from ssagraph.trace.arrays.handles import Array, Choice, Handle, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.containers.growing import Growing
from ssagraph.trace.flow.iteration import Guarded
from ssagraph.trace.language.mappings import ReadOnlyDict
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.objects.library_code import is_tracers
from ssagraph.trace.objects.signatures import BY_VALUE, is_constant, is_value
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.rules import IMPORTS, OBJECTS, Rule
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.state.warning import warn_if
from ssagraph.trace.values.operands import as_array, operand
from ssagraph.trace.values.parts import items_of, rebuild
from ssagraph.trace.values.text import RunTimeText

from .natures import full_name, nature_of

_STATEFUL = re.compile(r"(hashlib|blake2)\..*|string\.Template|textwrap\.TextWrapper|numpy\.NpzFile")


class NotConstant(Exception):
    """An argument is known only at run time, or is an object whose code the call might run."""


class Stateful:
    """Stands for a library's object that traced code made, and that only its own methods change."""

    def __init__(self, thing: Any) -> None:
        self._thing = thing
        current_trace().note_birth(self)

    def take(self) -> Any:
        """The real object, if the program would use it just when the trace does."""
        current_trace().allow_change(self, f"a {type(self._thing).__name__}")
        return self._thing

    def __getitem__(self, key: object) -> object:
        return _adopted(self.take()[key])

    def __contains__(self, key: object) -> bool:
        return key in self.take()

    def __iter__(self) -> Iterator[object]:
        return Guarded(iter(self.take()))

    def attribute(self, name: str) -> object:
        member = getattr(self.take(), name)
        if not callable(member):
            return _adopted(member)

        def method(*args: object, **kwargs: object) -> object:
            result = evaluate(getattr(self.take(), name), *required(name, (args, kwargs)))
            return self if name == "__enter__" else result

        return Rule(name, method, takes_mixed=True)


class Stream(Guarded, Stateful):
    """A file in memory."""

    def __init__(self, stream: Any, kind: type | None = None) -> None:
        Stateful.__init__(self, stream)
        Guarded.__init__(self, stream)
        self.kind = kind or self.kind

    def take(self) -> Any:
        return self.iterator


def constant(x: Any, use: str, *, may_be_code: bool = False) -> Any:
    """The real object that `x` stands for. The program then serves only for the inputs that it hangs on."""
    outside = CURRENT_OUTSIDE.get()
    if isinstance(x, RunTimeText):
        x.require_constant()
    if isinstance(x, Handle):
        return known(x, use, with_floats=True)
    if isinstance(x, Choice):
        return constant(x.cases()[known(wrap(x.tag), use)], use, may_be_code=may_be_code)
    if isinstance(x, Growing):
        x.give_up(f"passing it to {use}")
    if isinstance(x, Stateful):
        return x.take()
    if is_literal(x) or is_value(x) or isinstance(x, Enum) or (type(x) in BY_VALUE and type(x) is not set):
        return x
    if isinstance(x, (tuple, list, dict)) and (items := items_of(x)) is not None:
        part = functools.partial(constant, use=use, may_be_code=may_be_code)
        return rebuild(type(x), {part(key): part(item) for key, item in items.items()})
    if is_constant(x) and not is_tracers(type(x)):
        if may_be_code or not callable(x) or nature_of(full_name(x)) or x in (int, float, str, dict, list):
            return x
    elif may_be_code and isinstance(x, MethodType):
        return MethodType(*constant((x.__func__, x.__self__), use, may_be_code=True))
    elif may_be_code and type(x) is functools.partial:
        function, args, keywords = constant((x.func, x.args, x.keywords), use, may_be_code=True)
        return functools.partial(function, *args, **keywords)
    elif may_be_code and isinstance(x, FunctionType) and not vars(x):
        constant((x.__defaults__, x.__kwdefaults__), use)
        return x
    elif may_be_code and isinstance(x, (Function, Instance, ReadOnlyDict)):
        if (read := outside.read_for(x)) is not None:
            return outside.pin(read)
    raise NotConstant


def required(name: str, arguments: object) -> Any:
    try:
        return constant(arguments, name)
    except NotConstant:
        raise not_constant(name) from None


def not_constant(name: str) -> CompileError:
    return CompileError(
        f"{name} is supported only on constants: numbers, strings, and containers of those",
        "Call it outside the compiled function, and pass the result in.",
    )


def evaluate(function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """Make a call of real objects now, and give its result as traced code holds it."""
    try:
        with intercepted_warnings("error"):
            result = function(*args, **kwargs)
    except Warning as warning:
        warn_if(True, type(warning), str(warning).replace("{", "{{").replace("}", "}}"))
        with intercepted_warnings("ignore"):
            result = function(*args, **kwargs)
    return _adopted(result)


def _adopted(x: Any) -> object:
    if isinstance(x, np.ndarray):
        return as_array(x) if x.flags.c_contiguous else Array.new(operand(x), None)
    if _STATEFUL.fullmatch(full_name(type(x))):
        return Stateful(x)
    if isinstance(x, (tuple, list, dict)) and (items := items_of(x)) is not None:
        return fresh(rebuild(type(x), {key: _adopted(item) for key, item in items.items()}))
    if isinstance(x, (io.StringIO, io.BytesIO)):
        return Stream(x)
    if isinstance(x, Iterator):
        return fresh(map(_adopted, x))
    if isinstance(x, decimal.Decimal):
        _guard_decimal_context()
    if is_literal(x) or type(x) in BY_VALUE or is_constant(x) or isinstance(x, auto):
        return fresh(x) if type(x) is set else x
    return CURRENT_OUTSIDE.get().bring(current_trace().guards.root(x))


@dataclass(eq=False)
class _Question:
    args: tuple[object, ...]
    kwargs: dict[str, object]


def ask(function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
    """Have the guards make a call, whose result is then a value from outside."""
    root, name = current_trace().guards.root(function), getattr(function, "__name__", None)
    failure, result = CURRENT_OUTSIDE.get().fetch(root, _answer, _Question(args, kwargs), name)
    if failure is not None:
        function(*args, **kwargs)
    return fresh(result.copy()) if type(result) in (list, dict) else result


def _answer(function: Callable[..., object], question: _Question) -> tuple[type | None, object]:
    try:
        return None, function(*question.args, **question.kwargs)
    except Exception as error:
        return type(error), None


def _guard_decimal_context() -> None:
    guards = current_trace().guards
    guards.read(guards.root(decimal), _decimal_context, None, "the context of decimal")


def _decimal_context(*_: object) -> str:
    context = decimal.getcontext()
    return f"{context.prec} {context.rounding} {context.Emin} {context.Emax} {context.clamp} {context.traps}"


def _import_decimal(read: int, _: str | None) -> object:
    _guard_decimal_context()
    return current_trace().guards.examples[read]


OBJECTS[Stateful] = OBJECTS[Stream] = Stateful.attribute
IMPORTS[decimal.Decimal] = _import_decimal

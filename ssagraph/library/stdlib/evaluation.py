"""A call of the standard library that has no rule.

On constants, one that has no effect is made while tracing. If its answer depends on the state of the process
or of files, the guards ask again on each call. Any other is traced from its Python source, if it has one, so
that whatever has an effect is refused where it turns to C.
"""

from __future__ import annotations

import collections
import contextlib
import decimal
import functools
import io
import itertools
import operator
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, EnumType, auto
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import is_literal
from ssagraph.support.interception import intercepted_warnings
from ssagraph.trace.arrays.handles import Handle, Scalar
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.iteration import Guarded
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call, call_rewritten
from ssagraph.trace.language.definitions import module_name
from ssagraph.trace.language.mappings import ReadOnlyDict
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.objects.library_code import is_library, is_tracers, name_of
from ssagraph.trace.objects.signatures import BY_VALUE, is_constant, is_value
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.rules import FALLBACKS, IMPORTS, OBJECTS, OVERRIDES, Rule, implements
from ssagraph.trace.state.context import current_trace, is_shown, user_frames
from ssagraph.trace.state.known import known
from ssagraph.trace.state.warning import warn_if
from ssagraph.trace.values.forms import items_of, rebuild
from ssagraph.trace.values.operands import as_array
from ssagraph.trace.values.text import RunTimeText


class Nature(Enum):
    # Its result follows from its arguments.
    PURE = auto()
    # It changes nothing, but reads what may change.
    QUERY = auto()
    # A query about the user's functions and classes, which it does not run.
    INSPECTION = auto()


# Patterns for the package and the qualified name of a function. The first that matches decides.
_NATURES: dict[Nature | None, str] = {
    None: r"""
        datetime\.datetime\.(now|utcnow|today) | decimal\.\w*[cC]ontext.* | re\.purge | calendar\.(pr|set).*
        | json\.dump | typing\.(reveal_type|overload|final|override|no_type_check.*|runtime_checkable)
        | inspect\.(is(?!abstract)\w+|\w*(frames?|stack|trace))
    """,
    Nature.QUERY: r"""
        datetime\.date(time)?\.(today|fromtimestamp|astimezone|timestamp)
        | (posix|nt|os)\.(getenv|getcwd|getpid|cpu_count|listdir|access|sched_getaffinity)
        | (posix|nt|generic)path\.(l?exists|is(file|dir|link)|getsize|(abs|real|rel)path|expand\w+)
        | pathlib\.\w*Path\w*\.(exists|is_(file|dir)|resolve|absolute|expanduser|cwd|home|read_\w+)
        | importlib\.(import_module|find_spec|version) | pkgutil\.get_data | (platform|sysconfig)\.\w+
        | sys\.get(recursionlimit|defaultencoding|filesystemencoding) | glob\.glob | shutil\.which
    """,
    Nature.INSPECTION: r"""
        inspect\.\w+ | typing\.get_type_hints
        | builtins\.type\.(mro|__subclasses__) | contextvars\.ContextVar\.get
        | weakref\.ReferenceType\.__call__
    """,
    Nature.PURE: r"""
        (datetime|decimal|fractions|re|typing)\..* | (calendar|json|string|textwrap)\.[a-z]\w*
        | (base64|binascii|fnmatch|keyword|unicodedata)\.\w+ | zlib\.(crc32|adler32|(de)?compress)
        | (posix|nt|generic)path\.(join|split\w*|(base|dir)name|norm\w+|isabs|common\w+) | \w+\.fspath
        | pathlib\.(\w*Path|Pure\w+\..*) | builtins\.(bytes|object|(int|float|str|bytes)\..*) | enum\.auto
        | io\.(text_encoding|StringIO|BytesIO) | hashlib\.\w+ | string\.Template | textwrap\.TextWrapper
        | ast\.literal_eval | csv\.reader | struct\.(Struct|(Struct\.)?(un)?pack)
    """,
}
_STATEFUL = re.compile(r"(hashlib|blake2)\..*|string\.Template|textwrap\.TextWrapper|numpy\.NpzFile")
# What asks a number for its value, by a method that `Decimal` or `Fraction` has too.
_CONVERSIONS = re.compile(r"builtins\.(int|float|complex|bool|round|abs|divmod|len)|c?math\.\w+")
_NAMED_TUPLES: dict[str, type] = {}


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
            result = evaluate(getattr(self.take(), name), *_required(name, (args, kwargs)))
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


def full_name(function: Any) -> str:
    """Its package and its qualified name, where a method of C counts as that of the class it is bound to."""
    owner = getattr(function, "__self__", None)
    if isinstance(function, FunctionType):
        module, name = function.__globals__.get("__name__"), function.__code__.co_qualname
    elif not hasattr(function, "__qualname__"):
        module, name = type(function).__module__, f"{type(function).__name__}.__call__"
    elif owner is None or isinstance(function, type) or isinstance(owner, ModuleType):
        module = getattr(getattr(function, "__objclass__", function), "__module__", None)
        name = function.__qualname__
    else:
        kind = owner if isinstance(owner, type) else type(owner)
        module, name = kind.__module__, f"{kind.__name__}.{getattr(function, '__name__', '')}"
    return f"{str(module).lstrip('_').partition('.')[0]}.{name}"


@functools.cache
def _nature(name: str) -> Nature | None:
    return next((nature for nature, names in _NATURES.items() if re.fullmatch(names, name, re.VERBOSE)), None)


def constant(x: Any, use: str, *, may_be_code: bool = False) -> Any:
    """The real object that `x` stands for. The program then serves only for the inputs that it hangs on."""
    outside = CURRENT_OUTSIDE.get()
    if isinstance(x, RunTimeText):
        x.require_constant()
    if isinstance(x, Handle):
        return known(x, use, with_floats=True)
    if isinstance(x, Stateful):
        return x.take()
    if is_literal(x) or is_value(x) or isinstance(x, Enum) or (type(x) in BY_VALUE and type(x) is not set):
        return x
    if isinstance(x, (tuple, list, dict)) and (items := items_of(x)) is not None:
        part = functools.partial(constant, use=use, may_be_code=may_be_code)
        return rebuild(type(x), {part(key): part(item) for key, item in items.items()})
    if is_constant(x) and not is_tracers(type(x)):
        if may_be_code or not callable(x) or _nature(full_name(x)) or x in (int, float, str, dict, list):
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


def _required(name: str, arguments: object) -> Any:
    try:
        return constant(arguments, name)
    except NotConstant:
        raise _not_constant(name) from None


def _not_constant(name: str) -> CompileError:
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
        return as_array(x)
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


def _call(function: Any, nature: Nature | None, /, *args: object, **kwargs: object) -> object:
    name = name_of(function)
    if nature is not None:
        try:
            given = constant((args, kwargs), name, may_be_code=nature is Nature.INSPECTION)
        except NotConstant:
            pass
        else:
            return (evaluate if nature is Nature.PURE else ask)(function, *given)
    if isinstance(function, FunctionType):
        try:
            return call_rewritten(function, *args, **kwargs)
        except CompileError as error:
            if not all(map(is_shown, itertools.islice(user_frames(), 1))):
                raise  # The library's own calls mean nothing to the user.
            cause = f"this call of {name} is not supported: {error.cause}"
            raise CompileError(cause, error.way_out, error.location) from None
    raise _not_constant(name)


@implements(collections.namedtuple, takes_mixed=True)
def namedtuple(typename: str, field_names: object, **options: object) -> type:
    """Each trace of one call gives the same class, so that its instances can meet where paths do."""
    given = _required("namedtuple", ((typename, field_names), {"module": module_name(), **options}))
    return _NAMED_TUPLES.setdefault(repr(given), collections.namedtuple(*given[0], **given[1]))


@implements(EnumType.__call__)
def member(kind: Any, /, *args: object, **kwargs: object) -> object:
    """`kind(value)` for an enum, whose own `_missing_` is traced."""
    given, options = _required(kind.__name__, (args, kwargs))
    is_member = any(given[0] in (x, x.value) for x in kind.__members__.values())
    if is_member or is_library(kind._missing_.__func__):
        return evaluate(kind, given, options)
    if (found := call(attr(kind, "_missing_"), *given)) is None:
        raise ValueError(f"{given[0]!r} is not a valid {kind.__qualname__}")
    return found


def _resolve(function: Callable[..., object]) -> Rule | None:
    name = full_name(function)
    if not is_library(function) or name.partition(".")[0] not in sys.stdlib_module_names:
        return None
    if (nature := _nature(name)) is None and not isinstance(function, FunctionType):
        return None
    return Rule(name, functools.partial(_call, function, nature), takes_mixed=True)


def _convert_value(function: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    if any(map(is_value, args)) and _CONVERSIONS.fullmatch(full_name(function)):
        return _call(function, Nature.PURE, *args, **kwargs)
    return NotImplemented


def operate_on_value(name: str, *args: Any) -> object:
    """An operator, by its name in `operator`, between a handle and such an object as a `Fraction`."""
    function = getattr(operator, f"__{name}__")
    is_float = any(isinstance(x, Scalar) and all(t.dtype.kind == "f" for t in x.types) for x in args)
    if is_float and any(name_of(type(x)) == "fractions.Fraction" for x in args):
        if name not in ("eq", "ne", "lt", "le", "gt", "ge"):
            # A Fraction takes a float as it is, and NumPy makes one of Python's to hand it over.
            is_kept = is_value(args[0]) and call(isinstance, args[1], float)
            return function(call(float, args[0]), args[1] if is_kept else call(float, args[1]))
        if all(float(x) == x for x in args if is_value(x)):  # A comparison is exact.
            return function(*(call(float, x) for x in args))
    with contextlib.suppress(NotConstant):
        if all(isinstance(x, Scalar) or is_value(x) for x in args):
            return evaluate(function, constant(args, "arithmetic with this object"), {})
    kind = next(type(x) for x in args if is_value(x))
    cause = f"arithmetic of an array with a {name_of(kind)} is not supported"
    raise CompileError(cause, "Convert it first, as by float().")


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
FALLBACKS.append(_resolve)
OVERRIDES.append(_convert_value)
IMPORTS[decimal.Decimal] = _import_decimal

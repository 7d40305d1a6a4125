"""Sees each operation that may fail inside a `try`, and gives it a fork or a trap."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ssagraph.errors import Case, CompileError, trap_for
from ssagraph.ir import BOOL, Operation, Type, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.definition import Op
from ssagraph.ops.foreign import Foreign, call_foreign, leaves_of
from ssagraph.ops.routines import Routine
from ssagraph.ops.warning import library_call, silenced, warn
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.typing import NDArray
from ssagraph.trace.state.cleaning import CleaningBuilder
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.text import text

from .failures import error_of_check, is_ours, throw
from .traps import as_trap, expect, foreseen_within, is_foreseen

Caught: TypeAlias = type | tuple["Caught", ...]

_TEXT = Type(np.dtype(np.uint8), ("length",))  # type: ignore[arg-type]


class Watcher:
    """`catching.Path` says what is caught, and makes the forks."""

    def __init__(self, builder: CleaningBuilder) -> None:
        self._builder = builder
        self._scope = builder.scope
        self._passed: set[Value] = set()

    @property
    def is_here(self) -> bool:
        raise NotImplementedError

    def classes(self) -> Caught:
        """The errors that some statement around the trace would see."""
        raise NotImplementedError

    def awaited(self) -> Caught:
        """Those that are the very purpose of such a statement, unlike what a `finally` sees."""
        raise NotImplementedError

    def catches(self, error: BaseException) -> bool:
        return isinstance(error, self.classes())

    def can_fork(self, error: BaseException, *, is_foreseen: bool) -> bool:
        raise NotImplementedError

    def fork_unless(self, condition: Value, error: BaseException) -> None:
        raise NotImplementedError

    def append(self, kind: Op, args: tuple[Any, ...], attrs: dict[str, Any]) -> Operation:
        """Emit an operation that may fail."""
        # A region that is built apart is a trial, or is seen when it is emitted.
        if self._scope not in self._builder.scope.outward():
            return self._builder.emit(kind, args, attrs)
        if kind in (check, raise_):
            return self._check(kind, args, attrs["error"])
        if kind is warn and issubclass(attrs["category"], self.classes()):
            if not self._try_first(kind, args, attrs):
                self._expect(attrs["category"])
                trap = as_trap(_unhandled(attrs["category"]), attrs["category"])
                return self._builder.emit(kind, args, {"error": trap, **attrs})
            return Operation(kind, args, attrs)
        if kind is warn or inspect.unwrap(attrs.get("function", id)) is throw:
            return self._builder.emit(kind, args, attrs)
        return self._call(kind, args, attrs)

    def _check(self, kind: Op, args: tuple[Any, ...], error: BaseException) -> Operation:
        # A call that finds no room for its tapes is made again, with checkpoints.
        is_for_the_call = isinstance(error, CompileError) or (kind is check and type(error) is MemoryError)
        if is_for_the_call or not self.catches(error):
            return self._builder.emit(kind, args, {"error": error})
        condition, *values = args or (False,)
        if not _is_pythons(error):
            return self._builder.emit(check, (condition,), {"error": _unhandled(type(error))})
        if isinstance(condition, Value) and self._forks_for(error) and condition not in self._passed:
            self._passed.add(condition)
            self.fork_unless(condition, error_of_check(error, values))
        if condition in self._passed:
            # It cannot fail, but tells the passes what holds from here on.
            return self._builder.emit(check, (condition,), {"error": _unhandled(type(error))})
        trace = current_trace()
        case = Case(trace.site(), type(error))
        trace.traps.expect(case, only_if_late=not isinstance(error, self.awaited()))
        return self._builder.emit(check, (condition,), {"error": trap_for(case, _unhandled(type(error)))})

    def _call(self, kind: Op, args: tuple[Any, ...], attrs: dict[str, Any]) -> Operation:
        """What such an operation raises is known only once it has."""
        operation = Operation(kind, args, attrs)
        is_pure = not kind.has_effect or kind.only_warns
        if is_pure:
            self._expect(*self._usual_errors(kind, attrs))
        if (is_pure or not operation.results) and self._try_first(kind, args, attrs):
            if not operation.results:
                return operation
            return self._builder.emit(kind, args, silenced(attrs) if kind is library_call else attrs)
        if isinstance(kind, Foreign):
            # Whether it fails now matters even if its result does not.
            kind = library_call if self._builder.is_cleaning and not kind.has_effect else kind
            return self._builder.emit(kind, args, {**attrs, "function": self._trapping(attrs["function"])})
        if self._builder.is_cleaning:
            # The operation itself stays as it is, for the sake of its derivative.
            trial = self._trapping(functools.partial(kind.run, **attrs))
            self._builder.emit(library_call, (args, ()), {"function": trial, "elements": ()})
        return self._builder.emit(kind, args, attrs)

    def _expect(self, *classes: type) -> None:
        current_trace().traps.are_likely = True
        for kind in classes:
            if issubclass(kind, self.awaited()):
                expect(kind)

    def _usual_errors(self, kind: Op, attrs: dict[str, Any]) -> list[type]:
        """A guess at what a call raises."""
        if isinstance(kind, Routine):
            return [np.linalg.LinAlgError]
        if getattr(attrs.get("function"), "__qualname__", None) == np.errstate.__name__:
            return [FloatingPointError, RuntimeWarning]
        named = [x for x in leaves_of(self.awaited()) if x not in (Exception, BaseException)]
        return list(dict.fromkeys([ValueError, *named]))

    def _try_first(self, kind: Op, args: tuple[Any, ...], attrs: dict[str, Any]) -> bool:
        """If runs have seen it fail: emit a trial of it, and a fork for each class of error."""
        site = current_trace().site()
        classes = [case.what for case in foreseen_within() if case.site == site]
        errors = [x.__new__(x) for x in classes if isinstance(x, type) and issubclass(x, BaseException)]
        errors = sorted(filter(self._forks_for, errors), key=lambda error: type(error).__qualname__)
        if not errors:
            return False
        run = functools.partial(kind.run, **attrs)
        if kind is warn:
            run = functools.partial(run, location=self._builder.location)
        trial = _named_like(attrs.get("function", run), _reporting(run, list(map(type, errors))))
        with self._builder.unwatched():
            message, *have_failed = call_foreign(
                self._trapping(trial),
                args,
                [_TEXT, *[BOOL] * len(errors)],
                effect=kind.has_effect and not kind.only_warns,
                op=library_call,
            )
        for error, has_failed in zip(errors, have_failed, strict=True):
            error.args = (text(_decoded, wrap(message)),)
            self.fork_unless(ew.logical_not(has_failed), error)
        return True

    def _forks_for(self, error: BaseException) -> bool:
        is_users = self._builder.is_cleaning and self.is_here
        return is_users and self.can_fork(error, is_foreseen=is_foreseen(type(error)))

    def _trapping(self, function: Callable[..., object]) -> Callable[..., object]:
        """`function`, with a trap for each error that would be caught here."""
        site, caught = current_trace().site(), self.classes()

        def trapping(*args: object, **kwargs: object) -> object:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                if is_ours(error) or not isinstance(error, caught):
                    raise
                refusal = _unhandled(type(error))
                refusal.case = Case(site, type(error))
                raise refusal from error

        vars(_named_like(function, trapping))["case"] = Case(site, Exception)
        return trapping


def _named_like(function: Callable[..., object], wrapper: Callable[..., object]) -> Callable[..., object]:
    functools.update_wrapper(wrapper, function, ("__module__", "__name__", "__qualname__"))
    vars(wrapper).pop("original", None)  # Nothing may take the one for the other.
    return wrapper


def _reporting(run: Callable[..., object], classes: list[type[BaseException]]) -> Callable[..., object]:
    """A function that gives the message of the error that `run` raises, and whether it is of each class."""

    def report(*args: object) -> tuple[object, ...]:
        try:
            run(*args)
        except Exception as error:
            if type(error) not in classes:
                raise
            return np.frombuffer(str(error).encode(), np.uint8), *[type(error) is x for x in classes]
        return np.zeros(0, np.uint8), *[False] * len(classes)

    return report


def _decoded(message: NDArray) -> str:
    return message.tobytes().decode()


def _is_pythons(error: BaseException) -> bool:
    """Whether plain Python fails at such a check too. Its ints have no limit, and it reads names earlier."""
    if isinstance(error, OverflowError):
        return not any(isinstance(x, str) and ("64 bits" in x or "int64" in x) for x in error.args)
    return not isinstance(error, NameError)


def _unhandled(kind: type) -> CompileError:
    return CompileError(
        f"an error that depends on data, {kind.__name__}, arose inside a try or a with statement, "
        "where compiled code cannot handle it",
        "Test for the condition with if, or catch the error in the caller.",
    )

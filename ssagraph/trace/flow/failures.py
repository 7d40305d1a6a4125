"""An exception met while tracing belongs to the program: it is raised if, and when, a run gets there."""

from __future__ import annotations

import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from ssagraph.errors import CompileError, Location, innermost
from ssagraph.ir import Operand, Value
from ssagraph.ops.checks import check, raise_
from ssagraph.trace.arrays.handles import Scalar
from ssagraph.trace.state.cases import Unreachable as Unreachable
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.trace.state.frames import is_shown, is_user_frame, user_frames
from ssagraph.trace.values.forms import Absent
from ssagraph.trace.values.text import Deferred, RunTimeText, holds_run_time_values, text

from .faults import as_refusal, is_about_variant, is_fault, is_raised_by_user
from .wording import is_about_stand_in, plain_message, reworded

T = TypeVar("T")
# What traced code may raise. Anything else is meant for the compiler, as Ctrl-C is.
RAISED = Exception, SystemExit


def attempt(action: Callable[[], T]) -> T | Absent:
    """Trace `action`. If it raises, emit that instead, and return UNSET."""
    trace = current_trace()
    try:
        result = action()
        trace.name_values()
        return result
    except Unreachable:
        pass
    except CompileError as error:
        if trace.traps.is_spoilt:
            raise Retry from None
        error.location = error.location or _origin(error)[0]
        error.cause = reworded(error.cause)
        raise
    except RecursionError as error:
        trace.traps.is_refused = True  # Or each branch on the way would go as deep again.
        raise _too_deep(error) from None
    except RAISED as error:
        if is_fault(error):
            raise as_refusal(error, _origin(error)[0]) from error
        if is_ours(error):
            raise _rejected(error) from None
        _emit(error)
    return Absent.UNSET


def _rejected(error: BaseException) -> CompileError:
    if RunTimeText.__name__ in str(error):
        cause = "text that is formatted from run-time values can only be printed, or be a message"
        return CompileError(cause, "Use the numbers themselves.", _origin(error)[0])
    cause = f"this is not supported for what the compiled function holds here ({reworded(str(error))})"
    return CompileError(cause, "Use arrays, numbers, and plain lists and dicts of them.", _origin(error)[0])


def _too_deep(error: RecursionError) -> CompileError:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)] + list(user_frames())
    visits = Counter(frame.f_code for frame in frames if is_user_frame(frame))
    if max(visits.values(), default=0) > 1:
        cause = "calls nest too deeply; recursion must end while the function is traced"
        way_out = "Write the recursion as a loop."
    else:
        cause = "branches, expressions or containers nest too deeply for Python's recursion limit"
        way_out = "Split a long chain of `elif` or of operators, or call sys.setrecursionlimit."
    return CompileError(cause, way_out, _origin(error)[0])


def is_ours(error: BaseException) -> bool:
    """Whether `error` is about compiling the function, rather than something that the function raises."""
    if isinstance(error, (CompileError, RecursionError)) or is_fault(error):
        return True
    return (is_about_stand_in(error) or is_about_variant(error)) and not is_raised_by_user(error)


def as_python_raises(error: BaseException) -> BaseException:
    if type(error) is NameError and "free variable" in str(error):
        # The bodies of branches and loops reach the function's locals through cells.
        return UnboundLocalError(f"cannot access local variable {error.name!r}, which has no value")
    if type(error) in (TypeError, AttributeError) and plain_message(error) and not is_raised_by_user(error):
        error.args = (reworded(plain_message(error)),)
    return error


def throw(error: BaseException) -> None:
    raise error


def error_of_check(error: BaseException, values: Sequence[Operand]) -> BaseException:
    """What a `check` with this error and these values raises, for a handler to see."""
    pattern = error.args[0]
    if not any(isinstance(x, Value) for x in values):
        return type(error)(pattern.format(*values))
    return type(error)(text(partial(_filled, pattern), *map(Scalar, values)))


def _filled(pattern: str, *values: int) -> str:
    return pattern.format(*values)


def _as_checked(error: BaseException) -> tuple[str, list[Operand]] | None:
    """The pattern and the values of an unchanged `error_of_check`. To raise that takes no call of Python."""
    match error.args:
        case [RunTimeText(call=Deferred(function=partial() as fill, operands=operands))]:
            if fill.func is _filled and not vars(error) and error.__cause__ is None:
                return fill.args[0], operands[::2]  # Each has a tag after it.
    return None


def _emit(error: BaseException) -> None:
    location, is_users = _origin(error)
    error = as_python_raises(error)
    builder = current_trace().builder
    if error.__cause__ is not None:
        error.__cause__.with_traceback(None)
    with builder.located(location):
        if builder.watcher is not None and builder.watcher.catches(error):
            raise_(error=error.with_traceback(None))  # It becomes a trap.
        elif parts := _as_checked(error):
            pattern, values = parts
            check(False, *values, error=type(error)(pattern))
        elif holds_run_time_values(error):
            Deferred(throw, error).emit()
        elif (
            is_users or error.__cause__ or error.args != (str(error),) or type(error).__module__ != "builtins"
        ):
            raise_(error=error.with_traceback(None))
        else:
            check(False, error=type(error)(str(error).replace("{", "{{").replace("}", "}}")))


def _origin(error: BaseException) -> tuple[Location | None, bool]:
    """The user's line on which `error` arose, and whether that line raised it itself."""
    left = list(traceback.walk_tb(error.__traceback__))[::-1]
    if not any(is_shown(frame) for frame, _ in left):
        return current_trace().builder.location, False
    stack = [*left, *((frame, frame.f_lineno) for frame in user_frames())]
    lines = (Location(frame.f_code.co_filename, line) for frame, line in stack if is_shown(frame))
    return innermost(lines), is_shown(left[0][0])

"""`logging`. Each call is an effect, which asks the logger's level when the program gets there."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable

from ssagraph.errors import CompileError
from ssagraph.ops.call_objects import CALL_OBJECTS
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import IntLike
from ssagraph.trace.rules import OBJECTS, Rule, implements
from ssagraph.trace.state.context import current_trace, user_frames
from ssagraph.trace.values.text import Deferred

_LEVELS = {name: getattr(logging, name.upper()) for name in ("debug", "info", "warning", "error", "critical")}


@implements(logging.getLogger)
def get_logger(name: object = None) -> object:
    name = None if name is None else str(name)
    return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(logging), _logger_named, name)


def _logger_named(_: object, name: str | None) -> logging.Logger:
    return logging.getLogger(name)


def _log(read: int | None, level: IntLike, msg: object, *args: object) -> None:
    """`read` is that of the logger, or None for the functions of the module."""
    frame = next(user_frames())
    origin = frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_qualname.partition(".<locals>")[0]
    Deferred(_handle, read, level, origin, msg, args).emit()


def _handle(
    read: int | None, level: int, origin: tuple[str, int, str], msg: object, args: tuple[object, ...]
) -> None:
    logger = logging.root if read is None else CALL_OBJECTS.get()[read]
    if read is None and not logger.handlers:
        logging.basicConfig()
    if logger.isEnabledFor(level):
        file, line, function = origin
        name = function.rpartition(".")[2]
        logger.handle(logger.makeRecord(logger.name, level, file, line, msg, args, None, name))


def _method(read: int | None, name: str) -> Callable[..., object]:
    return functools.partial(_log, read, *([] if name == "log" else [_LEVELS[name]]))


def _attribute(logger: Instance, name: str) -> Rule:
    if name == "__bool__":
        return Rule("bool", lambda: True)
    if name not in (*_LEVELS, "log"):
        raise CompileError(f"`.{name}` of a logger is not supported", "Use it outside the compiled function.")
    return Rule(f"Logger.{name}", _method(logger.read, name), takes_mixed=True)


OBJECTS[logging.Logger] = OBJECTS[logging.RootLogger] = _attribute
for _name in (*_LEVELS, "log"):
    implements(getattr(logging, _name), takes_mixed=True)(_method(None, _name))

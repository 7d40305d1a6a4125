"""`logging`. Each call is an effect, which asks the logger's level when the program gets there."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable
from typing import ClassVar

from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.objects.typing import IntLike
from ssagraph.trace.rules import IMPORTS, Rule, implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.frames import user_frames

from ..run_time_objects import RunTimeObject, run_later

_LEVELS = {name: getattr(logging, name.upper()) for name in ("debug", "info", "warning", "error", "critical")}


class Logger(RunTimeObject):
    kind = logging.Logger
    methods: ClassVar = {
        "setLevel": None,
        "isEnabledFor": bool,
        "getEffectiveLevel": int,
        "hasHandlers": bool,
    }
    attributes: ClassVar = {"level": int, "disabled": bool}

    def attribute(self, name: str) -> object:
        if name not in (*_LEVELS, "log"):
            return super().attribute(name)
        return Rule(f"Logger.{name}", _method(self, name), takes_mixed=True)

    def __bool__(self) -> bool:
        return True


@implements(logging.getLogger)
def get_logger(name: object = None) -> object:
    name = None if name is None else str(name)
    return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(logging), _logger_named, name)


def _logger_named(_: object, name: str | None) -> logging.Logger:
    return logging.getLogger(name)


def _log(logger: Logger | None, level: IntLike, msg: object, *args: object, extra: object = None) -> None:
    """`logger` is None for the functions of the module."""
    frame = next(user_frames())
    origin = frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_qualname.partition(".<locals>")[0]
    run_later(None, _handle, logger, level, origin, msg, args, extra)


def _handle(
    logger: logging.Logger | None,
    level: int,
    origin: tuple[str, int, str],
    msg: object,
    args: tuple[object, ...],
    extra: dict[str, object] | None,
) -> None:
    if logger is None and not logging.root.handlers:
        logging.basicConfig()
    logger = logger or logging.root
    if logger.isEnabledFor(level):
        file, line, function = origin
        name = function.rpartition(".")[2]
        logger.handle(logger.makeRecord(logger.name, level, file, line, msg, args, None, name, extra))


def _method(logger: Logger | None, name: str) -> Callable[..., object]:
    return functools.partial(_log, logger, *([] if name == "log" else [_LEVELS[name]]))


IMPORTS[logging.Logger] = lambda read, _: Logger(read)
for _name in (*_LEVELS, "log"):
    implements(getattr(logging, _name), takes_mixed=True)(_method(None, _name))

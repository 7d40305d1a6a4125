"""Lets a call stop, be traced again, and go on as if it had not stopped.

Some things can only be learned by running the user's Python on the values of a real call. A program that
lacks one *pauses* where it is needed. The next program runs from the start, and is given what the effects up
to there gave, so that none happens twice.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ssagraph.errors import CompileError

from .call_objects import CALL_OBJECTS

# About the bytes that an entry of a log takes, besides those of its array.
_ENTRY = 200


class Pause(BaseException):
    """Ends a run that has learned something. If the run cannot be undone, `refusal` is raised instead."""

    def __init__(self, refusal: CompileError | None = None) -> None:
        super().__init__()
        self.refusal = refusal


class Log:
    """What the runs of one call have done so far."""

    def __init__(self) -> None:
        # For each time that an action ran: its result, and what it added to the call's objects.
        self._done: defaultdict[Hashable, list[tuple[object, list[object]]]] = defaultdict(list)
        self._reached: Counter[Hashable] = Counter()
        self._is_recording = True
        self._room = math.inf
        # Whatever else has to last as long as the call.
        self.kept: dict[Hashable, Any] = {}

    @property
    def is_complete(self) -> bool:
        return self._room >= 0

    def rewind(self, *, is_recording: bool, room: float = math.inf) -> None:
        """For another run. One that cannot pause has no need to record. It stops after `room` bytes."""
        self._reached.clear()
        self._is_recording, self._room = is_recording, room

    def once(self, key: Hashable, action: Callable[[], Any]) -> Any:
        objects: Any = CALL_OBJECTS.get([])
        done, count = self._done.get(key, ()), len(objects)
        if self._reached[key] < len(done):
            result, made = done[self._reached[key]]
            self._reached[key] += 1
            objects += made
            # An action that makes an object gives its place, which differs from program to program.
            return count if made else result
        token = LOG.set(None)  # `logging_to` would take longer than a draw does.
        try:
            result = action()
        finally:
            LOG.reset(token)
        if self._is_recording:
            self._done[key].append((result, objects[count:]))
            self._reached[key] += 1
            self._room -= _ENTRY + getattr(result, "nbytes", 0)
            self._is_recording = self.is_complete
        return result


LOG: ContextVar[Log | None] = ContextVar("log", default=None)


@contextmanager
def logging_to(log: Log | None) -> Iterator[None]:
    """None is for the user's Python, since a compiled function that it calls has a call of its own."""
    token = LOG.set(log)
    try:
        yield
    finally:
        LOG.reset(token)


def once(key: Hashable, function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    """`function(*args, **kwargs)`, unless an earlier run of this call has come as often to this `key`."""
    log = LOG.get()
    return function(*args, **kwargs) if log is None else log.once(key, lambda: function(*args, **kwargs))

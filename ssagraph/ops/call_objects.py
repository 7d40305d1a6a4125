"""The Python objects of the call that is running, for ops that act on one, such as a random generator."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

# An op names its object by position here: the number of the guarded read that gave it.
CALL_OBJECTS: ContextVar[Sequence[Any]] = ContextVar("call_objects")


def add_call_object(thing: object) -> int:
    """Keep an object that the run has made until the call ends. Returns its position."""
    objects: Any = CALL_OBJECTS.get()
    objects.append(thing)
    return len(objects) - 1

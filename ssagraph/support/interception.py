"""Keeps what one thread prints or warns of from showing, and leaves other threads as they are."""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Iterator
from threading import get_ident
from typing import Any, Literal

import numpy as np


class _InThisThread:
    """Takes the place of a filter's pattern, and matches every warning of one thread."""

    def __init__(self) -> None:
        self.thread: int | None = get_ident()
        self.messages: list[str] = []

    def match(self, message: str) -> bool:
        if get_ident() == self.thread:
            self.messages.append(message)
        return get_ident() == self.thread


class _Diverted:
    """Takes the place of a stream, and keeps from it what one thread writes."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self.thread: int | None = get_ident()
        self.texts: list[str] = []

    def write(self, text: str) -> Any:
        if get_ident() != self.thread:
            return self.stream.write(text)
        self.texts.append(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextlib.contextmanager
def intercepted_prints() -> Iterator[list[str]]:
    """List what a block prints, instead of showing it. Other threads print as before."""
    sys.stdout = diverted = _Diverted(sys.stdout)
    try:
        yield diverted.texts
    finally:
        diverted.thread = None
        # Another thread may have put a stream of its own in front, which then goes on writing through ours.
        if sys.stdout is diverted:
            sys.stdout = diverted.stream


@contextlib.contextmanager
def intercepted_warnings(action: Literal["ignore", "error"]) -> Iterator[list[str]]:
    """Apply `action` to the warnings of a block, and list their messages. Floating-point ones are off.

    `warnings.catch_warnings` would change the filters of all threads, and for good if two were to overlap.
    """
    pattern = _InThisThread()
    filters: Any = warnings.filters
    filters.insert(0, entry := (action, pattern, Warning, None, 0))
    try:
        with np.errstate(all="ignore"):
            yield pattern.messages
    finally:
        # Another thread may have copied the filters since, or cleared them.
        pattern.thread = None
        with contextlib.suppress(ValueError):
            filters.remove(entry)

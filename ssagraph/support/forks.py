"""Keeps a fork from copying another thread's unfinished work.

A child has only the thread that forked. Whatever another thread had locked would stay locked there, and a
module that it was importing would stay half made. So a fork waits while others compile or import for us.
The package calls `prepare` and `finish` around each fork.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from .collector import collector_paused

T = TypeVar("T")

# Each gives a context in which the process forks. Parent and child both leave it.
GUARDS: list[Callable[[], contextlib.AbstractContextManager[Any]]] = []

_changed = threading.Condition()
# Each lock with the thread that holds it, as often as it was taken.
_held: list[tuple[Lock, int]] = []
# The threads that wait to fork, each with its process.
_forking: dict[int, int] = {}
_entered = contextlib.ExitStack()


class Lock:
    """A reentrant lock that no other thread holds when the process forks."""

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with _changed:
            _changed.wait_for(lambda: self._admits(thread))
            _held.append((self, thread))

    def __exit__(self, *_: object) -> None:
        with _changed:
            _held.remove((self, threading.get_ident()))
            _changed.notify_all()

    def _admits(self, thread: int) -> bool:
        """No new work starts while a fork waits, or it might wait for ever."""
        if _forking and thread not in _forking and all(holder != thread for _, holder in _held):
            return False
        return all(holder == thread for lock, holder in _held if lock is self)


def postponed() -> Lock:
    """A context that forks wait for. Any number of threads may be in one."""
    return Lock()


def import_module(name: str) -> ModuleType:
    """Nearly all that a module makes stays, so collecting meanwhile is wasted."""
    with postponed(), collector_paused(for_survivors=True):
        return importlib.import_module(name)


class cached_property(functools.cached_property[T]):
    """Forks wait for it, since Python 3.11 computes one under a lock that all instances share."""

    def __get__(self, instance: object, owner: type | None = None) -> T:  # type: ignore[override]
        with postponed():
            return super().__get__(instance, owner)


def prepare() -> None:
    _changed.acquire()
    _forking[threading.get_ident()] = os.getpid()
    _changed.wait_for(lambda: all(holder in _forking for _, holder in _held))
    for guard in GUARDS:
        _entered.enter_context(guard())


def finish() -> None:
    thread = threading.get_ident()
    _entered.close()
    if _forking.pop(thread) != os.getpid():
        _forking.clear()
        _held[:] = [(lock, holder) for lock, holder in _held if holder == thread]
    _changed.notify_all()
    _changed.release()

"""Locks that compiled code makes. No other thread can have one before the call ends."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.trace.boundary.makers import Maker, Run
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.language.operators import setitem
from ssagraph.trace.rules import OBJECTS, Rule, implements
from ssagraph.trace.values.operands import condition


class Lock:
    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._state = fresh({"depth": 0})

    def acquire(self) -> bool:
        if self._make is not threading.RLock:
            cause = "the function takes a lock that it holds, and would wait for ever. Use an RLock."
            ensure(condition(self._state["depth"] == 0), CompileError, cause)
        setitem(self._state, "depth", self._state["depth"] + 1)
        return True

    def release(self) -> None:
        ensure(condition(self._state["depth"] > 0), RuntimeError, "cannot release un-acquired lock")
        setitem(self._state, "depth", self._state["depth"] - 1)

    def attribute(self, name: str) -> Rule:
        if name in ("acquire", "__enter__"):
            return Rule(name, self.acquire)
        if name in ("release", "__exit__"):
            return Rule(name, lambda *_: self.release())
        raise CompileError(f"`.{name}` of a lock is not supported", "Use it in a with statement.")

    def export(self, exporter: Exporter) -> Maker:
        depth = exporter.maker(self._state["depth"])

        def make(run: Run) -> object:
            lock = self._make()
            for _ in range(depth(run)):
                lock.acquire()
            return lock

        return make


OBJECTS[Lock] = Lock.attribute
for _make in (threading.Lock, threading.RLock):
    implements(_make)(functools.partial(Lock, _make))

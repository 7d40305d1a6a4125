"""The threads of this process: sets how many of them `thread_pool.ll` uses."""

from __future__ import annotations

import contextlib
import ctypes
import os
import time
from collections.abc import Iterator

from llvmlite import binding

from ssagraph.codegen.threads import MUST_STOP, RUN_CHUNKS
from ssagraph.support import forks

from .cores import thread_count
from .extension import shared_code
from .symbols import LOADERS

# These mirror `thread_pool.ll`.
_MOST_THREADS, _LINE_WORDS = 64, 16


class ThreadPool:
    def __init__(self) -> None:
        count, code = thread_count(), shared_code()
        for name in (MUST_STOP, RUN_CHUNKS):
            binding.add_symbol(name, code.address(name))
        self._threads, self._busy = (
            ctypes.c_int64.from_address(code.address(x)) for x in ("threads", "busy")
        )
        self._states = (ctypes.c_int64 * (_MOST_THREADS * _LINE_WORDS)).from_address(code.address("states"))
        self.resize(count)
        forks.GUARDS.append(self._around_fork)

    @property
    def has_workers(self) -> bool:
        return any(self._states[::_LINE_WORDS])

    def resize(self, count: int) -> None:
        self._threads.value = min(count, _MOST_THREADS)

    @contextlib.contextmanager
    def _around_fork(self) -> Iterator[None]:
        parent = os.getpid()
        self._let_workers_end()
        yield
        if os.getpid() != parent:
            self._forget_workers()

    def _let_workers_end(self) -> None:
        """Python warns of a fork in a process that has threads."""
        for _ in range(20):
            if not self.has_workers:
                return
            time.sleep(0.002)

    def _forget_workers(self) -> None:
        self._busy.value = 0
        ctypes.memset(self._states, 0, ctypes.sizeof(self._states))


_loaded: list[ThreadPool] = []
_loading = forks.Lock()


def shared_pool() -> ThreadPool:
    with _loading:
        if not _loaded:
            _loaded.append(ThreadPool())
    return _loaded[0]


LOADERS.update(dict.fromkeys((MUST_STOP, RUN_CHUNKS), shared_pool))

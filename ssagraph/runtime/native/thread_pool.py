"""The threads of this process: loads `thread_pool.ll`, and sets how many there are."""

from __future__ import annotations

import contextlib
import ctypes
import os
import time
from collections.abc import Iterator
from pathlib import Path

from llvmlite import binding

from ssagraph.codegen.threads import MUST_STOP, RUN_CHUNKS
from ssagraph.support import forks

from .binaries import load_or_build
from .jit import assemble
from .symbols import LOADERS

# These mirror `thread_pool.ll`.
_MOST_THREADS, _LINE_WORDS = 64, 16


def thread_count() -> int:
    """`SSAGRAPH_NUM_THREADS`, or else `OMP_NUM_THREADS`, or else the cores that this process may use."""
    if given := os.environ.get("SSAGRAPH_NUM_THREADS"):
        if not given.strip().isdecimal() or not int(given):
            raise ValueError(f"SSAGRAPH_NUM_THREADS must be a positive integer, not {given!r}")
        return int(given)
    # OpenMP takes a list, with a number for each level of nesting.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost):
        return int(outermost)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text(encoding="ascii").split())
        cores = min(cores, max(quota // period, 1))
    return cores


class ThreadPool:
    def __init__(self) -> None:
        count = thread_count()
        source = Path(__file__).with_name("thread_pool.ll").read_text(encoding="utf-8")
        code, _ = load_or_build(source, lambda: (assemble(source, optimise=False), None))
        # A worker may still be spinning in this code while the interpreter shuts down.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(code))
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

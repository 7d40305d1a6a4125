"""The tables of slots that runs work in.

Faulting in a fresh tape takes longer than the function that fills it, and a gradient is mostly called over
and over. So the last few runs that had tapes leave their large blocks for the next run of the same program.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from .codegen import SWEEP
from .jit import MachineCode

_MOST_KEPT = 2
_Sweep = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int32)


class _Table:
    def __init__(self, owner: Workspaces) -> None:
        self.slots = owner.new_slots()
        # Not `__del__`: in a cycle, such as a traceback makes, the code that sweeps might be unloaded first.
        weakref.finalize(self, owner.clear, self.slots).atexit = False


# Oldest first. Each step on a dict is atomic, so threads never share a table.
_kept: dict[Workspaces, _Table] = {}


class Workspaces:
    def __init__(self, code: MachineCode, count: int, *, keeps: bool) -> None:
        self._code = code
        self.new_slots = ctypes.c_int64 * (2 * count)
        self.keeps = keeps
        self._sweep = _Sweep(code.address(SWEEP))

    def clear(self, slots: ctypes.Array[ctypes.c_int64]) -> None:
        self._sweep(slots, False)

    @contextmanager
    def lend(self) -> Iterator[_Table]:
        table = _kept.pop(self, None) or _Table(self)
        yield table
        if self.keeps:
            self._sweep(table.slots, True)
            if any(table.slots):
                _kept[self] = table
                for oldest in list(_kept)[:-_MOST_KEPT]:
                    _kept.pop(oldest, None)

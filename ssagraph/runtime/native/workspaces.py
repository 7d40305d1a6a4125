"""The tables of slots that outlive a run.

Faulting in a huge block takes longer than filling it, and a function is mostly called over and over. So the
last few runs that had tapes or other such blocks leave them for the next run of the same program.
"""

from __future__ import annotations

import ctypes
import weakref

from .abi import CELL_BYTES
from .codegen import SWEEP
from .jit import MachineCode

_MOST_KEPT = 2
_Sweep = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int32)


class Slots(bytearray):
    __slots__ = ("__weakref__",)


# Oldest first. Each step on a dict is atomic, so threads never share a table.
_kept: dict[Workspaces, tuple[Slots, weakref.finalize[..., Slots]]] = {}


class Workspaces:
    def __init__(self, code: MachineCode, count: int) -> None:
        self._code = code
        self._empty = bytearray(CELL_BYTES * count)
        self._sweep = _Sweep(code.address(SWEEP))

    def take(self) -> Slots:
        if kept := _kept.pop(self, None):
            slots, finalizer = kept
            finalizer.detach()
            return slots
        return Slots(self._empty)

    def give_back(self, slots: Slots, *, failed: bool) -> None:
        """What the table still holds is freed along with it. Until then, a traceback may show it."""
        if slots == self._empty:
            return
        # Not `__del__`: in a cycle, such as a traceback makes, the code that sweeps might be unloaded first.
        finalizer = weakref.finalize(slots, self._free, bytes(slots))
        finalizer.atexit = False
        if not failed:
            _kept[self] = slots, finalizer
            for oldest in list(_kept)[:-_MOST_KEPT]:
                _kept.pop(oldest, None)

    def _free(self, contents: bytes) -> None:
        self._sweep(ctypes.create_string_buffer(contents), False)

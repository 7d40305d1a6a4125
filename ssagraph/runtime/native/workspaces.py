"""The tables of slots that outlive a run.

Faulting in a large block takes longer than filling it, and a function is mostly called over and over. So the
last few runs that had tapes or other such blocks leave them for the next run of the same program. They are
freed when that program is dropped, or when native code runs out of memory.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable
from typing import NamedTuple

from llvmlite import binding

from ssagraph.codegen.abi import CELL_BYTES
from ssagraph.codegen.allocator import RELEASE_KEPT
from ssagraph.codegen.limits import most_kept
from ssagraph.codegen.slots import SWEEP

from .jit import MachineCode

_MOST_TABLES = 2
_Sweep = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64)


class Slots(bytearray):
    __slots__ = ("__weakref__",)


class _Kept(NamedTuple):
    slots: Slots
    finalizer: weakref.finalize[..., Slots]
    size: int


# Oldest first. Each step on a dict is atomic, so threads never share a table.
_kept: dict[MachineCode, _Kept] = {}
_release_kept = ctypes.CFUNCTYPE(None)(_kept.clear)
binding.add_symbol(RELEASE_KEPT, ctypes.cast(_release_kept, ctypes.c_void_p).value)


class Workspaces:
    def __init__(self, code: MachineCode, count: int) -> None:
        self._code = code
        self._empty = bytearray(CELL_BYTES * count)
        self._sweep = _Sweep(binding.address_of_symbol(SWEEP))
        weakref.finalize(self, _kept.pop, code, None).atexit = False

    def take(self) -> Slots:
        if self._code in _kept:
            _trim()  # The cap may have been lowered.
        if kept := _kept.pop(self._code, None):
            kept.finalizer.detach()
            return kept.slots
        return Slots(self._empty)

    def give_back(self, slots: Slots, *, failed: bool) -> None:
        """What the table still holds is freed along with it. Until then, a traceback may show it."""
        if slots == self._empty:
            return
        finalizer = weakref.finalize(slots, _free, self._sweep, bytes(slots))
        finalizer.atexit = False
        if not failed:
            _kept[self._code] = _Kept(slots, finalizer, sum(memoryview(slots).cast("q")[1::2]))
            _trim()


def _trim() -> None:
    allowance = most_kept()
    for count, (code, kept) in enumerate(reversed(_kept.copy().items()), 1):
        allowance -= kept.size
        if allowance < 0 or count > _MOST_TABLES:
            _kept.pop(code, None)


def _free(sweep: Callable[..., None], contents: bytes) -> None:
    sweep(ctypes.create_string_buffer(contents), len(contents) // CELL_BYTES, False)

"""This process's resident memory, which counts every allocator alike. It takes Linux and glibc."""

from __future__ import annotations

import ctypes
import gc
import os
import platform
from pathlib import Path

PEAK_CONTROL = Path("/proc/self/clear_refs")
AVAILABLE = platform.libc_ver()[0] == "glibc" and os.access(PEAK_CONTROL, os.W_OK)


def settle() -> int:
    """Gives free memory back to the system, forgets the peak so far, and returns the bytes still held."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    PEAK_CONTROL.write_text("5")
    return peak()


def peak() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024

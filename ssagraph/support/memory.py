"""How much more memory this process may use."""

from __future__ import annotations

import contextlib
import mmap
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_UNLIMITED = 1 << 53


def available_memory() -> int:
    """In bytes, under the physical memory, the control groups and the resource limits.

    It is rounded down to three bits, so that programs which hold the number stay the same from run to run.
    """
    least = max(min(_rooms(), default=_UNLIMITED), 8)
    dropped = least.bit_length() - 3
    return least >> dropped << dropped


def _rooms() -> Iterator[int]:
    # Windows grants no memory that it cannot provide, so there an allocation fails in good time.
    if sys.platform != "win32":
        import resource

        mapped, resident, data = _usage()
        for limit in (os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE, *_group_limits()):
            yield limit - resident
        for cap, used in ((resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data)):
            # No limit is the greatest unsigned number, which Python may show as -1.
            yield resource.getrlimit(cap)[0] % 2**64 - used


def _usage() -> tuple[int, int, int]:
    """The bytes that are mapped, resident, and data. Only Linux tells."""
    pages = _read(Path("/proc/self/statm")).split() or ["0"] * 6
    mapped, resident, _, _, _, data, *_ = (int(count) * mmap.PAGESIZE for count in pages)
    return mapped, resident, data


def _group_limits() -> Iterator[int]:
    """Of the process's control group and those above it, in either version of the hierarchy."""
    for line in _read(Path("/proc/self/cgroup")).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers in ("", "memory"):
            group, file = Path(name.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
            limits = (_read(_CGROUPS / controllers / level / file) for level in (group, *group.parents))
            yield from map(int, filter(str.isdigit, limits))


def _read(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text().strip()
    return ""

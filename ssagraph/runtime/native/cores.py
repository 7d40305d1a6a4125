"""How many threads may work at a time."""

import contextlib
import os
from pathlib import Path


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

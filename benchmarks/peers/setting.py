"""The hardware, versions and thread settings of a run, in words."""

from __future__ import annotations

import os
import platform
import re
from importlib import metadata
from pathlib import Path

from benchmarks.peers.comparisons import PEERS


def describe_setting() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = [
        f"{x.name} {x.version}" for name in (*PEERS, "llvmlite") for x in metadata.distributions(name=name)
    ]
    threads = [f"{name}={value}" for name, value in os.environ.items() if name.endswith("_THREADS")]
    software = ", ".join([f"Python {platform.python_version()}", *versions, *threads])
    return f"{model[1] if model else platform.machine()}, {cores} cores; {software}."

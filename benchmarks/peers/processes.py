"""Runs each contestant in a process of its own, and one process at a time.

So a first call is a process's first, and no contestant's idle threads spin while another is timed.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.kernels.kernel import Kernel
from benchmarks.peers.measurement import Measurement

ROOT = Path(__file__).parents[2]


def run_python(arguments: Sequence[str], cache: Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"SSAGRAPH_CACHE_DIR": str(cache), "JAX_ENABLE_COMPILATION_CACHE": "false"}
    return subprocess.run(
        [sys.executable, *arguments], input=stdin, capture_output=True, text=True, cwd=ROOT, env=environment
    )


def cause_of_death(process: subprocess.CompletedProcess[str], time_limit: int) -> str:
    if process.returncode == -signal.SIGALRM:
        return f"over {time_limit} s"
    if process.returncode < 0:
        return f"ended by {signal.Signals(-process.returncode).name}"
    # The exception is the first line after the last traceback's indented frames.
    lines = process.stderr.rpartition("Traceback (most recent call last):")[2].splitlines()
    return next((line for line in lines if line[:1].strip()), f"exit status {process.returncode}")


def takes_part(task: Measurement, kernel: Kernel) -> bool:
    if task.contestant == "cached" and task.size != "small":
        return False
    if task.mode == "gradient":
        return bool(kernel.wrt) and task.contestant in ("jax", "ssagraph", "cached")
    return task.contestant != "interpreter" or kernel.on_arrays


def run_tasks(tasks: list[Measurement], folder: Path, time_limit: int) -> Iterator[Measurement]:
    """A task that ends its worker is recorded as failed, and a new worker takes the rest."""
    while tasks:
        job = {"tasks": [asdict(task) for task in tasks], "folder": str(folder), "time_limit": time_limit}
        process = run_python(["-m", "benchmarks.peers.worker"], folder / "cache", json.dumps(job))
        done = [Measurement(**json.loads(line)) for line in process.stdout.splitlines()]
        yield from done
        if len(done) < len(tasks):
            yield replace(tasks[len(done)], failure=cause_of_death(process, time_limit))
        tasks = tasks[len(done) + 1 :]


def run_kernel(
    kernel: Kernel, contestants: Sequence[str], modes: Sequence[str], sizes: Sequence[str], time_limit: int
) -> Iterator[Measurement]:
    """The folder starts empty. It gathers the expected outputs and ssagraph's disk cache."""
    with tempfile.TemporaryDirectory() as folder:
        for contestant in contestants:
            tasks = [Measurement(kernel.name, contestant, mode, size) for mode in modes for size in sizes]
            yield from run_tasks(
                [task for task in tasks if takes_part(task, kernel)], Path(folder), time_limit
            )

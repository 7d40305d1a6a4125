"""Starts the workers. A measurement's kernel is the name of a spelling, and its contestant a sizing."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.peers.measurement import Measurement
from benchmarks.peers.processes import cause_of_death, run_python
from benchmarks.spellings.sizing import SIZINGS
from benchmarks.twins import SPELLINGS


def run_spellings(name: str, mode: str, size: str, time_limit: int) -> Iterator[Measurement]:
    """A task that ends its worker is recorded as failed. All the others start again, to share one process."""
    tasks = [Measurement(spelling, sizing, mode, size) for spelling in SPELLINGS[name] for sizing in SIZINGS]
    with tempfile.TemporaryDirectory() as cache:
        while tasks:
            job = {"kernel": name, "tasks": [asdict(task) for task in tasks], "time_limit": time_limit}
            process = run_python(["-m", "benchmarks.spellings.worker"], Path(cache), json.dumps(job))
            last = json.loads(process.stdout.splitlines()[-1]) if process.stdout else 0
            if isinstance(last, list):
                yield from (Measurement(**fields) for fields in last)
                return
            yield replace(tasks.pop(last), failure=cause_of_death(process, time_limit))

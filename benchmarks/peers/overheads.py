"""The fixed costs: importing a library, and calling a function that does next to nothing."""

from __future__ import annotations

import sys
import tempfile
import timeit
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.peers.contestants import CONTESTANTS
from benchmarks.peers.processes import run_python

TIMED = "import time; began = time.perf_counter(); {}; print(time.perf_counter() - began)"
# ssagraph puts off most of its imports, so its start is timed up to its first decorator as well.
STARTS = {name: f"import {name}" for name in ("numpy", "numba", "jax")} | {
    "ssagraph": "import ssagraph; ssagraph.to_static(lambda x: x)"
}
IMPORT_ROUNDS = 7
CALLS = 5_000


def affine(x):
    return x * 2 + 1


def call_seconds(name: str) -> float:
    contestant = CONTESTANTS[name]()
    function, (x,) = contestant.compile(affine), contestant.place((np.arange(8.0),))
    np.testing.assert_array_equal(function(x), affine(np.arange(8.0)))
    times = timeit.repeat("function(x)", number=CALLS, repeat=9, globals={"function": function, "x": x})
    return min(times) / CALLS


def printed_seconds(arguments: Sequence[str], rounds: int = 1) -> float | None:
    """The least figure that new processes print, or None if one fails."""
    with tempfile.TemporaryDirectory() as cache:
        processes = [run_python(arguments, Path(cache)) for _ in range(rounds)]
    return None if any(x.returncode for x in processes) else min(float(x.stdout) for x in processes)


def measure_overheads(contestants: Sequence[str]) -> dict[str, dict[str, float | None]]:
    """Seconds for "call", "start" and "import", by contestant."""

    def timed(statement: str) -> float | None:
        return printed_seconds(["-c", TIMED.format(statement)], IMPORT_ROUNDS)

    names = [name for name in contestants if name in STARTS]
    return {
        "call": {name: printed_seconds(["-m", __name__, name]) for name in names},
        "start": {name: timed(STARTS[name]) for name in names},
        "import": {name: timed(f"import {name}") for name in names if name in ("numpy", "ssagraph")},
    }


if __name__ == "__main__":
    print(call_seconds(sys.argv[1]))

"""The process in which the spellings of one kernel take turns, in one mode and at one size.

It reads a job as JSON. It prints the position of each task before it works on it, so that its death can be
charged to that task, and at last prints all the measurements as a line of JSON.
"""

from __future__ import annotations

import json
import signal
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from benchmarks.agreement import require_agreement
from benchmarks.peers.measurement import Measurement
from benchmarks.spellings.sizing import compiled
from benchmarks.timing import sample_times
from benchmarks.twins import SPELLINGS

ROUNDS = 3
# A turn has several calls, so that the best of them is clear of the threads that the last turn left spinning.
TURN_SECONDS = 0.1


def turns(tasks: Sequence[Measurement], time_limit: int) -> Iterator[Measurement]:
    for position, task in enumerate(tasks):
        print(position, flush=True)
        # With no handler, the alarm ends the process even in the middle of native code.
        signal.alarm(time_limit)
        yield task


def measure(name: str, tasks: Sequence[Measurement], time_limit: int) -> None:
    """Results must be those of the original in NumPy, and gradients those of the first task."""
    original, mode = SPELLINGS[name][name], tasks[0].mode
    inputs = original.inputs(tasks[0].size)

    def outputs(function):
        arguments = original.fresh(inputs)
        result = function(*arguments)
        return original.outputs(result, arguments) if mode == "forward" else result

    expected = outputs(original.function) if mode == "forward" else None
    functions = []
    for task in turns(tasks, time_limit):
        functions.append(compiled(SPELLINGS[name][task.kernel], mode, task.contestant))
        found = outputs(functions[-1])
        expected = expected or found
        require_agreement(found, expected)
        task.checked = True
    for _ in range(ROUNDS):
        for task, function in zip(turns(tasks, time_limit), functions, strict=True):
            task.warm_calls += sample_times(function, lambda: original.fresh(inputs), TURN_SECONDS)


def main() -> None:
    job = json.load(sys.stdin)
    tasks = [Measurement(**fields) for fields in job["tasks"]]
    measure(job["kernel"], tasks, job["time_limit"])
    print(json.dumps([asdict(task) for task in tasks]))


if __name__ == "__main__":
    main()

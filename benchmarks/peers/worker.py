"""The process in which one contestant runs one kernel.

It reads a job as JSON, and prints a line of JSON for each measurement as soon as it is taken.
"""

from __future__ import annotations

import json
import pickle
import signal
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from benchmarks.agreement import require_agreement
from benchmarks.kernels import KERNELS
from benchmarks.kernels.kernel import Arguments
from benchmarks.peers import resident
from benchmarks.peers.contestants import CONTESTANTS
from benchmarks.peers.measurement import Measurement
from benchmarks.timing import sample_times, timed

ORACLES = {"forward": "numpy", "gradient": "jax"}
WARM_SECONDS = 0.15


def check(task: Measurement, outputs: Arguments, folder: Path) -> bool:
    """An oracle leaves its outputs in `folder`. The others are compared with them, if they are there."""
    path = folder / f"{task.mode}-{task.size}.pickle"
    if task.contestant == ORACLES[task.mode]:
        # Renamed once whole, since the time limit may end this process at any moment.
        draft = path.with_suffix(".draft")
        draft.write_bytes(pickle.dumps(outputs))
        draft.rename(path)
    elif path.exists():
        require_agreement(outputs, pickle.loads(path.read_bytes()))
    return path.exists()


def measure(task: Measurement, contestant: Any, folder: Path) -> Measurement:
    kernel = KERNELS[task.kernel]
    inputs = kernel.inputs(task.size)
    weighs = task.size == "large" and resident.AVAILABLE

    def make_arguments() -> Arguments:
        return contestant.place(kernel.fresh(inputs))

    # Placing counts towards the first call, because that is where JAX starts its back end.
    placing, arguments = timed(contestant.place, kernel.fresh(inputs))
    # Taken before the first call, so that buffers kept from one call to the next count.
    held = resident.settle() if weighs else 0
    wrapping, function = timed(getattr(contestant, task.mode), kernel, inputs)
    calling, result = timed(function, *arguments)
    if task.mode == "forward":
        checked = check(task, contestant.forward_outputs(kernel, result, arguments), folder)
    else:
        checked = check(task, contestant.gradient_outputs(result), folder)
    del result, arguments

    taken = replace(task, checked=checked)
    if task.size == "small":
        taken.first_call = placing + wrapping + calling
    if weighs:
        arguments = make_arguments()
        resident.settle()
        taken.warm_calls.append(timed(function, *arguments)[0])
        taken.peak_memory = max(resident.peak() - held, 0)
    if task.contestant != "cached":
        taken.warm_calls += sample_times(function, make_arguments, WARM_SECONDS)
    return taken


def load_compiler(task: Measurement, contestant: Any) -> None:
    """Makes a tiny call, so that the memory of the compiler itself is not charged to the kernel."""
    kernel = KERNELS[task.kernel]
    inputs = kernel.inputs("tiny")
    getattr(contestant, task.mode)(kernel, inputs)(*contestant.place(inputs))


def main() -> None:
    job = json.load(sys.stdin)
    tasks = [Measurement(**fields) for fields in job["tasks"]]
    contestant = CONTESTANTS[tasks[0].contestant]()
    for task in tasks:
        # With no handler, the alarm ends the process even in the middle of native code.
        signal.alarm(job["time_limit"])
        if task is tasks[0] and task.size == "large":
            load_compiler(task, contestant)
        print(json.dumps(asdict(measure(task, contestant, Path(job["folder"])))), flush=True)


if __name__ == "__main__":
    main()

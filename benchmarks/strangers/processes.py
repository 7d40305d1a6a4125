"""Gives each package a process of its own, so a first call is cold, and a hang or a crash ends only one."""

from __future__ import annotations

import multiprocessing
import os
import signal
import tempfile
import warnings
from multiprocessing.connection import Connection

from benchmarks.strangers.measurement import CRASHED, TIMED_OUT, Outcome, Reference, Result, measure
from benchmarks.strangers.stranger import Stranger


def work(
    prepare: Stranger, backend: str, quick: bool, time_limit: float, cache: str, pipe: Connection
) -> None:
    """Sends what the function needs of SciPy, and then each outcome. The alarm ends the process."""
    os.environ["SSAGRAPH_CACHE_DIR"] = cache
    warnings.simplefilter("ignore")
    function, *arguments = prepare()
    reference = Reference(function, arguments)
    pipe.send(reference.needs)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, time_limit)
    for outcome in measure(reference, backend, quick):
        pipe.send(outcome)
        signal.setitimer(signal.ITIMER_REAL, time_limit)


def run(prepare: Stranger, backend: str, quick: bool, time_limit: float) -> Result:
    """If the process ends during the value, the gradient shares its fate."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    messages = []
    with tempfile.TemporaryDirectory() as cache, receiver:
        process = context.Process(target=work, args=(prepare, backend, quick, time_limit, cache, sender))
        with sender:
            process.start()
        try:
            while True:
                messages.append(receiver.recv())
        except EOFError:
            process.join()
    if not messages:
        raise RuntimeError(f"{prepare.__name__} fails in plain Python")
    if process.exitcode == -signal.SIGALRM:
        death = Outcome(TIMED_OUT, f"over {time_limit:g} s")
    else:
        death = Outcome(CRASHED, f"the process ended with status {process.exitcode}")
    needs, value, gradient, *_ = *messages, death, death
    return Result(prepare.__name__, needs, value, gradient)

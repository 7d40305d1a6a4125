"""Judges programs in another process, so that a crash or a hang ends only that."""

import gc
import multiprocessing
import signal
import time
import traceback
from typing import NamedTuple

import ssagraph as sg

# In seconds of CPU time, so that a busy machine fails no program.
TIMEOUT = 60
# A new process now and then bounds what caches can hold.
PROGRAMS_PER_PROCESS = 500


class InconclusiveError(Exception):
    """A program shows nothing, and counts as refused."""


class Verdict(NamedTuple):
    name: str
    detail: str = ""
    # Which of values, gradients and second derivatives could be compared, and how the values were computed.
    compared: tuple[str, ...] = ()
    cpu_seconds: float = 0.0


class Worker:
    def __init__(self, check):
        self._check = check
        self._process = None

    def judge(self, sample):
        if self._process is None:
            self._start()
        self._connection.send(sample)
        self._judged += 1
        try:
            verdict = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            verdict = Verdict("timeout" if self._process.exitcode == -signal.SIGPROF else "crash")
        # A failure may have damaged memory.
        if verdict.name not in ("ok", "refused") or self._judged == PROGRAMS_PER_PROCESS:
            self.close()
        return verdict

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._process = None

    def _start(self):
        self._connection, far_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(target=self._serve, args=(far_end,))
        self._process.start()
        far_end.close()
        self._judged = 0

    def _serve(self, connection):
        self._connection.close()
        # One collection for each program, of nothing but what that program left behind.
        gc.freeze()
        gc.disable()
        try:
            while True:
                sample, start = connection.recv(), time.process_time()
                signal.setitimer(signal.ITIMER_PROF, TIMEOUT)  # Nothing handles it, so it ends the process.
                verdict = verdict_on(sample, self._check)
                gc.collect(0)
                connection.send(verdict._replace(cpu_seconds=time.process_time() - start))
        except (EOFError, KeyboardInterrupt):
            return


def verdict_on(sample, check):
    try:
        return Verdict("ok", compared=check(sample))
    except sg.CompileError as error:
        return Verdict("refused", error.cause)
    except InconclusiveError as error:
        return Verdict("refused", str(error))
    except Exception as error:
        return Verdict(type(error).__name__, traceback.format_exc(limit=-3))

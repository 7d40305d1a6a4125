"""Runs one traced program for a call, on arrays or on a framework's tensors, and gives back its results."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ssagraph.errors import Case, CompileError, Location
from ssagraph.ir import Operand, Program
from ssagraph.ops.call_objects import CALL_OBJECTS
from ssagraph.ops.resuming import LOG, Pause
from ssagraph.ops.unwinding import OBJECTS, REPORTS, Reported
from ssagraph.ops.write_back import write_back
from ssagraph.runtime.backends import BACKENDS
from ssagraph.runtime.executable import Direct, Executable
from ssagraph.support import forks
from ssagraph.support.collector import collector_paused
from ssagraph.trace.boundary.makers import Run
from ssagraph.trace.flow.coverage import has_effects
from ssagraph.trace.flow.faults import compiling
from ssagraph.trace.objects.typing import NDArray
from ssagraph.trace.state.progress import Progress
from ssagraph.trace.tracer import Traced

from .frameworks import FRAMEWORKS
from .low_memory import needs_log

# The bytes of random draws and the like that a call remembers, just in case it meets a trap.
_LOG_ROOM = 2**27


class Trapped(BaseException):
    """Ends a run that has met a trap, and that another program can take over."""

    def __init__(self, specialisation: Specialisation, case: Case, refusal: CompileError) -> None:
        super().__init__()
        self.specialisation, self.case, self.refusal = specialisation, case, refusal.with_traceback(None)


class Specialisation:
    """The program for one kind of call. It is compiled when it first has to run."""

    def __init__(self, traced: Traced, backend: str, reads: list[object]) -> None:
        self.traced = traced
        self.has_run = False
        # Whether a run may stop for another program to take over, which has to skip the same effects.
        must_log = traced.is_provisional or needs_log(traced.program)
        self.is_logged = must_log or traced.keeps_log
        self.log_room = math.inf if must_log else _LOG_ROOM
        self._backend = backend
        # The line that the function starts on.
        self._location = next(iter(traced.functions), None)
        inputs = traced.guards.inputs(reads)
        # The positions of the inputs that are ndarrays.
        self._arrays = {k for k, x in enumerate(inputs) if isinstance(x, np.ndarray)}
        compile_ = functools.partial(_compile_part, backend)
        runners = (framework.runner(traced, inputs, compile_) for framework in FRAMEWORKS)
        # For a call with a framework's tensors.
        self._runner = next(filter(None, runners), None)

    @forks.cached_property
    def executable(self) -> Executable:
        stage = functools.partial(_stage, self.traced.progress, self._location)
        with stage(), collector_paused():
            executable = BACKENDS[self._backend](self.traced.program, self.traced.written)
        executable.compiling = stage
        return executable

    @property
    def direct(self) -> Direct | None:
        """From inputs straight to outputs, unless a run needs a framework or the call's objects."""
        return None if self._runner else self.executable.direct

    def prepare(self, reads: list[object]) -> None:
        """Compile what a call would run first, and make the executable's plan describe that."""
        self.executable.prepare(self.traced.guards.inputs(reads))

    def run(self, reads: list[object]) -> Any:
        self.has_run = True
        traced = self.traced
        run = Run(reads, traced.guards.inputs(reads), [])
        # The program writes packed arrays itself. Of any other, it gets a copy, and only the changes go back.
        given, records = list(run.inputs), {}
        for position in self._arrays.intersection(traced.written):
            x = given[position]
            if self._runner or not x.ndim:
                given[position] = records[position] = np.array(x, order="C")
            elif traced.keeps_log or not x.flags.carray:
                records[position] = np.array(x, order="C")
                given[position] = records[position].copy()
        reports: list[Reported] = []
        tokens = CALL_OBJECTS.set(reads), REPORTS.set(reports)
        try:
            if self._runner is None:
                run.outputs = self.executable(given)
            else:
                self._runner(run, given)
        except Pause as pause:
            if pause.refusal is None or self._can_be_undone():
                raise
            raise pause.refusal from None
        except BaseException as error:
            if isinstance(error, CompileError):
                self.make_way(error)
            self._unwind(run, given, records, reports)
            raise
        finally:
            CALL_OBJECTS.reset(tokens[0])
            REPORTS.reset(tokens[1])
        for position, record in records.items():
            write_back.run(run.inputs[position], run.outputs[traced.written[position]], record)
        if traced.replay_changes:
            traced.replay_changes(run)
        return traced.make_result(run)

    def make_way(self, error: CompileError) -> None:
        """Raise `Trapped` if a run's error is that of a trap, and the run can be undone."""
        case, error.case, coverage = error.case, None, self.traced.coverage
        if case and case not in coverage.met and (case.site in coverage.early or self._can_be_undone()):
            raise Trapped(self, case, error)

    def _can_be_undone(self) -> bool:
        traced, log = self.traced, LOG.get()
        if traced.keeps_log and log is not None:
            return log.is_complete
        return not (traced.written or has_effects(traced.program.body))

    def _unwind(
        self, run: Run, given: list[Operand], records: dict[int, NDArray], reports: list[Reported]
    ) -> None:
        """Make the changes that came before a failure."""
        finals = dict(enumerate(given))
        recoveries = [framework.recovery(self.traced, run) for framework in FRAMEWORKS]
        for reported in reports:
            for recover in recoveries:
                recover(reported)
            if reported.of == OBJECTS:
                run.outputs = reported.values
                self.traced.changes_at_failure[reported.number](run)
            else:
                finals[reported.number] = reported.values[0]
        for position, record in records.items():
            write_back.run(run.inputs[position], finals[position], record)


@contextlib.contextmanager
def _stage(progress: Progress, location: Location | None) -> Iterator[None]:
    with progress.stage(), compiling(location):
        yield


def _compile_part(backend: str, program: Program) -> Executable:
    """A framework's programs overwrite no input, since its tape may hold them."""
    return BACKENDS[backend](program, {})

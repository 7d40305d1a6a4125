"""Traces one call of a function into a program."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ssagraph.errors import Case, CompileError, Location, blame
from ssagraph.ir import IRError, Program, verify
from ssagraph.ops.broadcasting import IS_NOT_ONE
from ssagraph.support import signatures
from ssagraph.support.collector import collector_paused
from ssagraph.transforms.finite import with_finite_checks
from ssagraph.transforms.simplify import refuse_undefined, simplify
from ssagraph.transforms.unused_calls import keep_unused_calls
from ssagraph.transforms.unwinding import remove_idle_cleanups
from ssagraph.transpile import Converted

from .boundary.changes import Changes, changes_of
from .boundary.cleanups import Cleanups
from .boundary.inputs import Inputs
from .boundary.makers import Maker
from .boundary.outlines import outline_call
from .boundary.outside import CURRENT_OUTSIDE, Outside, cell_of
from .boundary.results import Exporter
from .boundary.variation import Variation
from .containers.promotion import after_unrolling, retreat, try_last_resorts
from .flow.coverage import Coverage, coverage_of, has_effects
from .flow.failures import attempt
from .flow.faults import compiling
from .functions.invocation import CURRENT_CALLS, Calls
from .helpers import HELPERS
from .language.calls import call
from .state.cases import Budget, Foresight, Patience
from .state.context import Retry, Trace, current_trace
from .state.float_errors import callers_modes
from .state.guards import Guards
from .state.hints import Hints, Identities
from .state.observations import log_effects
from .state.progress import Progress
from .transforms.lost_writes import LostChange
from .values.forms import Absent

# The callee, its positional arguments, and its keyword arguments.
Invocation: TypeAlias = tuple[object, tuple[object, ...], dict[str, object]]


@dataclass
class Traced:
    program: Program
    guards: Guards
    # For each input that the function writes, the position of its final value among the outputs.
    written: dict[int, int]
    # The positions of the outputs that become Tensors.
    boxed: list[int]
    make_result: Maker
    replay_changes: Changes | None
    # By the number that a cleanup reports: what a run that fails has changed.
    changes_at_failure: list[Changes]
    progress: Progress
    # The functions that the trace went through, each with the line that it starts on.
    functions: dict[Location, Converted]
    # Whether a run may pause, to learn what the trace could not know.
    is_provisional: bool
    # Whether its calls remember their effects, so that another program can take one over.
    keeps_log: bool
    coverage: Coverage
    # The refusals that wait for a run to get to them.
    deferred: list[CompileError]


def declare_open_sizes(variation: Variation, position: int, shape: Sequence[int | None]) -> None:
    """Make the sizes given as None inputs, for the array or the Tensor that is a positional argument."""
    array = (("call", operator.getitem, 1), operator.getitem, position)
    for path in (array, (array, cell_of, None)):
        variation.declared |= {(path, axis) for axis, size in enumerate(shape) if size is None}


def trace_call(
    invocation: Invocation,
    like: Callable[..., object] | None,
    variation: Variation,
    met: frozenset[Case] = frozenset(),
    earlier: frozenset[Case] = frozenset(),
    budget: Budget | None = None,
) -> tuple[Traced, list[Any]]:
    """Trace a call, naming things as the function `like` does. Also returns what the guards read.

    The program is to serve the cases that this call has `met`, and those of `earlier` calls.
    A trace that is over its `budget` ends in `TooLong`.
    """
    budget, generalises = budget or Budget(), variation.generalises

    def trace(foresight: Foresight) -> tuple[Traced, list[Any]]:
        variation.generalises = generalises
        return _for_some_sizes(invocation, like, variation, foresight)

    new = functools.partial(Foresight, met | earlier, met, budget)
    strict, varying = new(), new(is_lenient=True, may_vary=True)
    try:
        return trace(strict)
    except CompileError as error:
        refusal = error
    if strict.leniency_may_help:
        try:
            return trace(varying)
        except CompileError as error:
            refusal = error
    if any(reason.is_of_numbers for reason in varying.unjoinable.values()):
        try:
            return trace(new(is_lenient=True))
        except CompileError as error:
            refusal = error
    if strict.has_branched:
        # An arm may compile, and yet be why something later does not, such as a derivative.
        with contextlib.suppress(CompileError):
            return trace(new(is_lenient=True, room_off_track=0))
    raise refusal


def _for_some_sizes(
    invocation: Invocation, like: Callable[..., object] | None, variation: Variation, foresight: Foresight
) -> tuple[Traced, list[Any]]:
    outcome = None
    if not variation.generalises:
        outcome = _until_settled(invocation, like, variation, foresight)
        variation.generalises = variation.should_generalise()
    if variation.generalises:
        try:
            outcome = _until_settled(invocation, like, variation, foresight)
        except CompileError:
            # Some functions compile only for constant sizes. They get a program for each.
            variation.generalises = False
            outcome = outcome or _until_settled(invocation, like, variation, foresight)
    variation.commit(is_repeat=bool(foresight.cases))
    if not foresight.cases:
        variation.calls.append(outline_call(*invocation[1:]))
    assert outcome is not None
    return outcome


def _until_settled(
    invocation: Invocation, like: Callable[..., object] | None, variation: Variation, foresight: Foresight
) -> tuple[Traced, list[Any]]:
    hints, progress = Hints(), Progress(getattr(like, "__name__", "function"))
    first_error, unrolled, patience = None, 0, Patience()
    refusal: CompileError | None = None
    # The refusals of attempts that took no liberty, which to give one up is therefore unlikely to cure.
    plain_refusals: set[tuple[str, Location | None]] = set()
    while not patience.is_over(was_refused=refusal is not None):
        if len(hints.unrolled) > unrolled:
            after_unrolling(hints)
        unrolled = len(hints.unrolled)
        variation.start()
        trace = Trace(hints, foresight)
        trace.builder.room = foresight.budget.operations
        trace.observed, progress.unrolled = variation.observed, trace.unrolled
        inputs = Inputs(trace.guards, variation, hints.sharing)
        outside = Outside(trace, inputs, HELPERS)
        cleanups = Cleanups(trace, outside)
        trace.builder.emit_cleanups = cleanups.emit
        tokens = CURRENT_OUTSIDE.set(outside), IS_NOT_ONE.set(inputs.is_not_one), CURRENT_CALLS.set(Calls())
        try:
            with progress.stage(), contextlib.suppress(Retry), compiling(None):
                with collector_paused(), trace.activated():
                    result = _call(trace.guards, outside, invocation, like)
                    if result is Absent.UNSET and trace.traps.deferred and not trace.traps.awaits_value:
                        raise trace.traps.deferred[0]  # No run could get to the end.
                    for final_check in trace.final_checks:
                        final_check()
                    _separate_inputs(trace, inputs)
                    return _finish(trace, outside, cleanups, result, progress), trace.guards.finish()
        except CompileError as error:
            blame(refusal := error, trace.last_location)
            has_next_series = foresight.leniency_may_help and not foresight.is_lenient
            if not (plainer := _plainer(trace)):
                plain_refusals.add((error.cause, error.location))
            elif not (has_next_series and (error.cause, error.location) in plain_refusals):
                hints = plainer
                continue
            if hints.unfold(error):
                first_error = first_error or error
                continue
            if try_last_resorts(hints):
                continue
            if isinstance(error, LostChange) or not retreat(hints):
                raise first_error or error from None
            first_error = first_error or error
        finally:
            foresight.budget.spend(trace.builder.count)
            patience.spend(trace.builder.count)
            CURRENT_OUTSIDE.reset(tokens[0])
            IS_NOT_ONE.reset(tokens[1])
            CURRENT_CALLS.reset(tokens[2])
    raise (
        first_error
        or refusal
        or CompileError(
            "compiling this function keeps starting again, for its loops over Python objects",
            "Compile its numerical parts, and call those from plain Python.",
            trace.last_location,
        )
    )


def _plainer(failed: Trace) -> Hints | None:
    """Hints for a fresh start without one of the liberties that a failed attempt took, if it took any."""
    old = failed.hints
    hints = Hints(may_fork=old.may_fork, may_outline=old.may_outline, may_roll=old.may_roll)
    hints.identities = min(old.identities, Identities.NONE)
    if failed.has_outlined:
        # In line, a call may give what is needed, such as a constant.
        hints.may_outline = False
    elif failed.has_forked and old.may_fork:
        # What cannot be compiled may lie on a path that no run takes.
        hints.may_fork = False
    elif old.identities > Identities.NONE:
        hints.identities = Identities.REFUSED
    elif failed.has_rolled:
        hints.may_roll = False
    else:
        return None
    return hints


def _call(
    guards: Guards, outside: Outside, invocation: Invocation, like: Callable[..., object] | None
) -> object:
    start = guards.start(invocation)
    positional = guards.read(start, operator.getitem, 1, "the tuple of arguments")
    names: dict[int, str] = {}
    if like is not None:
        with contextlib.suppress(TypeError, ValueError):
            names.update(enumerate(signatures.signature(like).parameters))
    args = [outside.fetch(positional, operator.getitem, k, names.get(k)) for k in range(len(invocation[1]))]
    keywords = guards.read(start, operator.getitem, 2, "the set of keyword arguments")
    kwargs = {name: outside.fetch(keywords, operator.getitem, name) for name in invocation[2]}
    callee = outside.fetch(start, operator.getitem, 0)
    with callers_modes(guards, are_obeyed=current_trace().observed is not None):
        return attempt(lambda: call(callee, *args, **kwargs))


def _separate_inputs(trace: Trace, inputs: Inputs) -> None:
    """A written input must share no memory with another. Those that do become views of one cell."""
    guards = trace.guards
    arrays = [read for read, _ in inputs.cells.values()]
    for cell, (read, _) in inputs.cells.items():
        if cell.is_written:
            guards.keep_apart(read, arrays)
    clashing = {guards.path(read) for pair in guards.clashes(guards.examples) for read in pair}
    if not clashing <= trace.hints.sharing:
        trace.hints.sharing |= clashing
        raise Retry
    if clashing:
        raise CompileError(
            "an array that the function writes shares memory with another input, or with itself, "
            "in a way that slices and transposes of one array do not explain",
            "Pass the one array and take the views inside the function, or pass a copy.",
        )


def _finish(trace: Trace, outside: Outside, cleanups: Cleanups, result: object, progress: Progress) -> Traced:
    body, name = trace.builder.scope.region, progress.name
    params = outside.params
    exporter = Exporter(body, params, outside.origins)
    with trace.builder.located(trace.last_location), trace.builder.cleaning(False):
        if result is Absent.UNSET:
            trace.open[0].journal.clear()
        make_result = exporter.maker(result)
        replay_changes = changes_of(trace, outside, exporter) if trace.open[0].journal else None
    positions = {param: position for position, param in enumerate(body.params)}
    written = {
        positions[param]: exporter.output(cell.read())
        for cell, param in params.items()
        if cell.read() is not param
    }
    cleanups.finish(body)
    keep_unused_calls(body, trace.builder.fallible)
    try:
        verify(Program(name, body))
    except IRError as error:
        cause = "a value is used outside the branch or loop that made it"
        raise CompileError(cause, "Pass it out through a plain variable.") from error
    program = Program(name, simplify(body, widens_masks=not trace.checks_finite))
    if trace.checks_finite:
        program.body = with_finite_checks(program.body)
    remove_idle_cleanups(program.body)
    refuse_undefined(program.body)
    coverage = coverage_of(program.body, trace.foresight, trace.traps, trace.builder.count)
    expects_traps = coverage.may_stop_late and trace.observed is not None
    keeps_log = trace.is_provisional or (expects_traps and (bool(written) or has_effects(program.body)))
    if trace.is_resumable or keeps_log or coverage.cases or coverage.assumed:
        log_effects(program.body)
    return Traced(
        program,
        trace.guards,
        written,
        exporter.boxed,
        make_result,
        replay_changes,
        cleanups.states,
        progress,
        outside.functions,
        trace.is_provisional,
        keeps_log,
        coverage,
        trace.traps.deferred,
    )

"""Traces one call of a function into a program."""

from __future__ import annotations

import contextlib
import inspect
import operator
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from ssagraph.errors import CompileError, blame
from ssagraph.ir import IRError, Program, verify
from ssagraph.passes.simplify import refuse_undefined, simplify

from .calls import call
from .context import Retry, Trace, Unrolling
from .failures import attempt
from .guards import Guards
from .helpers import HELPERS
from .outside import CURRENT_OUTSIDE, Outside
from .results import Exporter, Maker


@dataclass
class Traced:
    program: Program
    guards: Guards
    # For each input that the function writes, the position of its final value among the outputs.
    written: dict[int, int]
    make_result: Maker


def trace_call(
    name: str, invocation: tuple[Any, tuple[Any, ...], dict[str, Any]], like: Any
) -> tuple[Traced, list[Any]]:
    """Trace `(callee, args, kwargs)`, naming inputs as `like` does. Also returns what the guards read."""
    unrolled: dict[Hashable, Unrolling] = {}
    while True:
        trace = Trace(unrolled)
        outside = Outside(trace, HELPERS)
        token = CURRENT_OUTSIDE.set(outside)
        try:
            with contextlib.suppress(Retry), trace.activated():
                return _trace(trace, outside, name, invocation, _parameter_names(like))
        finally:
            CURRENT_OUTSIDE.reset(token)


def _trace(
    trace: Trace, outside: Outside, name: str, invocation: tuple[Any, ...], names: list[str]
) -> tuple[Traced, list[Any]]:
    guards, body = trace.guards, trace.builder.scope.region
    start = guards.start(invocation)
    positional = guards.read(start, operator.getitem, 1)
    labels = dict(enumerate(names))
    args = [outside.fetch(positional, operator.getitem, k, labels.get(k)) for k in range(len(invocation[1]))]
    kwargs = outside.fetch(start, operator.getitem, 2)
    callee = outside.fetch(start, operator.getitem, 0)
    result = attempt(lambda: call(callee, *args, **kwargs))

    exporter = Exporter(body, outside.cells)
    with trace.builder.located(trace.last_location):
        try:
            make_result = exporter.maker(result)
        except CompileError as error:
            blame(error, trace.last_location)
            raise
    positions = {cell: body.params.index(param) for cell, param in outside.cells.items()}
    finals = {cell: cell.read() for cell in positions}
    written = {
        k: exporter.output(finals[cell])
        for cell, k in positions.items()
        if finals[cell] is not body.params[k]
    }
    try:
        verify(Program(name, body))
    except IRError as error:
        cause = "a value is used outside the branch or loop that made it"
        raise CompileError(cause, "Pass it out through a plain variable.", trace.last_location) from error
    program = Program(name, simplify(body))
    refuse_undefined(program.body)
    reads = guards.finish([position for cell, position in positions.items() if cell.is_written])
    return Traced(program, guards, written, make_result), reads


def _parameter_names(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []

"""Makes a call again with checkpoints, once a run has shown that the tapes of a gradient do not fit."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ssagraph.ir import INT, Operation, Program, Region
from ssagraph.ops.resuming import once
from ssagraph.ops.slicing import append
from ssagraph.ops.tapes import tape
from ssagraph.ops.unwinding import report
from ssagraph.trace.tracer import Traced
from ssagraph.trace.transforms.gradient import trace_within
from ssagraph.transforms.autodiff.checkpoints import default_limit
from ssagraph.transforms.autodiff.tapes import NO_ROOM, claims_room


def needs_log(program: Program) -> bool:
    """Whether a run may find no room after effects, such as prints, that are cheap to remember."""
    effects = list(filter(_shows, program.body.walk()))
    # An int is the place of an object, such as a formatted string. Draws could outgrow the tapes.
    is_cheap = all(_is_logged(op) and all(x.type == INT for x in op.results) for op in effects)
    return bool(effects) and is_cheap and any(map(claims_room, program.body.walk()))


def with_checkpoints(
    callee: Callable[..., object], traced: Traced, error: MemoryError
) -> Callable[..., object] | None:
    """What to call in place of `callee`, whose run has failed. None if that would repeat an effect."""
    if traced.written or getattr(callee, "func", None) is trace_within:
        return None
    reached = Region([], list(traced.program.body.operations))
    if str(error).startswith(NO_ROOM):
        while reached.operations and not any(map(claims_room, Region([], reached.operations[-1:]).walk())):
            reached.operations.pop()
    elif not (str(error).startswith("Unable to allocate") and any(map(_is_taping, reached.walk()))):
        return None
    if any(map(_shows, reached.walk())) and not needs_log(traced.program):
        return None
    return functools.partial(trace_within, default_limit(), callee)


def _is_logged(operation: Operation) -> bool:
    return getattr(operation.attrs.get("function"), "func", None) is once


def _is_taping(operation: Operation) -> bool:
    return operation.kind in (tape, append) and operation.result.name == "tape"


def _shows(operation: Operation) -> bool:
    kind = operation.kind
    return kind is report or (kind.has_effect and not kind.is_idempotent and not kind.only_warns)

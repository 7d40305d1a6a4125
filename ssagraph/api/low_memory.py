"""Makes a call again with checkpoints, once a run has shown that the tapes of a gradient do not fit."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ssagraph.ir import Operation, Region
from ssagraph.ops.checks import check
from ssagraph.ops.slicing import append
from ssagraph.ops.tapes import tape
from ssagraph.ops.unwinding import report
from ssagraph.trace.tracer import Traced
from ssagraph.trace.transforms.gradient import trace_within
from ssagraph.transforms.autodiff.checkpoints import default_limit
from ssagraph.transforms.autodiff.tapes import NO_ROOM


def with_checkpoints(
    callee: Callable[..., object], traced: Traced, error: MemoryError
) -> Callable[..., object] | None:
    """What to call in place of `callee`, whose run has failed. None if that run may have had an effect."""
    if traced.written or getattr(callee, "func", None) is trace_within:
        return None
    reached = Region([], list(traced.program.body.operations))
    if str(error).startswith(NO_ROOM):
        while reached.operations and not any(map(_claims_room, Region([], reached.operations[-1:]).walk())):
            reached.operations.pop()
    elif not (str(error).startswith("Unable to allocate") and any(map(_is_taping, reached.walk()))):
        return None
    if any(map(_shows, reached.walk())):
        return None
    return functools.partial(trace_within, default_limit(), callee)


def _claims_room(operation: Operation) -> bool:
    return operation.kind is check and operation.attrs["error"].args == (NO_ROOM,)


def _is_taping(operation: Operation) -> bool:
    return operation.kind in (tape, append) and operation.result.name == "tape"


def _shows(operation: Operation) -> bool:
    kind = operation.kind
    return kind is report or (kind.has_effect and not kind.is_idempotent and not kind.only_warns)

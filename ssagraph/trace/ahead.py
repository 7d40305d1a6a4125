"""Traces, before any call needs them, the programs for the likely cases that a program leaves out.

One program gets all the cases that can be added to it, such as the ways to its handlers. Then each value that
it assumes is changed in turn, with those before it kept, and each new program is treated in the same way.
"""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ssagraph.errors import Case, CompileError

from .boundary.variation import Variation
from .flow.coverage import Coverage
from .state.cases import Budget
from .state.cleaning import TooLong
from .tracer import Invocation, Traced, trace_call

# For all the programs of one call. It takes about a second, but unlike a time it is the same on each run.
_OPERATIONS = 6000
_MOST_PROGRAMS = 16


def traces_ahead(
    invocation: Invocation,
    like: Callable[..., object],
    variation: Variation,
    first: Coverage,
    known: Sequence[Coverage],
) -> list[tuple[Traced, list[Any]]]:
    """What `trace_call` gives for each. Neither the `first` program nor a `known` one serves its cases."""
    budget, known, generalises = Budget(_OPERATIONS), [first, *known], variation.generalises
    traces: list[tuple[Traced, list[Any]]] = []

    def trace(
        met: frozenset[Case], earlier: frozenset[Case], *, is_optional: bool = False
    ) -> Coverage | None:
        """A program that `is_optional` is dropped if it leaves out more arms than the first."""
        if first.size > budget.operations or len(traces) == _MOST_PROGRAMS:
            raise TooLong
        try:
            traced, reads = trace_call(invocation, like, variation, met, earlier, budget)
        except CompileError:
            return None
        finally:
            variation.generalises = generalises
        if is_optional and traced.coverage.arms_left_out > first.arms_left_out:
            return None
        traces.append((traced, reads))
        known.append(traced.coverage)
        return traced.coverage

    def extended(parent: Coverage, cases: Sequence[Case]) -> Coverage:
        """With as many of the cases as can be compiled."""
        if not cases or any(x.serves(parent.met.union(cases)) for x in known):
            return parent
        if child := trace(parent.met, parent.cases.union(cases)):
            return extended(child, child.expected)
        half = len(cases) // 2
        return extended(extended(parent, cases[:half]), cases[half:]) if half else parent

    def varied(parent: Coverage) -> Iterator[Coverage]:
        met = parent.met
        for assumed, others in parent.assumed.items():
            for other in () if assumed in met else others:
                wanted = met | {other}
                if not any(x.serves(wanted) for x in known):
                    # Given both outcomes, one program may be able to serve them.
                    both = trace(wanted, parent.cases | {assumed}, is_optional=True)
                    if child := both or trace(wanted, frozenset()):
                        yield child
            met |= {assumed}

    pending = deque([first])
    with contextlib.suppress(TooLong):
        while pending:
            parent = pending.popleft()
            pending.extend(varied(extended(parent, parent.expected)))
    return traces

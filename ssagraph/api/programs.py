"""The programs of one function: finds the one that serves a call, or traces it."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from ssagraph.errors import Case, CompileError
from ssagraph.support import forks
from ssagraph.trace.ahead import traces_ahead
from ssagraph.trace.boundary.variation import Variation
from ssagraph.trace.tracer import Invocation, trace_call

from .hot_calls import hot_call
from .specialisation import Specialisation, Trapped

# How many programs one function keeps. The oldest is evicted first.
MOST_PROGRAMS = 64
_MOST_OBSERVATIONS = 1024

Cases: TypeAlias = frozenset[Case]
# A program, and what its guards have read for one call.
Found: TypeAlias = tuple[Specialisation, list[object]]

_logger = logging.getLogger("ssagraph")


class Programs:
    def __init__(
        self, like: Callable[..., object], backend: str, complete: Callable[[CompileError], None]
    ) -> None:
        """Things are named as in the function `like`. `complete` adds to a refusal what its source shows."""
        self._like, self._backend, self._complete = like, backend, complete
        self.specialisations: list[Specialisation] = []
        # The fast paths of those that have run before.
        self.hot: list[Callable[[Invocation], Any]] = []
        # Not on the specialisation, which they refer to: a cycle would delay freeing its memory.
        self._hot_calls: dict[Specialisation, Callable[[Invocation], Any]] = {}
        self.variation = Variation()
        self._observed: dict[Hashable, object] = {}
        self.variation.observed = self._observed
        self._lock = forks.Lock()

    def find(self, invocation: Invocation) -> Found | None:
        for specialisation in self.specialisations:
            reads = specialisation.traced.guards.replay(invocation)
            if reads is not None:
                return specialisation, reads
        return None

    def find_or_trace(self, invocation: Invocation) -> Found:
        if found := self.find(invocation):
            return found
        with self._lock:
            # Another thread may have traced it meanwhile.
            if found := self.find(invocation):
                return found
            if self.specialisations and _logger.isEnabledFor(logging.INFO):
                self._say_why(self.specialisations[0].traced.guards.why_not(invocation))
            return self._trace(invocation)

    def take_over(self, invocation: Invocation, traps: Sequence[Trapped]) -> Found:
        """A program for a call that has met these traps. Later calls start with it."""
        met, failed = frozenset(trap.case for trap in traps), [trap.specialisation for trap in traps]
        with self._lock:
            serving = self._serving(invocation)
            for other in serving:
                self._hot_calls.pop(other, None)
            for other, reads in serving.items():
                if other not in failed and other.traced.coverage.serves(met):
                    self._put_first(other)
                    return other, reads
            self._say_why(traps[-1].refusal.cause)
            earlier = failed[-1].traced.coverage.cases
            if not earlier <= met:
                with contextlib.suppress(CompileError):
                    return self._trace(invocation, met, earlier)
            return self._trace(invocation, met)

    def make_hot(self, specialisation: Specialisation, reads: list[object]) -> None:
        if specialisation not in self._hot_calls:
            self._hot_calls[specialisation] = hot_call(specialisation, reads)
            self._list_hot_calls()

    def limit_observations(self) -> None:
        """Between calls only, since a call relies on those that it has made."""
        if len(self._observed) > _MOST_OBSERVATIONS:
            self._observed.clear()

    def _trace(self, invocation: Invocation, met: Cases = frozenset(), earlier: Cases = frozenset()) -> Found:
        """Add a program for a call, and those that later calls like it may need."""
        try:
            traced, reads = trace_call(invocation, self._like, self.variation, met, earlier)
        except CompileError as error:
            self._complete(error)
            error.case = None
            # The message shows the user's line. Our own frames would only bury it.
            raise error.with_traceback(None) from None
        traces = [(traced, reads)]
        if (coverage := traced.coverage).has_gaps:
            known = [other.traced.coverage for other in self._serving(invocation)]
            traces += traces_ahead(invocation, self._like, self.variation, coverage, known)
        found = [(Specialisation(x, self._backend, its_reads), its_reads) for x, its_reads in traces]
        # To be ready for a trap costs a copy of each written array on every call. One without does better.
        usual = coverage.met.union(coverage.assumed)
        unlogged = (x for x in found if not x[0].traced.keeps_log and x[0].traced.coverage.serves(usual))
        first = next(unlogged, found[0]) if traced.keeps_log else found[0]
        self._put_first(first[0], [x for x, _ in found if x is not first[0]])
        return first

    def _serving(self, invocation: Invocation) -> dict[Specialisation, list[object]]:
        replays = ((x, x.traced.guards.replay(invocation)) for x in self.specialisations)
        return {x: reads for x, reads in replays if reads is not None}

    def _put_first(self, specialisation: Specialisation, reserves: Sequence[Specialisation] = ()) -> None:
        others = [other for other in self.specialisations if other is not specialisation]
        self.specialisations = [specialisation, *others, *reserves][:MOST_PROGRAMS]
        self._list_hot_calls()

    def _list_hot_calls(self) -> None:
        with self._lock:
            for dropped in self._hot_calls.keys() - set(self.specialisations):
                del self._hot_calls[dropped]
            self.hot[:] = filter(None, map(self._hot_calls.get, self.specialisations))

    def _say_why(self, reason: str) -> None:
        _logger.info("tracing %s again: %s", getattr(self._like, "__name__", self._like), reason)

"""Decides which calls of a helper share a function of the IR.

The first calls are traced in line, so a program with few calls is as if it had none. Once those have cost
enough, a signature that comes a second time gets a summary. The constants that have differed among its calls
become parameters: all of them if the body allows that, or else the floats, or else none.

If that pays, the trace then starts again with a hint, and the first calls share the function too.
"""

from __future__ import annotations

import contextlib
import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import CodeType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ir import is_literal, type_of
from ssagraph.ir.values import identity
from ssagraph.trace.state.cases import Foresight, Traps
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.trace.state.float_errors import HAS_STRICT_FILTER, MODES
from ssagraph.trace.state.hints import Hints
from ssagraph.trace.state.warning import FILTERS
from ssagraph.trace.values.text import PRINT_OPTIONS

from .activations import Activation
from .signatures import Signature, Unsuitable
from .summaries import Summary

# How many calls are traced in line, how many operations those must have, and how many each must have.
_FEW_CALLS, _FEW_OPERATIONS, _LEAST_SIZE = 8, 200, 6
# However few they are in each loop, calls that have emitted this much in all are worth sharing.
_MANY_OPERATIONS, _SEVERAL_CALLS = 4000, 3
# After this many more calls that no summary has served, it is not worth looking for one.
_MOST_MISSES = 64
# To start again takes this many calls that a summary has served, and this share of the trace to be spared.
_MANY_SERVED, _LARGE_SHARE = 4, 0.1


@dataclass
class _Usage:
    """The calls of one function that were traced in line, in one pass over one loop."""

    calls: int = 0
    # With every call in them in line too, and as they were emitted.
    operations: int = 0
    emitted: int = 0
    # The later calls that a summary has served, and those since that none has.
    served: int = 0
    misses: int = 0

    @property
    def is_heavy(self) -> bool:
        is_large = self.operations >= max(_FEW_OPERATIONS, _LEAST_SIZE * self.calls)
        return is_large and self.calls >= _FEW_CALLS

    @property
    def is_costly(self) -> bool:
        is_large = self.emitted >= max(_MANY_OPERATIONS, _FEW_OPERATIONS * self.calls)
        return is_large and self.calls >= _SEVERAL_CALLS


@dataclass
class _Family:
    """The calls with one signature, which may differ in their constants."""

    # What the key names by id.
    kept: object
    # By position among the leaves: the constants of the first call, and which of them have differed since.
    first: dict[int, object] | None = None
    varied: set[int] = field(default_factory=set)
    seen: set[Hashable] = field(default_factory=set)
    # By the constants that it is for, with None for those that it takes. None if it could not be made.
    summaries: dict[Hashable, Summary | None] = field(default_factory=dict)

    def options(self, leaves: Sequence[object], is_hinted: bool) -> Sequence[tuple[Hashable, set[int]]]:
        """For each way to serve a call that another is likely to share: its key, and what it lifts."""
        constants = {k: identity(leaf) for k, leaf in enumerate(leaves) if is_literal(leaf)}
        self.first = self.first or constants
        self.varied |= {k for k, constant in self.first.items() if constants[k] != constant}
        floats = {k for k in constants if type_of(leaves[k]).dtype.kind in "fc"}
        most = self.varied | floats if is_hinted else self.varied
        ways = {
            tuple(None if k in lifted else constant for k, constant in constants.items()): lifted
            for lifted in (most, self.varied, self.varied & floats, set[int]())
        }
        known = [
            (key, lifted)
            for key, lifted in ways.items()
            if key in self.seen or (is_hinted and lifted == most)
        ]
        self.seen.update(ways)
        return known


class Helpers:
    def __init__(self) -> None:
        # How many operations the summaries have spared.
        self._spared = 0
        self._usages: defaultdict[Hashable, _Usage] = defaultdict(_Usage)
        # By code: the calls in line, in all loops together.
        self._totals: defaultdict[CodeType, _Usage] = defaultdict(_Usage)
        self._families: dict[Hashable, _Family] = {}
        self._sizes: dict[Summary, int] = {}
        self._is_trying = False

    @contextlib.contextmanager
    def counting(self, activation: Activation) -> Iterator[None]:
        """For a call that is traced in line."""
        builder, usage = current_trace().builder, self._usage(activation)
        count, spared = builder.count, self._spared
        try:
            yield
        finally:
            for one in (usage, self._totals[activation.function.__code__]):
                one.calls += 1
                one.emitted += builder.count - count
            usage.operations += builder.count - count + self._spared - spared

    def shared(
        self, activation: Activation, trace_body: Callable[..., object]
    ) -> Callable[[], object] | None:
        """What emits the call and gives its result, if a summary serves for it."""
        trace, usage, code = current_trace(), self._usage(activation), activation.function.__code__
        is_hinted = code in trace.hints.shared or self._totals[code].is_costly
        if not (is_hinted or usage.is_heavy) or usage.misses >= _MOST_MISSES:
            return None
        if not trace.hints.may_outline or trace.builder.watcher is not None:
            return None
        if _has_met_a_trap(code):
            return None
        with contextlib.suppress(Unsuitable):
            signature = Signature(activation)
            family = self._families.setdefault((signature.key, _reporting()), _Family(signature.met))
            for key, lifted in family.options(signature.leaves, is_hinted):
                if key not in family.summaries:
                    name = code.co_name.strip("<>")
                    family.summaries[key] = self._tried(partial(Summary, name, signature, lifted, trace_body))
                if (summary := family.summaries[key]) and summary.serves(signature.leaves):
                    trace.has_outlined, usage.served, usage.misses = True, usage.served + 1, 0
                    if not is_hinted and self._should_start_again(usage):
                        trace.hints.shared.add(code)
                        raise Retry
                    self._spared += self._sizes[summary]
                    return partial(summary.call, signature.leaves)
        usage.misses += 1
        return None

    def _should_start_again(self, usage: _Usage) -> bool:
        least = max(_FEW_OPERATIONS / 2, _LARGE_SHARE * current_trace().builder.count)
        return usage.served >= _MANY_SERVED and usage.emitted >= least and not self._is_trying

    def _tried(self, make: Callable[[], Summary]) -> Summary | None:
        """What goes wrong here need not go wrong in line, so it is neither put off nor remembered."""
        trace = current_trace()
        start = trace.builder.count + self._spared
        saved = trace.hints, trace.foresight, trace.traps, self._is_trying
        trace.hints = Hints(**{name: copy.copy(hint) for name, hint in vars(trace.hints).items()})
        trace.foresight, trace.traps, self._is_trying = Foresight(), Traps(), True
        try:
            summary = make()
            saved[2].are_likely |= trace.traps.are_likely
        except (Unsuitable, CompileError, Retry):
            return None
        finally:
            trace.hints, trace.foresight, trace.traps, self._is_trying = saved
        self._sizes[summary] = trace.builder.count + self._spared - start
        return summary

    def _usage(self, activation: Activation) -> _Usage:
        """A loop is traced several times, and that is no reason to share."""
        loop = next(x for x in reversed(current_trace().open) if x.site is not None or x.is_call)
        return self._usages[id(activation.function.__code__), loop]


def _has_met_a_trap(code: CodeType) -> bool:
    """Whether a run may have met a rare case in this function. A summary foresees none."""
    cases = current_trace().foresight.cases
    if not all(case.site for case in cases):
        return True
    frames = {frame[:2] for case in cases for frame in case.site}
    return bool(frames) and any((code.co_filename, line) in frames for _, _, line in code.co_lines())


def _reporting() -> tuple[Any, ...]:
    """What becomes of floating-point errors and of warnings here."""
    modes = [mode if type(mode) is str else id(mode) for modes in MODES.get()[-1:] for mode in modes.values()]
    filters = (entry for entries in FILTERS.get() for entry in entries)
    return HAS_STRICT_FILTER.get(), PRINT_OPTIONS.get(), *modes, *filters

"""Which rare cases a finished program serves, and which it leaves to its traps."""

from __future__ import annotations

import inspect
from dataclasses import dataclass

from ssagraph.errors import Case, Site
from ssagraph.ir import INT, Operation, Region
from ssagraph.ops.unwinding import INPUTS, report
from ssagraph.trace.state.cases import Foresight, Traps
from ssagraph.transforms.regions import shows_repetition

from .failures import throw


@dataclass(frozen=True)
class Coverage:
    # As in `Foresight`.
    cases: frozenset[Case]
    met: frozenset[Case]
    # As in `Traps`, for the traps that are still in the program.
    expected: list[Case]
    assumed: dict[Case, list[Case]]
    # The sites of the traps that a run can meet only before it has written an input or had an effect.
    early: frozenset[Site]
    # Whether a run may meet a trap after that, and it is worth the cost of being ready to.
    may_stop_late: bool
    # How many operations were traced, and how many arms of branches were left out.
    size: int
    arms_left_out: int

    @property
    def has_gaps(self) -> bool:
        """Whether it leaves out a case that is worth tracing ahead."""
        return bool(self.expected) or any(self.assumed.values())

    def serves(self, cases: frozenset[Case]) -> bool:
        """Whether it is worth trying for a call that has met them."""
        decided = {case[:2] for case in self.assumed}
        return all(case in (self.assumed if case[:2] in decided else self.cases) for case in cases)


def coverage_of(body: Region, foresight: Foresight, traps: Traps, size: int) -> Coverage:
    early: set[Site] = set()
    late: set[Site] = set()
    is_late, only_prints = False, _only_prints(body)
    for statement in body.operations if traps.are_likely or only_prints else ():
        operations = list(Region([], [statement]).walk())
        is_late = is_late or any(map(_shows, operations))
        for operation in operations:
            if case := _case_of(operation):
                # A case with no site may also lie in a shared function, which is not walked. An operation
                # that is not known to fail may be moved past a write.
                (early if case.site and operation.kind.may_fail and not is_late else late).add(case.site)
    sites = early | late
    expected = (x for x, if_late in traps.expected.items() if x.site in (late if if_late else sites))
    return Coverage(
        foresight.cases,
        foresight.met,
        [case for case in expected if case not in foresight.cases],
        {case: others if case.site in sites else [] for case, others in traps.assumed.items()},
        frozenset(early - late),
        bool(late),
        size,
        traps.arms_left_out,
    )


def has_effects(body: Region) -> bool:
    """Whether a run that stops may have done something that shows."""
    return any(map(_shows, body.walk()))


def _only_prints(body: Region) -> bool:
    """Whether it has effects, all cheap to remember. An int is the place of an object, such as a string."""
    effects = list(filter(_shows, body.walk()))
    is_cheap = all(x.kind is not report and all(y.type == INT for y in x.results) for x in effects)
    return is_cheap and any(not x.results for x in effects)


def _shows(operation: Operation) -> bool:
    if operation.kind is report:
        # Python's objects are changed only after the run.
        return bool(operation.attrs["of"] == INPUTS)
    is_throw = inspect.unwrap(operation.attrs.get("function", id)) is throw
    return not operation.regions and not is_throw and shows_repetition(operation)


def _case_of(operation: Operation) -> Case | None:
    """A trap names it in its error, or in the function that it calls."""
    case = getattr(operation.attrs.get("error", operation.attrs.get("function")), "case", None)
    return case if isinstance(case, Case) else None

"""Which iterations of a loop touch the same element. This answers every question of what may be reordered.

Two accesses meet only if all their subscripts can be equal. To ask that of two iterations, the variables of
one are replaced by new ones, with the order of the iterations among their bounds. A subscript whose
difference is then proved not to be zero keeps them apart. That one proof covers the ZIV, SIV, GCD and
Banerjee tests, with symbolic sizes and strides. Only the colours of a checkerboard take all the subscripts
together.
"""

from __future__ import annotations

import enum
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ssagraph.ir.nests import ZERO, Buffer, Index, Loop, Statement, Storage, Store, Var

from .bounds import at_most, is_nonzero
from .colours import colours, differ

EARLIER, LATER = -1, 1
# Past so many pairs of subscripts, the others are taken to meet.
_MOST_PROOFS = 4000


class Access(NamedTuple):
    buffer: Buffer
    # None if it may touch any element.
    subscripts: tuple[Index, ...] | None
    is_write: bool
    # The ufunc, if it is an accumulation whose terms may come in any order.
    reduction: str | None
    # Its place in the text, and the counters of the loops around it, outermost first.
    position: int
    counters: tuple[Var, ...]
    statement: Statement

    def substitute(self, values: Mapping[Var, Index]) -> Access:
        return self._replace(
            subscripts=self.subscripts and tuple(x.substitute(values) for x in self.subscripts)
        )

    def commutes_with(self, other: Access) -> bool:
        return self.reduction is not None and self.reduction == other.reduction


def accesses(block: Iterable[Statement], storages: Set[Storage] | None = None) -> list[Access]:
    """All those in a block, or only those to some storages that are not private to its statements."""
    found: list[Access] = []

    def visit(statements: Iterable[Statement], counters: tuple[Var, ...]) -> None:
        for statement in statements:
            summary = statement.summary
            if (
                storages is not None
                and storages.isdisjoint(summary.writes)
                and storages.isdisjoint(summary.reads)
            ):
                continue
            inner = (*counters, statement.counter) if isinstance(statement, Loop) else counters
            reduction = statement.reduction if isinstance(statement, Store) else None
            for buffer, subscripts, is_written, extents in statement.addresses:
                if storages is None or buffer.storage in storages:
                    # A routine's window is as if it had loops of its own.
                    own = tuple(map(Var.counter, extents)) if extents else ()
                    if own:
                        subscripts = tuple(x + step.index for x, step in zip(subscripts, own, strict=True))
                    known = None if extents is None else subscripts
                    found.append(
                        Access(buffer, known, is_written, reduction, len(found), inner + own, statement)
                    )
            for nested in statement.blocks:
                visit(nested, inner)

    visit(block, ())
    return found


class Instances:
    """Two runs of some code, in which the `varying` variables may differ.

    `directions` says for some counters whether the second run is in an earlier or in a later iteration.
    """

    def __init__(self, varying: Set[Var], directions: Mapping[Var, int] | None = None) -> None:
        self._varying, self._directions = varying, directions or {}
        self._renamed: dict[Var, Index] = {}
        self._are_apart: dict[tuple[Index, Index], bool] = {}

    def may_meet(self, first: Access, second: Access) -> bool:
        """Whether one access in the first run and another in the second can touch the same element."""
        if first.buffer.storage is not second.buffer.storage:
            return False
        if first.subscripts is None or second.subscripts is None or first.buffer.dtype != second.buffer.dtype:
            return True
        pairs: Iterable[tuple[Index, Index]] = zip(first.subscripts, second.subscripts, strict=False)
        if not self._have_same_rows(first.buffer, second.buffer):
            pairs = [(first.buffer.offset(first.subscripts), second.buffer.offset(second.subscripts))]
        return not any(self._differ(a, b, second.counters) for a, b in pairs)

    def conflicts(
        self, firsts: Sequence[Access], seconds: Sequence[Access]
    ) -> Iterator[tuple[Access, Access]]:
        """The pairs that may meet, and of which at least one writes."""
        # By storage, by whether reads count, and by row: a long body mostly stays in a few rows.
        rows: defaultdict[tuple[Storage, bool], dict[object, list[Access]]] = defaultdict(dict)
        for second in seconds:
            row = second.buffer, second.subscripts and second.subscripts[:1]
            for with_reads in (True, False) if second.is_write else (True,):
                rows[second.buffer.storage, with_reads].setdefault(row, []).append(second)
        for first in firsts:
            for group in rows[first.buffer.storage, first.is_write].values():
                if len(group) == 1 or not self._are_in_other_rows(first, group[0]):
                    yield from ((first, second) for second in group if self.may_meet(first, second))

    def _are_in_other_rows(self, first: Access, second: Access) -> bool:
        if not (first.subscripts and second.subscripts and self._have_same_rows(first.buffer, second.buffer)):
            return False
        return self._differ(first.subscripts[0], second.subscripts[0], second.counters)

    def _have_same_rows(self, first: Buffer, second: Buffer) -> bool:
        return first == second and all(size.variables.isdisjoint(self._varying) for size in first.shape[1:])

    def _differ(self, first: Index, second: Index, counters: tuple[Var, ...]) -> bool:
        if (first, second) not in self._are_apart and len(self._are_apart) < _MOST_PROOFS:
            gap = self._in_second_run(second, counters) - first
            self._are_apart[first, second] = is_nonzero(gap) or self._wrap_apart(first, second, counters)
        return self._are_apart.get((first, second), False)

    def _wrap_apart(self, first: Index, second: Index, counters: tuple[Var, ...]) -> bool:
        """Whether they are remainders of numbers that differ, but by less than the divisor."""
        match [var and var.definition for var in (first.variable, second.variable)]:
            case [("remainder", (Index() as a, Index() as m)), ("remainder", (Index() as b, Index() as n))]:
                gap = self._in_second_run(b, counters) - a
                is_near = at_most(gap + 1, m) and at_most(1, gap + m)
                return self._in_second_run(n, counters) == m and is_near and is_nonzero(gap)
        return False

    def _in_second_run(self, x: Index, counters: tuple[Var, ...]) -> Index:
        for var in sorted(x.variables, key=lambda var: var.serial):
            if var not in self._renamed and (var in self._varying or var in counters):
                lower, upper, choices = (
                    tuple(self._in_second_run(bound, counters) for bound in bounds)
                    for bounds in (var.lower, var.upper, var.choices)
                )
                if self._directions.get(var) == LATER:
                    lower = (var.index + 1, *lower)
                elif self._directions.get(var) == EARLIER:
                    upper = (var.index - 1, *upper)
                self._renamed[var] = Var(lower=lower, upper=upper, choices=choices).index
        return x.substitute(self._renamed)


class Freedom(enum.IntEnum):
    """How freely the iterations of a loop may run. Each level allows all that those below it do."""

    SEQUENTIAL = 0
    # In lanes: each statement for several iterations, before the next statement.
    LOCKSTEP = 1
    # In any order, since they only meet to accumulate.
    REDUCTION = 2
    INDEPENDENT = 3


def shared_accesses(loop: Loop) -> list[Access]:
    """Those of its body to memory that it writes, and that is not private to an iteration."""
    return accesses(loop.body, loop.summary.writes)


def carried(loop: Loop, *, if_unguarded: bool = False) -> Iterator[tuple[Access, Access]]:
    """The conflicts between an access and one in a later iteration.

    Those that would arise `if_unguarded` matter to whoever takes accesses out of their branches.
    """
    return _carried_among(loop, if_unguarded)(shared_accesses(loop))


def _carried_among(
    loop: Loop, if_unguarded: bool
) -> Callable[[list[Access]], Iterator[tuple[Access, Access]]]:
    runs, known = (
        Instances(loop.summary.defines, {loop.counter: LATER}),
        {} if if_unguarded else colours(loop),
    )
    return lambda shared: (
        (a, b)
        for a, b in runs.conflicts(shared, shared)
        if not (a.buffer == b.buffer and differ(known.get(a.statement), known.get(b.statement)))
    )


def _telling(loop: Loop) -> Iterator[tuple[Access, Access]]:
    """The carried conflicts. Where a storage is only accumulated into, one of them stands for all."""
    groups: defaultdict[Storage, list[Access]] = defaultdict(list)
    for access in shared_accesses(loop):
        groups[access.buffer.storage].append(access)
    among = _carried_among(loop, False)
    for group in groups.values():
        yield from itertools.islice(among(group), 1 if all(map(group[0].commutes_with, group)) else None)


_freedoms: WeakKeyDictionary[Loop, Freedom] = WeakKeyDictionary()


def freedom(loop: Loop) -> Freedom:
    """How freely its iterations may run, as far as memory goes. Effects are the caller's concern."""
    if loop not in _freedoms:
        found = Freedom.SEQUENTIAL if loop.proceed else Freedom.INDEPENDENT
        for first, second in _telling(loop) if found else ():
            shares_loop = first.counters[:1] == second.counters[:1] != ()
            if first.commutes_with(second):
                found = min(found, Freedom.REDUCTION)
            elif first.position <= second.position and not shares_loop:
                found = Freedom.LOCKSTEP
            else:
                found = Freedom.SEQUENTIAL
                break
        _freedoms[loop] = found
    return _freedoms[loop]


def can_interchange(outer: Loop, inner: Loop, skew: int = 0, *, is_backward: bool = False) -> bool:
    """Whether nothing in `inner` conflicts with a later outer iteration and an earlier inner one.

    The inner iterations are numbered from `skew` times the outer counter, and may be going to run backward.
    """
    shared, crossings = accesses(inner.body, outer.summary.writes), []
    for counter, position in _skewed(outer, inner, skew) if skew else [(outer.counter, inner.counter)]:
        values = {outer.counter: counter.index, inner.counter: position.index - counter.index * skew}
        own = [x.substitute(values) for x in shared]
        directions = {counter: LATER, position: LATER if is_backward else EARLIER}
        pairs = Instances({counter, position, *outer.summary.defines}, directions).conflicts(own, own)
        crossings.append({(a.position, b.position) for a, b in pairs if not a.commutes_with(b)})
    return not set.intersection(*crossings)


def _skewed(outer: Loop, inner: Loop, skew: int) -> Iterator[tuple[Var, Var]]:
    """The outer counter and the inner position, twice: only the newer of two variables has their bound."""
    start = outer.counter.index * skew
    yield outer.counter, Var(lower=(start,), upper=(start + inner.count - 1,))
    position, last = Var(), outer.count - 1
    lower, upper = ((ZERO,), (position.index, last)) if skew > 0 else ((-position.index, ZERO), (last,))
    yield Var(lower=lower, upper=upper), position


def may_precede(first: Access, second: Access, inside: Set[Var]) -> bool:
    """Whether, in one run of a block that defines `inside`, `first` can touch an element before `second`."""
    varying, plain = set(inside), second._replace(counters=())
    for counter, other in zip(first.counters, second.counters, strict=False):
        if counter is not other:
            break
        if Instances(varying, {counter: LATER}).may_meet(first, plain):
            return True
        varying.remove(counter)
    return first.position < second.position and Instances(varying).may_meet(first, plain)

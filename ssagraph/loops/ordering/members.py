"""Whether the members that some time loops step together keep to themselves, so that each can run alone."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ssagraph.analysis.nests.structure import is_reorderable
from ssagraph.ir.nests import (
    Allocate,
    Block,
    Buffer,
    Compute,
    If,
    Index,
    Load,
    Loop,
    Statement,
    Storage,
    Store,
    Swap,
    Var,
    summarise,
    walk,
)
from ssagraph.loops.costs import price, trips
from ssagraph.loops.machine import Machine

# How the members use a storage: each its own part along an axis, all for one kind of total, or otherwise.
_Role = tuple[Buffer, int] | str | None


def is_brief(loop: Loop, machine: Machine) -> bool:
    return not loop.proceed and 0 < (loop.count.constant or 0) <= machine.short_loop


class Members:
    """What a run of statements does. All that is outside the members' loops is repeated for each member."""

    def __init__(self, count: Index, machine: Machine) -> None:
        self.count, self.machine = count, machine
        self.roles: defaultdict[Storage, set[_Role]] = defaultdict(set)
        self.written: set[Storage] = set()
        self.allocated: set[Storage] = set()
        # What is written outside the members' loops, as a clock is. Each member needs a copy.
        self.common: set[Storage] = set()
        # The arrays of which each step of time has another row.
        self.streamed: set[Storage] = set()
        # The values of sums over all members. Each member's share will do, if they only go into other sums.
        self.shares: set[Var] = set()
        # For each array that is written part by part, the members' axis.
        self.parts: dict[Storage, tuple[Buffer, int]] = {}
        self.members: set[Loop] = set()
        self.member_price = self.repeated_price = 0

    def _is_member(self, loop: Loop) -> bool:
        inner = (x for x in walk(loop.body) if isinstance(x, Loop) and trips(x) >= self.machine.long_loop)
        return loop.count == self.count and is_reorderable(loop) and not any(map(is_reorderable, inner))

    def _members_in(self, statement: Statement) -> list[Loop]:
        if isinstance(statement, Loop) and self._is_member(statement):
            return [statement]
        return [loop for block in statement.blocks for x in block for loop in self._members_in(x)]

    def admit(self, statement: Loop) -> bool:
        """Take in one more statement. False if the members would then interact."""
        members = self._members_in(statement)
        written = summarise(members).writes
        if not members or not self._visit((statement,), set(), written):
            return False
        swaps = (x for x in walk([statement]) if isinstance(x, Swap))
        self.written |= written | summarise(swaps).writes
        for storage in self.written:
            role, *others = self.roles[storage] or {None}
            if role is None or others:
                return False
            if isinstance(role, tuple):
                self.parts[storage] = role
        return all(map(self._fits, walk([statement])))

    def _visit(self, block: Block, times: set[Var], written: set[Storage]) -> bool:
        """`times` are the counters of the long loops around the block. The members' loops write `written`."""
        for x in block:
            is_share = not self.shares.isdisjoint(x.summary.uses)
            match x:
                case Loop() if self._is_member(x):
                    if is_share:
                        return False
                    self._note_member(x, times)
                case Loop(counter, count, body, None) if self.shares.isdisjoint(count.variables):
                    if not self._visit(
                        body, times if is_brief(x, self.machine) else times | {counter}, written
                    ):
                        return False
                case If(_, then, otherwise):
                    if not self._visit(then + otherwise, times, written):
                        return False
                case Store(buffer, _, value) if value in self.shares and x.reduction == "add":
                    if buffer.storage in self.allocated:
                        return False
                    self.roles[buffer.storage].add("add")
                    self.written.add(buffer.storage)
                case Compute(result, "add" | "negative", terms) if all(y in self.shares for y in terms):
                    self.shares.add(result)
                case _ if is_share:
                    return False
                case Compute():
                    self.repeated_price += price(x) - 1
                case Allocate(buffer):
                    self.allocated.add(buffer.storage)
                case Load(result, buffer) if buffer.storage in self.allocated & written:
                    self.roles[buffer.storage].add("add" if buffer.dtype.kind in "fc" else None)
                    self.shares.add(result)
                case Store(buffer, _, value, None) if buffer.storage in self.allocated & written:
                    self.roles[buffer.storage].add(
                        "add" if isinstance(value, np.generic) and value == 0 else None
                    )
                case Load(_, buffer) | Store(buffer):
                    self.roles[buffer.storage].add(None)
                    self.common |= x.summary.writes
                case Swap():
                    pass
                case _:
                    return False
        return True

    def _note_member(self, loop: Loop, times: set[Var]) -> None:
        self.members.add(loop)
        times = times | {
            x.counter for x in walk(loop.body) if isinstance(x, Loop) and not is_brief(x, self.machine)
        }
        for x in walk(loop.body):
            self.member_price += price(x)
            if isinstance(x, (Load, Store)) and x.buffer.storage in loop.summary.touches:
                role: _Role = x.reduction if isinstance(x, Store) else None
                # An array that is reshaped in the loop may have other rows in each step.
                if loop.counter.index in x.subscripts and not x.buffer.storage.may_be_smaller:
                    role = x.buffer, (axis := x.subscripts.index(loop.counter.index))
                    if any(not times.isdisjoint(y.variables) for y in x.subscripts[:axis]):
                        self.streamed.add(x.buffer.storage)
                self.roles[x.buffer.storage].add(role)

    def _fits(self, statement: Statement) -> bool:
        """Whether an allocation or a swap can be cut down to one member's part."""
        match statement:
            case Allocate(buffer) if buffer.storage in self.parts:
                return buffer == self.parts[buffer.storage][0]
            case Swap(first, second):
                if not self.parts.keys() >= {first.storage, second.storage}:
                    return False
                (buffer, axis), other = self.parts[first.storage], self.parts[second.storage]
                is_small = 0 < (buffer.without_axis(axis).size.constant or 0) <= self.machine.stack_elements
                is_alike = other == (buffer._replace(storage=second.storage), axis)
                return is_small and is_alike and buffer.shape[axis] == self.count
        return True

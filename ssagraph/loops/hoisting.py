"""Hoists a loop over members that do not interact out of the time loops that step them all together.

tape: f64[steps, n]                            for i < n:
for t < steps:                                     tape: f64[steps]
    for i < n: tape[t, i] = ...          ->        for t < steps: tape[t] = ...
for t < steps:                                     for t < steps: ... = tape[steps - 1 - t]
    for i < n: ... = tape[steps - 1 - t, i]

A member's state then stays in registers and its tape in the cache, and threads never wait for each other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ssagraph.ir.nests import (
    Allocate,
    Block,
    Buffer,
    Compute,
    If,
    Index,
    Load,
    Loop,
    Order,
    Statement,
    Storage,
    Store,
    Swap,
    Var,
    summarise,
    walk,
)

from .builder import Place
from .cloning import Cloner
from .costs import is_short, price, trips
from .fusion import must_precede
from .interchange import is_free
from .machine import Machine

# How the members use a storage: each its own part along an axis, all for one kind of total, or otherwise.
_Role = tuple[Buffer, int] | str | None
# With fewer members the vectors would not be filled.
_FEWEST = 32
# How many statements are looked at for another time loop.
_REACH = 64


def hoist_members(block: Block, machine: Machine) -> Block:
    statements, position = list(block), 0
    while position < len(statements):
        statement = statements[position]
        count = _member_count(statement, machine)
        if count and (hoisted := _hoisted(statements[:position], statements[position:], count, machine)):
            statements, position = hoisted
        else:
            statements[position] = statement.map_blocks(lambda nested: hoist_members(nested, machine))
        position += 1
    return tuple(statements)


def _member_count(statement: Statement, machine: Machine) -> Index | None:
    """If it is a time loop, the count of the longest loop that it holds."""
    if not isinstance(statement, Loop) or statement.proceed or is_short(statement, machine):
        return None
    longest = max((x for x in walk(statement.body) if isinstance(x, Loop)), key=trips, default=None)
    if longest is None or not longest.count.variables.isdisjoint(statement.summary.defines):
        return None
    return longest.count if machine.accepts(trips(longest) >= _FEWEST and not is_free(statement)) else None


def _hoisted(
    done: list[Statement], rest: list[Statement], count: Index, machine: Machine
) -> tuple[list[Statement], int] | None:
    """The whole block, and the place of the new loop. What cannot join that goes before or after it."""
    before, run, after, found = list(done), list[Loop](), list[Statement](), None
    for position, statement in enumerate(rest[:_REACH]):
        summary = statement.summary
        if summary.has_effect or not summary.kinds <= {Allocate, Compute, If, Load, Loop, Store, Swap}:
            break
        if any(must_precede(x.summary, summary) for x in after):
            after.append(statement)
        elif run and not any(must_precede(x.summary, summary) for x in run):
            before.append(statement)
        elif isinstance(statement, Loop) and all(
            map((uses := _Uses(count, machine)).admit, [*run, statement])
        ):
            run.append(statement)
            if not uses.is_member(statement) and not is_short(statement, machine):
                found = list(before), list(run), after + rest[position + 1 :], uses
        elif run:
            after.append(statement)
        else:
            break
    if found is None:
        return None
    before, run, after, uses = found
    outside = summarise(after).touches.union(
        *(x.summary.touches for x in before if not isinstance(x, Allocate))
    )
    unseen = [buffer for buffer, _ in uses.parts.values() if buffer.storage not in outside]
    own = [x for x in before if isinstance(x, Allocate) and x.buffer in unseen]
    private = uses.allocated | {x.buffer.storage for x in own}
    tapes = len(uses.streamed & private)
    is_better = tapes >= max(len(uses.streamed - private), 1) or (uses.loops > len(run) and not uses.streamed)
    if not machine.accepts(is_better and uses.repeated_price <= uses.member_price):
        return None
    cloner = _Member(uses, {x: axis for x, (_, axis) in uses.parts.items() if x in private})
    with cloner.loop(count) as cloner.member:
        cloner.clone((*own, *run))
    before = [x for x in before if x not in own] + list(cloner.finish())
    return before + after, len(before) - 1


class _Uses:
    """What a run of statements does. All that is outside the members' loops is repeated for each member."""

    def __init__(self, count: Index, machine: Machine) -> None:
        self.count, self.machine = count, machine
        self.roles: defaultdict[Storage, set[_Role]] = defaultdict(set)
        self.written: set[Storage] = set()
        self.allocated: set[Storage] = set()
        # The arrays of which each step of time has another row.
        self.streamed: set[Storage] = set()
        # The values of sums over all members. Each member's share will do, if they only go into other sums.
        self.shares: set[Var] = set()
        # For each array that is written part by part, the members' axis.
        self.parts: dict[Storage, tuple[Buffer, int]] = {}
        self.loops = self.member_price = self.repeated_price = 0

    def is_member(self, loop: Loop) -> bool:
        is_leaf = all(is_short(x, self.machine) for x in loop.body if x.blocks)
        return loop.count == self.count and is_leaf and is_free(loop)

    def admit(self, statement: Loop) -> bool:
        """Take in one more statement. False if the members would then interact."""
        members = [x for x in walk([statement]) if isinstance(x, Loop) and self.is_member(x)]
        written = summarise(members).writes
        if not members or not self._visit((statement,), set(), written):
            return False
        self.written |= statement.summary.writes | written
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
                case Loop() if self.is_member(x) and not is_share:
                    self._note_member(x, times)
                case Loop(counter, count, body, None) if self.shares.isdisjoint(count.variables):
                    is_long = count.constant is None or count.offset > self.machine.short_loop
                    if not self._visit(body, times | {counter} if is_long else times, written):
                        return False
                case If(_, then, otherwise):
                    if not self._visit(then + otherwise, times, written):
                        return False
                case Store(buffer, _, value, "add", order) if (
                    value in self.shares and order is not Order.KEPT
                ):
                    if buffer.storage in self.allocated:
                        return False
                    self.roles[buffer.storage].add("add")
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
                case Swap():
                    pass
                case _:
                    return False
        return True

    def _note_member(self, loop: Loop, times: set[Var]) -> None:
        self.loops += 1
        for x in walk(loop.body):
            self.member_price += price(x)
            if isinstance(x, (Load, Store)) and x.buffer.storage in loop.summary.touches:
                role: _Role = x.combine if isinstance(x, Store) and x.order is not Order.KEPT else None
                if loop.counter.index in x.subscripts:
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
                is_small = 0 < (_without(buffer, axis).size.constant or 0) <= self.machine.stack_elements
                is_alike = other == (buffer._replace(storage=second.storage), axis)
                return is_small and is_alike and buffer.shape[axis] == self.count
        return True


def _without(buffer: Buffer, axis: int) -> Buffer:
    return buffer._replace(shape=buffer.shape[:axis] + buffer.shape[axis + 1 :])


class _Member(Cloner):
    """Emits one member's part of a run. The `private` storages lose their members' axis."""

    def __init__(self, uses: _Uses, private: Mapping[Storage, int]) -> None:
        super().__init__()
        self._uses, self._private, self.member = uses, private, Index.of(0)

    def buffer(self, old: Buffer) -> Buffer:
        return super().buffer(
            _without(old, self._private[old.storage]) if old.storage in self._private else old
        )

    def place(self, buffer: Buffer, subscripts: tuple[Index, ...]) -> Place:
        axis = self._private.get(buffer.storage, len(subscripts))
        return super().place(buffer, subscripts[:axis] + subscripts[axis + 1 :])

    def statement(self, old: Statement) -> None:
        match old:
            case Loop() if self._uses.is_member(old):
                self.values[old.counter] = self.member
                self.clone(old.body)
            case Loop(counter, count) if (
                0 < (count.constant or 0) <= self._uses.machine.short_loop and not old.proceed
            ):
                for step in range(count.offset):
                    self.values[counter] = Index.of(step)
                    self.clone(old.body)
            case Swap():
                (first, axis), (second, _) = (self._uses.parts[x.storage] for x in (old.first, old.second))
                for steps in np.ndindex(*(n.offset for n in _without(first, axis).shape)):
                    row = tuple(map(Index.of, steps))
                    a, b = (self.place(x, (*row[:axis], self.member, *row[axis:])) for x in (first, second))
                    values = self.load(*a), self.load(*b)
                    self.store(*a, values[1])
                    self.store(*b, values[0])
            case Store(value=value) if value in self._uses.shares:
                super().statement(replace(old, order=Order.PAIRWISE))
            case _:
                super().statement(old)

"""Hoists a loop over members that do not interact out of the time loops that step them all together.

tape: f64[steps, n]                            for i < n:
for t < steps:                                     tape: f64[steps]
    for i < n: tape[t, i] = ...          ->        for t < steps: tape[t] = ...
for t < steps:                                     for t < steps: ... = tape[steps - 1 - t]
    for i < n: ... = tape[steps - 1 - t, i]

A member's state then stays in registers and its tape in the cache, and threads never wait for each other.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ssagraph.analysis.nests.structure import is_reorderable, must_precede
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
    summarise,
    walk,
)
from ssagraph.loops.building.builder import Place
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import trips
from ssagraph.loops.machine import Machine

from .members import Members, is_brief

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


def _is_time_loop(statement: Statement, machine: Machine) -> bool:
    return isinstance(statement, Loop) and not is_brief(statement, machine) and not is_reorderable(statement)


def _member_count(statement: Statement, machine: Machine) -> Index | None:
    """If it is a time loop, the count of the longest loop that it holds."""
    inner = [x for x in walk([statement]) if isinstance(x, Loop)][1:] if isinstance(statement, Loop) else []
    longest = max(inner, key=trips, default=None)
    if longest is None or not longest.count.variables.isdisjoint(statement.summary.defines):
        return None
    return (
        longest.count
        if machine.accepts(trips(longest) >= 2 * machine.long_loop and _is_time_loop(statement, machine))
        else None
    )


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
            map((uses := Members(count, machine)).admit, [*run, statement])
        ):
            run.append(statement)
            if any(_is_time_loop(x, machine) for x in walk([statement])):
                found = list(before), list(run), after + rest[position + 1 :], uses
        elif run:
            after.append(statement)
        else:
            break
    if found is None:
        return None
    before, run, after, uses = found
    later = summarise(after).touches
    local = {x.buffer.storage: x for x in before if isinstance(x, Allocate) and x.buffer.storage not in later}
    earlier = summarise(x for x in before if not isinstance(x, Allocate)).touches
    clocks = [x for storage, x in local.items() if storage in uses.common and not x.buffer.shape]
    whole = {buffer for buffer, _ in uses.parts.values()}
    own = [
        x
        for storage, x in local.items()
        if storage not in earlier and (x.buffer in whole or storage in uses.common) and x not in clocks
    ]
    private = uses.allocated | {x.buffer.storage for x in own + clocks}
    tapes = len(uses.streamed & private)
    is_better = 2 * tapes >= len(uses.streamed - private) if uses.streamed else len(uses.members) > len(run)
    if not (
        uses.common <= private and machine.accepts(is_better and uses.repeated_price <= uses.member_price)
    ):
        return None
    cloner = _OneMember(uses, {x: axis for x, (_, axis) in uses.parts.items() if x in private})
    with cloner.loop(count) as cloner.member:
        for clock in clocks:
            start = cloner.load(clock.buffer)
            cloner.statement(clock)
            cloner.store(cloner.buffer(clock.buffer), (), start)
        cloner.clone((*own, *run))
    before = [x for x in before if x not in own] + list(cloner.finish())
    return before + after, len(before) - 1


class _OneMember(Cloner):
    """Emits one member's part of a run. The `private` storages lose their members' axis."""

    def __init__(self, uses: Members, private: Mapping[Storage, int]) -> None:
        super().__init__()
        self._uses, self._private, self.member = uses, private, Index.of(0)

    def buffer(self, old: Buffer) -> Buffer:
        return super().buffer(
            old.without_axis(self._private[old.storage]) if old.storage in self._private else old
        )

    def place(self, buffer: Buffer, subscripts: tuple[Index, ...]) -> Place:
        axis = self._private.get(buffer.storage, len(subscripts))
        return super().place(buffer, subscripts[:axis] + subscripts[axis + 1 :])

    def statement(self, old: Statement) -> None:
        match old:
            case Loop() if old in self._uses.members:
                self.values[old.counter] = self.member
                self.clone(old.body)
            case Loop(counter, count) if is_brief(old, self._uses.machine):
                for step in range(count.offset):
                    self.values[counter] = Index.of(step)
                    self.clone(old.body)
            case Swap():
                (first, axis), (second, _) = (self._uses.parts[x.storage] for x in (old.first, old.second))
                for steps in np.ndindex(*(n.offset for n in first.without_axis(axis).shape)):
                    row = tuple(map(Index.of, steps))
                    a, b = (self.place(x, (*row[:axis], self.member, *row[axis:])) for x in (first, second))
                    values = self.load(*a), self.load(*b)
                    self.store(*a, values[1])
                    self.store(*b, values[0])
            case Store(value=value) if value in self._uses.shares:
                super().statement(replace(old, order=Order.PAIRWISE))
            case _:
                super().statement(old)

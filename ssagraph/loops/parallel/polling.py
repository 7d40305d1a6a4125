"""Lets a signal stop a long run: counts the work that is done, outside the loops that are hottest.

for i < n:                     for strip < n / 8192:
    x[] = sin(x[])       ->        for i < 8192: x[] = sin(x[])
                                   poll 204800
"""

from __future__ import annotations

from dataclasses import replace

from ssagraph.analysis.nests.bounds import highest
from ssagraph.ir.nests import Block, Call, If, Index, Load, Loop, Poll, Statement, Store
from ssagraph.loops.building.builder import Builder
from ssagraph.loops.building.strips import strip_mine
from ssagraph.loops.costs import price
from ssagraph.loops.machine import Machine

# An iteration of more work than this does not notice a poll.
_LIGHT = 256


def add_polls(block: Block, machine: Machine) -> Block:
    return _visit(block, machine)[0]


def _visit(block: Block, machine: Machine) -> tuple[Block, int]:
    """The block with its polls, and the most work that those leave uncounted."""
    result, uncounted = list[Statement](), 0
    for statement in block:
        parts: Block = (statement,)
        if isinstance(statement, Loop):
            parts, amount = _loop(statement, machine)
        elif isinstance(statement, If):
            (then, first), (otherwise, second) = (
                _visit(statement.then, machine),
                _visit(statement.otherwise, machine),
            )
            parts, amount = (If(statement.condition, then, otherwise),), Index.of(1 + max(first, second))
        else:
            amount = statement.work if isinstance(statement, Call) else Index.of(price(statement))
        result += parts
        if (most := highest(amount)) <= machine.brief_work:
            uncounted += max(int(most), 0)
        else:
            builder = Builder()
            builder.emit(Poll(builder.integer("maximum", amount, _LIGHT)))
            result += builder.finish()
    return tuple(result), uncounted


def _loop(loop: Loop, machine: Machine) -> tuple[Block, Index]:
    body, each = _visit(loop.body, machine)
    loop, each = replace(loop, body=body), each + 1
    if any(isinstance(statement, Poll) for statement in body) and each <= _LIGHT:
        return (loop,), Index.of(1)
    has_long_loop = any(isinstance(x, Loop) and Poll in x.summary.kinds for x in body)
    is_light = each <= _LIGHT and not (loop.is_parallel or has_long_loop)
    if highest(loop.count) * each <= machine.brief_work or (is_light and _is_one_pass(loop)):
        return (loop,), loop.count * each
    if is_light and not loop.proceed:
        length = max(machine.brief_work // _LIGHT // 64, 1) * 64
        return strip_mine(
            loop, length, lambda builder: builder.emit(Poll(Index.of(length * each)))
        ), Index.of(1)
    return (replace(loop, body=(*body, Poll(Index.of(each * loop.lanes)))),), Index.of(1)


def _is_one_pass(loop: Loop) -> bool:
    """Whether it walks through an array, whose size then bounds its iterations."""
    accesses = (x for x in loop.body if isinstance(x, (Load, Store)))
    return any(subscript.slope(loop.counter).constant for x in accesses for subscript in x.subscripts)

"""Chooses the loops that run in the lanes of vectors: at most one on the way to any statement.

for i < n:                           for i < n in 8 lanes:
    for t < steps:             ->        for t < steps:
        x[i] = f(x[i])                       x[i] = f(x[i])

Any loop will do whose iterations can go in lockstep, whatever branches and loops are inside. So a recurrence
runs across the points of an outer loop.
"""

from __future__ import annotations

import math
from dataclasses import replace

from ssagraph.analysis.nests.dependence import Freedom, carried, freedom
from ssagraph.analysis.nests.lanes import LONGEST_GAP, MOST_LANES, Varying
from ssagraph.analysis.nests.structure import can_restructure
from ssagraph.ir.nests import Allocate, Block, Call, Compute, If, Load, Loop, Statement, Store, Var, walk
from ssagraph.loops.building.arithmetic import PIECEWISE
from ssagraph.loops.costs import is_short, price, trips
from ssagraph.loops.machine import Machine
from ssagraph.loops.ordering.splitting import interior_body
from ssagraph.loops.storage.promotion import in_cells
from ssagraph.ops.definition import DIVISION

# In simple operations: to start a loop, to guess a branch wrong now and then, and to add up a vector's lanes.
_START, _BRANCH, _ACROSS = 4, 6, 12
# A recurrence waits for each result, unless several vectors take turns.
_LATENCY = 3
# The prices of bodies that leave registers to spare, that are compiled only once, and that fill them all.
_LIGHT, _HEAVY, _HUGE = 24, 80, 400
# Vectors that are put together lane by lane make for long code.
_MOST_GATHERS = 16


def vectorise(block: Block, machine: Machine) -> Block:
    return _best(block, machine)[0]


def _best(block: Block, machine: Machine) -> tuple[Block, float]:
    """The block with its best loops in lanes, and what it then costs."""
    result, total = [], 0.0
    for statement in block:
        if isinstance(statement, Loop):
            statement, cost = _best_loop(statement, machine)
        elif isinstance(statement, If):
            (then, first), (otherwise, second) = (
                _best(statement.then, machine),
                _best(statement.otherwise, machine),
            )
            statement, cost = If(statement.condition, then, otherwise), _BRANCH + (first + second) / 2
        else:
            cost = price(statement)
        result.append(statement)
        total += cost
    return tuple(result), total


def _best_loop(loop: Loop, machine: Machine) -> tuple[Loop, float]:
    body, cost = _best(loop.body, machine)
    is_leaf, is_brief = _is_leaf(loop, machine), is_short(loop, machine)
    if is_leaf and not is_brief and freedom(loop) is not Freedom.INDEPENDENT:
        cost *= _LATENCY if freedom(loop) is Freedom.SEQUENTIAL else 1.5
    plain = replace(loop, body=body), _START + trips(loop) * (cost + 1)
    if is_brief or not can_restructure(loop):
        return plain
    lanes, simplified = _lanes(loop, machine), interior_body(loop, machine) if _is_piecewise(loop) else None
    usual = replace(loop, body=simplified or loop.body)
    estimate = _Estimate(usual, lanes, machine)
    cost = 2 * _START + _ACROSS * len(estimate.totals) + math.ceil(trips(loop) / lanes) * (estimate.cost + 1)
    if not machine.accepts(cost * (1 if is_leaf else 1.2) < plain[1]) or freedom(loop) < Freedom.LOCKSTEP:
        return plain
    varying = Varying(loop)
    if any(isinstance(x, Allocate) and any(map(varying.holds, x.buffer.shape)) for x in walk(loop.body)):
        return plain

    size = sum(map(price, walk(usual.body)))
    interleave = _interleave(loop, lanes, size, estimate, machine)
    if machine.accepts(size > _HEAVY and not simplified):
        # A second body would double the compile time, and beside so much arithmetic a test is free.
        lanes, interleave = lanes * interleave, 0
    conflicts = carried(loop, if_unguarded=True)
    own = loop.summary.writes - {first.buffer.storage for first, _ in conflicts} if simplified else set()
    return replace(
        loop, body=in_cells(loop.body, own, is_repeated=False), lanes=lanes, interleave=interleave
    ), cost


def _interleave(loop: Loop, lanes: int, size: int, estimate: _Estimate, machine: Machine) -> int:
    """How many vectors take turns. The processor overlaps iterations, unless they wait for each other."""
    is_leaf = _is_leaf(loop, machine)
    if size > 2 * _HUGE or (is_leaf and (size > _HUGE or (estimate.gathers and not estimate.scatters))):
        wanted = 1
    elif is_leaf:
        wanted = 4 if size <= _LIGHT and estimate.totals and not estimate.gathers else 2
    elif estimate.diverges or size > _HUGE or estimate.live > machine.registers // 2:
        wanted = 2
    else:
        repeated = sum(map(price, walk(x for x in loop.body if isinstance(x, Loop))))
        is_light = repeated <= _LIGHT and size <= _HEAVY
        wanted = machine.registers // 4 if is_light and estimate.waits and trips(loop) >= 32 * lanes else 4
    while wanted > 1 and (wanted * estimate.gathers > _MOST_GATHERS or wanted * lanes > MOST_LANES):
        wanted //= 2
    private = sum(x.buffer.size.typical for x in walk(loop.body) if isinstance(x, Allocate))
    while wanted > 1 and not machine.accepts(
        2 * wanted * lanes <= trips(loop) and not wanted * lanes * private > machine.largest_private
    ):
        wanted //= 2
    return wanted


def _is_leaf(loop: Loop, machine: Machine) -> bool:
    return all(is_short(x, machine) for x in loop.body if x.blocks)


def _is_piecewise(loop: Loop) -> bool:
    return If in loop.summary.kinds or any(
        var.definition and var.definition.op in PIECEWISE and var.dtype.kind == "i"
        for var in loop.summary.defines
    )


def _lanes(loop: Loop, machine: Machine) -> int:
    """As many as a register holds of its widest numbers, unless the loop is shorter."""
    dtypes = {var.dtype for var in loop.summary.defines if not var.is_counter}
    dtypes |= {x.buffer.dtype for x in walk(loop.body) if isinstance(x, Store)}
    widths = [x.itemsize // (2 if x.kind == "c" else 1) for x in dtypes if x.kind in "fc"]
    lanes = max(machine.vector_bytes // max(4, *(widths or [x.itemsize for x in dtypes]), 4), 2)
    while lanes > 2 and loop.count.constant and lanes >= 2 * loop.count.offset:
        lanes //= 2
    return lanes


class _Estimate:
    """The cost of one vector of iterations."""

    def __init__(self, loop: Loop, lanes: int, machine: Machine) -> None:
        self._varying, self._lanes, self._machine = Varying(loop), lanes, machine
        self.totals, self.gathers = self._varying.totals, 0
        # Whether a loop inside is a recurrence, and whether one runs longer in some lanes than in others.
        self.waits = self.diverges = False
        # Whether it stores where the data say. Later loads then wait until the address is known.
        self.scatters = False
        # The most vectors that one block needs at a time.
        self.live = 0
        self.cost = self._block(loop.body)

    def _block(self, block: Block) -> float:
        live: set[Var] = set()
        for statement in reversed(block):
            live = (live - statement.summary.defines) | (statement.summary.uses & self._varying.variables)
            self.live = max(self.live, len(live))
        return sum(map(self._statement, block))

    def _statement(self, statement: Statement) -> float:
        varying = self._varying
        match statement:
            case Loop(count=count, body=body):
                is_inner = _is_leaf(statement, self._machine) and not is_short(statement, self._machine)
                waits = is_inner and freedom(statement) is Freedom.SEQUENTIAL
                diverges = bool(statement.proceed) or varying.holds(count)
                self.waits, self.diverges = self.waits or waits, self.diverges or diverges
                factor = (1.5 if waits else 1) * (2 if diverges else 1)
                return _START + trips(statement) * (self._block(body) + 1) * factor
            case If(condition, then, otherwise):
                return (2 + self._block(then + otherwise)) * (1 if varying.holds(condition) else 0.5)
            case Load() | Store():
                return self._access(statement)
            case Compute(result) if varying.holds(result):
                return price(statement) * (2.5 if price(statement) == DIVISION else 1.3)
        assert not isinstance(statement, Call)
        return price(statement)

    def _access(self, access: Load | Store) -> float:
        step, is_store = self._varying.stride(access), isinstance(access, Store)
        storage = access.buffer.storage
        if storage in self.totals or self._varying.is_uniform(storage) or (step == 0 and not is_store):
            return 1
        if step == 0 and isinstance(access, Store) and access.reduction:
            return _ACROSS
        if step and abs(step) <= LONGEST_GAP:
            return 1.5 * abs(step) * (2 if is_store and abs(step) > 1 else 1)
        self.gathers += 1
        self.scatters |= is_store and not self._varying.is_affine(access)
        return self._lanes * (2.5 if is_store else 1.5)

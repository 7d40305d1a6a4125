"""Loop-invariant code motion, for the loads that a loop repeats and for what is computed from them.

for k < m:                     v = w[i]
    v = w[i]             ->    for k < m: y[k] = v * a[k]
    y[k] = v * a[k]
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ssagraph.analysis.nests.bounds import is_in_bounds
from ssagraph.analysis.nests.dependence import Instances, accesses
from ssagraph.analysis.nests.structure import is_entered
from ssagraph.ir.nests import Block, Check, Compute, Load, Loop, Statement
from ssagraph.loops.building.walks import innermost_first
from ssagraph.loops.costs import is_short
from ssagraph.loops.machine import Machine


def hoist_loads(block: Block, machine: Machine) -> Block:
    return innermost_first(
        block, lambda loop: _hoisted(loop) if machine.accepts(not is_short(loop, machine)) else None
    )


def _hoisted(loop: Loop) -> Block | None:
    found = list(_invariants(loop))
    return (*found, replace(loop, body=tuple(x for x in loop.body if x not in found))) if found else None


def _invariants(loop: Loop) -> Iterator[Statement]:
    varying, is_sure = set(loop.summary.defines), is_entered(loop)
    private = {x for statement in loop.body for x in statement.summary.writes} - loop.summary.writes
    for statement in loop.body:
        is_sure &= Check not in statement.summary.kinds and not statement.summary.has_effect
        if not isinstance(statement, (Compute, Load)) or not varying.isdisjoint(statement.summary.uses):
            continue
        if isinstance(statement, Load):
            storage = statement.buffer.storage
            if storage in private or not (is_sure or is_in_bounds(statement.buffer, statement.subscripts)):
                continue
            others = accesses(loop.body, {storage}) if storage in loop.summary.writes else []
            if any(Instances(varying).conflicts(accesses([statement]), others)):
                continue
        varying.remove(statement.result)
        yield statement

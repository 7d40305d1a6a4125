"""Chooses the loops that get all of LLVM's optimiser.

A loop in lanes leaves the scheduler as it should run, and a few passes tidy it up. The other passes take
twice as long as all the rest of LLVM. They pay where single elements are loaded and stored, or where an
iteration loads what the one before has stored, and only if that is a fair share of a run.
"""

from __future__ import annotations

from collections import defaultdict

from ssagraph.ir.nests import Block, Load, Loop, Store
from ssagraph.loops.costs import price, trips

# Of the instructions that a run carries out.
_FAIR_SHARE = 1 / 50


def worth_optimising(body: Block) -> set[Loop]:
    executed, delicate = defaultdict[Loop | None, float](float), set[Loop]()

    def visit(block: Block, loop: Loop | None, runs: float, in_lanes: bool) -> None:
        for statement in block:
            if isinstance(statement, Loop):
                steps = max(trips(statement) / statement.lanes, 1)
                visit(statement.blocks[-1], statement, runs * steps, in_lanes or statement.lanes > 1)
                if in_lanes and _carries_elements(statement):
                    delicate.add(statement)
                continue
            executed[loop] += runs * price(statement)
            if loop and not in_lanes and isinstance(statement, (Load, Store)):
                delicate.add(loop)
            for nested in statement.blocks:
                visit(nested, loop, runs, in_lanes)

    visit(body, None, 1, False)
    least = _FAIR_SHARE * sum(executed.values())
    return {loop for loop in delicate if executed[loop] >= least}


def _carries_elements(loop: Loop) -> bool:
    stored = {x.buffer.storage for x in loop.body if isinstance(x, Store) and x.subscripts}
    return any(isinstance(x, Load) and x.buffer.storage in stored for x in loop.body)

"""Spares a loop that swaps arrays the work of keeping their older cells up to date.

In `u, v = v, u` each write is repeated in the cell of the array that it turns out to reach. If one of the
names always holds that array, its final contents are known anyway, and the repeats become dead code.
"""

from __future__ import annotations

from collections.abc import Sequence

from ssagraph.ir import Operand, Value
from ssagraph.ops.control import Branch, LoopOperation, if_
from ssagraph.ops.definition import made_by
from ssagraph.trace.arrays.cells import Cell

# Each branch on the way doubles the paths to look at.
_DEEPEST = 6


def settle(cell: Cell, loop: LoopOperation, places: Sequence[int]) -> None:
    """After `loop`, which carries at `places` the conditions that some name's array is `cell`."""
    params, inits, updates, finals = (
        [row[k] for k in places] for row in (loop.params, loop.inits, loop.updates, loop.finals)
    )
    if not any(cell.read() is final for final in loop.finals):
        return
    options = [
        (link.same, other) for other, link in cell.peers.items() if any(link.same is x for x in finals)
    ]
    if len(options) != len(places) or any(other.type != cell.type for _, other in options):
        return
    if _one_holds(inits, set(), _DEEPEST) and _one_holds(updates, set(params), _DEEPEST):
        contents = options[0][1].read()
        for condition, other in options[1:]:
            contents = Branch(condition).finish([(other.read(), contents)])[0]
        cell.restate(contents)


def _one_holds(conditions: Sequence[Operand], given: set[Value], depth: int) -> bool:
    """Whether one of `conditions` is sure to hold, if one of those `given` does."""
    values = {x for x in conditions if isinstance(x, Value)}
    if any(x is True for x in conditions) or (given and given <= values):
        return True
    branch = made_by(max(values, key=lambda x: x.serial, default=None), if_)
    if branch is None or not depth:
        return False
    arms = (dict(zip(branch.results, arm.results, strict=True)) for arm in branch.regions)
    return all(_one_holds([arm.get(x, x) for x in conditions], given, depth - 1) for arm in arms)

"""Decides which arguments a program writes in the caller's own memory.

    y = set_slice(x, [0], 1.0)      ->    x is donated, so the write happens in place
    return y as the new x

After an error such an argument must hold no other array's data, and no write that NumPy would not have made.
"""

from __future__ import annotations

from collections.abc import Mapping

from ssagraph.analysis.chains import Chains
from ssagraph.analysis.dataflow import dependencies, has_effect, reachable
from ssagraph.ir import Operation, Program, Region
from ssagraph.ops.unwinding import INPUTS, report


def donations(program: Program, written: Mapping[int, int]) -> dict[int, int]:
    """Of the (parameter, result) pairs in `written`, those where nothing but the writes lies in between."""
    if not written:
        return {}
    chains, body = Chains(program.body), program.body
    return {
        param: result
        for param, result in written.items()
        if (chain := chains.of.get(body.params[param])) and chain.last is body.results[result]
        if not _may_fail_unreported(body, param, chains)
    }


def reports_of(region: Region, position: int) -> list[Operation]:
    """Those that say what the argument at this position must hold after a failure."""
    return [
        op for op in region.walk() if op.kind is report and op.attrs == {"of": INPUTS, "number": position}
    ]


def _may_fail_unreported(body: Region, position: int, chains: Chains) -> bool:
    """Whether it may fail after a write in the argument's chain, while the argument has to be as it was.

    That write is to a copy, which is assigned to the argument later.
    """
    chain, is_written = chains.of[body.params[position]], False
    for operation in body.operations:
        is_written = is_written or any(chains.of.get(x) is chain for x in operation.results)
        if is_written:
            alone = Region([], [operation])
            if reports_of(alone, position):
                return False
            if any(inner.kind.may_fail for inner in alone.walk()):
                return True
    return False


def safely_overwritten(program: Program, written: Mapping[int, int]) -> dict[int, int]:
    """The donations, and the pairs whose new value may go into the argument as soon as it is computed.

    The IR does not say when a whole array was assigned, so nothing may fail from then on.
    """
    body, safe = program.body, donations(program, written)
    last_effect = max((time for time, op in enumerate(body.operations) if has_effect(op)), default=-1)
    early = {x for op in body.operations[: last_effect + 1] for x in op.results}
    needs = dependencies(body) if early else {}
    for param, result in written.items():
        type_ = body.params[param].type
        if not any(x in early and x.type == type_ for x in reachable([body.results[result]], needs)):
            safe[param] = result
    return safe

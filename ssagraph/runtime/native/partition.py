"""Shares out the functions of a module, for threads to compile."""

from __future__ import annotations

from operator import attrgetter
from typing import NamedTuple

from ssagraph.codegen import llvm_ir as ir
from ssagraph.codegen.llvm_ir import Effort

# The time that an instruction takes to compile, and the least that is worth a thread.
_PRICES = {Effort.NONE: 0.2, Effort.LEAN: 1, Effort.FULL: 2}
_LEAST_SHARE = 200


class Part(NamedTuple):
    effort: Effort
    functions: list[ir.Function]


def partition(module: ir.Module, threads: int) -> list[Part]:
    """Parts that keep so many threads busy for about as long. The dearest comes first."""
    costs = {function: function.size * _PRICES[function.effort] for function in module.exported}
    share = max(sum(costs.values()) / threads, _LEAST_SHARE)
    totals: list[tuple[float, Part]] = []
    for effort in _PRICES:
        functions = sorted((x for x in costs if x.effort is effort), key=attrgetter("size"), reverse=True)
        count = min(max(round(sum(costs[x] for x in functions) / share + 0.25), 1), threads, len(functions))
        parts, loads = [Part(effort, []) for _ in range(count)], [0.0] * count
        for function in functions:
            lightest = loads.index(min(loads))
            parts[lightest].functions.append(function)
            loads[lightest] += costs[function]
        totals += zip(loads, parts, strict=True)
    return [part for _, part in sorted(totals, key=lambda pair: -pair[0])]

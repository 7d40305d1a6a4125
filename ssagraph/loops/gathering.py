"""Takes apart a nest that adds to several neighbours, so that fusion can line the additions up.

for i < n:                    for i < n: g[i] += v[i]
    g[i] += v[i]        ->    for i < n: g[i + 1] += v[i]
    g[i + 1] += v[i]

The adjoint of a stencil is such a nest. Once each iteration writes one element, they are independent.
"""

from __future__ import annotations

import itertools

from ssagraph.analysis.dependence import shared_accesses
from ssagraph.ir.nests import Block, Loop, Statement

from .costs import is_short
from .distribution import distribute
from .interchange import is_free
from .machine import Machine


def separate_scatters(block: Block, machine: Machine) -> Block:
    result: list[Statement] = []
    for statement in block:
        if (
            isinstance(statement, Loop)
            and machine.accepts(_scatters(statement, machine))
            and is_free(statement)
        ):
            result += _taken_apart(statement, machine)
        else:
            result.append(statement.map_blocks(lambda nested: separate_scatters(nested, machine)))
    return tuple(result)


def _scatters(loop: Loop, machine: Machine) -> bool:
    if is_short(loop, machine):
        return False
    additions = {(x.buffer, x.subscripts) for x in shared_accesses(loop) if x.reduction and x.subscripts}
    for (first, a), (second, b) in itertools.combinations(additions, 2):
        if first == second and not any((x - y).variables for x, y in zip(a, b, strict=True)):
            if any(x != y and loop.counter in x.variables for x, y in zip(a, b, strict=True)):
                return True
    return False


def _taken_apart(statement: Statement, machine: Machine) -> Block:
    if not isinstance(statement, Loop) or is_short(statement, machine):
        return (statement,)
    return distribute(
        statement.map_blocks(lambda body: sum((_taken_apart(x, machine) for x in body), ())), machine
    )

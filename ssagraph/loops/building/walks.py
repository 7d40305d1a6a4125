"""Applies a rewrite to the loops of a block, at any depth."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from ssagraph.ir.nests import Block, Loop, Statement

# Gives what takes the place of a loop, or None to keep it.
Rewrite: TypeAlias = Callable[[Loop], Block | None]


def outermost_first(block: Block, rewrite: Rewrite) -> Block:
    """Rewrite at most one loop on the way to any statement."""
    result: list[Statement] = []
    for statement in block:
        new = rewrite(statement) if isinstance(statement, Loop) else None
        result += [statement.map_blocks(partial(outermost_first, rewrite=rewrite))] if new is None else new
    return tuple(result)


def innermost_first(block: Block, rewrite: Rewrite) -> Block:
    """Rewrite every loop, after those inside it."""
    result: list[Statement] = []
    for old in block:
        statement = old.map_blocks(partial(innermost_first, rewrite=rewrite))
        new = rewrite(statement) if isinstance(statement, Loop) else None
        result += [statement] if new is None else new
    return tuple(result)


def in_last_loop(block: Block, rewrite: Callable[[Loop], Block]) -> Block:
    """Rewrite the loop that ends the body of each statement, as the loop over one strip does."""

    def inward(body: Block) -> Block:
        return (*body[:-1], *rewrite(body[-1])) if isinstance(body[-1], Loop) else body

    return tuple(statement.map_blocks(inward) for statement in block)

"""The passes that make a program ready to run, in order."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ssagraph.ir import Operation, Program, verify

from .buffers import Plan, assign_buffers, donations
from .fusion import fuse
from .gathers import gather_additions
from .rewrite import Rewriter
from .simplify import remove_dead_code


class Target(NamedTuple):
    """What a back end is good at."""

    # Whether a kernel is one loop nest, so that more work per element can pay for fewer passes.
    fuses_loops: bool = False
    # Whether an elementwise operation is worth putting in a kernel.
    can_inline: Callable[[Operation], bool] = lambda _: True


def make_plan(
    program: Program, written: Mapping[int, int], target: Target, *, always_copy: bool = False
) -> Plan:
    """Plan a copy of `program`. `written` maps each parameter that it may overwrite to its final value."""
    body = gather_additions(program.body) if target.fuses_loops else Rewriter().rebuild(program.body)
    planned = Program(program.name, body)
    remove_dead_code(body)
    donated = donations(planned, written)
    fuse(body, target.can_inline)
    plan = assign_buffers(planned, donated, always_copy=always_copy)
    verify(planned)
    return plan

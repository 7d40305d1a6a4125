"""The passes that make a program ready to run, in order."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ssagraph.ir import Operation, Program, verify

from .buffers import Plan, assign_buffers, donations
from .fusion import fuse
from .rewrite import Rewriter
from .simplify import remove_dead_code


def make_plan(
    program: Program,
    written: Mapping[int, int],
    *,
    can_inline: Callable[[Operation], bool] = lambda _: True,
    always_copy: bool = False,
) -> Plan:
    """Plan a copy of `program`. `written` maps each parameter that it may overwrite to its final value."""
    planned = Program(program.name, Rewriter().rebuild(program.body))
    remove_dead_code(planned.body)
    donated = donations(planned, written)
    fuse(planned.body, can_inline)
    plan = assign_buffers(planned, donated, always_copy=always_copy)
    verify(planned)
    return plan

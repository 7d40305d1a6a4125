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


def _gather(plan: Plan, target: Target) -> None:
    body = plan.program.body
    plan.program.body = gather_additions(body) if target.fuses_loops else Rewriter().rebuild(body)


def _donate(plan: Plan, _: Target) -> None:
    plan.donated = donations(plan.program, plan.donated)


# By the names that `ssagraph dump --after` takes. The first makes a new body, which the others may change.
PASSES: dict[str, Callable[[Plan, Target], None]] = {
    "gather": _gather,
    "prune": lambda plan, _: remove_dead_code(plan.program.body),
    "donate": _donate,
    "fuse": lambda plan, target: fuse(plan.program.body, target.can_inline),
    "buffers": lambda plan, _: assign_buffers(plan),
}


def make_plan(
    program: Program,
    written: Mapping[int, int],
    target: Target,
    *,
    always_copy: bool = False,
    observe: Callable[[str, Program], None] = lambda name, program: None,
) -> Plan:
    """Plan a copy of `program`. `written` maps each parameter that it may overwrite to its final value.

    With `always_copy` no buffer is ever taken over. `observe` sees the program after each pass.
    """
    plan = Plan(Program(program.name, program.body), written, always_copy)
    for name, run in PASSES.items():
        run(plan, target)
        observe(name, plan.program)
    verify(plan.program)
    return plan

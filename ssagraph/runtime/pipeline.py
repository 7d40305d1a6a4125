"""The passes that make a program ready to run, in order."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from ssagraph.ir import Operation, Program, Region, verify
from ssagraph.memory.buffers import Plan, assign_buffers
from ssagraph.memory.donations import donations, safely_overwritten
from ssagraph.memory.placement import place_writes
from ssagraph.memory.stores import spare_copies
from ssagraph.memory.write_back import store_writes
from ssagraph.transforms.fusion import fuse
from ssagraph.transforms.hoisting import hoist_invariants
from ssagraph.transforms.lowering import lower
from ssagraph.transforms.postponing import postpone_warnings
from ssagraph.transforms.products import expand_products
from ssagraph.transforms.simplify import remove_dead_code
from ssagraph.transforms.unread_writes import skip_unread_writes
from ssagraph.transforms.unwinding import place_cleanups


class Target(NamedTuple):
    """What a back end is good at."""

    # Whether a kernel is one loop nest, so that more work per element can pay for fewer passes.
    fuses_loops: bool = False
    # Whether an elementwise operation is worth putting in a kernel.
    can_inline: Callable[[Operation], bool] = lambda _: True


Pass: TypeAlias = Callable[[Plan, Target], None]


def _replacing_body(rewrite: Callable[[Region, Target], Region]) -> Pass:
    def run(plan: Plan, target: Target) -> None:
        if (body := rewrite(plan.program.body, target)) is not plan.program.body:
            remove_dead_code(body)
            plan.program.body = body

    return run


def _for_loop_nests(run: Pass) -> Pass:
    return lambda plan, target: run(plan, target) if target.fuses_loops else None


def _postpone(plan: Plan, _: Target) -> None:
    plan.program.body = postpone_warnings(plan.program.body)


def _place(plan: Plan, _: Target) -> None:
    plan.donated = safely_overwritten(plan.program, plan.donated)
    place_writes(plan.program, plan.donated)


def _donate(plan: Plan, _: Target) -> None:
    plan.donated = donations(plan.program, plan.donated)


# By the names that `ssagraph dump --after` takes. The first makes a new body, which the others may change.
PASSES: dict[str, Pass] = {
    "lower": _replacing_body(lambda body, _: lower(body)),
    "unwind": _replacing_body(lambda body, _: place_cleanups(body)),
    "products": _for_loop_nests(_replacing_body(lambda body, _: expand_products(body))),
    "postpone": _for_loop_nests(_postpone),
    "unread": _for_loop_nests(lambda plan, _: skip_unread_writes(plan.program.body)),
    "hoist": _for_loop_nests(lambda plan, _: hoist_invariants(plan.program.body)),
    "stores": _for_loop_nests(lambda plan, _: spare_copies(plan.program.body)),
    "place": _for_loop_nests(_place),
    "donate": _donate,
    "fuse": lambda plan, target: fuse(plan.program.body, target.can_inline),
    "buffers": lambda plan, _: assign_buffers(plan),
    "write_back": lambda plan, target: store_writes(plan, has_masked_stores=target.fuses_loops),
}


def make_plan(
    program: Program,
    written: Mapping[int, int],
    target: Target,
    *,
    always_copy: bool = False,
    checks_in_order: bool = True,
    observe: Callable[[str, Program], None] = lambda name, program: None,
) -> Plan:
    """Plan a copy of `program`. `written` maps each parameter that it may overwrite to its final value.

    With `always_copy` no buffer is ever taken over. Without `checks_in_order` a run need only fail if some
    check does, and no parameter is overwritten before the end. `observe` sees the program after each pass.
    """
    plan = Plan(Program(program.name, program.body), written, always_copy, checks_in_order)
    if not checks_in_order:
        plan.donated = {}
    for name, run in PASSES.items():
        run(plan, target)
        observe(name, plan.program)
    verify(plan.program)
    return plan

"""The passes that make a program ready to run, in order."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from ssagraph.ir import Function, Operation, Program, Region, once_per_function, verify
from ssagraph.memory.buffers import Plan, assign_buffers
from ssagraph.memory.calls import put_updates_first, updated_params
from ssagraph.memory.donations import donations, safely_overwritten
from ssagraph.memory.placement import place_writes
from ssagraph.memory.stores import spare_copies
from ssagraph.memory.write_back import store_writes
from ssagraph.ops.calls import calls_in, redirect
from ssagraph.transforms.carried_ints import resolve_carried_ints
from ssagraph.transforms.fusion import fuse
from ssagraph.transforms.hoisting import hoist_invariants
from ssagraph.transforms.lowering import lower
from ssagraph.transforms.narrowing import narrow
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
    program = plan.program
    plan.donated = updated_params(program.body) if plan.is_function else donations(program, plan.donated)


def _plan_calls(plan: Plan, target: Target) -> None:
    for operation in calls_in(plan.program.body):
        function, own, order = _planned(operation.callee, target, plan.always_copy)
        operation.results = [operation.results[position] for position in order]
        redirect(operation, function, updates=tuple(own.donated))
        plan.callees[function] = own


@once_per_function
def _planned(function: Function, target: Target, always_copy: bool) -> tuple[Function, Plan, tuple[int, ...]]:
    """The function as it will run, its plan, and the old position of each of its results."""
    body = narrow(resolve_carried_ints(function.body)).body if target.fuses_loops else function.body
    plan = Plan(Program(function.name, body), {}, always_copy, is_function=True)
    for run in PASSES.values():
        run(plan, target)
    order = put_updates_first(plan)
    return Function(function.name, plan.program.body), plan, order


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
    "calls": _plan_calls,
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

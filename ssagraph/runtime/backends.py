"""The back ends, by name."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial

from ssagraph.ir import Program
from ssagraph.support import forks

from .bundles import TABLE_ROW_BYTES, Tables, bundled
from .executable import Executable
from .interpreter import Interpreter
from .pipeline import Target, make_plan
from .speculation import speculative


def native_target() -> Target:
    # The interpreter does without LLVM, which takes long to load.
    from ssagraph.codegen.statements import can_inline

    return Target(fuses_loops=True, can_inline=can_inline)


def _native(program: Program, written: Mapping[int, int], tables: Tables) -> Executable:
    with forks.postponed():
        return speculative(program, written, partial(_native_version, tables))


def _native_version(
    tables: Tables, program: Program, written: Mapping[int, int], *, checks_in_order: bool
) -> Executable:
    from .native.executable import NativeExecutable

    # The disk cache tells the two orders apart by the errors that the checks raise.
    plan = partial(make_plan, program, written, native_target(), checks_in_order=checks_in_order)
    return NativeExecutable(program, written, plan, tables)


def _interpreter(program: Program, written: Mapping[int, int], _: Tables) -> Executable:
    with forks.postponed():
        return Interpreter(make_plan(program, written, Target()))


BACKENDS: dict[str, Callable[[Program, Mapping[int, int]], Executable]] = {
    "native": partial(bundled, _native, TABLE_ROW_BYTES),
    "interpreter": partial(bundled, _interpreter, 0),
}


def load_backend(name: str) -> None:
    """Import ahead what the back end's first program would have to wait for."""
    if name == "native":
        forks.import_module(f"{__package__}.native.executable")


def backend_name(chosen: str | None) -> str:
    """The back end to use: the chosen one, or else the environment's default."""
    name = (os.environ.get("SSAGRAPH_BACKEND") or "native") if chosen is None else chosen
    if name not in BACKENDS:
        origin = " in SSAGRAPH_BACKEND" if chosen is None else ""
        raise ValueError(f"unknown backend {name!r}{origin}: choose from {', '.join(map(repr, BACKENDS))}")
    return name

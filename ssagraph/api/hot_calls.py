"""The fast path of a repeated call: one generated function for its guards, its run and its result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.runtime.script import Script
from ssagraph.trace.boundary.makers import Container, Fixed, Maker, Once, Picked
from ssagraph.trace.tracer import Invocation
from ssagraph.trace.values.parts import rebuild

from .specialisation import Specialisation

# What such a function gives for a call that it does not serve. It has then done nothing.
DECLINED = object()


def hot_call(specialisation: Specialisation, reads: list[object]) -> Callable[[Invocation], Any]:
    """A function for calls like the one that the guards gave `reads` for."""
    script, guards = Script(), specialisation.traced.guards
    with script.function(["invocation"]) as name:
        names = guards.write_checks(script, "invocation", f"return {script.name_for(DECLINED)}")
        script.write(f"return {_run(script, specialisation, reads, names)}")
    return script.load(name)


def _run(script: Script, specialisation: Specialisation, reads: list[object], names: list[str]) -> str:
    """Write the run, given a variable for each read. Returns an expression for the result of the call."""
    traced, direct = specialisation.traced, specialisation.direct
    examples, inputs = traced.guards.inputs(reads), traced.guards.inputs(names)
    general = f"{script.name_for(specialisation.run)}([{', '.join(names)}])"
    has_0d_inputs = any(type(x) is np.ndarray and not x.ndim for x in examples)
    if not direct or has_0d_inputs or traced.replay_changes or not _is_plain(traced.make_result):
        return general
    for position in traced.written:
        script.write(f"if not {inputs[position]}.flags.carray: return {general}")
    with script.block("try"):
        run = script.local(f"{script.name_for(direct)}({', '.join(inputs)})")
    with script.block(f"except {script.name_for(CompileError)} as error"):
        script.write(f"{script.name_for(specialisation.make_way)}(error)")
        script.write("raise")
    script.write(f"if {run} is None: return {general}")
    outputs = [f"{run}[{position}]" for position in range(len(traced.program.body.results))]
    return _expression(script, traced.make_result, {"reads": names, "inputs": inputs, "outputs": outputs}, {})


def _is_plain(maker: Maker) -> bool:
    if isinstance(maker, Container):
        return all(map(_is_plain, maker.makers.values()))
    return _is_plain(maker.make) if isinstance(maker, Once) else isinstance(maker, (Picked, Fixed))


def _expression(script: Script, maker: Any, run: Mapping[str, list[str]], made: dict[Once, str]) -> str:
    """What a plain maker gives, from the names of the parts of a run."""
    if isinstance(maker, Once):
        if maker not in made:
            made[maker] = script.local(_expression(script, maker.make, run, made))
        return made[maker]
    if isinstance(maker, Picked):
        return run[maker.source][maker.position]
    if isinstance(maker, Fixed):
        return script.name_for(maker.thing)
    items = {key: _expression(script, item, run, made) for key, item in maker.makers.items()}
    if maker.kind in (tuple, list):
        listed = "".join(f"{item}, " for item in items.values())
        return f"({listed})" if maker.kind is tuple else f"[{listed}]"
    pairs = ", ".join(f"{script.name_for(key)}: {item}" for key, item in items.items())
    return f"{script.name_for(rebuild)}({script.name_for(maker.kind)}, {{{pairs}}})"

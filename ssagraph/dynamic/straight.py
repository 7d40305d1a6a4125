"""A program of one region as a Python function that calls its kernels in turn and overwrites nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ssagraph.ir import Program, Value, map_values, values_in


def straight_line(program: Program) -> Callable[[Sequence[Any]], list[Any]]:
    """Generated source, since a loop over the operations would cost as much as small kernels do."""
    body = program.body
    names = {value: f"v{position}" for position, value in enumerate(body.defined())}
    constants: dict[str, Any] = {}

    def constant(thing: Any) -> str:
        name = f"c{len(constants)}"
        constants[name] = thing
        return name

    def expression(arg: Any) -> str:
        if isinstance(arg, Value):
            return names[arg]
        if inside := values_in(arg):
            return f"{constant(_filler(arg, inside))}({listed(inside)})"
        return constant(arg)

    def listed(args: Sequence[Any]) -> str:
        return ", ".join(map(expression, args))

    lines = [f"[{listed(body.params)}] = inputs"]
    for operation in body.operations:
        results = listed(operation.results)
        target = results if len(operation.results) == 1 else f"[{results}]"
        lines.append(f"{target} = {constant(operation.kind.kernel(operation))}({listed(operation.args)})")
    lines.append(f"return [{listed(body.results)}]")
    exec(compile("\n    ".join(["def run(inputs):", *lines]), f"<{program.name}>", "exec"), constants)
    run: Callable[[Sequence[Any]], list[Any]] = constants["run"]
    return run


def _filler(arg: Any, inside: list[Value]) -> Callable[..., Any]:
    """Makes a nested argument, given what the values inside it hold."""
    return lambda *data: map_values(dict(zip(inside, data, strict=True)).__getitem__, arg)

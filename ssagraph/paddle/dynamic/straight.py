"""A program of one region as a Python function that calls its kernels in turn and overwrites nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ssagraph.ir import Program
from ssagraph.runtime.script import Script
from ssagraph.transforms.lowering import lower


def straight_line(program: Program) -> Callable[[Sequence[Any]], list[Any]]:
    """Generated source, since a loop over the operations would cost as much as small kernels do."""
    body, script = lower(program.body), Script()
    with script.function(["inputs"]) as name:
        script.write(f"[{script.listed(body.params)}] = inputs")
        for operation in body.operations:
            script.assign(operation.results, script.call(operation.kind.kernel(operation), *operation.args))
        script.write(f"return [{script.listed(body.results)}]")
    return script.load(name)

"""CPU time to trace and plan programs of growing size. It should grow in step with them.

python -m benchmarks.compile_time [NAME ...]
"""

from __future__ import annotations

import runpy
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import ssagraph as sg
from ssagraph.runtime.pipeline import Target, make_plan

# Each is about five operations. `{k}` differs from one copy to the next, so that none are merged.
STEPS = {
    "arrays": "x = np.sin(x) * {k}.5 + x * y - y",
    "scalars": "s = np.sin(s) * {k}.5 + s * s - s",
    "writes": "x[{k} % 8] = x[({k} + 1) % 8] * y[{k} % 8] + s",
    "overlaps": "x[1:] = x[:-1] * y[1:] + {k}.5",
    "branches": "if s > {k}.5:\n    s = s * x[0] - 1",
    "loops": "for i in range(3):\n    x[i] = x[i + 1] * s",
}
OPERATIONS = (1_000, 10_000)
DEPTHS = (4, 8)


def repeated(step: str, operations: int) -> str:
    return "\n".join(step.format(k=k) for k in range(operations // 5))


def in_loop(body: str, counter: str = "t") -> str:
    return f"for {counter} in range(3):\n{textwrap.indent(body, '    ')}"


def nested(depth: int) -> str:
    """At every level, a total starts as an int and turns into a float."""
    body = f"x[i0] = np.sin(x[i{depth - 1}]) * s\ntotal{depth} = x[1]"
    for level in reversed(range(depth)):
        body = f"total{level} = 0\n" + in_loop(f"{body}\ntotal{level} += total{level + 1} * s", f"i{level}")
    return f"{body}\ns = total0"


def define(body: str, folder: str) -> Callable[..., Any]:
    with tempfile.NamedTemporaryFile("w", suffix=".py", dir=folder, delete=False) as file:
        file.write(f"import numpy as np\ndef f(x, y, s):\n{textwrap.indent(body, '    ')}\n")
        file.write("    return x.sum() + s\n")
    return runpy.run_path(str(Path(file.name)))["f"]


def seconds(function: sg.StaticFunction) -> tuple[float, float]:
    """To trace, with differentiation and simplification, and then to plan."""
    began = time.process_time()
    program = function.program(np.ones(8), np.ones(8), np.float64(0.5))
    traced = time.process_time()
    make_plan(program, {}, Target(fuses_loops=True))
    return traced - began, time.process_time() - traced


def main(names: list[str]) -> None:
    cases = {"nested": [nested(depth) for depth in DEPTHS]}
    for name, step in STEPS.items():
        cases[name] = [repeated(step, operations) for operations in OPERATIONS]
        cases[f"{name} in a loop"] = [in_loop(body) for body in cases[name]]
    print(f"Seconds, trace + plan. Small and large are {OPERATIONS} operations, or {DEPTHS} nested loops.\n")
    print("| program | pass | small | large | large / small |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names or cases:
            for label, front in (("forward", sg.to_static), ("gradient", lambda f: sg.grad(f, (0, 1, 2)))):
                small, large = (seconds(front(define(body, folder))) for body in cases[name])
                cells = " | ".join(f"{trace:.2f} + {plan:.2f}" for trace, plan in (small, large))
                print(f"| {name} | {label} | {cells} | {sum(large) / sum(small):.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

"""CPU time to compile programs of growing size. It should grow in step with them.

python -m benchmarks.compile_time [NAME ...]
"""

from __future__ import annotations

import math
import os
import runpy
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import numpy as np

import ssagraph as sg
from ssagraph.codegen.processor import host_machine
from ssagraph.codegen.program import Codegen
from ssagraph.codegen.statements import can_inline
from ssagraph.loops.lowering import lower_to_loops
from ssagraph.loops.scheduling import schedule
from ssagraph.runtime.backends import native_target
from ssagraph.runtime.native.compilation import assemble
from ssagraph.runtime.pipeline import make_plan
from ssagraph.support.collector import collector_paused

T = TypeVar("T")
PHASES = "trace + plan + schedule + emit + LLVM"
LENGTH = 1000

# Each is about five operations. `{k}` differs from one copy to the next, so that none are merged.
STEPS = {
    "arrays": "x = np.sin(x) * {k}.5 + x * y - y",
    "scalars": "s = np.sin(s) * {k}.5 + s * s - s",
    "writes": "x[{k} % 8] = x[({k} + 1) % 8] * y[{k} % 8] + s",
    "overlaps": "x[1:] = x[:-1] * y[1:] + {k}.5",
    "branches": "if s > {k}.5:\n    s = s * x[0] - 1",
    "loops": "for i in range(3):\n    x[i] = x[i + 1] * s",
    "kernels": "x = x * {k}.5 / (x * y).sum()",
    "sweeps": "for i in range(1, 900):\n    x[i] = x[i - 1] * {k}.5 + y[i]",
}
# The start of one long loop over `i`, and the step that its body repeats.
ELEMENT_STEPS = {
    "taps": ("", "x[i + {k} % 500] += x[i + {k} * 7 % 500] * y[i]"),
    "fields": ("", "z[i, {k}] = z[i, {k}] * y[i] + s"),
    "cursor": ("j = i", "j = min(max(j + {k} % 3 - 1, 0), 999 - {k} % 2)\nx[j] += y[j]"),
    "hash": ("j = i", "j = (3 * j + i + {k}) % 997\nx[i] += y[j]"),
    "chain": ("v = y[i]", "v = v * x[i] + {k}.5 if v < s else v - 1.0\nx[i] = v"),
}
OPERATIONS = (500, 5_000)
DEPTHS = (4, 8)
CALLS = ITEMS = (10, 100, 1_000)
LISTS = ("layers", "data sets")
HELPER = """def step(x, y, c):
    z = np.tanh(x * c + y) - 0.1 * np.sin(x) * np.cos(y)
    z = z / np.sqrt(1.0 + (z * z).mean())
    return x + 0.01 * (z - np.exp(-x * x) * y)
"""


def repeated(step: str, operations: int) -> str:
    return "\n".join(step.format(k=k) for k in range(operations // 5))


def in_loop(body: str, counter: str = "t", count: int = 3) -> str:
    return f"for {counter} in range({count}):\n{textwrap.indent(body, '    ')}"


def nested(depth: int) -> str:
    """At every level, a total starts as an int and turns into a float."""
    body = f"x[i0] = np.sin(x[i{depth - 1}]) * s\ntotal{depth} = x[1]"
    for level in reversed(range(depth)):
        body = f"total{level} = 0\n" + in_loop(f"{body}\ntotal{level} += total{level + 1} * s", f"i{level}")
    return f"{body}\ns = total0"


def wide_nest(depth: int) -> str:
    """A perfect nest, whose loops could go in any order."""
    position = " + ".join(f"{level + 1} * i{level}" for level in range(depth))
    body = f"x[{position}] += y[{position}] * s"
    for level in range(depth):
        body = in_loop(body, f"i{level}", 6)
    return body


def call_tree(calls: int) -> str:
    """Each function calls the one before it twice, so the leaves are about so many."""
    depth = round(math.log2(calls))
    levels = [f"def t{k + 1}(x):\n    return t{k}(t{k}(x))" for k in range(depth)]
    return "\n".join(["def t0(x):\n    return step(x, y, s)", *levels, f"x = t{depth}(x)"])


def helper_calls(calls: int) -> dict[str, str]:
    constants = [k + 0.5 for k in range(calls)]
    uses = {
        "calls": "\n".join(f"x = step(x, y, {c})" for c in constants),
        "calls in a comprehension": f"x = sum([step(x, y, c) for c in {constants}])",
        "call tree": call_tree(calls),
    }
    return {name: HELPER + use for name, use in uses.items()}


def define(body: str, folder: str) -> Callable[..., Any]:
    with tempfile.NamedTemporaryFile("w", suffix=".py", dir=folder, delete=False) as file:
        file.write(f"import numpy as np\ndef f(x, y, s):\n{textwrap.indent(body, '    ')}\n")
        file.write("    return x.sum() + s\n")
    return runpy.run_path(str(Path(file.name)))["f"]


def seconds(function: sg.StaticFunction) -> list[float]:
    """For each of the `PHASES`. Tracing includes differentiation and simplification."""
    times = [time.process_time()]

    def timed(result: T) -> T:
        times.append(time.process_time())
        return result

    machine = host_machine()
    with collector_paused():
        program = timed(function.program(np.ones(LENGTH), np.ones(LENGTH), np.float64(0.5)))
        plan = timed(make_plan(program, {}, native_target()))
        nests = timed(schedule(lower_to_loops(plan, machine, can_inline), machine))
        module = timed(Codegen(nests, machine).module)
        timed(assemble(module))
    return list(np.diff(times))


def layers_loss(layers: list[tuple[Any, Any]], x: Any) -> Any:
    for weights, bias in layers:
        x = np.tanh(weights @ x + bias)
    return x @ x


def data_sets_loss(w: Any, data_sets: list[tuple[Any, Any]]) -> Any:
    return sum(np.sum((features @ w - targets) ** 2) for features, targets in data_sets)


def first_gradient(name: str, count: int) -> float:
    """Seconds for the whole first call, without the disk cache. Each data set has a length of its own."""
    rng = np.random.default_rng(0)
    rows = [8] * count if name == "layers" else rng.integers(20, 60, count)
    items, x = [(rng.normal(size=(n, 8)) / 3, rng.normal(size=n)) for n in rows], rng.normal(size=8)
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, SSAGRAPH_CACHE_DIR=folder):
        start = time.process_time()
        sg.grad(layers_loss)(items, x) if name == "layers" else sg.grad(data_sets_loss)(x, items)
        return time.process_time() - start


def print_lists(names: list[str]) -> None:
    print(f"Seconds for the first gradient.\n\n| list of | {' | '.join(map(str, ITEMS))} |")
    print(f"|---|{'--:|' * len(ITEMS)}")
    first_gradient("layers", 1)  # It loads LLVM.
    for name in names:
        print(
            f"| {name} | {' | '.join(f'{first_gradient(name, count):.2f}' for count in ITEMS)} |", flush=True
        )
    print()


def main(names: list[str]) -> None:
    if lists := [name for name in names or LISTS if name in LISTS]:
        print_lists(lists)
    if names and not (names := [name for name in names if name not in LISTS]):
        return
    cases = {"nested": [nested(depth) for depth in DEPTHS]}
    for name, (start, step) in ELEMENT_STEPS.items():
        cases[name] = [in_loop(f"{start}\n{repeated(step, n)}", "i", 500) for n in OPERATIONS]
    cases["fields"] = [f"z = np.outer(x, y)\n{body}\nx = z.sum(0)" for body in cases["fields"]]
    cases["wide nest"] = [wide_nest(depth) for depth in DEPTHS]
    for name, step in STEPS.items():
        cases[name] = [repeated(step, operations) for operations in OPERATIONS]
        cases[f"{name} in a loop"] = [in_loop(body) for body in cases[name]]
    for fewer, more in pairwise(CALLS):
        for name, body in helper_calls(fewer).items():
            cases[f"{name}, {fewer} and {more}"] = [body, helper_calls(more)[name]]
    print(f"Seconds, {PHASES}.\nSmall and large are {OPERATIONS} operations, or {DEPTHS} nested loops.\n")
    print("| program | pass | small | large | large / small |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names or cases:
            for label, front in (("forward", sg.to_static), ("gradient", lambda f: sg.grad(f, (0, 1, 2)))):
                small, large = (seconds(front(define(body, folder))) for body in cases[name])
                cells = " | ".join(" + ".join(f"{t:.2f}" for t in times) for times in (small, large))
                print(f"| {name} | {label} | {cells} | {sum(large) / sum(small):.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

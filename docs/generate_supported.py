"""Writes supported.md from the registry of rules and the tables in tests/library.

Run it from anywhere: `python docs/generate_supported.py`. It needs a NumPy that has every function in the
tables: 2.2 to 2.4.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import ssagraph as sg
from ssagraph.loops.lowering import calls_back
from ssagraph.trace.rules import FUNCTIONS, METHODS, PROPERTIES

PAGE = Path(__file__).with_name("supported.md")
NAMESPACES = {"np": np, "np.linalg": np.linalg, "np.fft": np.fft}
GROUPS = ("np.linalg", "np.fft", "np.ufunc", "np.ndarray", "scipy.linalg", "scipy.special", "np")

INTRODUCTION = """\
# Supported functions

`python docs/generate_supported.py` writes this page. Every function in its tables is checked against NumPy
or SciPy on both back ends, and its gradient against finite differences, by `tests/library`.

| Column | Meaning |
|---|---|
| Native | `yes`: no Python runs. `partly`: some options or dtypes call into Python. `no`: all calls do. |
| Gradient | `yes`. `no`: asking for one is a `CompileError`. `-`: there is nothing to differentiate. |

An option that a function lacks is never ignored. For NumPy it is a `CompileError`; for SciPy the call is
left to SciPy, and has no gradient.
"""
ENDING = """
## Methods and attributes of arrays

Each is as native and as differentiable as the function of its name: {methods}.

## Functions without a rule

A function of NumPy or SciPy that only computes new arrays is called at run time. Its result types are
learned by trying it on made-up arrays, with no output, warning or random draw that shows.

If a derivative is wanted, or it takes a function, writes an argument or returns a view, its Python source is
compiled like your own. That serves for `scipy.integrate.simpson`, `scipy.spatial.distance.cosine` and
`scipy.linalg.toeplitz`, for example, but not for one that ends in C. Optimisers and ODE solvers are left out.
One that uses files or global state is refused.

Apart from those in the tables, these functions of NumPy have no rule: {unlisted}.
"""
# The ops that the code generator handles itself.


def is_native(program):
    """Whether every operation that computes something has a native lowering."""
    traced = sg.to_static(program.function, backend="interpreter").program(*program.inputs())
    return not any(map(calls_back, traced.body.walk()))


def gradient_of(rows):
    kinds = {row.gradient for row in rows}
    return "no" if False in kinds else "yes" if True in kinds else "-"


def native_of(rows):
    kinds = {is_native(program) for row in rows for program in row.programs}
    return "partly" if len(kinds) > 1 else "yes" if True in kinds else "no"


def listing(names):
    return ", ".join(f"`{name}`" for name in sorted(names))


def unlisted(by_name):
    """NumPy's public functions that have neither a rule nor a row."""
    return [
        f"{prefix}.{name}"
        for prefix, module in NAMESPACES.items()
        for name, thing in vars(module).items()
        if name in module.__all__ and callable(thing) and not isinstance(thing, type)
        if thing not in FUNCTIONS and f"{prefix}.{name}" not in by_name
    ]


def page(rows):
    by_name, by_group = defaultdict(list), defaultdict(list)
    for row in rows:
        by_name[row.name].append(row)
    for name in sorted(by_name):
        by_group[next(group for group in GROUPS if name.startswith(f"{group}."))].append(name)

    lines = [
        INTRODUCTION,
        "| Namespace | Functions | Differentiable | With a gradient |",
        "|---|---|---|---|",
    ]
    for group, names in [*sorted(by_group.items()), ("all", list(by_name))]:
        gradients = [gradient_of(by_name[name]) for name in names]
        have, could = gradients.count("yes"), len(names) - gradients.count("-")
        lines.append(f"| {group} | {len(names)} | {could} | {have} ({have / max(could, 1):.1%}) |")
    for group, names in sorted(by_group.items()):
        lines += ["", f"## {group}", "", "| Function | Native | Gradient |", "|---|---|---|"]
        lines += [
            f"| `{name}` | {native_of(by_name[name])} | {gradient_of(by_name[name])} |" for name in names
        ]
    lines.append(ENDING.format(methods=listing([*METHODS, *PROPERTIES]), unlisted=listing(unlisted(by_name))))
    return "\n".join(lines)


if __name__ == "__main__":
    sys.path.insert(0, str(PAGE.parents[1] / "tests"))
    from library.rows import all_rows

    PAGE.write_text(page(all_rows()), encoding="utf-8")

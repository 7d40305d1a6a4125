"""Writes api.md from the signatures and docstrings of the public names.

Run it from anywhere: `python docs/generate_api.py`.
"""

import inspect
from collections import defaultdict
from pathlib import Path

import ssagraph as sg

PAGE = Path(__file__).with_name("api.md")

INTRODUCTION = """\
# API

Every public name, after `import ssagraph as sg`. What is not on this page is private, and may change.
`help(name)` says more. `python docs/generate_api.py` writes this page.

The package is typed. A compiled function keeps the name, docstring and signature of the original, and so does
each derivative of it. A type checker sees its parameters too, except for a method or under `vmap`.

## Environment variables

| name | sets |
|---|---|
| `SSAGRAPH_BACKEND` | The default [back end](semantics.md#back-ends) |
| `SSAGRAPH_CACHE_DIR` | The folder of the [disk cache](running.md#the-disk-cache) |
| `SSAGRAPH_NUM_THREADS`, `OMP_NUM_THREADS` | The number of [threads](running.md#threads) |
| `NO_COLOR`, `TERM` | Whether [`ssagraph dump`](cli.md#dump) uses colour |

## Logging

The logger `ssagraph` says at level `INFO` why a function is traced again, when a part of a `custom_vjp`
runs as Python, and when an `lru_cache` is filled. `logging.basicConfig(level=logging.INFO)` shows it.
"""
# Each heading, its introduction, and the modules that define its names. The first that fits has the name.
SECTIONS = {
    "Compiling": ("See [Semantics](semantics.md).", ("static_function", "input_spec", "errors")),
    "Derivatives": ("See [Derivatives](derivatives.md).", ("derivatives",)),
    "Saving": ("See [Saving](saving.md).", ("saving",)),
    "Making tensors": (
        "From here on the names are Paddle's; see [Modes](modes.md). Functions of tensors ignore `name`.",
        ("tensor.creation",),
    ),
    "Arithmetic on tensors": ("", ("tensor.arithmetic", "tensor.accumulation")),
    "Reducing and sorting tensors": ("", ("tensor.reductions",)),
    "Rearranging tensors": ("", ("tensor.shapes", "tensor.indexing")),
    "Tensors, parameters and modes": (
        "A Tensor also has Python's operators, indexing and a `name`.",
        ("tensor", "static.program"),
    ),
}
NAMESPACES = (
    sg.device,
    sg.jit,
    sg.static,
    sg.static.nn,
    sg.nn,
    sg.nn.functional,
    sg.nn.initializer,
    sg.optimizer,
)
# A user gets these from functions, and does not call the class.
NOT_CONSTRUCTED = (sg.CompileError, sg.StaticFunction, sg.Tensor, sg.static.Variable)
# What one package of ours offers another.
INTERNAL = {
    "add_updates",
    "admits",
    "apply_numpy",
    "box",
    "operand_handle",
    "require_writable",
    "seeded",
    "signature",
}


def parameters(function, *, is_method=False):
    """As they are written in a `def`, without annotations."""
    listed = list(inspect.signature(function).parameters.values())[is_method:]
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in listed]))


def summary(thing):
    """The first paragraph of its own docstring."""
    assert thing.__doc__, f"{thing} has no docstring"
    return " ".join(thing.__doc__.strip().split("\n\n")[0].split())


def members(class_):
    """Its methods and properties, but for those of a base that is listed itself."""
    listed = {thing for space in (sg, *NAMESPACES) for _, thing in names_in(space) if inspect.isclass(thing)}
    bases = [
        base for base in class_.__mro__[1:] if base in listed or not base.__module__.startswith("ssagraph")
    ]
    for name in dir(class_):
        member = inspect.getattr_static(class_, name)
        is_new = not name.startswith("_") and not any(hasattr(base, name) for base in bases)
        if is_new and name not in INTERNAL and (inspect.isfunction(member) or isinstance(member, property)):
            yield name, member


def rows(name, thing):
    if not inspect.isclass(thing):
        meaning = summary(thing) if thing.__name__ == name else f"Another name for `{thing.__name__}`."
        yield f"| `{name}{'' if thing is sg.grad else parameters(thing)}` | {meaning} |"
        return
    yield f"| `{name}{'' if thing in NOT_CONSTRUCTED else parameters(thing)}` | {summary(thing)} |"
    functions = []
    for key, member in members(thing):
        if member is getattr(sg, key, None):
            functions.append(key)
        else:
            call = "" if isinstance(member, property) else parameters(member, is_method=True)
            yield f"| `{name}.{key}{call}` | {summary(member)} |"
    if functions:
        yield f"| Other methods of `{name}` | `x.f(...)` is `sg.f(x, ...)` for {listing(functions)}. |"


def names_in(module):
    return [(name, getattr(module, name)) for name in sorted(module.__all__, key=str.lower)]


def listing(names):
    return ", ".join(f"`{name}`" for name in names)


def section(heading, introduction, named):
    table = [row for name, thing in named for row in rows(name, thing)]
    parts = [f"## {heading}", introduction, table and "\n".join(["| name | meaning |", "|---|---|", *table])]
    return "\n\n".join(filter(None, parts)) + "\n"


def heading_of(thing):
    module = thing.__module__.removeprefix("ssagraph.").removeprefix("api.").removeprefix("paddle.")
    return next(heading for heading, (_, modules) in SECTIONS.items() if module.startswith(modules))


def page():
    grouped, constants = defaultdict(list), []
    for name, thing in names_in(sg):
        if callable(thing):
            grouped[heading_of(thing)].append((name, thing))
        elif not inspect.ismodule(thing):
            constants.append(name)
    parts = [
        INTRODUCTION,
        *(section(heading, text, grouped[heading]) for heading, (text, _) in SECTIONS.items()),
    ]
    parts.append(section("Constants", f"NumPy's dtypes and one number: {listing(constants)}.", []))
    for space in NAMESPACES:
        named = [(name, thing) for name, thing in names_in(space) if thing not in NAMESPACES]
        shared = [name for name, thing in named if getattr(sg, name, None) is thing]
        own = [(name, thing) for name, thing in named if name not in shared]
        heading = f"`{space.__name__.replace('ssagraph', 'sg').replace('.paddle.tensor', '')}`"
        parts.append(section(heading, shared and f"As in `sg`: {listing(shared)}.", own))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

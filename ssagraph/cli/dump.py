"""`ssagraph dump`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from ssagraph.api.derivatives import grad
from ssagraph.api.static_function import static_function, traced_for
from ssagraph.errors import Location
from ssagraph.ir import Program
from ssagraph.ir.colours import for_terminal
from ssagraph.ir.nests.printer import format_nests
from ssagraph.ir.printer import Listing
from ssagraph.loops.scheduling import LOWERING, TRANSFORMATIONS
from ssagraph.ops.checks import certain_error
from ssagraph.runtime.backends import BACKENDS, native_target
from ssagraph.runtime.pipeline import PASSES, make_plan
from ssagraph.static import Program as StaticProgram
from ssagraph.transforms.safety import Checked
from ssagraph.transforms.simplify import simplify
from ssagraph.transpile import Converted

from .arguments import example
from .dot import as_dot
from .options import UsageError
from .output import open_output
from .page import as_page
from .targets import Target, callable_of, find_target, for_target

# What `--after all` shows: the program as it was traced, or read from its file, and then each pass on arrays.
STEPS = ["trace", *PASSES]

T = TypeVar("T")


class _Subject(NamedTuple):
    program: Program
    written: Mapping[int, int]
    functions: Mapping[Location, Converted]
    # Whether it is straight from a file, and so has yet to get its checks.
    is_raw: bool = False

    def runnable(self) -> Program:
        body = self.program.body
        return Program(self.program.name, simplify(Checked().rebuild(body)) if self.is_raw else body)


def execute(options: argparse.Namespace) -> str:
    steps = _steps(options)
    if not steps and options.format != "text":
        shown = f"--stage {options.stage}" if options.stage else f"--after {options.after}"
        raise UsageError(f"--format {options.format} shows IR of arrays, which {shown} does not give")
    target = find_target(options.target)
    if options.stage == "source":
        if target.saved or isinstance(target.thing, StaticProgram):
            raise UsageError(f"{options.target} has no source")
        text = static_function(callable_of(target.thing)).code
    elif not steps:
        text = "\n".join(_native_text(subject, options) for subject in _subjects(target, options))
    else:
        text = _FORMATS[options.format](_subjects(target, options), steps, options)
    if options.output is None:
        is_ir = steps and options.format == "text"
        return for_terminal(text) if is_ir and _wants_colour() else text
    with open_output(options.output) as file:
        file.write(f"{text.rstrip()}\n".encode(errors="backslashreplace"))
    return ""


def _steps(options: argparse.Namespace) -> list[str]:
    if options.after is None:
        return {None: STEPS[:1], "ir": STEPS[:1], "optimized": STEPS[-1:]}.get(options.stage, [])
    names = [*STEPS, LOWERING, *TRANSFORMATIONS]
    if options.after not in (*names, "all"):
        raise UsageError(f"there is no pass {options.after!r}: choose from {', '.join(names)} or all")
    return [step for step in STEPS if options.after in (step, "all")]


def _native_text(subject: _Subject, options: argparse.Namespace) -> str:
    executable: Any = BACKENDS["native"](subject.runnable(), subject.written)
    if options.stage == "llvm":
        return str(executable.code)
    return format_nests(executable.stages[options.after] if options.after else executable.loops)


def _subjects(target: Target, options: argparse.Namespace) -> list[_Subject]:
    if target.saved and not options.arg and options.grad is None:
        pairs = zip(target.saved.programs, target.saved.manifest["programs"], strict=True)
        return [
            _Subject(program, dict(entry.get("written", ())), {}, is_raw=True) for program, entry in pairs
        ]
    if isinstance(target.thing, StaticProgram):
        raise UsageError("a static Program takes neither --arg nor --grad")
    examples = list(map(example, options.arg))
    specs = [spec for _, spec in examples]
    function = static_function(callable_of(target.thing), "native", specs if any(specs) else None)
    if options.grad is not None:
        function = grad(function, options.grad)
    try:
        traced, _ = traced_for(function, *[for_target(target.thing, x) for x, _ in examples])
    except (TypeError, ValueError) as misfit:
        raise UsageError(f"{options.target} does not take these arguments: {misfit}") from None
    # A program that can only raise means that the arguments do not suit the function.
    if failure := certain_error(traced.program.body):
        error, operation = failure
        where = f" at {operation.location}" if operation.location else ""
        raise UsageError(
            f"{options.target} fails with these arguments{where}: {type(error).__name__}: {error}"
        )
    return [_Subject(traced.program, traced.written, traced.functions)]


def _after(subjects: list[_Subject], steps: list[str], show: Callable[[Program], T]) -> list[tuple[str, T]]:
    """What `show` makes of each program after each of these steps, at once, since the next may change it."""
    shown = []

    def observe(step: str, program: Program) -> None:
        if step in steps:
            shown.append((step, show(program)))

    for subject in subjects:
        observe("trace", subject.program)
        if steps != ["trace"]:
            make_plan(subject.runnable(), subject.written, native_target(), observe=observe)
    return shown


def _text(subjects: list[_Subject], steps: list[str], options: argparse.Namespace) -> str:
    parts, before = [], None
    for step, text in _after(subjects, steps, lambda program: program.text(source=options.lines)):
        heading = f"# after {step}" if len(steps) > 1 else ""
        parts.append(f"{heading}: no change" if heading and text == before else f"{heading}\n{text}".lstrip())
        before = text
    return "\n\n".join(parts)


def _dot(subjects: list[_Subject], steps: list[str], _: argparse.Namespace) -> str:
    if len(steps) > 1:
        raise UsageError("--format dot draws the IR after one pass, not after all")
    return "\n".join(graph for _, graph in _after(subjects, steps, as_dot))


def _html(subjects: list[_Subject], steps: list[str], options: argparse.Namespace) -> str:
    listings = _after(subjects, steps, lambda program: Listing(program.name, program.body).lines)
    return as_page(options.target, subjects[0].functions, listings)


def _wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


_FORMATS = {"text": _text, "dot": _dot, "html": _html}

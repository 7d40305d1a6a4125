"""What can be typed."""

from __future__ import annotations

import argparse
import importlib.metadata
import re
from collections.abc import Sequence
from typing import Any, NoReturn

_TARGETS = """TARGET is one of:
  FILE.py:FUNC          a function in a file, decorated or not
  package.module:FUNC   a function in a module that Python can import
  FILE                  a saved program, or IR text"""

_DUMP_EXAMPLES = """examples:
  ssagraph dump heat.py:diffuse --arg 'f64[200,200]' --arg 0.1 --arg 100
  ssagraph dump put.py:put --arg 'f32[?,3]' --arg 'i64[2]' --arg 'f32[3]' --grad 0,2
  ssagraph dump heat.py:diffuse --stage source
  ssagraph dump model.ssa --after all
  ssagraph dump physics.heat:energy --arg 'f64[9]' --format dot | dot -Tsvg > energy.svg
  ssagraph dump physics.heat:energy --arg 'f64[9]' --format html -o energy.html"""

_RUN_EXAMPLES = """examples:
  ssagraph run heat.py:diffuse plate.npy 0.1 100 -o out.npz
  ssagraph run heat.py:diffuse inputs.npz steps=100
  ssagraph run model.ssa batch.npy --grad 0 --backend interpreter -o gradient.npz"""


class Failure(Exception):
    """The command cannot be carried out. The message is one line."""

    status = 1


class UsageError(Failure):
    """Something that the user typed is wrong."""

    status = 2


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        # Otherwise `--arg -1e-3` would be taken for an option.
        self._negative_number_matcher = re.compile(r"-([\d.]|inf)")

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def read_options(argv: Sequence[str] | None) -> argparse.Namespace:
    options, others = _parser().parse_known_args(argv)
    # argparse stops collecting inputs at the first option.
    if options.command == "run" and not any(other.startswith("--") for other in others):
        options.inputs += others
    elif others:
        raise UsageError(f"unrecognized arguments: {' '.join(others)}")
    return options


def _parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="ssagraph",
        description="Compile and differentiate NumPy code.",
        epilog="`ssagraph dump --help` and `ssagraph run --help` have examples.",
    )
    top.add_argument("--version", action="version", version=f"ssagraph {_version()}")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, examples: str) -> argparse.ArgumentParser:
        description = f"{summary.capitalize()}.\n\n{_TARGETS}"
        added = commands.add_parser(name, help=summary, description=description, epilog=examples)
        added.add_argument("target", metavar="TARGET")
        added.add_argument(
            "--grad", metavar="0,2", type=_argnums, help="take the gradient by these arguments"
        )
        return added

    _add_dump(command("dump", "show what a function compiles to, without running it", _DUMP_EXAMPLES))
    _add_run(command("run", "run a function on arrays from files", _RUN_EXAMPLES))
    return top


def _add_dump(dump: argparse.ArgumentParser) -> None:
    dump.add_argument(
        "--arg",
        action="append",
        default=[],
        metavar="SPEC",
        help="once for each argument: a type such as 'f32[5,3]' or 'f64[?,3]', or a Python literal",
    )
    when = dump.add_mutually_exclusive_group()
    when.add_argument("--stage", choices=["source", "ir", "optimized", "loops", "llvm"], help="default: ir")
    when.add_argument("--after", metavar="PASS", help="the IR after this pass; `all` shows and names each")
    dump.add_argument("--format", choices=["text", "dot", "html"], default="text", help="default: text")
    dump.add_argument("--lines", action="store_true", help="show the source lines as comments in the IR")
    dump.add_argument("-o", "--output", metavar="FILE", help="write to this file; `-` is stdout")


def _add_run(run: argparse.ArgumentParser) -> None:
    run.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="a .npy file or a Python literal, perhaps after NAME=; or a .npz file of arguments by name",
    )
    run.add_argument("--arg", action="append", default=[], metavar="INPUT", help="one more INPUT")
    run.add_argument("--backend", choices=["native", "interpreter"], help="default: as for to_static")
    run.add_argument(
        "--fetch",
        action="append",
        default=[],
        metavar="NAME",
        help="for a static Program: a variable to give",
    )
    run.add_argument("-o", "--output", metavar="FILE.npz", help="write the results here; `-` is stdout")


def _argnums(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in text.split(","))
    except ValueError:
        raise UsageError(f"--grad takes argument numbers such as 0,2, not {text!r}") from None


def _version() -> str:
    try:
        return importlib.metadata.version("ssagraph")
    except importlib.metadata.PackageNotFoundError:
        return "(not installed)"

"""The command line: `ssagraph dump`."""

from __future__ import annotations

import argparse
import ast
import contextlib
import functools
import importlib.machinery
import importlib.util
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ssagraph.derivatives import grad
from ssagraph.errors import CompileError
from ssagraph.ir import Program, Value
from ssagraph.ir.values import DTYPE_NAMES, PYTHON_TYPES
from ssagraph.ops.checks import check, raise_
from ssagraph.static_function import static_function

_EXAMPLES = """examples:
  ssagraph dump heat.py:diffuse --arg 'f64[200,200]' --arg 0.1 --arg 100
  ssagraph dump put.py:put --arg 'f32[5,3]' --arg 'i64[2]' --arg 'f32[3]' --grad 0,2
  ssagraph dump heat.py:diffuse --stage source"""

_TYPE = re.compile(r"(?:np\.|numpy\.)?(?P<dtype>\w+)(?:\[(?P<sizes>(?:\d+,)*\d*)\])?")
# By the IR's names, NumPy's and Python's. NumPy's codes are left out: its `i8` has 64 bits, and ours 8.
_DTYPES: dict[str, np.dtype[Any]] = {
    **{name: dtype for dtype, short in DTYPE_NAMES.items() for name in (short, dtype.name)},
    **{python.__name__: np.dtype(python) for python in PYTHON_TYPES.values()},
    "bool_": np.dtype(bool),
}


class UsageError(Exception):
    """Something that the user typed is wrong. The message is one line."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Otherwise `--arg -1e-3` would be taken for an option.
        self._negative_number_matcher = re.compile(r"-([\d.]|inf)")

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        print(_dump(_parser().parse_args(argv)).rstrip(), flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python must not flush again on its way out.
        with contextlib.suppress(BrokenPipeError):
            sys.stdout.close()
    except UsageError as error:
        print(f"ssagraph: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except CompileError as error:
        print(f"ssagraph: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ssagraph", description="Compile and differentiate NumPy code.")
    dump = parser.add_subparsers(dest="command", required=True).add_parser(
        "dump",
        help="show what a function compiles to",
        description="Show what a function compiles to. The function itself is not run.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    dump.add_argument(
        "target", metavar="FILE:FUNC", help="a Python file and a function in it, decorated or not"
    )
    dump.add_argument(
        "--arg",
        action="append",
        default=[],
        metavar="SPEC",
        help="once for each argument: a type such as 'f32[5,3]', or a Python literal such as 0.5",
    )
    dump.add_argument("--grad", metavar="0,2", help="show the gradient with respect to these arguments")
    dump.add_argument(
        "--stage", choices=["source", "ir", "optimized", "llvm"], default="ir", help="default: ir"
    )
    dump.add_argument("--lines", action="store_true", help="show the source lines as comments in the IR")
    return parser


def _dump(options: argparse.Namespace) -> str:
    args = [_example(spec) for spec in options.arg]
    function = static_function(_load(options.target), backend="native")
    if options.grad is not None:
        function = grad(function, _argnums(options.grad))
    if options.stage == "source":
        return function.code
    specialisation, _ = function._specialise(tuple(args), {})
    _reject_certain_failure(specialisation.traced.program, options.target)
    if options.stage == "ir":
        return specialisation.traced.program.text(source=options.lines)
    executable: Any = specialisation.executable
    return str(
        executable.code if options.stage == "llvm" else executable.plan.program.text(source=options.lines)
    )


def _reject_certain_failure(program: Program, target: str) -> None:
    """A program that can only raise means that the arguments do not suit the function."""
    for operation in program.body.operations:
        if operation.kind is raise_ or (operation.kind is check and operation.args[0] is False):
            values: list[Any] = ["?" if isinstance(arg, Value) else arg for arg in operation.args]
            try:
                operation.kind.run(*values, **operation.attrs)
            except Exception as error:
                where = f" at {operation.location}" if operation.location else ""
                raise UsageError(
                    f"{target} fails with these arguments{where}: {type(error).__name__}: {error}"
                ) from None


def _load(target: str) -> Any:
    file, _, name = target.rpartition(":")
    if not file or not name:
        raise UsageError(f"expected FILE:FUNC, got {target!r}")
    path = Path(file)
    if not path.is_file():
        raise UsageError(f"no such file: {file}")
    module_name = path.stem if path.stem not in sys.modules else f"_dumped_{path.stem}"
    loader = importlib.machinery.SourceFileLoader(module_name, str(path))
    module = importlib.util.module_from_spec(
        importlib.machinery.ModuleSpec(module_name, loader, origin=str(path))
    )
    module.__file__, sys.modules[module_name] = str(path), module
    sys.path.insert(0, str(path.resolve().parent))
    try:
        # What the file prints must not end up in the dump.
        with contextlib.redirect_stdout(sys.stderr):
            loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {file}: {type(error).__name__}: {error}") from None
    try:
        function = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        raise UsageError(f"{file} has no function named {name}") from None
    if not callable(function) or isinstance(function, type):
        raise UsageError(f"{name} in {file} is not a function")
    return function


def _example(spec: str) -> Any:
    """A value of the type or with the value that `spec` gives."""
    text = re.sub(r"\s*([\[\],])\s*", r"\1", spec.strip().lower())
    if (match := _TYPE.fullmatch(text)) and match["dtype"] in _DTYPES:
        dtype = _DTYPES[match["dtype"]]
        if match["sizes"] is None:
            # A Python int or bool would be a constant of the program, so NumPy's stands in for it.
            return dtype.type(0).item() if match["dtype"] in ("float", "complex") else dtype.type(0)
        try:
            return np.empty([int(size) for size in re.findall(r"\d+", match["sizes"])], dtype)
        except (ValueError, MemoryError):
            raise UsageError(f"--arg {spec!r} is too large") from None
    try:
        return float(text) if text in ("inf", "-inf", "nan") else ast.literal_eval(spec.strip())
    except (ValueError, SyntaxError, TypeError):
        raise UsageError(
            f"--arg {spec!r} is neither a type, such as f32[5,3], nor a Python literal"
        ) from None


def _argnums(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in text.split(","))
    except ValueError:
        raise UsageError(f"--grad takes argument numbers such as 0,2, not {text!r}") from None

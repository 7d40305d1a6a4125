"""`ssagraph run`."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import sys
import zipfile
from collections.abc import Callable, Iterator

import numpy as np

from ssagraph.api.derivatives import grad
from ssagraph.api.saving.archive import write_array
from ssagraph.api.static_function import static_function, traced_for
from ssagraph.errors import CompileError
from ssagraph.ir.printer import printable
from ssagraph.paddle.tensor.core import Tensor
from ssagraph.static import Executor, Program
from ssagraph.support import signatures
from ssagraph.trace.boundary.outlines import fields_of
from ssagraph.trace.objects.typing import NDArray
from ssagraph.trace.values.parts import items_of

from .arguments import read_inputs
from .options import Failure, UsageError
from .output import is_standard_output, open_output
from .targets import callable_of, find_target, for_target


def execute(options: argparse.Namespace) -> str:
    args, kwargs = read_inputs([*options.inputs, *options.arg])
    thing = find_target(options.target).thing
    # What the function prints must not end up in the archive.
    printed = sys.stderr if options.output and is_standard_output(options.output) else sys.stdout
    try:
        with contextlib.redirect_stdout(printed):
            if isinstance(thing, Program):
                results = _run_program(thing, args, kwargs, options)
            else:
                results = _run_function(thing, args, kwargs, options)
    except (CompileError, Failure, BrokenPipeError):
        raise
    except Exception as error:
        notes = " ".join(getattr(error, "__notes__", ()))
        raise Failure(f"{options.target} failed: {type(error).__name__}: {error} {notes}") from None
    if options.output is None:
        return "\n".join(f"{printable(name)} = {array!r}" for name, array in results.items())
    with open_output(options.output) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in results.items():
            write_array(archive, name, array)
    return ""


def _run_program(
    program: Program, args: list[object], feed: dict[str, object], options: argparse.Namespace
) -> dict[str, NDArray]:
    if args or options.grad is not None or not options.fetch:
        raise UsageError("a static Program takes its inputs by name, at least one --fetch, and no --grad")
    fetched = Executor(backend=options.backend).run(program, feed, options.fetch)
    return dict(zip(options.fetch, fetched, strict=True))


def _run_function(
    thing: Callable[..., object], args: list[object], kwargs: dict[str, object], options: argparse.Namespace
) -> dict[str, NDArray]:
    """The results, and each argument that the function writes."""
    if options.fetch:
        raise UsageError("--fetch is for a static Program")
    function = static_function(callable_of(thing), options.backend)
    try:
        # By position where they can be, since `--grad` counts positions.
        bound = signatures.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise UsageError(f"{options.target} does not take these inputs: {error}") from None
    args, kwargs = (
        [for_target(thing, x) for x in bound.args],
        {k: for_target(thing, x) for k, x in bound.kwargs.items()},
    )
    if options.grad is not None:
        function = grad(function, options.grad[0] if len(options.grad) == 1 else options.grad)
    traced, inputs = traced_for(function, *args, **kwargs)
    written = {id(inputs[position]) for position in traced.written}
    named: list[tuple[str, object]] = list(_leaves("result", function(*args, **kwargs)))
    for name, argument in signatures.signature(function).bind(*args, **kwargs).arguments.items():
        named += [
            (path, x)
            for path, x in _leaves(name, argument)
            if id(x.handle.cell if isinstance(x, Tensor) else x) in written
        ]
    results = {name: np.asarray(x) for name, x in named}
    if len(results) != len(named):
        raise Failure("two of the results would have one name")
    if strange := [name for name, array in results.items() if array.dtype.hasobject]:
        raise Failure(f"{strange[0]} is not an array, a number or a string")
    return results


def _leaves(name: str, x: object) -> Iterator[tuple[str, object]]:
    """Each under the dotted path to it."""
    items = None if isinstance(x, Tensor) else fields_of(x) if dataclasses.is_dataclass(x) else items_of(x)
    if items is None:
        yield from [] if x is None else [(name, x)]
        return
    for key, item in zip(getattr(x, "_fields", items), items.values(), strict=True):
        yield from _leaves(f"{name}.{key}", item)

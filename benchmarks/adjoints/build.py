"""Builds a problem's C adjoint and makes it callable.

The C function takes the problem's extents, its arguments, and a zeroed array for each gradient. It fills the
gradients and returns the value.
"""

from __future__ import annotations

import ctypes
import os
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.adjoints.problem import Problem

COMPILER = shlex.split(os.environ.get("CC") or "cc")
# Without -ffast-math, sums stay in order and glibc does not declare its vector functions.
FLAGS = ("-O3", "-march=native", "-ffast-math", "-fopenmp-simd")

Argument = np.ndarray | int | float
ValueAndGradient = Callable[..., tuple[float, tuple[np.ndarray, ...]]]


def build_library(name: str, folder: Path) -> ctypes.CDLL:
    source, compiled, library = (
        Path(__file__).with_name(f"{name}.c"),
        folder / f"{name}.o",
        folder / f"{name}.so",
    )
    subprocess.run([*COMPILER, *FLAGS, "-fPIC", "-c", source, "-o", compiled], check=True)
    # Linking with -ffast-math would make the library flush subnormals to zero in the whole process.
    subprocess.run([*COMPILER, "-shared", compiled, "-o", library, "-lm"], check=True)
    return ctypes.CDLL(str(library))


def to_c(argument: Argument) -> object:
    if isinstance(argument, np.ndarray):
        # This refuses an array that is not contiguous in C's order.
        return ctypes.byref(ctypes.c_char.from_buffer(argument))
    return ctypes.c_int64(argument) if isinstance(argument, int) else ctypes.c_double(argument)


def build_adjoint(problem: Problem, folder: Path) -> ValueAndGradient:
    """A function that takes and returns what `value_and_grad` of the problem does."""
    function = build_library(problem.name, folder)[problem.name]
    function.restype = ctypes.c_double

    def adjoint(*arguments: Argument) -> tuple[float, tuple[np.ndarray, ...]]:
        gradients = tuple(np.zeros_like(arguments[position]) for position in problem.wrt)
        return function(*map(to_c, (*problem.extents(*arguments), *arguments, *gradients))), gradients

    return adjoint

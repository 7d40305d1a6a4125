"""Finds, in plain Python, whether a function needs SciPy's solvers, distributions, signals and the like."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import numpy as np

SUBPACKAGES = {
    "fft", "fftpack", "integrate", "interpolate", "ndimage", "optimize", "signal", "sparse", "spatial",
    "stats",
}  # fmt: skip
MATRIX_FUNCTIONS = {
    "logm", "lstsq", "polar", "solve_continuous_are", "solve_continuous_lyapunov", "solve_discrete_are",
    "solve_discrete_lyapunov", "solve_sylvester", "sqrtm",
}  # fmt: skip


def counted_part(frame: FrameType) -> str | None:
    """The part of SciPy that `frame` runs, if it is one of those above."""
    package, subpackage, *_ = *frame.f_globals.get("__name__", "").split("."), ""
    if package == "scipy" and subpackage == "linalg" and frame.f_code.co_name in MATRIX_FUNCTIONS:
        return f"scipy.linalg.{frame.f_code.co_name}"
    return f"scipy.{subpackage}" if package == "scipy" and subpackage in SUBPACKAGES else None


def numbers_seen(function: Callable[..., Any], arguments: Sequence[Any]) -> dict[str, set[bytes]]:
    """By part of SciPy, the floats and float arrays that its functions hold as they return."""
    seen: dict[str, set[bytes]] = defaultdict(set)

    def observe(frame: FrameType, event: str, result: object) -> None:
        if event == "return" and (part := counted_part(frame)):
            for value in (result, *frame.f_locals.values()):
                if isinstance(value, float | np.ndarray) and np.result_type(value).kind in "fc":
                    seen[part].add(np.asarray(value).tobytes())

    sys.setprofile(observe)
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return seen


def scipy_needed(function: Callable[..., Any], arguments: Sequence[Any]) -> list[str]:
    """The parts of SciPy that see other numbers when the arguments change. Call `function` once before."""
    before = numbers_seen(function, arguments)
    after = numbers_seen(function, [x * (1 + 1e-6) for x in arguments])
    return sorted(part for part in before if before[part] != after[part])

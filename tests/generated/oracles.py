"""Checks one program: its values against NumPy, and its derivatives against finite differences."""

import itertools
import runpy
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import ssagraph as sg
from ssagraph.passes.pipeline import Target, make_plan
from ssagraph.runtime.backends import BACKENDS
from ssagraph.runtime.interpreter import Interpreter

DRAWS = range(3)
FLOAT_ARGUMENTS = (0, 1, 2, 3, 4)


def _always_copy(program, written):
    return Interpreter(make_plan(program, written, Target(), always_copy=True))


def _native_plan(program, written):
    """Tells a fault in the plan for native code from one in the code."""
    return Interpreter(make_plan(program, written, Target(fuses_loops=True)))


def check(sample, backends=("interpreter", "always_copy", "native")):
    """Raises AssertionError for a wrong answer, and CompileError for a refusal."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(BACKENDS, always_copy=_always_copy, native_plan=_native_plan),
        warnings.catch_warnings(action="ignore"),
    ):
        path = Path(folder, "sample.py")
        path.write_text(sample.source)
        module = runpy.run_path(str(path))
        for backend in backends:
            _check_values(sample, module["program"], backend)
        if not sample.is_double or sample.sharing != "apart":
            return
        for backend in backends:
            _check_gradient(sample, module["loss"], module["loss"], backend)
        if sample.seed % 4 == 0:
            steepness = sg.to_static(module["steepness"], backend="interpreter")
            _check_gradient(
                sample, module["steepness"], steepness, backends[sample.seed // 4 % len(backends)]
            )


def _outcome(function, args):
    """The results followed by the arguments afterwards, or else the exception."""
    try:
        return [*function(*args), *args]
    except sg.CompileError:
        raise
    except (IndexError, ValueError, TypeError, ArithmeticError) as error:
        return error


def _check_values(sample, program, backend):
    compiled = sg.to_static(program, backend=backend)
    nudge, tolerance = (1e-13, 1e-9) if sample.is_double else (1e-6, 1e-3)
    for draw in DRAWS:
        where = f"{backend}, draw {draw}"
        want, got = (_outcome(f, sample.arguments(draw)) for f in (program, compiled))
        if isinstance(want, Exception):
            # An error in a value that nothing uses may go unraised, and so let a later one through.
            assert not isinstance(got, Exception) or _may_raise(got, want), f"{where}: {got!r}, not {want!r}"
            continue
        if isinstance(got, Exception):
            raise AssertionError(f"{where}: NumPy raises nothing") from got
        nudged = _outcome(program, sample.arguments(draw, nudge))
        if isinstance(nudged, Exception) or not all(
            _close(x, y, tolerance / 10) for x, y in zip(nudged, want)
        ):
            continue  # Rounding alone could change the answer.
        for position, (x, y) in enumerate(zip(got, want, strict=True)):
            assert _kind(x) == _kind(y), f"{where}: item {position} is {_kind(x)}, not {_kind(y)}"
            assert _close(x, y, tolerance), f"{where}: item {position} is\n{x}\nnot\n{y}"
        assert _sharing(got) == _sharing(want), f"{where}: shares {_sharing(got)}, not {_sharing(want)}"


def _may_raise(got, want):
    return isinstance(got, type(want)) or isinstance(want, type(got))


def _check_gradient(sample, function, evaluate, backend):
    gradient = sg.value_and_grad(sg.to_static(function, backend=backend), FLOAT_ARGUMENTS)
    for draw in DRAWS:
        where = f"gradient of {function.__name__}, {backend}, draw {draw}"
        if (smooth := _value_and_slope(sample, evaluate, draw)) is None:
            continue
        args = sample.arguments(draw)
        value, gradients = gradient(*args)
        assert all(map(np.array_equal, args, sample.arguments(draw))), f"{where}: an argument was written"
        assert [_kind(g)[1:] for g in gradients] == [_kind(x)[1:] for x in args[:5]], f"{where}: wrong types"
        slope = sum(np.vdot(g, d).real for g, d in zip(gradients, sample.direction(draw)))
        assert np.allclose((value, slope), smooth, rtol=1e-4, atol=1e-4), (
            f"{where}: value and slope are {value}, {slope}, not {smooth}"
        )


def _value_and_slope(sample, function, draw, step=1e-6):
    """By central differences. None where the function raises, jumps, has a kink or curves sharply."""
    try:
        values = np.array([function(*sample.arguments(draw, k * step)) for k in range(-2, 3)])
    except (IndexError, ValueError, TypeError, ArithmeticError):
        return None
    slopes = np.diff(values) / step
    is_smooth = np.isfinite(values).all() and np.allclose(slopes, slopes.mean(), rtol=1e-4, atol=1e-4)
    return (values[2], slopes[1:3].mean()) if is_smooth and abs(slopes[0]) < 1e5 else None


def _kind(x):
    return type(x), np.asarray(x).dtype, np.shape(x)


def _close(x, y, tolerance):
    if np.shape(x) != np.shape(y):
        return False
    return np.allclose(x, y, rtol=0, atol=tolerance * np.abs(y).max(initial=1)) and np.isfinite(y).all()


def _sharing(items):
    arrays = [(position, x) for position, x in enumerate(items) if isinstance(x, np.ndarray)]
    return [(m, n) for (m, x), (n, y) in itertools.combinations(arrays, 2) if np.shares_memory(x, y)]

"""Checks one program: its values against NumPy, and its derivatives against finite differences."""

import contextlib
import itertools
import os
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import ssagraph as sg
from ssagraph.runtime.backends import BACKENDS
from ssagraph.runtime.interpreter import Interpreter
from ssagraph.runtime.pipeline import Target, make_plan

from .economies import sharing_traces, with_plain_machine_code, without_llvm_optimiser
from .miniature import in_miniature, with_small_chunks
from .programs import load
from .threads import with_workers

DRAWS = range(3)
FLOAT_ARGUMENTS = (0, 1, 2, 3, 4)


def _always_copy(program, written):
    return Interpreter(make_plan(program, written, Target(), always_copy=True))


def _native_plan(program, written):
    """Tells a fault in the plan for native code from one in the code."""
    return Interpreter(make_plan(program, written, Target(fuses_loops=True)))


def check(sample, backends=("interpreter", "always_copy", "native")):
    """What could be compared. Raises AssertionError for a wrong answer, and CompileError for a refusal."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, SSAGRAPH_CACHE_DIR=folder),
        mock.patch.dict(BACKENDS, always_copy=_always_copy, native_plan=_native_plan),
        sharing_traces(),
        contextlib.nullcontext() if sample.is_optimised else without_llvm_optimiser(),
        contextlib.nullcontext() if sample.has_optimised_machine_code else with_plain_machine_code(),
        in_miniature() if sample.is_miniature else contextlib.nullcontext(),
        with_small_chunks() if sample.is_threaded else contextlib.nullcontext(),
        with_workers() if sample.is_threaded else contextlib.nullcontext([]) as jobs,
        warnings.catch_warnings(action="ignore"),
    ):
        path = Path(folder, "sample.py")
        path.write_text(sample.source)
        module = load(sample, str(path))
        compared = {"values": _check_values(sample, module["program"], backends)}
        chosen = [name for name in backends if name != "native" or sample.has_native_gradient]
        if sample.is_double and sample.sharing == "apart" and chosen:
            compared["gradients"] = _check_gradient(sample, module["loss"], module["loss"], chosen)
            compared["native gradients"] = compared["gradients"] and "native" in chosen
            if sample.has_second_derivative:
                steepness = sg.to_static(module["steepness"], backend="interpreter")
                backend = backends[sample.seed % len(backends)]
                compared["second derivatives"] = _check_gradient(
                    sample, module["steepness"], steepness, [backend]
                )
        if "native" in backends:
            compared["after LLVM's optimiser"] = compared["values"] and sample.is_optimised
            compared["in optimised machine code"] = compared["values"] and sample.has_optimised_machine_code
            compared["with chunks run by workers"] = compared["values"] and any(jobs)
        return tuple(what for what, count in compared.items() if count)


def _outcome(function, args):
    """The results followed by the arguments afterwards, or else the exception."""
    try:
        return [*function(*args), *args]
    except sg.CompileError:
        raise
    except (IndexError, ValueError, TypeError, ArithmeticError) as error:
        return error


def _check_values(sample, program, backends):
    compiled = {backend: sg.to_static(program, backend=backend) for backend in backends}
    nudge, tolerance = (1e-13, 1e-9) if sample.is_double else (1e-6, 1e-3)
    compared = 0
    for draw in DRAWS:
        want, nudged = (_outcome(program, sample.arguments(draw, step)) for step in (0, nudge))
        # Otherwise rounding alone could change the answer.
        is_stable = (
            isinstance(want, list)
            and isinstance(nudged, list)
            and all(_close(x, y, tolerance / 10) for x, y in zip(nudged, want))
        )
        compared += is_stable
        for backend, function in compiled.items():
            where, got = f"{backend}, draw {draw}", _outcome(function, sample.arguments(draw))
            if isinstance(want, Exception):
                # An error in a value that nothing uses may go unraised, and so let a later one through.
                assert isinstance(got, list) or _may_raise(got, want), f"{where}: {got!r}, not {want!r}"
            elif isinstance(got, Exception):
                raise AssertionError(f"{where}: NumPy raises nothing") from got
            elif is_stable:
                _compare(got, want, tolerance, where)
    return compared


def _compare(got, want, tolerance, where):
    for position, (x, y) in enumerate(zip(got, want, strict=True)):
        assert kind_of(x) == kind_of(y), f"{where}: item {position} is {kind_of(x)}, not {kind_of(y)}"
        assert _close(x, y, tolerance), f"{where}: item {position} is\n{x}\nnot\n{y}"
    assert _sharing(got) == _sharing(want), f"{where}: shares {_sharing(got)}, not {_sharing(want)}"


def _may_raise(got, want):
    return isinstance(got, type(want)) or isinstance(want, type(got))


def _check_gradient(sample, function, evaluate, backends):
    compiled = {b: sg.value_and_grad(sg.to_static(function, backend=b), FLOAT_ARGUMENTS) for b in backends}
    smooth = {draw: found for draw in DRAWS if (found := _value_and_slope(sample, evaluate, draw))}
    for draw, backend in itertools.product(smooth, backends):
        where = f"gradient of {function.__name__}, {backend}, draw {draw}"
        args = sample.arguments(draw)
        value, gradients = compiled[backend](*args)
        assert all(map(np.array_equal, args, sample.arguments(draw))), f"{where}: an argument was written"
        assert [kind_of(g)[1:] for g in gradients] == [kind_of(x)[1:] for x in args[:5]], (
            f"{where}: wrong types"
        )
        slope = sum(np.vdot(g, d).real for g, d in zip(gradients, sample.direction(draw)))
        assert np.allclose((value, slope), smooth[draw], rtol=1e-4, atol=1e-4), (
            f"{where}: value and slope are {value}, {slope}, not {smooth[draw]}"
        )
    return len(smooth)


def _value_and_slope(sample, function, draw, step=1e-6):
    """By central differences. None where the function raises, jumps, has a kink or curves sharply."""
    try:
        values = np.array([function(*sample.arguments(draw, k * step)) for k in range(-2, 3)])
    except (IndexError, ValueError, TypeError, ArithmeticError):
        return None
    slopes = np.diff(values) / step
    is_smooth = np.isfinite(values).all() and np.allclose(slopes, slopes.mean(), rtol=1e-4, atol=1e-4)
    return (values[2], slopes[1:3].mean()) if is_smooth and abs(slopes[0]) < 1e5 else None


def kind_of(x):
    return type(x), np.asarray(x).dtype, np.shape(x)


def _close(x, y, tolerance):
    if np.shape(x) != np.shape(y):
        return False
    scale = np.abs(y).max(initial=1)
    return np.isfinite(scale) and np.abs(np.subtract(x, y, dtype=complex)).max(initial=0) <= tolerance * scale


def _sharing(items):
    arrays = [(position, x) for position, x in enumerate(items) if isinstance(x, np.ndarray)]
    return [(m, n) for (m, x), (n, y) in itertools.combinations(arrays, 2) if np.shares_memory(x, y)]

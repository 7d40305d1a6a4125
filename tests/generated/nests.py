"""Checks that random loop nests give the interpreter's results natively, under each schedule.

Prints each program that fails, cut down to what the failure needs.
"""

import contextlib
import functools
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ssagraph as sg
from ssagraph.loops.scheduling import TRANSFORMATIONS

from . import campaign
from .economies import (
    sharing_sizes,
    sharing_traces,
    with_plain_machine_code,
    without_cache_keys,
    without_llvm_optimiser,
)
from .fences import Fenced
from .miniature import at_random
from .nest_programs import ERRORS, MOST_LINES, Nest, draw_nest, leaves
from .oracles import kind_of
from .worker import InconclusiveError

# By name, what makes of a program's seed a context in which to compile and run it. The context gives
# the names of the transformations that have changed the program, if it knows them.
SCHEDULES = {
    "chosen": lambda seed: contextlib.nullcontext(()),
    "random": at_random,
}


class _Outcome(NamedTuple):
    error: str | None
    items: list


def check(nest, schedules=SCHEDULES):
    """What could be compared. Raises AssertionError for a wrong answer, and CompileError for a refusal."""
    with (
        tempfile.NamedTemporaryFile(suffix=".py") as file,
        sharing_traces(),
        without_cache_keys(),
        sharing_sizes() if nest.shares_sizes else contextlib.nullcontext(),
        contextlib.nullcontext() if nest.is_optimised else without_llvm_optimiser(),
        contextlib.nullcontext() if nest.is_optimised else with_plain_machine_code(),
        warnings.catch_warnings(action="ignore"),
    ):
        Path(file.name).write_text(nest.source)
        module = nest.load(file.name)
        expected, compared = _outcomes(nest, module, "interpreter"), []
        for name, schedule in schedules.items():
            with schedule(nest.seed) as used:
                outcomes = _outcomes(nest, module, "native")
            agreements = [
                _agrees(got, want, nest, draw, f"{name} schedule, sizes {nest.sizes[draw]}")
                for draw, (got, want) in enumerate(zip(outcomes, expected))
            ]
            if not any(agreements):
                raise InconclusiveError("rounding decides its results")
            compared += [f"under the {name} schedule", *(f"after {x}" for x in TRANSFORMATIONS if x in used)]
    traits = {
        "with open sizes": nest.is_open,
        "gradients": nest.is_gradient,
        "with NaNs": nest.specials,
        "with exceptions": any(outcome.error for outcome in expected),
        "in optimised machine code": nest.is_optimised,
    }
    return (*compared, *(trait for trait, holds in traits.items() if holds))


def _outcomes(nest, module, backend):
    function = sg.to_static(module["compiled"], backend=backend, input_spec=nest.input_spec)
    try:
        function.program(*nest.arguments(0))
    except sg.CompileError:
        raise
    except ERRORS as error:
        raise InconclusiveError("it raises while it is traced") from error
    return [_fenced_outcome(function, nest, draw) for draw in range(len(nest.sizes))]


def _fenced_outcome(function, nest, draw):
    args = nest.arguments(draw)
    fenced = [Fenced(x, at_end=(nest.seed + draw) % 3) for x in args if x.shape]
    outcome = _outcome(function, [*(x.array for x in fenced), *args[len(fenced) :]])
    assert all(x.is_intact for x in fenced), f"it writes out of bounds, for sizes {nest.sizes[draw]}"
    return outcome


def _outcome(function, args):
    """The exception, if any, and the results followed by the arguments afterwards."""
    try:
        return _Outcome(None, leaves([function(*args), args]))
    except sg.CompileError:
        raise
    except (*ERRORS, OverflowError) as error:
        return _Outcome(repr(error), args)


def _agrees(outcome, expected, nest, draw, where):
    """False if they differ, but rounding could be the cause."""
    assert outcome.error == expected.error, f"{where}: raises {outcome.error}, not {expected.error}"
    got, want = outcome.items, expected.items
    assert list(map(kind_of, got)) == list(map(kind_of, want)), f"{where}: wrong types or shapes"
    tolerance = 1e-3 if set(nest.dtypes) & set("fF") else 1e-9
    for position, (x, y) in enumerate(zip(got, want)):
        if not _close(x, y, tolerance, nest.is_gradient):
            assert not _is_stable(nest, draw, tolerance / 30), f"{where}: item {position} is\n{x}\nnot\n{y}"
            return False
    return True


def _close(x, y, tolerance, as_a_whole=False):
    """Integers must be equal. The terms of a gradient may be as large as any of its elements."""
    if np.array_equal(x, y) or np.asarray(y).dtype.kind == "i":
        return np.array_equal(x, y)
    least = np.abs(y).max(initial=1) if as_a_whole else 1
    return np.allclose(x, y, rtol=tolerance, atol=tolerance * least, equal_nan=True)


def _is_stable(nest, draw, tolerance):
    """Whether NumPy's results stay as they are with more precision."""
    program = nest.load()["program"]
    plain, precise = (_outcome(program, nest.arguments(draw, precise)) for precise in (False, True))
    return plain.error == precise.error and all(
        _close(*pair, tolerance) for pair in zip(plain.items, precise.items)
    )


def main():
    parser = campaign.parser("python -m tests.generated.nests", __doc__)
    parser.add_argument("--schedules", nargs="+", choices=SCHEDULES, default=list(SCHEDULES))
    parser.add_argument("--thorough", action="store_true", help="optimise every program with LLVM")
    parser.add_argument("--most-lines", type=int, default=MOST_LINES[-1], help="shorter programs cost less")
    options = parser.parse_args()
    judge = functools.partial(check, schedules={name: SCHEDULES[name] for name in options.schedules})
    # Workers inherit whatever this loads.
    judge(Nest(0, "dd", ((2, 2),), ("a[0] *= s",), is_gradient=True))
    return campaign.run(options, lambda seed: draw_nest(seed, options.thorough, options.most_lines), judge)


if __name__ == "__main__":
    sys.exit(main())

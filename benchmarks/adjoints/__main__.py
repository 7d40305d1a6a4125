"""Checks and times ssagraph's gradients against adjoints in C, on one thread."""

from __future__ import annotations

import os

# BLAS reads its setting when NumPy is imported.
os.environ.update(
    SSAGRAPH_NUM_THREADS="1",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
    MKL_NUM_THREADS="1",
    VECLIB_MAXIMUM_THREADS="1",
)

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

import ssagraph as sg
from benchmarks.adjoints.build import COMPILER, FLAGS, build_adjoint
from benchmarks.adjoints.problem import SIZES, SPELLINGS, Problem
from benchmarks.adjoints.problems import PROBLEMS
from benchmarks.agreement import require_agreement
from benchmarks.timing import median_times

ROUNDS = 9


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.adjoints", description=__doc__)
    parser.add_argument(
        "--problems",
        nargs="+",
        choices=PROBLEMS,
        default=list(PROBLEMS),
        metavar="NAME",
        help=", ".join(PROBLEMS),
    )
    parser.add_argument("--size", choices=SIZES, default="full", help="tiny only shows that everything runs")
    options = parser.parse_args()
    if not shutil.which(COMPILER[0]):
        parser.error(f"there is no C compiler called {COMPILER[0]}: install one, or name one in CC")
    return options


def seconds(problem: Problem, size: str, folder: Path) -> list[float]:
    """Of the C and of each spelling, once they agree."""
    arguments = problem.inputs(size)
    contestants = [build_adjoint(problem, folder)]
    expected_value, expected_gradients = contestants[0](*arguments)
    for spelling in SPELLINGS:
        try:
            function = sg.value_and_grad(
                sg.to_static(getattr(problem, spelling), backend="native"), problem.wrt
            )
            value, gradients = function(*arguments)
            require_agreement([value, *gradients], [expected_value, *expected_gradients])
        except Exception as error:
            error.add_note(f"The problem is {problem.name}, spelled with {spelling}.")
            raise
        contestants.append(function)
    return median_times(contestants, ROUNDS, lambda: arguments)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    options = parse_options()
    print(f"Value and gradient on one thread. The C is built with `{' '.join([*COMPILER, *FLAGS])}`.")
    print("A speed is the C's time over ssagraph's.\n")
    print_row("problem", "C", *SPELLINGS, *[f"speed, {spelling}" for spelling in SPELLINGS])
    print("|---|--:|" + "--:|--:|" * len(SPELLINGS))
    speeds = []
    with tempfile.TemporaryDirectory() as folder:
        for name in dict.fromkeys(options.problems):
            times = seconds(PROBLEMS[name], options.size, Path(folder))
            speeds.append([times[0] / time for time in times[1:]])
            print_row(f"`{name}`", *[f"{x * 1e3:.2f} ms" for x in times], *[f"{x:.2g}" for x in speeds[-1]])
    for label, summarise in (("geometric mean", statistics.geometric_mean), ("worst", min)):
        summaries = [f"{summarise(column):.2g}" for column in zip(*speeds, strict=True)]
        print_row(label, "", *[""] * len(SPELLINGS), *summaries)


if __name__ == "__main__":
    main()

"""The kernels' twins at a tiny size, and the checks and sums behind their tables. Nothing is timed."""

import random
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.agreement import WrongResultError, require_numpy_outputs, require_slopes
from benchmarks.peers.__main__ import parse_options
from benchmarks.peers.measurement import Measurement
from benchmarks.peers.results import Results
from benchmarks.peers.tables import markdown as peers_markdown
from benchmarks.spellings import processes, worker
from benchmarks.spellings.sizing import SIZINGS, compiled
from benchmarks.spellings.tables import markdown
from benchmarks.twins import SPELLINGS, TWINS


def name_of(twin):
    return twin.kernel.name


def test_every_kernel_has_a_twin_and_every_twin_a_name_of_its_own():
    assert all(len(spellings) > 1 for spellings in SPELLINGS.values())
    assert len({name for spellings in SPELLINGS.values() for name in spellings}) == len(SPELLINGS) + len(
        TWINS
    )


@pytest.mark.parametrize("twin", TWINS, ids=name_of)
def test_twin_agrees_with_its_kernel(twin):
    arguments = twin.original.inputs("tiny")
    require_numpy_outputs(twin.original, twin.function, arguments)
    # It writes nothing that its kernel does not declare.
    np.testing.assert_equal(arguments, twin.original.inputs("tiny"))


@pytest.mark.parametrize("twin", random.Random(0).sample(TWINS, 3), ids=name_of)
def test_twin_compiles(twin):
    function = compiled(twin.kernel, "forward", "fixed")
    require_numpy_outputs(twin.original, function, twin.original.inputs("tiny"))


@pytest.mark.parametrize(
    ("mode", "sizing"), [("forward", "fixed"), ("forward", "open"), ("gradient", "open")]
)
def test_only_open_sizes_share_a_program(mode, sizing):
    kernel = SPELLINGS["ensemble"]["ensemble_loops"]
    function = compiled(kernel, mode, sizing)
    first, second = (function.program(*kernel.inputs(size)) for size in ("small", "large"))
    assert (first is second) == (sizing == "open")


def test_gradient_with_open_sizes_agrees_with_finite_differences():
    kernel = SPELLINGS["nudging"]["nudging_ji"]
    arguments = kernel.inputs("tiny")
    gradients = compiled(kernel, "gradient", "open")(*kernel.fresh(arguments))
    require_slopes(kernel, kernel.loss, gradients, arguments)


@pytest.mark.parametrize("mode", ["forward", "gradient"])
def test_a_wrong_spelling_is_noticed_before_any_timing(mode, monkeypatch, capsys):
    def stand_in(kernel, mode, sizing):
        factor = 2 if kernel.name == "matrix_product_ikj" else 1
        return lambda a, b: (factor * a @ b,)

    monkeypatch.setattr(worker, "compiled", stand_in)
    tasks = [Measurement(name, "fixed", mode, "tiny") for name in SPELLINGS["matrix_product"]]
    with pytest.raises(WrongResultError):
        worker.measure("matrix_product", tasks, time_limit=0)
    assert capsys.readouterr().out.split() == ["0", "1"]
    assert not any(task.warm_calls for task in tasks)


def test_a_failure_is_charged_to_its_task_and_the_others_start_again(monkeypatch):
    run_python = processes.run_python
    deaths = [subprocess.CompletedProcess([], 1, f"{n}\n", "MemoryError") for n in (0, 0, 1, 1, 1)]
    monkeypatch.setattr(processes, "run_python", lambda *job: deaths.pop() if deaths else run_python(*job))
    *failed, left = processes.run_spellings("matrix_product", "forward", "tiny", 600)
    assert [x.failure for x in failed] == ["MemoryError"] * 5
    assert [(x.kernel, x.contestant) for x in failed[:2]] == [
        ("matrix_product", "open"),
        ("matrix_product_ikj", "fixed"),
    ]
    assert (left.kernel, left.contestant, left.checked) == ("matrix_product_ijk", "open", True) and left.warm


def results_of(**spellings):
    """For each spelling, the forward seconds or the failure with fixed and with open sizes."""
    measurements = [
        Measurement(name, sizing, "forward", "small", failure=figure)
        if isinstance(figure, str)
        else Measurement(name, sizing, "forward", "small", checked=True, warm_calls=[2 * figure, figure])
        for name, figures in spellings.items()
        for sizing, figure in zip(SIZINGS, figures)
    ]
    return Results("A machine.", measurements, {})


def test_ratios_and_targets():
    text = markdown(
        results_of(
            jacobi_1d=(1, 1), jacobi_1d_loops=(1, 1), arc_distance=(4, 1), arc_distance_loops=(1, "over 30 s")
        )
    )
    assert "| `arc_distance`, small | 4,000 | 1,000 | 0.25 |" in text
    assert "forward, fixed | 2 | 4 (`arc_distance`, small) | 2 of 2 | 1.5, none over 3 | **no** |" in text
    assert "forward, open | 1 | 1 (`jacobi_1d`, small) | 1 of 2 | 1.5, none over 3 | **no** |" in text
    assert "- open on `arc_distance_loops`, forward, small: over 30 s" in text
    text = markdown(results_of(jacobi_1d=(4, 2), jacobi_1d_loops=(1, 2)))
    assert (
        "over fixed, forward | 1 | 2 (`jacobi_1d_loops`, small) | 2 of 2 | 1.1, none over 2 | yes |" in text
    )


@pytest.mark.parametrize("named", [[], ["--contestants", "parallel_numba"]])
def test_parallel_numba_runs_only_when_named(named, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["peers", *named])
    assert ("parallel_numba" in parse_options().contestants) == bool(named)


def test_parallel_numba_has_a_ratio_of_its_own():
    seconds = {"numpy": 8, "parallel_numba": 3, "ssagraph": 1}
    measurements = [Measurement("a", x, "forward", "small", warm_calls=[seconds[x]]) for x in seconds]
    text = peers_markdown(Results("A machine.", measurements, {}))
    assert "against the fastest peer | 8 |" in text and "against parallel Numba | 3 |" in text

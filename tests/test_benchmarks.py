"""The benchmarks' kernels at a tiny size, and the checks and sums behind their tables. Nothing is timed."""

import ast
import pickle
from pathlib import Path

import numpy as np
import pytest

import ssagraph as sg
from benchmarks import batches, gradients, peers, small_steps
from benchmarks.agreement import WrongResultError, require_agreement, require_numpy_outputs, require_slopes
from benchmarks.kernels import KERNELS
from benchmarks.peers.chart import save_chart
from benchmarks.peers.measurement import Measurement
from benchmarks.peers.processes import run_kernel, run_tasks
from benchmarks.peers.results import Results
from benchmarks.peers.tables import markdown

CASES = gradients.CASES | KERNELS


@pytest.mark.parametrize("name", CASES)
def test_kernel_agrees_with_numpy(name):
    kernel = CASES[name]
    arguments = kernel.inputs("tiny")
    require_numpy_outputs(kernel, sg.to_static(kernel.function), arguments)
    # It writes nothing that it does not declare.
    np.testing.assert_equal(arguments, kernel.inputs("tiny"))


@pytest.mark.parametrize("name", [name for name, kernel in CASES.items() if kernel.wrt])
def test_gradient_agrees_with_finite_differences(name):
    kernel = CASES[name]
    arguments = kernel.inputs("tiny")
    require_slopes(kernel, kernel.loss, sg.grad(kernel.loss, kernel.wrt)(*arguments), arguments)


@pytest.mark.parametrize(("module", "size"), [(batches, 3), (small_steps, 80)])
def test_variants_agree(module, size):
    for function in module.CASES:
        baseline, *others = module.variants(function, size, backend="interpreter")
        require_agreement([others[0]()], [baseline()])


def test_every_kernel_has_a_jax_port():
    ports = ast.parse(Path(peers.__file__).with_name("jax_ports.py").read_text())
    assert set(KERNELS) <= {node.name for node in ports.body if isinstance(node, ast.FunctionDef)}


@pytest.mark.parametrize(
    "outputs",
    [[], [np.ones(3)], [np.ones(2, np.float32)], [np.array([1, 1.000001])], [np.array([1, np.nan])]],
)
def test_wrong_outputs_are_noticed(outputs):
    with pytest.raises(WrongResultError):
        require_agreement(outputs, [np.ones(2)])


def test_a_wrong_gradient_is_noticed():
    kernel = KERNELS["lu"]
    with pytest.raises(WrongResultError, match="slope"):
        require_slopes(kernel, kernel.loss, [np.ones((4, 4))], kernel.inputs("tiny"))


def test_workers_check_and_measure():
    found = list(run_kernel(KERNELS["lu"], ["numpy", "ssagraph"], ["forward", "gradient"], ["small"], 600))
    assert [(x.contestant, x.mode, x.checked, x.failure) for x in found] == [
        ("numpy", "forward", True, None),
        ("ssagraph", "forward", True, None),
        ("ssagraph", "gradient", False, None),
    ]
    assert all(x.warm and x.first_call for x in found)


def test_a_wrong_result_is_not_timed_and_the_run_goes_on(tmp_path):
    (tmp_path / "forward-small.pickle").write_bytes(pickle.dumps((np.float64(-1),)))
    tasks = [Measurement("time_warping", "ssagraph", mode, "small") for mode in ("forward", "gradient")]
    wrong, following = run_tasks(tasks, tmp_path, 600)
    assert "output 0 is off by" in wrong.failure and wrong.warm is None
    assert following.failure is None and following.warm


def results_of(**kernels):
    """For each kernel, the forward seconds or the failure of NumPy, JAX and ssagraph."""
    measurements = [
        Measurement(kernel, name, "forward", "small", failure=figure)
        if isinstance(figure, str)
        else Measurement(kernel, name, "forward", "small", checked=True, warm_calls=[2 * figure, figure])
        for kernel, figures in kernels.items()
        for name, figure in zip(("numpy", "jax", "ssagraph"), figures)
    ]
    return Results("A machine.", measurements, {})


@pytest.mark.parametrize(
    ("second", "row"),
    [
        ((8, "over 30 s", 1), "| 4 | 2 (`a`, small) | 2 of 2 | 3.5, none under 1 | yes |"),
        ((1, 3, 2), "| 1 | 0.5 (`b`, small) | 2 of 2 | 3.5, none under 1 | **no** |"),
        ((8, 8, "CompileError"), "| 2 | 2 (`a`, small) | 1 of 2 | 3.5, none under 1 | **no** |"),
    ],
)
def test_target_is_against_the_fastest_peer(second, row):
    assert f"| forward, against the fastest peer {row}" in markdown(results_of(a=(9, 2, 1), b=second))


def test_saved_results_show_failures_and_make_a_chart(tmp_path):
    results_of(a=(8, "over 30 s", 1)).save(tmp_path / "raw.json")
    results = Results.load(tmp_path / "raw.json")
    assert "| `a`, small | 8,000 | over 30 s | 1,000 | 8 |" in markdown(results)
    save_chart(results, tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")

"""The examples that hand derivatives to SciPy."""

import runpy
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

EXAMPLES = Path(__file__).parents[2] / "examples"


def native_example(name, monkeypatch):
    monkeypatch.setenv("SSAGRAPH_BACKEND", "native")
    return runpy.run_path(str(EXAMPLES / name))


def test_newton_steps_find_the_coefficients(monkeypatch):
    example = native_example("newton_fit.py", monkeypatch)
    result, estimates, errors = example["fit"](example["simulate"](5000, np.random.default_rng(0)))
    assert result.success and result.nit < 15
    assert np.all(np.abs(estimates - example["TRUTH"]) < 3 * errors) and np.all(errors < 0.05)


def test_least_squares_recovers_the_rates_from_exact_counts(monkeypatch):
    example = native_example("least_squares.py", monkeypatch)
    result = example["fit"](example["populations"](example["TRUTH"]))
    assert result.njev < 12
    assert_allclose(result.x, example["TRUTH"], rtol=1e-6)

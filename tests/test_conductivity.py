"""The conductivity example, on a coarse grid."""

import importlib.util
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import ssagraph as sg


@pytest.fixture
def example(monkeypatch):
    path = Path(__file__).parents[1] / "examples" / "conductivity.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, path.stem, module)
    spec.loader.exec_module(module)
    return module


def test_loss_and_gradient_agree_with_numpy(example):
    truth, data = example.make_problem(12)
    point, direction = np.random.default_rng(0).normal(scale=0.2, size=(2, *truth.shape))
    value, gradient = sg.value_and_grad(example.loss)(point, *data)
    above, below = (example.loss(point + step * direction, *data) for step in (1e-6, -1e-6))
    assert value == pytest.approx(example.loss(point, *data), rel=1e-10)
    assert np.vdot(gradient, direction) == pytest.approx((above - below) / 2e-6, rel=1e-5)


def test_recovers_the_field(example, tmp_path, capsys):
    picture = tmp_path / "fields.png"
    example.main(["--size", "20", "--iterations", "40", "--output", str(picture)])
    out = capsys.readouterr().out
    after, before = re.search(r"recovered field: ([\d.]+)% .* ([\d.]+)%", out).groups()
    assert float(after) < 6 and float(before) > 20
    assert "iteration  10" in out and "speed-up" in out
    assert imread(picture).std() > 0.1

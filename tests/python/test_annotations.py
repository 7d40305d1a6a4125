"""Annotations may name what exists only for a type checker, as Python 3.14 evaluates them on demand."""

import pickle
import runpy
import sys

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.cli import main

# The nearest thing in older versions.
FUTURE = "" if sys.version_info >= (3, 14) else "from __future__ import annotations"
SOURCE = f"""{FUTURE}
import dataclasses, functools
import numpy as np
import ssagraph as sg

@dataclasses.dataclass
class Pair:
    first: Absent
    second: absent.Array[2] = 1.0

def plain(x: Absent, scale: Absent | None = 2.0) -> Absent:
    def inner(y: Absent) -> Absent:
        total: Absent = y[1:].sum()
        return total
    return inner(Pair(x).first) * scale

@sg.custom_vjp
def custom(x: Absent) -> Absent:
    return 2 * x[1:].sum()

def forward(x: Absent) -> Absent:
    return custom(x), None

def backward(residuals: Absent, g: Absent) -> Absent:
    return (g * np.array([0.0, 2, 2]),)

custom.defvjp(forward, backward)

class Model:
    def __call__(self: Absent, x: Absent) -> Absent:
        return plain(x)

partial, model = functools.partial(plain, scale=2.0), Model()
"""
X = np.arange(3.0)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("SSAGRAPH_BACKEND", "interpreter")
    monkeypatch.setattr(sys, "path", list(sys.path))
    (path := tmp_path / "annotated.py").write_text(SOURCE, encoding="utf-8")
    return path


@pytest.mark.parametrize("name", ["plain", "custom", "partial", "model"])
def test_calls_gradients_and_files(path, name):
    function, spec = runpy.run_path(str(path))[name], [sg.InputSpec([None], float)]
    assert sg.to_static(function, input_spec=spec)(x=X) == 6
    assert sg.grad(function)(X).tolist() == [0, 2, 2]
    assert sg.vmap(function)(np.array([X, X])).tolist() == [6, 6]
    sg.save(function, path.with_suffix(".ssa"), spec)
    assert sg.load(path.with_suffix(".ssa"))(X) == 6


def test_the_command_line_and_pickling(path, capsys):
    np.save(x := path.with_suffix(".npy"), X)
    assert main(["run", f"{path}:plain", str(x)]) == 0
    assert capsys.readouterr().out == "result = array(6.)\n"
    assert pickle.loads(pickle.dumps(sg.to_static(sys.modules["annotated"].plain)))(X) == 6

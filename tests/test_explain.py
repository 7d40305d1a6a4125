"""`explain` puts each finding under the line that caused it."""

import numpy as np
import scipy.special

import ssagraph as sg


def model(u, steps):
    for _ in range(steps):
        u = np.tanh(u) * u
    for weight in {"a": 0.5, "b": 0.25}.values():
        u = u * weight
    for k in range(3):
        u = (np.sin, np.cos, np.exp)[k](u)
    return u.sum()


def shifts(x):
    before = x.copy()
    x[0] = 1.0
    return scipy.special.ellipk(x[:2]), before


def findings(text):
    """By source line."""
    sections = [section.splitlines() for section in text.split("\n\n")[1:]]
    return {first.partition(": ")[2]: " ".join(" ".join(rest).split()) for first, *rest in sections}


def test_loops():
    text = sg.to_static(model, backend="native").explain(np.ones(100), 50)
    found = findings(text)
    assert found["for _ in range(steps):"].startswith("loop stays a loop, of 50 iterations")
    assert found['for weight in {"a": 0.5, "b": 0.25}.values():'].startswith("unrolled 2 iterations")
    assert found["for k in range(3):"].startswith("unrolled 3 iterations, because an index into a Python")
    assert text.endswith("numpy, tape") or text.endswith("numpy, copy, tape")
    assert repr(text) == str(text)


def test_the_tape():
    found = findings(sg.grad(model).explain(np.ones(100), steps=50))
    assert any("(f64[100]) per iteration, up to 40 kB in all" in text for text in found.values())


def test_numpy_and_copies():
    x = np.zeros(100)
    found = findings(sg.to_static(shifts, backend="native").explain(x))
    assert "numpy scipy.special.ellipk is called" in found["return scipy.special.ellipk(x[:2]), before"]
    assert any("(f64[100]) is copied, because it" in text for text in found.values())
    assert not x.any()
    assert "NumPy runs every operation" in sg.to_static(shifts, backend="interpreter").explain(x)

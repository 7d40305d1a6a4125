"""The verdicts of `make strangers`, on functions of our own."""

import os
import time

import numpy as np
import pytest
import scipy.integrate

import ssagraph as sg
from benchmarks.strangers import measurement
from benchmarks.strangers.calls import STRANGERS
from benchmarks.strangers.measurement import Outcome, Reference, Result, attempt, measure
from benchmarks.strangers.processes import run
from benchmarks.strangers.report import markdown

X = np.array([0.5, 1.5, 2.0])


def sine(x, scale):
    return scale * np.sin(x)


@sg.custom_vjp
def square(x):
    return x * x


square.defvjp(lambda x: (x * x, x), lambda x, cotangent: (3 * x * cotangent,))


def misdifferentiated(x):
    return square(x)


def writes_a_file(x):
    with open(os.devnull, "w") as file:
        file.write(str(x))
    return x * x


@pytest.mark.parametrize(
    ("function", "arguments", "verdicts"),
    [
        (sine, (X, 2.0), ["right", "right"]),
        (misdifferentiated, (X,), ["right", "WRONG"]),
        (writes_a_file, (X,), ["refused", "refused"]),
    ],
)
def test_verdicts(function, arguments, verdicts):
    outcomes = measure(Reference(function, arguments), "interpreter", quick=True)
    assert [outcome.verdict for outcome in outcomes] == verdicts


def test_another_value_is_wrong_and_another_exception_is_a_crash():
    reference = Reference(sine, (X, 2.0))
    assert (
        attempt(lambda x, scale: sine(x, scale) + 1e-6, reference.check_value, reference).verdict == "WRONG"
    )
    assert attempt(lambda x, scale: x[3], reference.check_value, reference).verdict == "crashed"


def test_a_function_without_a_slope_is_rejected():
    with pytest.raises(ValueError, match="rough or zero"):
        Reference(np.floor, (X + 0.1,))


def test_scipy_is_needed_only_for_differentiated_data():
    assert Reference(lambda x: scipy.integrate.simpson(x), (X,)).needs == ["scipy.integrate"]
    assert Reference(lambda x: x * scipy.integrate.simpson(X), (X,)).needs == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("compiled", "time_limit", "verdict"),
    [(lambda *_: time.sleep(60), 0.01, "timed out"), (lambda *_: os._exit(3), 60, "crashed")],
)
def test_a_process_that_ends_is_reported(monkeypatch, compiled, time_limit, verdict):
    monkeypatch.setattr(measurement, "timed", compiled)
    result = run(lambda: (sine, X, 2.0), "interpreter", True, time_limit)
    assert result.value.verdict == result.gradient.verdict == verdict


def test_the_shares():
    right, refused = Outcome("right"), Outcome("refused", "no rule")
    results = [Result("a", [], right, right), Result("b", [], right, refused)]
    report = markdown([*results, Result("c", ["scipy.signal"], refused, refused)], quick=True)
    assert "1 of 3 (33%)" in report and "1 of 2 (50%)" in report and report.count("no rule") == 2


def test_every_package_stays_in_the_count():
    assert len(STRANGERS) == 60

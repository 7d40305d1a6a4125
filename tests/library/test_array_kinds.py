"""Subclasses, polynomials, structured, object and masked arrays and Series, against plain NumPy."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import ssagraph as sg
from library import array_kinds as cases
from ssagraph.trace.boundary.variation import Variation

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore::RuntimeWarning")
INPUTS = [np.array([0.5, -1.5, 2.0, 0.25]), np.array([-0.75, 3.0, -2.5, 1.0])]


def compiled(function, backend="interpreter"):
    return sg.to_static(function, backend=backend)


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, (tuple, list)):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(actual, expected)
    elif isinstance(expected, np.ma.MaskedArray):
        assert_same((actual.data, actual.mask), (expected.data, expected.mask))
        assert actual is expected or actual.fill_value == expected.fill_value
    elif isinstance(expected, (np.ndarray, np.generic)) and expected.dtype.kind in "Mm":
        np.testing.assert_array_equal(actual, expected, strict=True)
    elif isinstance(expected, (np.ndarray, np.void)) and expected.dtype.kind in "VOU":
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        names = expected.dtype.names
        assert_same(*([x[name] for name in names] if names else list(x.flat) for x in (actual, expected)))
    elif isinstance(expected, (np.ndarray, np.inexact, float, complex)):
        np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), 1e-9, 1e-12, strict=True)
        assert getattr(actual, "info", None) == getattr(expected, "info", None)
    elif hasattr(expected, "__dict__"):
        assert_same(sorted(vars(actual).items()), sorted(vars(expected).items()))
    else:
        assert actual == expected


@pytest.mark.parametrize("function", cases.PROGRAMS)
def test_values(function):
    static = compiled(function)
    for x in INPUTS:
        ours, theirs = x.copy(), x.copy()
        assert_same((static(ours), ours), (function(theirs), theirs))


@pytest.mark.parametrize("function", cases.LOSSES)
def test_gradients(function):
    static = compiled(sg.value_and_grad(function))
    for x in INPUTS:
        value, gradient = static(x)
        slopes = [(function(x + h) - function(x - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
        np.testing.assert_allclose(value, function(x), rtol=1e-9)
        np.testing.assert_allclose(gradient, slopes, rtol=2e-5, atol=1e-6)


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_structured_input_is_written_in_place(backend):
    def drift(particles):
        for particle in particles:
            particle["x"] += particle["v"].sum() * particle["tag"]
        return particles

    static = compiled(drift, backend)
    for count in (2, 3, 5):
        ours = np.ones(count, [("tag", "i1"), ("x", "f8"), ("v", "f8", (2,))])
        theirs = drift(ours.copy())
        assert static(ours) is ours
        assert_same(ours, theirs)


def test_a_gradient_has_the_class_of_its_argument():
    records = np.ones(2, cases.PARTICLE)
    gradient = compiled(sg.grad(lambda p: np.sum(3 * p["x"] * p["m"])))(records)
    assert gradient.dtype == records.dtype and gradient["x"].tolist() == [3, 3] and not gradient["v"].any()
    square = np.matrix([[1.0, 2.0], [3.0, 4.0]])
    assert_same(compiled(sg.grad(lambda a: (a * a)[0, 0]))(square), np.matrix([[2.0, 3.0], [2.0, 0.0]]))


def test_what_is_read_of_an_input_is_guarded():
    picked, is_same = compiled(lambda names, x: x[names == "a"].sum()), compiled(lambda a, b: a is b)
    assert [picked(np.array(list(names)), INPUTS[0]) for names in ("abab", "baba")] == [2.5, -1.25]
    assert [is_same(INPUTS[0], x) for x in (INPUTS[1], INPUTS[0])] == [False, True]
    total = compiled(lambda m: m.sum())
    masks = [np.ma.nomask, [0, 1], [1, 0], True]
    assert_same(
        [total(np.ma.array([1.0, 2.0], mask=mask)) for mask in masks], [*np.array([3.0, 1, 2]), np.ma.masked]
    )


def test_a_date_is_guarded():
    seconds = compiled(lambda step: step / np.timedelta64(1, "s"))
    steps = [np.timedelta64(*step) for step in [(1, "m"), (1, "h"), ("NaT", "h")]]
    np.testing.assert_array_equal(list(map(seconds, steps)), [60, 3600, np.nan])


def test_many_hints_take_few_attempts(monkeypatch):
    def loss(x):
        for _ in range(3):
            total = 0
            for _ in range(3):
                total = total + x
            x = total / 4
        a, b, c = [], [], []
        for item in x:
            a.append(item)
            if item > 0:
                b.append(a[-1])
            c.append(item / 2)
        return scipy.stats.skew(np.i0(np.i0(np.array(a))) + np.i0(np.array(c))) + sum(b)

    attempts, start = [], Variation.start
    monkeypatch.setattr(Variation, "start", lambda self: (attempts.append(self), start(self)))
    x = INPUTS[0]
    slopes = [(loss(x + h) - loss(x - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(compiled(sg.grad(loss))(x), slopes, rtol=1e-5)
    assert len(attempts) <= 4


def test_the_caller_sees_a_shape_that_is_assigned():
    def column(x):
        x.shape = (-1, 1)
        x[0, 0] = 7
        return x * 2

    static = compiled(column)
    for count in (2, 3, 4):
        ours, theirs = np.ones(count), np.ones(count)
        assert_same((static(ours), ours), (column(theirs), theirs))


def test_printing(capsys):
    def show(x):
        print(
            np.matrix(x), np.ma.masked_less(x, 0), f"{np.zeros(1, cases.PARTICLE)!r}", np.array([None, x[0]])
        )

    show(INPUTS[0])
    expected = capsys.readouterr().out
    compiled(show)(INPUTS[0])
    assert capsys.readouterr().out == expected


def test_series_with_other_labels_are_refused():
    add, first = compiled(lambda a, b: (a + b).sum()), pd.Series([1.0, 2.0])
    assert add(first, pd.Series([3.0, 4.0])) == 10
    with pytest.raises(sg.CompileError, match="labels"):
        add(first, pd.Series([3.0, 4.0], index=[1, 2]))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: np.ma.masked_less(x, 9).mean() + 1, "np.ma.masked"),
        (lambda x: (p := np.zeros(2, cases.PARTICLE), p["x"]), "shares memory"),
        (lambda x: (y := x * 2, np.median(y, overwrite_input=True)), "overwrite_input"),
        (lambda x: np.put(np.array(["a", "b"]), 0, "c"), "this write"),
        (lambda x: cases.SWAPPED.fill(0), "read-only"),
        (lambda x: cases.RAGGED.fill(0), "from outside"),
        (lambda x: cases.P(x) // cases.P(x * [1, 1, 1, 0]), "highest coefficient"),
    ],
)
def test_refusals(function, cause):
    with pytest.raises(sg.CompileError, match=cause):
        compiled(function)(INPUTS[0])

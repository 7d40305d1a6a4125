"""Inputs whose sizes vary, and inputs that share memory."""

import logging

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.api.programs import MOST_PROGRAMS


def smooth(u, weights, steps):
    for _ in range(steps):
        u[1:-1] += weights[1:-1] * (u[2:] + u[:-2] - 2 * u[1:-1])
    return np.sum(u * u)


@pytest.fixture
def retraces(caplog):
    caplog.set_level(logging.INFO, "ssagraph")
    return lambda: [record.getMessage() for record in caplog.records]


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    "calls", [[(n, 3) for n in range(50)], [(7, n) for n in range(50)], [(n, 60 - n) for n in range(50)]]
)
def test_fifty_sizes_take_three_programs(retraces, backend, calls):
    compiled = sg.to_static(smooth, backend=backend)
    for size, steps in calls:
        u, weights = np.random.default_rng(size).random((2, size)) / 4
        np.testing.assert_allclose(compiled(u.copy(), weights, steps), smooth(u, weights, steps))
    assert len(retraces()) == 2


def test_sizes_that_were_equal_may_come_to_differ():
    compiled = sg.to_static(lambda x, y: x + y, backend="interpreter")
    for size in (2, 3, 4):
        compiled(np.ones(size), np.ones(size))
    assert compiled(np.ones(1), np.ones(5)).shape == (5,)
    with pytest.raises(ValueError, match="broadcast"):
        compiled(np.ones(4), np.ones(5))


def test_what_needs_constants_gets_a_program_each():
    def factorial(x, n):
        return x if n == 0 else n * factorial(x, n - 1)

    compiled = sg.to_static(factorial, backend="interpreter")
    assert [compiled(1.0, n) for n in range(6)] == [1, 1, 2, 6, 24, 120]
    total = sg.to_static(lambda x, axis: x.sum(axis), backend="interpreter")
    assert [total(np.ones((2, 3, 4, 5)), axis).flat[0] for axis in range(4)] == [2, 3, 4, 5]


@pytest.mark.parametrize("wrap", [np.asarray, sg.to_tensor])
def test_input_spec_gives_one_program(retraces, wrap):
    spec = [sg.InputSpec([None, 3], "float64")]
    gradient = sg.grad(sg.to_static(lambda x: (x[1:] ** 2).sum(), input_spec=spec, backend="interpreter"))
    for rows in range(5):
        expected = 2.0 * (np.arange(rows) > 0)[:, None] * np.ones(3)
        np.testing.assert_array_equal(gradient(wrap(np.ones((rows, 3)))), expected)
    assert not retraces()
    with pytest.raises(ValueError, match=r"shape \[2, 4\]"):
        gradient(wrap(np.ones((2, 4))))
    with pytest.raises(TypeError, match="float32"):
        gradient(wrap(np.ones((2, 3), np.float32)))


def test_the_logger_says_why_and_the_cache_is_bounded(retraces):
    compiled = sg.to_static(lambda x, mode: x * len(mode), backend="interpreter")
    for length in range(MOST_PROGRAMS + 5):
        compiled(1.0, "a" * length)
    assert "`mode`" in retraces()[0]
    assert len(compiled._programs.specialisations) == MOST_PROGRAMS


def write_both(a, b):
    a += 1.0
    b[..., 0] *= 3.0
    return a.sum() + b.sum(), b[1:]


@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[1:], x[:-1]),
        lambda x: (x, x.T),
        lambda x: (x[::-1, 1::2], x[2]),
        lambda x: (x.ravel()[3:15], x[:, 1:]),
        lambda x: (x.reshape(2, 12)[:, ::3], x.reshape(8, 3)),
        lambda x: (x[:], x),
    ],
)
@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_overlapping_arguments_see_each_others_writes(views, backend):
    compiled = sg.to_static(write_both, backend=backend)
    for seed in range(2):
        expected, actual = (np.random.default_rng(seed).random((4, 6)) for _ in range(2))
        total, view = compiled(*views(actual))
        np.testing.assert_allclose(total, write_both(*views(expected))[0])
        np.testing.assert_array_equal(actual, expected)
        assert np.shares_memory(view, actual)


def test_overlap_that_no_view_explains_is_refused():
    x = np.zeros(4)
    with pytest.raises(sg.CompileError, match="shares memory"):
        sg.to_static(write_both)(x, x.view(np.float32))

"""Names whose view data decides: a write through one shows through all."""

import numpy as np
import pytest

import ssagraph as sg
from check import compare, sharing


def row_of_either(a, b):
    row = a[1] if a[0, 0] > 0 else b[int(b[0, 0] > 0) + 1, ::-1]
    row *= np.sin(a[2])
    a[1, 0] = b[1, 1] = 2.0
    return row


def two_chosen_views_overlap(a, b):
    left, right = (a[:, :2], a[:, 1:]) if b[0, 0] > 0 else (a[:, 1:], b[:, :2])
    left += 1.0
    right[0] = left[1] ** 2
    return left * right


def state_starts_as_a_row_of_its_history(a, b):
    y = a[0]
    for i in range(3):
        y[0] = b[i, 0]
        a[i] += y * 0.5
        y = np.sin(y) + b[i]
    return y


def previous_row_is_written(a, b):
    previous = b[0]
    for row in a:
        previous *= np.cos(row)
        row[1] = previous[2]
        if row[0] > 0:
            previous = row
    return previous


def view_of_a_chosen_array(a, b):
    chosen = a if a[0, 0] > 0 else b
    part = chosen.T[1] if b[0, 0] > 0 else chosen[2]
    part[1:] = np.tanh(part[:-1])
    a[2] *= b[1]
    return part[::-1]


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    "function",
    [
        row_of_either,
        two_chosen_views_overlap,
        state_starts_as_a_row_of_its_history,
        previous_row_is_written,
        view_of_a_chosen_array,
    ],
)
def test_values_sharing_and_gradients(function, backend):
    def loss(a, b):
        return np.sum(np.sin(function(a, b))) + np.sum(a * np.cos(b))

    compiled = sg.to_static(function, backend=backend)
    gradient = sg.grad(sg.to_static(loss, backend=backend), (0, 1))
    for seed in range(8):
        data, direction = np.random.default_rng(seed).normal(size=(2, 2, 3, 3))
        expected, actual = tuple(data.copy()), tuple(data.copy())
        want, got = function(*expected), compiled(*actual)
        compare((got, actual), (want, expected), "result and arguments", None)
        assert sharing(got, actual) == sharing(want, expected)
        slope = (loss(*(data + 1e-6 * direction)) - loss(*(data - 1e-6 * direction))) / 2e-6
        assert np.vdot(gradient(*data), direction) == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("steps", range(4))
def test_an_array_swapped_with_its_own_transpose(steps):
    def alternate(a, steps):
        u, v = a, a.T
        for _ in range(steps):
            u[0, 1:] += v[1, :-1]
            u, v = v, u
        u[2] *= 2
        return v.sum(axis=0)

    expected, actual = np.arange(9.0).reshape(3, 3), np.arange(9.0).reshape(3, 3)
    got = sg.to_static(alternate, backend="interpreter")(actual, np.int64(steps))
    compare((got, actual), (alternate(expected, steps), expected), "result and argument", None)


def fold_into_the_rest(a):
    x = a[0]
    while len(x) > 1:
        x[1] += np.sin(x[0]) * x[-1]
        x = x[1:]
    return x


def eliminate(a):
    rest = a
    for _ in range(len(a) - 1):
        rest[1:, 1:] -= np.outer(rest[1:, 0], rest[0, 1:]) / (2 + rest[0, 0] ** 2)
        rest = rest[1:, 1:]
    return rest


def coarsen(a):
    grid = a
    while len(grid) > 1:
        grid[::2] *= np.cos(grid[1, 0])
        a[0, 0] += grid[-1, -1]
        grid = grid[::2, ::-1].T[1:]
    return grid


def peel_either_end(a):
    x = a.ravel()
    while x.size > 2:
        x[0] = x[0] * x[-1] + 0.25
        x = x[2:] if x[0] > 0.25 else x[None, :-3][0]
    return x


@pytest.mark.parametrize("function", [fold_into_the_rest, eliminate, coarsen, peel_either_end])
def test_a_view_that_keeps_narrowing_is_written_through(function):
    start = np.random.default_rng(0).uniform(-1, 1, (6, 6))
    expected, actual = start.copy(), start.copy()
    got = sg.to_static(function, backend="native" if function is coarsen else "interpreter")(actual)
    compare((got, actual), (function(expected), expected), "result and argument", None)
    assert np.shares_memory(got, actual) or not got.size

    def loss(a):
        return function(a).sum() + (a * a).sum()

    slope = sg.grad(sg.to_static(loss, backend="interpreter"))(start).sum()
    assert slope == pytest.approx((loss(start + 1e-6) - loss(start - 1e-6)) / 2e-6, rel=1e-5)

"""What the tables' small inputs and first derivatives do not reach."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import ssagraph as sg


def scattered_product(x):
    y = x[:2].copy()
    np.multiply.at(y, [0, 1, 0], x[2:])
    return y


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    "function", [np.prod, np.cumprod, np.logaddexp.accumulate, np.sort, scattered_product]
)
def test_second_derivatives_hold_at_a_zero(function, backend):
    x, direction = np.array([0.5, -1.5, 0.0, 2.0, 0.7]), np.array([0.3, -0.2, 0.9, 0.4, -0.6])
    gradient = sg.grad(sg.to_static(lambda x: np.sum(np.exp(function(x))), backend=backend))
    curvature = sg.grad(sg.to_static(lambda x: gradient(x) @ direction, backend=backend))(x)
    expected = (gradient(x + 1e-6 * direction) - gradient(x - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose(curvature, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("dtype", [np.int16, np.uint64, np.float32, np.float64])
def test_long_sorts_and_searches_are_numpys(dtype):
    def ranks(x, probes):
        ordered = np.sort(x)
        places = np.searchsorted(ordered[0], probes), np.searchsorted(ordered[1], probes, "right")
        return ordered, np.argsort(x), np.argsort(x, kind="stable"), *places

    x, probes = (
        np.random.default_rng(0).integers(0, 300, (2, 1000)).astype(dtype),
        np.arange(302, dtype=dtype),
    )
    for actual, expected in zip(sg.to_static(ranks, backend="native")(x, probes), ranks(x, probes)):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_combining_scatters_are_undone_in_a_loop():
    def peaks(x, places):
        best = np.zeros(3)
        for step in range(4):
            np.maximum.at(best, places, np.sin(x * step + best[0]))
        return best @ best

    x, places = np.linspace(0.1, 0.9, 5), np.array([0, 2, 0, 1, 2])
    expected = [(peaks(x + step, places) - peaks(x - step, places)) / 2e-6 for step in 1e-6 * np.eye(5)]
    np.testing.assert_allclose(sg.grad(peaks)(x, places), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("function", "products"),
    [
        (lambda t: np.einsum("bij,bkj->bik", t, t), 1),
        (lambda t: np.einsum("ij,kl,jk->il", t[0], t[1], t[2]), 2),
        (lambda t: np.einsum("bij,bij->b", t, t), 0),
        (lambda t: np.tensordot(t, t, ([0, 2], [1, 0])), 1),
        (lambda t: np.dot(t, t), 1),
    ],
)
def test_contractions_that_are_matrix_products_reach_matmul(function, products):
    program = sg.to_static(function).program(np.ones((3, 3, 3)))
    assert sum(operation.kind.name == "matmul" for operation in program.body.walk()) == products


def test_windows_that_a_write_would_change_are_refused():
    def stale(x):
        windows = sliding_window_view(x, 2)
        x[1] = 5
        return windows.sum()

    with pytest.raises(sg.CompileError, match="share memory"):
        sg.to_static(stale)(np.zeros(4))


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_broadcast_of_a_run_time_size_of_one_can_be_returned(backend):
    spread = sg.to_static(lambda x: np.broadcast_to(x[x > 0], (3,)), backend=backend)
    assert spread(np.array([1.0, -1.0])).tolist() == [1, 1, 1]


def weighted_sign(z):
    return (np.sign(z) * (0.3 - 2j)).real.sum()


def weighted_slope_of_abs(z):
    return (sg.grad(lambda z: (abs(z) ** 3).sum())(z) * (0.3 - 2j)).real.sum()


@pytest.mark.parametrize("function", [weighted_sign, weighted_slope_of_abs])
def test_the_direction_of_a_complex_number_has_a_derivative(function):
    z = np.array([0.7 - 1.2j])
    real, imag = ((function(z + step) - function(z - step)) / 2e-6 for step in (1e-6, 1e-6j))
    np.testing.assert_allclose(sg.grad(function)(z), real + 1j * imag, rtol=1e-6)
    assert sg.grad(function)(np.zeros(1, complex)) == 0


def test_at_narrows_after_each_step():
    def tally(counts, flags, places, x):
        np.add.at(counts, places, x)
        np.multiply.at(counts, places, x)
        np.add.at(flags, places, places - 1)
        return counts, flags

    def inputs():
        return (
            np.array([3, -9], np.int8),
            np.ones(2, bool),
            np.array([0, 0, 0, 1]),
            np.array([-1.5, 2.5, 1.5, 1.7]),
        )

    np.testing.assert_equal(sg.to_static(tally, backend="native")(*inputs()), tally(*inputs()))


def test_a_histogram_stays_inside_its_bins_when_an_edge_is_nan():
    count = sg.to_static(lambda x, edges: np.histogram(x, edges)[0], backend="native")
    assert count(np.ones(3), np.array([5.0, np.nan, 1.0])).tolist() == [0, 0]


@pytest.mark.parametrize("backend", ["native", "interpreter"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_even_bins_agree_with_their_edges(dtype, backend):
    def count(x, low, high):
        return np.histogram(x, 37, (low, high))[0]

    compiled = sg.to_static(count, backend=backend)
    for low, high in [(0.0, 1.0), (-0.3, 0.7), (1000.1, 1000.2), (-1e30, 1e-3)]:
        edges = np.histogram_bin_edges(np.empty(0, dtype), 37, (low, high))
        beside = [np.nextafter(edges, side) for side in (-np.inf, np.inf)]
        x = np.concatenate([edges, *beside, [np.nan, np.inf, -np.inf]], dtype=dtype)
        np.testing.assert_array_equal(compiled(x, low, high), count(x, low, high))
    with pytest.raises(ValueError, match="Too many bins"):
        compiled(x, 1.0, 1 + float(np.finfo(dtype).eps))

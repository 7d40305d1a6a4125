"""Derivatives of array functions at points that differences cannot reach, and in the ways of running them."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ssagraph as sg
from ssagraph.ops.products import scaled_matmul
from ssagraph.ops.scans import recurrence

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
both_backends = pytest.mark.parametrize("backend", ["interpreter", "native"])
RANDOM = np.random.default_rng(0)


def interpreted(function):
    return sg.to_static(function, backend="interpreter")


@both_backends
def test_product_of_large_factors_and_zeros(backend):
    gradient = sg.grad(sg.to_static(lambda x: np.prod(x), backend=backend))
    assert_array_equal(gradient(np.array([0, 0, 2e15, 3e15, 5e15, 1], np.float32)), np.zeros(6))
    powers = 2.0 ** np.array([100, 100, 100, -100, -100, -100], np.float32)
    assert_array_equal(gradient(powers), 1 / powers)


@both_backends
def test_long_product_that_rises_and_falls_past_every_float(backend):
    x = np.repeat([1.5, 1 / 1.5], 5000)
    assert_allclose(sg.grad(sg.to_static(lambda x: np.prod(x), backend=backend))(x), 1 / x, rtol=1e-11)


def test_third_derivative_of_a_product():
    x = 2.0 ** np.array([900, 900, -900, 0, 0]) * [1, 1, 1, 0, 3]
    got = sg.jacobian(sg.hessian(interpreted(lambda x: np.prod(x))))(x)
    for at in itertools.product(range(5), repeat=3):
        assert got[at] == (math.prod(np.delete(x, at)) if len(set(at)) == 3 else 0)


def test_product_in_dynamic_mode():
    x = sg.to_tensor(2.0 ** np.array([600, 600, -600, -600]), stop_gradient=False)
    x.prod().backward()
    assert_array_equal(x.grad.numpy(), 1 / x.numpy())


def test_products_of_no_factors():
    assert (
        sg.grad(interpreted(lambda x: np.prod(x, 1).sum() + np.cumprod(x).sum()))(np.ones((2, 0))).size == 0
    )


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("factor", [0.5, 1e200])
def test_recurrence_by_halves_is_that_by_steps(factor, transposed):
    for size in range(12):
        factors = np.resize([1, 1, factor, factor, 1 / factor, 1 / factor], size)
        terms = RANDOM.normal(size=size) * 1e-300
        wanted = terms.copy()
        for i in range(1, size)[:: -1 if transposed else 1]:
            source, target = (i, i - 1) if transposed else (i - 1, i)
            wanted[target] += factors[i] * wanted[source]
        assert_allclose(recurrence.run(factors, terms, axis=0, transposed=transposed), wanted, rtol=1e-12)


@both_backends
def test_missing_rows_dropped_after_a_product(backend):
    data = np.array([[1.0, 2.0], [np.nan, 1.0], [3.0, 4.0]])
    assert_allclose(sg.grad(sg.to_static(lambda w: np.nansum(data @ w), backend=backend))(np.ones(2)), [4, 6])


@both_backends
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_missing_items_of_matrices_that_blas_multiplies(backend, dtype):
    a, b = RANDOM.normal(size=(2, 9, 70)).astype(dtype), RANDOM.normal(size=(2, 70, 8)).astype(dtype)
    a[0, 2, 66], a[1, 5], b[1, 3, 4] = np.nan, np.inf, -np.inf

    def total(a, b):
        product = a @ b
        return np.where(np.isfinite(product), product, 0).real.sum()

    kept = np.isfinite(a @ b).astype(dtype)
    finite_a, finite_b = (np.where(np.isfinite(x), x, 0).mT for x in (a, b))
    got = sg.grad(sg.to_static(total, backend=backend), argnums=(0, 1))(a, b)
    assert_allclose(got[0], kept @ finite_b, atol=1e-5)
    assert_allclose(got[1], finite_a @ kept, atol=1e-5)


@both_backends
def test_an_infinity_that_is_not_discarded_stays(backend):
    data, g = np.ones((9, 8)), np.ones((9, 7))
    data[0, 0], data[1, 0], data[2, 1], g[0] = np.nan, np.inf, np.nan, 0
    (got,) = sg.vjp(sg.to_static(lambda w: data @ w, backend=backend), np.ones((8, 7)))[1](g)
    assert_array_equal(got[:3, 0], [np.inf, np.nan, 8])


def test_only_the_zeros_of_a_cotangent_beat_an_infinity():
    zeros, infinities = np.zeros((2, 2)), np.full((2, 2), np.inf)
    assert np.isnan(scaled_matmul.run(infinities, zeros, left=True, right=False)).all()
    assert not scaled_matmul.run(infinities, zeros, left=True, right=True).any()


@pytest.mark.parametrize("on_the_left", [False, True])
def test_jacobian_of_a_product_with_a_missing_item(on_the_left):
    data = np.array([[1.0, np.nan], [3.0, 4.0]])
    got = sg.jacobian(interpreted(lambda w: data @ w if on_the_left else w @ data))(np.ones((2, 2)))
    blocks = (data, np.eye(2)) if on_the_left else (np.eye(2), data.T)
    pattern = np.kron(*[block != 0 for block in blocks])
    assert_array_equal(got.reshape(4, 4), np.where(pattern, np.kron(*blocks), 0))


@both_backends
def test_running_maximum_forgets_an_infinite_slope(backend):
    peaks = sg.to_static(lambda x: np.maximum.accumulate(np.sqrt(x)), backend=backend)
    assert_array_equal(sg.jvp(peaks, (np.array([0.0, 4.0, 1.0]),), (np.ones(3),))[1], [np.inf, 0.25, 0.25])


def test_maximum_at_forgets_an_infinite_slope():
    def peak(x):
        peaks = np.zeros(1)
        np.maximum.at(peaks, [0, 0], np.sqrt(x))
        return peaks

    assert sg.jvp(interpreted(peak), (np.array([0.0, 4.0]),), (np.ones(2),))[1] == 0.25


@pytest.mark.parametrize("ufunc", [np.logaddexp, np.logaddexp2])
def test_running_logarithm_shares_equally_at_a_mask_value(ufunc):
    gradient = sg.grad(interpreted(lambda x: ufunc.accumulate(x)[-1]))
    assert_allclose(gradient(np.full(4, -1e30)), np.full(4, 1 / 4))
    assert_allclose(gradient(np.array([-np.inf, -np.inf, 2.0, 2.0])), [0, 0, 0.5, 0.5])


@pytest.mark.parametrize("edge_order", [1, 2])
@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_even_coordinates_skip_the_middle_sample(odd, edge_order):
    def slopes(y, x):
        return np.gradient(y, x, edge_order=edge_order)

    y = np.array([1.0, 2.0, 4.0, odd, 11.0, 16.0, 22.0])
    for x in (np.arange(7.0), np.arange(7.0) ** 2):
        assert_allclose(interpreted(slopes)(y, x), slopes(y, x))
    gradient = sg.grad(interpreted(lambda y: slopes(y, np.arange(7.0))[3]))(y)
    assert_array_equal(gradient, [0, 0, -0.5, 0, 0.5, 0, 0])


def test_correlations_beside_a_constant_row():
    rows = RANDOM.normal(size=(2, 4))
    gradient = sg.grad(interpreted(lambda x: np.corrcoef(x)[0, 1]))
    assert_allclose(gradient(np.vstack([rows, np.ones(4)])), np.vstack([gradient(rows), np.zeros(4)]))


def test_curvature_of_a_correlation_that_rounds_past_one():
    x = next(x for x in RANDOM.normal(size=(100, 4)) if np.var(x) / np.std(x) / np.std(x) > 1)
    curvature = sg.hessian(interpreted(lambda y, x: np.corrcoef(x, y)[0, 1]))
    for factor in (1, 3, 7):
        y = factor * x
        centred = y - y.mean()
        across = np.eye(4) - 1 / 4 - np.outer(centred, centred) / (centred @ centred)
        assert_allclose(curvature(y, x), -across / (centred @ centred), atol=1e-12)


def test_quantile_has_a_slope_at_both_ends():
    slope = sg.grad(interpreted(lambda q: np.quantile(np.array([4.0, 1.0, 2.0]), q)))
    assert (slope(0.0), slope(1.0)) == (2, 4)


def test_products_of_sizes_known_only_at_run_time():
    def total(x, rows):
        result = 0.0
        for count in range(rows + 1):
            result += np.prod(x[:count]) + math.prod(x[:count, 0])
        return result

    sg.check_grads(interpreted(total), (RANDOM.normal(size=(3, 2)), np.int64(3)), order=2)

"""Elementwise derivatives at ties, zeros and infinities, and through compositions."""

import cmath

import numpy as np
import pytest
import scipy.special as sp
from numpy.testing import assert_allclose, assert_array_equal

import ssagraph as sg

INF, NAN = np.inf, np.nan


@pytest.fixture(autouse=True)
def interpreter(monkeypatch):
    monkeypatch.setenv("SSAGRAPH_BACKEND", "interpreter")


def slopes(function, x):
    """Of an elementwise function, in each mode."""
    x = np.asarray(x)
    ones = np.ones_like(x)
    return sg.vjp(function, x)[1](ones)[0], sg.jvp(function, (x,), (ones,))[1]


def curvatures(function, x):
    return slopes(lambda x: sg.grad(lambda x: function(x).sum())(x), x)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    powers = np.exp(x - x.max())
    return powers / powers.sum()


SLOPES = {
    "log of expit": (lambda x: np.log(sp.expit(x)), [-700.0, -400.0, 50.0], [1, 1, np.exp(-50)]),
    "log of a quotient": (lambda x: np.log(sigmoid(x)), [-700.0, -400.0], [1, 1]),
    "log of ndtr": (lambda x: np.log(sp.ndtr(x)), [-36.0], np.sqrt(2 / np.pi) / sp.erfcx(36 / np.sqrt(2))),
    "expit beyond its range": (lambda x: sp.expit(x), [-INF, -800.0, 0.0, 800.0, INF], [0, 0, 0.25, 0, 0]),
    "a divisor that overflows": (sigmoid, [-800.0, 0.0], [0, 0.25]),
    "tanh at infinity": (lambda x: np.tanh(x), [-INF, INF], [0, 0]),
    "entr at 0": (lambda x: sp.entr(x), [0.0], [INF]),
    "sqrt at 0": (lambda x: np.sqrt(x), [0.0], [INF]),
    "the root of an exponential": (lambda x: np.sqrt(np.exp(x)) + np.exp(x) ** 0.3, [-1e4], [0]),
    "binary entropy": (lambda x: sp.entr(sp.expit(x)) + sp.entr(1 - sp.expit(x)), [-800.0, 800.0], [0, 0]),
    "logaddexp of masks": (lambda x: np.logaddexp(x, -1e30), [-1e30, -INF, INF], [0.5, 0, 1]),
    "logaddexp of -inf": (lambda x: np.logaddexp(x, x), [-INF], [0]),
    "equal bounds": (lambda x: np.clip(x, 1.0, 1.0), [0.0, 1.0, 2.0], [0, 0, 0]),
    "the bound between them": (lambda b: np.clip(np.arange(3.0), b, b), [1.0, 1.0, 1.0], [1, 1, 1]),
}


@pytest.mark.parametrize("name", SLOPES)
def test_slope(name):
    function, x, want = SLOPES[name]
    for got in slopes(function, x):
        assert_allclose(got, want, rtol=1e-12)


def test_a_subnormal_divisor_has_no_reciprocal_and_needs_none():
    for function in (lambda x: x * np.log(x), lambda x: sp.xlogy(x, x)):
        assert_allclose(sg.grad(function)(np.float64(1e-310)), np.log(1e-310) + 1)
    assert_allclose(sg.grad(lambda x: x / 1e-310 * 1e-300)(np.float64(1e-10)), 1e10)


def test_a_cotangent_may_be_huge_where_a_partial_is_too_small_for_a_float():
    for function, want in [(lambda x: np.log(1 / x), -1e-200), (lambda x: np.log(x**-1.5), -1.5e-200)]:
        assert_allclose(sg.grad(function)(np.float64(1e200)), want)
    assert_allclose(sg.grad(lambda x: np.log(sp.erfcx(x)))(np.float64(1e200)), -1e-200)
    assert_allclose(sg.grad(lambda x: np.log(sp.gamma(x)))(np.float64(1e-200)), -1e200)


def test_the_logarithm_of_what_has_underflowed_has_no_finite_slope():
    assert np.isnan(sg.grad(lambda x: np.log(sigmoid(x)))(np.float64(-800)))
    assert np.isnan(sg.grad(lambda x: np.log(sp.softmax(x)[1]))(np.array([0.0, -800.0]))).any()


CURVATURES = {
    "a zero base": (lambda e: np.arange(3.0) ** e, [0.5, 0.5, 3.0], [0, 0, 8 * np.log(2) ** 2]),
    "whole powers at 0": (lambda x: x ** np.arange(4.0), [0.0] * 4, [0, 0, 2, 0]),
    "the side not taken": (lambda x: np.where(x > 0, np.log(x) + 1 / x, x * x), [-1.0, 0.0, 1.0], [2, 2, 1]),
    "gammainc at 0": (lambda x: sp.gammainc(np.arange(1.0, 4.0), x), [0.0] * 3, [-1, 1, 0]),
    "betainc at its ends": (lambda x: sp.betainc(2, 2, x), [0.0, 1.0], [6, -6]),
    "xlogy of 0": (lambda y: sp.xlogy(0.0, y), [0.0, 1.0], [0, 0]),
    "log_ndtr": (lambda x: sp.log_ndtr(x), [-1e8, -1e150], [-1, -1]),
    "erf far out": (lambda x: sp.erf(x), [1e308, INF], [0, 0]),
}


@pytest.mark.parametrize("name", CURVATURES)
def test_curvature(name):
    function, x, want = CURVATURES[name]
    for got in curvatures(function, x):
        assert_allclose(got, want, rtol=1e-13)


@pytest.mark.parametrize("weights", [sp.softmax, softmax, lambda x: np.exp(sp.log_softmax(x))])
@pytest.mark.parametrize("term", [sp.entr, lambda p: sp.xlogy(p, p), lambda p: sp.rel_entr(p, 0.3)])
def test_a_weight_that_underflows_adds_nothing_to_an_entropy(weights, term):
    def entropy(x):
        return term(weights(x)).sum()

    x = np.array([0.0, 1.0, -800.0])
    assert_allclose(sg.grad(entropy)(x), np.pad(sg.grad(entropy)(x[:2]), (0, 1)), atol=1e-15)
    assert_allclose(sg.hessian(entropy)(x), np.pad(sg.hessian(entropy)(x[:2]), (0, 1)), atol=1e-15)


def test_the_posteriors_of_a_chain_with_masked_states_add_up_to_one():
    moves = np.array([[-0.1, -2.3, -1e30], [-1e30, -0.7, -0.7], [-1e30, -1e30, 0]], np.float32)

    def likelihood(emissions):
        alpha = np.array([0, -1e30, -1e30], np.float32) + emissions[0]
        for row in emissions[1:]:
            alpha = sp.logsumexp(alpha[:, None] + moves, axis=0) + row
        return np.logaddexp(alpha[0], np.logaddexp(alpha[1], alpha[2]))

    for emissions in (np.linspace(-3, 0, 12, dtype=np.float32), np.full(12, -1e30, np.float32)):
        posteriors = sg.grad(likelihood)(emissions.reshape(4, 3))
        assert_allclose(posteriors.sum(1), 1, rtol=1e-6)


def test_many_equal_terms_share_a_gradient_equally():
    x = np.zeros(100_000, np.float32)
    x[0] = 1e-3
    assert_allclose(sg.grad(lambda x: sp.logsumexp(x))(x), sp.softmax(x.astype(float)), rtol=1e-6)


def test_a_row_of_minus_infinity_has_no_derivative_to_spread():
    x = np.array([[-INF, -INF], [0.0, -INF]])
    assert_array_equal(sg.jacobian(lambda x: sp.logsumexp(sp.logsumexp(x, 1)))(x), [[0, 0], [1, 0]])
    assert sg.jvp(lambda x: sp.logsumexp(sp.logsumexp(x, 1)), (x,), (np.ones((2, 2)),))[1] == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_logsumexp_gives_scipys_values(backend):
    def sums(a, b):
        return (
            sp.logsumexp(a, 0, return_sign=True),
            sp.logsumexp(a, 0, b, return_sign=True),
            sp.logsumexp(a, 0, b),
        )

    terms, weights = [0.0, -40.0, 1e3, -1e30, -INF, INF, NAN], [1.0, 2.0, -1.0, 0.0]
    a, b = np.split(np.stack(np.meshgrid(terms, terms, weights, weights)).reshape(4, -1), 2)
    got, want = sg.to_static(sums, backend=backend)(a, b), sums(a, b)
    assert_allclose([*got[0], *got[1], got[2]], [*want[0], *want[1], want[2]], rtol=1e-14)


def test_softmax_under_vmap_is_one_batch():
    x = np.linspace(-3, 3, 12).reshape(4, 3)
    mapped = sg.vmap(lambda row: sp.softmax(row) + sp.log_softmax(row) + sp.logsumexp(row))
    assert_allclose(mapped(x), sp.softmax(x, 1) + sp.log_softmax(x, 1) + sp.logsumexp(x, 1, keepdims=True))
    assert "for" not in {operation.kind.name for operation in mapped.program(x).body.walk()}


def test_rect_keeps_the_zeros_that_python_does():
    rect = sg.to_static(lambda r, phi: cmath.rect(r, phi))
    for args in [(INF, 0.0), (NAN, 0.0), (0.0, INF), (0.0, NAN), (-INF, NAN), (NAN, INF), (-INF, 2.0)]:
        got, want = rect(*args), cmath.rect(*args)
        assert_array_equal([got.real, got.imag], [want.real, want.imag])
    with pytest.raises(ValueError, match="domain"):
        rect(1.0, INF)

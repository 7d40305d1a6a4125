"""Models whose constant data hold a zero or an infinity, and that are smooth in their parameter."""

import numpy as np
import pytest
import scipy.special as sp
from numpy.testing import assert_allclose

import ssagraph as sg

TIMES, CUTS, LOGITS = np.array([0, 1, 3.0]), np.array([-np.inf, 0, 1, np.inf]), np.array([-np.inf, 0, 1])
MODELS = {
    "stretched exponential": lambda tau: np.exp(-((TIMES / tau) ** 0.7)).sum(),
    "diffusion length": lambda d: np.sqrt(2 * d * TIMES).sum(),
    "Hill curve": lambda k: np.sum(1 / (1 + (TIMES / k) ** k)),
    "ordered probit": lambda s: np.log(np.diff(sp.ndtr((CUTS - 0.3) / s))).sum(),
    "masked log_softmax": lambda t: sp.log_softmax(LOGITS / t)[1],
    "masked logsumexp": lambda t: sp.logsumexp(LOGITS / t),
    "Arrhenius from 0 K": lambda e: np.exp(-e / TIMES).sum(),
}


@pytest.mark.parametrize("name", MODELS)
def test_derivatives_in_every_mode(name):
    model, x, step = MODELS[name], np.float64(0.8), 1e-4
    with np.errstate(divide="ignore"):
        before, at, after = (model(x + k * step) for k in (-1, 0, 1))
    compiled = sg.to_static(model, backend="interpreter")
    gradient = sg.grad(compiled)
    assert_allclose(
        [gradient(x), sg.jvp(compiled, (x,), (1.0,))[1]], (after - before) / (2 * step), rtol=1e-6
    )
    assert_allclose(
        [sg.grad(gradient)(x), sg.hessian(compiled)(x)], (after - 2 * at + before) / step**2, rtol=1e-5
    )


def test_a_zero_that_only_the_inner_derivative_holds_constant():
    def model(a, b):
        return np.exp(a * b) + np.sqrt(a * b + 1) + np.exp(b / a)

    inner, point = sg.grad(sg.to_static(model, backend="interpreter")), (np.float64(2), np.float64(0))
    assert_allclose(sg.grad(inner, argnums=1)(*point), 1.25)
    assert_allclose(sg.jvp(inner, point, (0.0, 1.0))[1], 1.25)

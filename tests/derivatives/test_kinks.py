"""Smooth functions of a norm, a magnitude or a root, where that is zero."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ssagraph as sg

A = np.array([[1.0, 2.0], [0.0, 1.0], [3.0, 1.0]])
FIT = np.array([1.0, 2.0])
B = A @ FIT
GRAM = A.T @ A


def length(x):
    return np.linalg.norm(A @ x - B)


def huber(x):
    r = np.abs(A @ x - B)
    return np.where(r < 1, 0.5 * r * r, r - 0.5).sum()


def matern(x):
    r = length(x) / np.array([1.0, 2.0])
    return np.sum((1 + r)[:, None] * np.exp(-r)[:, None])


def stored_in_a_loop(x):
    lengths = np.zeros(3)
    for i in range(len(B)):
        lengths[i] = 2 * abs(A[i] @ x - B[i])
    return np.sum(lengths**2)


def listed(x):
    return np.sum(np.array([np.linalg.norm(row * x - row * FIT) for row in np.eye(2) * x[0]]) ** 2)


def chosen(x):
    r = length(x) if x[0] > 0 else x[1]
    return r**2


# Each with its Hessian at the fit.
SMOOTH = {
    "squared norm": (lambda x: length(x) ** 2, 2 * GRAM),
    "scaled first": (lambda x: (length(x) / 2) ** 2, GRAM / 2),
    "exponent known at run time": (lambda x: length(x) ** np.floor(x[1] + 0.5), 2 * GRAM),
    "cube": (lambda x: length(x) ** 3, 0 * GRAM),
    "cosine": (lambda x: np.cos(length(x)), -GRAM),
    "root of a dot product": (lambda x: math.sqrt((A @ x - B) @ (A @ x - B)) ** 2, 2 * GRAM),
    "norm of norms": (lambda x: np.linalg.norm(np.abs(A @ x - B)) ** 2, 2 * GRAM),
    "Frobenius": (lambda x: np.linalg.norm(np.outer(x - FIT, FIT)) ** 2, 10 * np.eye(2)),
    "complex magnitude": (lambda x: abs(x[0] - 1 + 2j * (x[1] - 2)) ** 2, np.diag([2, 8])),
    "hypot": (lambda x: np.hypot(x[0] - 1, x[1] - 2) ** 2, 2 * np.eye(2)),
    "distance": (lambda x: math.dist(x, FIT) ** 2, 2 * np.eye(2)),
    "standard deviation": (lambda x: np.std(x - FIT) ** 2, [[0.5, -0.5], [-0.5, 0.5]]),
    "Huber": (huber, GRAM),
    "Matern": (matern, -1.25 * GRAM),
    "stored in a loop": (stored_in_a_loop, 8 * GRAM),
    "listed": (listed, 2 * np.eye(2)),
    "chosen": (chosen, 2 * GRAM),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_second_derivatives_at_zero(name):
    function, want = SMOOTH[name]
    gradient = sg.grad(sg.to_static(function, backend="interpreter"))
    value, column = sg.jvp(gradient, (FIT,), (np.array([1.0, 0.0]),))
    row = sg.grad(sg.to_static(lambda x: gradient(x)[1], backend="interpreter"))(FIT)
    assert_allclose([column, row], want, atol=1e-14)
    assert_allclose(value, 0, atol=0)


def test_hessian_of_a_squared_norm_at_an_exact_fit(backend):
    hessian = sg.hessian(lambda x: np.linalg.norm(A @ x - B) ** 2)
    for x in (FIT, FIT + 1e-15, FIT + 1):
        assert_allclose(hessian(x), 2 * GRAM)


@pytest.mark.parametrize(
    ("function", "want"),
    [
        (lambda t: np.sqrt(t) ** 2, 1),
        (lambda t: np.sqrt((t - 1) + 1) ** 2, 1),
        (lambda t: 3 * t**0.5 * t**0.5, 3),
        (lambda t: np.cos(2 * np.sqrt(t)), -2),
    ],
)
def test_first_derivative_of_an_even_function_of_a_root(function, want):
    assert sg.grad(function)(np.float64(0)) == want


def test_a_true_kink_keeps_its_convention():
    def kinked(x):
        return np.abs(x).sum() + np.linalg.norm(x) ** 1.5

    assert_allclose(sg.jvp(sg.grad(kinked), (np.zeros(2),), (FIT,)), 0)

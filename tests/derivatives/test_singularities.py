"""Where a derivative does not exist, or a number stops being finite."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ssagraph as sg

RANDOM = np.random.default_rng(0)
U, V = (np.linalg.qr(RANDOM.normal(size=(4, 4)))[0] for _ in range(2))
WEIGHTS = RANDOM.normal(size=(4, 4))


def with_values(*values, right=U):
    return U * values @ right.T


def matrix_root(a):
    w, v = np.linalg.eigh(a)
    return (v * np.sqrt(w)[..., None, :] @ v.mT * WEIGHTS).sum()


def squared_vectors(a):
    return (np.linalg.eigh(a)[1] ** 2 * WEIGHTS).sum()


def polar_factor(a):
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return (u @ vh * WEIGHTS[:, : a.shape[1]]).sum()


def eigenvector_sizes(a):
    return (np.abs(np.linalg.eig(a)[1]) * WEIGHTS).sum()


@pytest.mark.parametrize(
    ("function", "a"),
    [
        (squared_vectors, with_values(1, 2, 2, 3)),
        (squared_vectors, np.eye(4) + 1e-15 * WEIGHTS),
        (squared_vectors, np.stack([with_values(1, 2, 3, 4), with_values(1, 1, 3, 4) * 1e-9])),
        (lambda a: np.sum(np.linalg.svd(a)[0] ** 2 * WEIGHTS), with_values(1, 2, 2, 3, right=V)),
        (polar_factor, U[:, :2] * [1, 0] @ V[:2, :2]),
        (eigenvector_sizes, with_values(1, 2, 2, 3).astype(complex)),
    ],
)
def test_the_vectors_of_repeated_values_are_refused(function, a):
    with pytest.raises(sg.CompileError, match="repeated"):
        sg.grad(function)(a)
    with pytest.raises(sg.CompileError, match="repeated"):
        sg.jvp(function, (a,), (a,))


@pytest.mark.parametrize(
    ("function", "a"),
    [
        (lambda a: np.linalg.eigh(a)[1][:, -1] ** 2 @ WEIGHTS, with_values(1, 1, 1, 3)),
        (lambda a: (np.linalg.eigh(a)[0] ** 2).sum(), np.eye(4)),
        (lambda a: np.linalg.svd(a)[0][:, 0] ** 2, with_values(3, 1, 0, 0, right=V)),
        (matrix_root, np.stack([with_values(1, 2, 3, 4) * 1e15, with_values(1, 2, 3, 4)])),
    ],
)
def test_what_does_not_need_them_is_right(function, a, backend):
    sg.check_grads(function, [a], modes=["fwd", "rev"])


def test_small_singular_values_are_distinct():
    a = np.diag([1, 0.5, 2e-9, 1e-9])
    assert_allclose(sg.grad(polar_factor)(a)[2, 3], (WEIGHTS[2, 3] - WEIGHTS[3, 2]) / 3e-9)


@pytest.mark.parametrize(
    ("function", "a", "message"),
    [
        (lambda a: np.linalg.eigh(a)[1].imag, WEIGHTS + 1j * U, "phase"),
        (lambda a: np.linalg.svd(a)[0], WEIGHTS[:, :2], "complete a basis"),
    ],
)
def test_forward_mode_refuses_what_reverse_mode_does(function, a, message):
    with pytest.raises(sg.CompileError, match=message):
        sg.jvp(function, (a,), (a,))
    with pytest.raises(sg.CompileError, match=message):
        sg.jacobian(function)(a)


def energy(x):
    total = 0.0
    for i in range(len(x)):
        length = np.sqrt(x[i] * x[i])
        total += np.log(length + x[i] + 1 - 2 * (x[i] > 5) * x[i] - (x[i] > 5))
    return total + np.exp(x).sum()


@pytest.mark.parametrize(
    ("transform", "x", "message"),
    [
        (sg.to_static, 6.0, "infinity first appears in log(?s:.*)total \\+= np.log"),
        (sg.grad, 6.0, "infinity first appears in log(?s:.*)total \\+= np.log"),
        (sg.grad, 0.0, "infinity first appears in(?s:.*)length = np.sqrt"),
        (lambda f: lambda x: sg.jvp(lambda x: np.arcsin(x), (x,), (x,)), 2.0, "NaN first appears in arcsin"),
    ],
)
def test_debug_nans_names_the_line(transform, x, message, backend):
    with pytest.raises(FloatingPointError, match=message):
        sg.debug_nans(transform(energy))(np.array([0.5, x]))


def test_debug_nans_lets_through_what_was_given_or_does_no_harm(backend):
    def harmless(x, given):
        x[0] += 1
        masked = np.where(x > 0, x, -np.inf)
        return np.exp(masked).sum() + np.linalg.norm(x[1:]) + np.hypot(x[1], x[2]), given * 2

    args = np.zeros(3), np.array([np.nan, np.inf])
    gradient = sg.grad(harmless, has_aux=True)
    np.testing.assert_equal(sg.debug_nans(gradient)(*args), gradient(*args))
    sg.debug_nans(harmless)(*args)
    assert args[0].tolist() == [1, 0, 0]


@pytest.mark.parametrize("function", [np.sqrt, np.log, np.log2, np.log10])
def test_the_slope_at_zero_does_not_depend_on_its_sign(backend, function):
    gradient = sg.grad(lambda x: function(-x).sum())
    assert gradient(np.array([0.0, -0.0])).tolist() == [-np.inf, -np.inf]

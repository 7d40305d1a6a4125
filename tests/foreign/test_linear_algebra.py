"""What the tables do not reach: loops, second derivatives, singular points, and the lack of SciPy."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import ssagraph as sg
from ssagraph.ir import parse
from ssagraph.ops import OPS

RANDOM = np.random.default_rng(0)
A, B, DIRECTION = RANDOM.normal(size=(3, 4, 4))


def assert_gradient(function, x, backend="interpreter", tolerance=1e-5):
    compiled = sg.to_static(function, backend=backend)
    expected = (compiled(x + 1e-6 * DIRECTION) - compiled(x - 1e-6 * DIRECTION)) / 2e-6
    assert np.vdot(sg.grad(compiled)(x), DIRECTION) == pytest.approx(expected, rel=tolerance)


def growing_blocks(a):
    total = 0.0
    for i in range(2, 5):
        tall, corner = a[:, :i], a[:i, :i]
        gram = tall.T @ tall + np.eye(i)
        w, v = np.linalg.eigh(gram)
        u, s, vh = np.linalg.svd(tall, full_matrices=False)
        q, r = np.linalg.qr(tall.T)
        total += np.sum(v * v * np.sqrt(w) * gram) + np.sum((u * s**2) @ vh) + np.sum(q) * np.sum(r)
        total += np.linalg.slogdet(corner)[1] * np.linalg.solve(np.linalg.cholesky(gram), a[0, :i]).sum()
        total += np.linalg.lstsq(tall, B[0])[0].sum() + np.abs(np.linalg.eigvals(corner)).max()
        total += np.fft.irfft(np.fft.rfft(tall) ** 2, i + 1)[1, 1] + scipy.special.erf(total / 100)
        a = a + 0.1 * np.sin(a * np.linalg.det(corner))
    return total


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_gradient_of_a_loop_whose_sizes_follow_its_counter(backend):
    assert sg.to_static(growing_blocks, backend=backend)(A) == pytest.approx(growing_blocks(A))
    assert_gradient(growing_blocks, A, backend)


def test_the_text_parses_back():
    text = str(sg.grad(growing_blocks).program(A))
    assert str(parse(text, OPS)) == text


@pytest.mark.parametrize(
    "function",
    [
        np.linalg.inv,
        np.linalg.det,
        np.linalg.eigvalsh,
        np.linalg.svdvals,
        scipy.linalg.expm,
        scipy.special.gammaln,
        scipy.special.i1e,
        lambda a: np.linalg.det(a + 1j * B).imag,
        lambda a: np.linalg.slogdet(a)[1],
        lambda a: np.linalg.cholesky(a + 9 * np.eye(4)),
        lambda a: np.linalg.eigh(a)[1],
        lambda a: np.linalg.eig(a)[1].real ** 2,  # LAPACK may flip a vector between nearby matrices.
        lambda a: np.linalg.svd(a[:3])[0],
        lambda a: np.linalg.qr(a[:3])[1],
        lambda a: np.linalg.pinv(a[:3]),
        lambda a: np.fft.irfft(np.fft.rfft(a) * a[:, :3]),
        lambda a: scipy.linalg.lu_factor(a)[0],
        lambda a: scipy.linalg.solve_banded((1, 1), a[:3], a),
    ],
)
def test_second_derivatives(function):
    gradient = sg.grad(lambda a: np.sin(function(a)).sum())
    assert_gradient(lambda a: np.sum(gradient(a) * B), A, tolerance=1e-4)


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (np.linalg.det, np.diag([1.0, 2, 3, 0])),
        (lambda a: np.sum(np.linalg.eigh(a)[0] ** 2), np.eye(4)),
        (lambda a: np.sum(np.linalg.svd(a)[1] ** 2), np.diag([1.0, 1, 2, 0])),
        (lambda a: np.sum(np.linalg.pinv(a) * B), np.eye(4)),
    ],
)
def test_gradients_at_singular_and_repeated_values(function, x):
    assert_gradient(function, x)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda a: np.linalg.svd(a[:2])[2].sum(), "complete a basis"),
        (lambda a: np.linalg.qr(a[:, :2], "complete")[0].sum(), "complete a basis"),
        (lambda a: np.linalg.eigh(a + 1j * B)[1].imag.sum(), "phase"),
        (lambda a: np.linalg.svd(a + 1j * B)[0].imag.sum(), "phase"),
        (lambda a: np.linalg.pinv(a, 0.9).sum(), "drops singular values"),
        (lambda a: scipy.special.jv(a, 1.0).sum(), "by its order"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(sg.CompileError, match=reason):
        sg.grad(sg.to_static(function, backend="interpreter"))(A)


def test_a_real_spectrum():
    gradient = sg.grad(
        sg.to_static(lambda a: np.sum(np.linalg.eigvals(a + a.T) ** 2).real, backend="interpreter")
    )
    np.testing.assert_allclose(gradient(A), 4 * (A + A.T))


def test_dynamic_mode_narrows_a_real_spectrum():
    x = sg.to_tensor(A, stop_gradient=False)
    values = np.linalg.eigvals(x + np.transpose(x))
    (values * values).sum().backward()
    np.testing.assert_allclose(values.numpy(), np.linalg.eigvals(A + A.T), strict=True)
    np.testing.assert_allclose(np.asarray(x.grad), 4 * (A + A.T))


def test_a_failure_in_native_code_names_the_line():
    with pytest.raises(np.linalg.LinAlgError, match=r"(?s)Singular matrix.*np\.linalg\.inv\(0 \* a\)"):
        sg.to_static(lambda a: np.linalg.inv(0 * a), backend="native")(A)


def test_numpy_functions_need_no_scipy():
    script = """if True:
        import sys, numpy as np, ssagraph as sg
        sg.grad(np.linalg.det)(np.eye(2))
        sg.to_static(np.polynomial.legendre.legder)(np.ones(3))
        assert "scipy" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)

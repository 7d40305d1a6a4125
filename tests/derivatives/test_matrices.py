"""Linear algebra where the usual formulas break down: singular matrices, and results that are discarded."""

import itertools
import math
import warnings

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import ssagraph as sg

BACKENDS = ["interpreter", "native"]
RANDOM = np.random.default_rng(0)
A, *DIRECTIONS = RANDOM.normal(size=(5, 4, 4))
WEIGHTS = np.array([[1.0, -2.0], [0.5, 3.0]])


def compiled(function, backend="interpreter"):
    return sg.to_static(function, backend=backend)


def derivative_of_determinant(a, directions):
    """The determinant is linear in each row, so each direction takes the place of one."""
    total = 0
    for rows in itertools.permutations(range(a.shape[-1]), len(directions)):
        mixed = a.copy()
        for row, direction in zip(rows, directions):
            mixed[..., row, :] = direction[row]
        total += np.linalg.det(mixed)
    return total


def pushed(function, direction):
    return lambda a: sg.jvp(function, (a,), (direction + 0 * a,))[1]


def pulled(function, direction):
    return lambda a: np.sum(np.conj(sg.grad(lambda x: function(x).real.sum())(a)) * direction, (-2, -1))


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize("derivative", [pushed, pulled])
def test_derivatives_of_determinants_of_every_rank(derivative, order, dtype):
    left = A + 1j * A.T if dtype is np.complex128 else A
    stack = np.stack([left[:, :rank] @ A[:rank] for rank in range(5)])
    function = np.linalg.det
    for direction in DIRECTIONS[:order]:
        function = derivative(function, direction)
    assert_allclose(
        compiled(function)(stack), derivative_of_determinant(stack, DIRECTIONS[:order]), atol=1e-12
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_second_derivative_of_a_singular_determinant(backend):
    hessian = sg.hessian(compiled(lambda x: np.linalg.det(x.reshape(2, 2)), backend))
    assert_allclose(hessian(np.array([1.0, 2.0, 2.0, 4.0])), np.fliplr(np.diag([1.0, -1.0, -1.0, 1.0])))


@pytest.mark.parametrize(
    "sizes", [(1e-120,) * 3, (1e120,) * 3, (1e-200, 1e-120, 1e100), (1e-310, 1e10, 1e10)]
)
def test_cofactors_where_the_determinant_or_the_inverse_is_out_of_range(sizes):
    expected = [math.prod(sizes[:k] + sizes[k + 1 :]) for k in range(3)]
    assert_allclose(sg.grad(compiled(np.linalg.det))(np.diag(sizes)), np.diag(expected), rtol=1e-12)


@pytest.mark.parametrize("backend", BACKENDS)
def test_expm_is_linear_in_the_cotangent_of_each_matrix(backend):
    a, factors = A[:2, :2], np.array([1e100, 1e-100, 1, 0])[:, None, None]
    pull = compiled(lambda a, g: sg.vjp(scipy.linalg.expm, a)[1](g)[0], backend)
    expected = factors * scipy.linalg.expm_frechet(a.T, WEIGHTS)[1]
    assert_allclose(pull(np.stack([a] * 4), factors * WEIGHTS), expected, rtol=1e-13)


def fitted(a):
    solved = scipy.linalg.solve(a, a[0] ** 2) + scipy.linalg.solve_triangular(a, a[1])
    return solved.sum() + np.linalg.det(a) + scipy.linalg.expm(a).sum() + np.linalg.lstsq(a, a[2] ** 2)[0][0]


def test_second_derivatives_can_be_saved_with_open_sizes(tmp_path, monkeypatch):
    monkeypatch.setenv("SSAGRAPH_BACKEND", "interpreter")
    curvature = compiled(lambda a: sg.grad(lambda x: np.sum(sg.grad(fitted)(x) * a))(a))
    sg.save(curvature, tmp_path / "f.ssa", [sg.static.InputSpec([None, None], "float64")])
    step = 1e-6 * A
    expected = (sg.grad(fitted)(A + step) - sg.grad(fitted)(A - step)) / 2e-6
    assert_allclose(sg.load(tmp_path / "f.ssa")(A), expected, rtol=1e-5)


ITEMWISE = {
    "slogdet": lambda a: np.linalg.slogdet(a)[1],
    "det": np.linalg.det,
    "inv": np.linalg.inv,
    "complex solve": lambda a: np.linalg.solve(a + 1j, WEIGHTS).imag,
    "qr": lambda a: np.linalg.qr(a)[0],
    "expm": scipy.linalg.expm,
}


@pytest.mark.parametrize(
    ("name", "backend"), [*itertools.product(ITEMWISE, ["interpreter"]), ("complex solve", "native")]
)
def test_a_discarded_matrix_spoils_nothing(name, backend):
    function, good = ITEMWISE[name], A[:2, :2]
    gradient = sg.grad(compiled(lambda stack: np.sum(function(stack)[0] ** 2), backend))
    expected = gradient(np.stack([good, good]))
    assert expected[0].all() and not expected[1].any()
    singular = [np.zeros((2, 2)), np.ones((2, 2))] if name in ("slogdet", "det", "qr") else []
    for bad in [good + [0, np.nan], good + [[0, np.inf], [0, 0]], *singular]:
        assert_allclose(gradient(np.stack([good, bad])), expected)


def test_a_discarded_column_spoils_no_fit():
    gradient = sg.grad(
        compiled(lambda a, b: np.linalg.solve(a, b)[:, 0].sum() + (np.linalg.pinv(a) @ b)[0, 0])
    )
    assert_allclose(gradient(A, A + [0, np.nan, np.inf, 0]), gradient(A, A))


def test_a_negative_cutoff_of_lstsq_is_that_of_lapack():
    a = A[:, :3] * [1, 1, 0]
    gradient = sg.grad(compiled(lambda a, cutoff: np.linalg.lstsq(a, A[0], cutoff)[0][:2].sum()))
    assert_allclose(gradient(a, -1.0), gradient(a, 1e-12))


DEPENDENT = np.stack([A[0], A[1], A[0] / 3 + A[1] / 7, A[2]], 1)


@pytest.mark.parametrize("function", [lambda a: np.linalg.qr(a)[0], lambda a: scipy.linalg.lu(a, True)[0]])
def test_factors_have_a_derivative_up_to_a_dependent_column(function):
    sg.check_grads(compiled(lambda a: function(a)[:, :2]), (DEPENDENT,), modes=["fwd", "rev"])
    with pytest.raises(sg.CompileError, match="dependent"):
        sg.grad(compiled(lambda a: np.sum(function(a) * A)))(DEPENDENT)


def test_the_last_pivot_may_be_zero():
    a = DEPENDENT[:, :3]
    assert_allclose(sg.grad(compiled(lambda a: np.sum(np.linalg.qr(a, "r") ** 2)))(a), 2 * a, atol=1e-14)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_ill_conditioned_system_has_the_value_of_scipy_and_warns_once(backend):
    a, b = scipy.linalg.hilbert(13), np.ones(13)
    function = sg.value_and_grad(compiled(lambda b: scipy.linalg.solve(a, b)[0], backend))
    with warnings.catch_warnings(record=True, action="always") as given:
        expected, (value, gradient) = scipy.linalg.solve(a, b)[0], function(b)
    assert value == expected
    assert_allclose(gradient, np.linalg.solve(a, np.eye(13)[0]))
    assert len(given) == 2 and str(given[0].message) == str(given[1].message)

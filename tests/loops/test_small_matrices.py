import numpy as np
import pytest
import scipy.linalg

import ssagraph as sg
from generated.economies import without_llvm_optimiser
from ssagraph.loops.lowering import lapack


def factorised(a, b):
    return np.linalg.solve(a, b), np.linalg.det(a), np.linalg.cholesky(a @ a.mT)


@pytest.fixture(autouse=True)
def always_written_out(monkeypatch):
    monkeypatch.setattr(lapack, "_MANY_MATRICES", 0)
    with without_llvm_optimiser():
        yield


@pytest.mark.parametrize("n", [1, 4])
def test_a_stack_with_every_order_of_pivots(n):
    rng = np.random.default_rng(n)
    a, b = rng.normal(size=(96, n, n)), rng.normal(size=(96, n, 2))
    for found, expected in zip(sg.to_static(factorised, backend="native")(a, b), factorised(a, b)):
        np.testing.assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize("function", [np.linalg.inv, np.linalg.det, np.linalg.cholesky])
def test_lapack_decides_about_doubtful_matrices(function):
    compiled = sg.to_static(lambda a: function(a), backend="native")
    diagonals = [(1, 0, 1), (1, -1, 1), (1, np.nan, 1), (np.inf, 1, 1), (1e200, 1e200, 1e-300)]
    ranks_of_two = [x @ x.T for x in np.random.default_rng(0).integers(-9, 9, (20, 3, 2)) / 10]
    for a in [*map(np.diag, np.array(diagonals)), *ranks_of_two]:
        try:
            with np.errstate(all="ignore"):
                expected = function(a)
        except np.linalg.LinAlgError as error:
            with pytest.raises(np.linalg.LinAlgError, match=str(error)):
                compiled(a)
        else:
            np.testing.assert_array_equal(compiled(a), expected)


def assert_as_interpreted(function, *args, rtol=1e-9):
    native = sg.to_static(function, backend="native")
    expected = sg.to_static(function, backend="interpreter")(*args)
    for found, wanted in zip(native(*args), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=rtol, atol=rtol, strict=True)
    return "through Python" not in str(native.explain(*args))


@pytest.mark.parametrize(("n", "dtype"), [(2, np.float32), (5, np.float64)])
def test_routines_with_several_results_need_no_python(n, dtype):
    def spectra(a):
        return *np.linalg.slogdet(a), *np.linalg.eigh(a, "U"), np.linalg.eigvalsh(a)

    a = np.random.default_rng(n).normal(size=(2, 3, n, n)).astype(dtype)
    assert assert_as_interpreted(spectra, a, rtol=1e-6)
    a[0, 1] = 0
    assert assert_as_interpreted(spectra, a, rtol=1e-6)


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_the_gradient_of_determinants_in_a_loop(n):
    def gradient(stack):
        def total(stack):
            result = 0.0
            for a in stack:
                result += np.linalg.det(a)
            return result

        return (sg.grad(total)(stack),)

    stack = np.random.default_rng(n).normal(size=(20, n, n))
    stack[1, 0], stack[2, -1], stack[3] = 0, stack[2, 0], 1
    assert assert_as_interpreted(gradient, stack) == (n <= 3)


def test_triangular_systems_need_no_python():
    def solutions(a, b):
        upper = scipy.linalg.solve_triangular(a, b[:, 0], unit_diagonal=True)
        return upper, scipy.linalg.solve_triangular(a, b, lower=True)

    a, b = np.random.default_rng(0).normal(size=(2, 5, 5))
    assert assert_as_interpreted(solutions, a, b)
    with pytest.raises(np.linalg.LinAlgError):
        sg.to_static(solutions, backend="native")(a - np.diag(a.diagonal()), b)

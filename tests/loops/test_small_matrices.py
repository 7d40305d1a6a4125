import numpy as np
import pytest

import ssagraph as sg
from generated.economies import without_llvm_optimiser
from ssagraph.loops.lowering import calls


def factorised(a, b):
    return np.linalg.solve(a, b), np.linalg.det(a), np.linalg.cholesky(a @ a.mT)


@pytest.fixture(autouse=True)
def always_written_out(monkeypatch):
    monkeypatch.setattr(calls, "_MANY_MATRICES", 0)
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

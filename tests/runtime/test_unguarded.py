"""A gradient runs without the guards of its products where that changes no result."""

from unittest import mock

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.runtime import backends
from ssagraph.runtime.interpreter import Interpreter
from ssagraph.runtime.pipeline import Target, make_plan
from ssagraph.transforms import unguarded

X, ORDINARY, MASKING = np.array([1.0, 2.0, 3.0]), np.array([1.0, 1.0, 2.0]), np.array([0.0, 1.0, 2.0])
INFINITE = np.array([np.inf, 2.0, 3.0])


@pytest.fixture(autouse=True)
def any_size_pays(monkeypatch):
    monkeypatch.setattr(unguarded, "_FEWEST", 1)
    monkeypatch.setattr(unguarded, "_CHECKING", 0)
    monkeypatch.setattr(unguarded, "_LEAST_SHARE", 0)


@pytest.fixture
def checks():
    """Whether each version so far looks for a NaN. They are interpreted, which is quicker."""
    made = []

    def interpreted(tables, program, written, *, checks_in_order):
        made.append("FoundNaN" in str(program))
        return Interpreter(make_plan(program, written, Target(), checks_in_order=checks_in_order))

    with mock.patch.object(backends, "_native_version", interpreted):
        yield made


def weighted(x, y, weights):
    return (weights * (x * y)).sum()


def assert_agrees(function, *calls):
    native, interpreted = (sg.to_static(function, backend=name) for name in ("native", "interpreter"))
    for args in calls:
        np.testing.assert_array_equal(native(*args), interpreted(*args))


@pytest.mark.parametrize(
    "function",
    [weighted, lambda x, y, w: (w * (x / (1 / y))).sum(), lambda x, y, w: w @ (np.diag(y) @ x)],
)
def test_a_masked_infinity_brings_the_guards_back_for_good(checks, function):
    assert_agrees(sg.grad(function), (X, -X, ORDINARY), (X, INFINITE, MASKING), (X, -X, ORDINARY))
    assert checks == [True, False]


def test_a_repeated_native_call_finds_the_nan():
    gradient = sg.to_static(sg.grad(weighted), backend="native")
    for y in [X.copy()] * 3 + [INFINITE] * 2 + [X.copy()]:
        assert gradient(X, y, MASKING).tolist() == [0, 2, 6]


def test_a_mask_on_a_singularity_compiles_once(checks):
    assert_agrees(sg.grad(lambda r: np.where(r > 0, 1 / r, 0).sum()), (MASKING,))
    assert checks == [False]


@pytest.mark.parametrize(
    "use", [lambda g: max(-1.0, g[0]), lambda g: g >= 0, lambda g: np.fmax(g, -1), lambda g: 1 / g]
)
def test_a_use_that_could_hide_the_difference_keeps_the_guards(checks, use):
    calls = (X, INFINITE, MASKING), (X, -X, MASKING)
    assert_agrees(lambda x, y, w: use(sg.grad(weighted)(x, y, w)), *calls)
    assert checks == [False]


def test_an_optimiser_carries_a_nan_to_its_result(checks):
    def descend(x, y, weights):
        for _ in range(20):
            x = x - 0.1 * sg.grad(lambda x: weighted(np.sin(x), y, weights))(x)
        return x

    assert_agrees(descend, (X, -X, ORDINARY), (X, INFINITE, MASKING))
    assert checks == [True, False]


def test_a_program_that_writes_an_argument_runs_once(checks):
    def step(x, y, weights):
        x -= sg.grad(weighted)(x, y, weights)

    sg.to_static(step, backend="native")(x := X.copy(), INFINITE, MASKING)
    assert (x.tolist(), checks) == ([1, 0, -3], [False])


def test_an_empty_result_has_no_nan():
    assert_agrees(lambda x, n: sg.grad(weighted)(x[:n], x[:n], x[:n]), *[(X, np.int64(n)) for n in (2, 0)])


def test_a_triangular_product_keeps_the_guard_that_blas_needs():
    def lower_product(a):
        c = np.zeros((40, 40))
        for i in range(40):
            for j in range(i + 1):
                c[i, j] = (a[i] * a[j]).sum()
        return (c * c).sum()

    assert unguarded.without_guards(sg.grad(lower_product).program(np.ones((40, 40))).body) is None

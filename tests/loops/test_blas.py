import numpy as np
import pytest

import ssagraph as sg
from generated.economies import without_llvm_optimiser
from generated.miniature import on_machine
from loops.nest_text import assert_gives
from ssagraph.loops.machine import Machine
from ssagraph.loops.ordering import blas
from ssagraph.loops.ordering.blas import call_blas


def test_factors_are_read_where_they_lie_or_else_packed():
    assert_gives(
        call_blas,
        """
        def f(s: f64, a: f64[34, 40], b: f64[50, 41], c: f64[34, 50]):
            for k < 40:
                for i < 34:
                    x = a[i, k]
                    scaled = multiply(s, x)
                    for j < 50:
                        y = b[j, k + 1]
                        term = multiply(scaled, y)
                        c[i, j] += term
        """,
        """
        def f(s: f64, a: f64[34, 40], b: f64[50, 41], c: f64[34, 50]):
            factor: f64[34, 40]
            for k < 40:
                for i < 34:
                    v = a[i, k]
                    v1 = multiply(s, v)
                    factor[i, k] = v1
            product: f64[34, 50]
            matmul(&factor[0, 0], &b[0, 1], &product[0, 0], 34, 40, 50, 40, 1, 1, 41, False, False)
            for i1 < 34:
                for j < 50:
                    v2 = product[i1, j]
                    c[i1, j] += v2
        """,
    )


@pytest.mark.parametrize(
    ("count", "factor", "order"),
    [("40", "c[k, j]", ""), ("4", "b[k, j]", ""), ("i + 1", "b[k, j]", ""), ("90", "b[k, j]", " pairwise")],
    ids=["reads its result", "few terms", "triangular factor", "long pairwise sum"],
)
def test_other_nests_stay(count, factor, order):
    assert_gives(
        call_blas,
        f"""
        def f(a: f64[90, 90], b: f64[90, 90], c: f64[90, 90]):
            for i < 90:
                for j < 90:
                    for k < {count}:
                        x = a[i, k]
                        y = {factor}
                        term = multiply(x, y)
                        c[i, j] += term{order}
        """,
    )


def test_a_sliding_window_is_not_spread_over_a_huge_matrix():
    assert_gives(
        call_blas,
        """
        def f(n: i64, m: i64, w: f64[99, m], x: f64[n + m], y: f64[99, n]):
            for i < 99:
                for j < n:
                    for k < m:
                        u = w[i, k]
                        v = x[j + k]
                        term = multiply(u, v)
                        y[i, j] += term
        """,
    )


def layer(a, b):
    c = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            total = b[j, 0]
            for k in range(1, a.shape[1]):
                total -= a[i, k] * b[j, k - 1] / 3
            c[i, j] = np.tanh(total)
    return c


def above_the_diagonal(a, b):
    c = np.zeros((len(a) - 1, len(a)))
    for i in range(len(a)):
        for j in range(i + 1, len(a)):
            for k in range(a.shape[1]):
                c[i, j] += (a[i, k] - a[i, 0]) * b[j, k]
    return c


def below_the_diagonal(a, b):
    c = np.zeros((len(a), len(a)))
    for k in range(a.shape[1]):
        for i in range(len(a)):
            for j in range(i):
                c[j, i] += a[i - 1, k] * b[j, k]
    return c


def windows(a, b):
    c = np.zeros((2, len(a) - 2, 3))
    for batch in range(2):
        for i in range(len(a) - 2):
            for f in range(3):
                for p in range(3):
                    for k in range(a.shape[1]):
                        c[batch, i, f] += a[i + p, k] * b[batch + f + p, k]
    return c


@pytest.mark.parametrize("function", [layer, above_the_diagonal, below_the_diagonal, windows])
def test_values_and_gradients_in_strips(function, monkeypatch):
    def both(a, b):
        return sg.value_and_grad(lambda a, b: np.sum(function(a, b) ** 2), (0, 1))(a, b)

    calls, as_call = [], blas.as_call
    monkeypatch.setattr(blas, "as_call", lambda *args: calls.append(args) or as_call(*args))
    a, b = np.random.default_rng(0).normal(size=(2, 11, 7))
    with (
        on_machine(Machine(thinnest_product=0, strip_elements=80)),
        without_llvm_optimiser(),
    ):
        value, gradients = sg.to_static(both, backend="native")(a, b)
    assert len(calls) >= 3
    np.testing.assert_allclose(value, np.sum(function(a, b) ** 2))
    np.testing.assert_allclose(gradients, sg.to_static(both, backend="interpreter")(a, b)[1], atol=1e-10)

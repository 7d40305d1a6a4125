"""Paddle's `grad(outputs, inputs)`: at any Tensor of the tape, and to any order."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ssagraph as paddle

from .comparing import compiled, in_both_modes, leaf

X = np.array([0.3, -0.7, 1.1, 0.4])
A = np.arange(16.0).reshape(4, 4) / 20 + np.eye(4)


def writes(x):
    y = x * x
    y[1:3] = y[:2] * x[3]
    y[[0, 0, 2]] += np.sin(x[:3])
    y.reshape((2, 2))[1] *= x[:2]
    return (y * y).sum()


def iterates(x):
    y = x
    while (y * y).sum() < 20:
        y = y * 1.5 + np.sin(x)
    return y[y > 0].prod()


FUNCTIONS = [
    lambda x: np.tanh(A @ x).prod() + np.exp(x).max() ** 2,
    lambda x: np.sum(np.sort(x) ** 3 * np.cumsum(x)) + np.sum(np.cumprod(x)),
    lambda x: np.linalg.solve(A + np.outer(x, x), x).sum() + np.linalg.slogdet(A + np.diag(x))[1],
    lambda x: np.sum(np.linalg.eigh(np.diag(x) + A + A.T)[0] ** 3) + np.linalg.norm(x),
    lambda x: np.sum(np.abs(np.fft.fft(x * (1 + 2j))) ** 3),
    writes,
    iterates,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_second_derivatives(function):
    direction = np.array([1.0, 2.0, -1.0, 0.5])
    first = paddle.grad(compiled(function))
    expected = (first(X + 1e-6 * direction) - first(X - 1e-6 * direction)) / 2e-6
    for prepared in (function, compiled(function)):
        x = leaf(X)
        (gradient,) = paddle.grad(prepared(x), x, create_graph=True)
        (gradient * direction).sum().backward()
        assert_allclose(gradient, first(X))
        assert_allclose(x.grad, expected, rtol=1e-5)


def test_any_order_through_a_compiled_call_and_repeated_ops(backend):
    x, function = leaf(0.5), compiled(lambda x: (x.sin(), x.exp()), backend)
    y = paddle.multiply(*function(x))
    for _ in range(20):
        y = y * 1.0 + 0.0 * x
    for order in range(1, 4):
        (y,) = paddle.grad(y, x, create_graph=True)
        assert float(y) == pytest.approx(((1 + 1j) ** order * np.exp(0.5 + 0.5j)).imag)


def test_a_replayed_call_repeats_no_effect(capsys):
    def noisy(x, scale):
        print("called")
        total = x * 0
        for _ in range(2):
            total = total + paddle.rand([3], "float64") * x**3 * scale
        return total

    x, scale = leaf([1.0, 2.0, 3.0]), np.full(3, 2.0)
    y = compiled(noisy)(x, scale)
    scale[:] = 0
    (first,) = paddle.grad(y, x, create_graph=True)
    assert_allclose(paddle.grad(first, x)[0], 6 * y.numpy() / x.numpy() ** 2)
    assert capsys.readouterr().out == "called\n"


def test_a_large_ndarray_is_not_kept_for_a_replay():
    x, offsets = leaf([1.0]), np.ones(100_000)
    y = compiled(lambda x: (x * x + offsets).sum())(x)
    with pytest.raises(RuntimeError, match="Make it a Tensor"):
        paddle.grad(y, x, create_graph=True)


def test_sizes_may_vary():
    function = compiled(lambda x: x[x > 0] ** 3)
    for n in (2, 3, 4):
        x = leaf(np.arange(n) - 0.5)
        (first,) = paddle.grad(function(x), x, create_graph=True)
        assert_allclose(paddle.grad(first, x)[0], 6 * np.maximum(x.numpy(), 0))


def test_grad_outputs_have_a_gradient():
    x, weight = leaf([1.0, 2.0]), leaf([3.0, 4.0])
    paddle.grad(x**3, x, weight, create_graph=True)[0].sum().backward()
    assert (weight.grad.tolist(), x.grad.tolist()) == ([3, 12], [18, 48])


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("make", [paddle.clone, lambda h: h * 1, lambda h: h.reshape([1, 2]).clone()[0]])
def test_inputs_need_not_be_leaves(make, create_graph):
    x = leaf([1.0, 2.0])
    for h in (x, x * 1.0 + 0.0 * x):
        y = make(h)
        z = y[0] * y[1] + (h * 10).sum()
        by_y, by_h = paddle.grad(z, [y, h], retain_graph=True, create_graph=create_graph)
        assert (by_y.tolist(), by_h.tolist(), by_y.stop_gradient) == ([2, 1], [12, 11], not create_graph)
        assert paddle.grad(z, h, no_grad_vars=y)[0].tolist() == [10, 10]


def test_only_the_graph_after_the_inputs_is_freed():
    x = leaf(3.0)
    h = x * x
    paddle.grad(h * h, h)
    h.backward()
    assert float(x.grad) == 6


def test_no_gradient_is_had_between_the_results_of_one_call():
    h, y = compiled(lambda x: (x.sin(), x.sin() * 2))(leaf(1.0))
    assert float(paddle.grad(h + y, y, retain_graph=True)[0]) == 1
    with pytest.raises(ValueError, match="separately"):
        paddle.grad(h + y, h)


@pytest.mark.parametrize("create_graph", [False, True])
def test_in_a_compiled_function(create_graph):
    def penalised(x, w):
        x.stop_gradient = False
        y = x
        for _ in range(3):
            y = (y * w).tanh()
        if y.sum() > 0:
            return paddle.grad([y], [x], w, create_graph=create_graph)[0] * x
        return y

    in_both_modes(penalised, X, X + 1)


def test_a_compiled_function_refuses_what_it_cannot_see():
    with pytest.raises(paddle.CompileError, match="from outside"):
        compiled(lambda x: paddle.grad((h := x * 2) * h, h))(leaf(1.0))
    with pytest.raises(paddle.CompileError, match="history"):
        compiled(lambda x, h: paddle.grad(x * h, x))(x := leaf(1.0), x * 2)

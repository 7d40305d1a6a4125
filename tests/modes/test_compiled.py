"""`to_static` on Tensors and Layers."""

import copy
import logging

import numpy as np
import pytest

import ssagraph as paddle


class Recurrent(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.cells = [paddle.nn.Linear(3, 3), paddle.nn.Linear(3, 3, bias_attr=False)]
        self.gain = self.create_parameter([1], paddle.nn.initializer.Constant(0.5))

    def forward(self, x):
        states = paddle.zeros([len(x), 3])
        h = x[0]
        for t in range(len(x)):
            for cell in self.cells:
                h = paddle.tanh(cell(h + x[t]))
            if h.sum() > 0:
                h = h * self.gain
            states[t] = np.sin(h)
        return states


def trained(layer):
    optimizer, x = (
        paddle.optimizer.Adam(0.05, parameters=layer.parameters()),
        paddle.linspace(-1, 1, 12).reshape([4, 3]),
    )
    for _ in range(5):
        (layer(x) ** 2).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    return layer.state_dict()


def test_layer_trains_alike_and_is_traced_once(backend, caplog):
    layer = Recurrent()
    compiled = paddle.jit.to_static(copy.deepcopy(layer), backend=backend)
    with caplog.at_level(logging.INFO, "ssagraph"):
        expected, actual = trained(layer), trained(compiled)
    assert not caplog.records
    assert list(actual) == ["gain", "cells.0.weight", "cells.0.bias", "cells.1.weight"]
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], rtol=1e-4, atol=1e-6)


def test_attribute_set_in_forward_is_on_the_tape(backend, complex_training):
    model = paddle.to_static(complex_training.Model(3), backend=backend)
    model(*complex_training.inputs(3))
    model.theta.imag().sum().backward()
    assert model.theta1.grad.tolist() == [[1] * 3] * 3


def test_writes_and_views_reach_the_caller(backend):
    def scale_first(row, whole, v):
        row[0] = row[0] * v
        return whole[:, 0]

    x, v = (
        paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]], stop_gradient=False),
        paddle.to_tensor(5.0, stop_gradient=False),
    )
    y = x * 2
    column = paddle.to_static(scale_first, backend=backend)(y[1], y, v)
    column[0] = 0
    y.sum().backward()
    assert y.tolist() == [[0, 4], [30, 8]]
    assert (x.grad.tolist(), float(v.grad)) == ([[0, 2], [10, 2]], 6)


def test_an_ndarray_changed_before_backward_does_not_matter():
    x, weights = paddle.to_tensor([1.0], stop_gradient=False), np.float32([3])
    y = paddle.to_static(lambda x, w: x * w, backend="interpreter")(x, weights)
    weights[:] = 0
    y.backward()
    assert x.grad.tolist() == [3]


def test_no_grad_and_detach():
    x = paddle.to_tensor([2.0], stop_gradient=False)
    f = paddle.to_static(lambda x: (x * x.detach(), x.detach() + 1, x > 0), backend="interpreter")
    assert [y.stop_gradient for y in f(x)] == [False, True, True]
    f(x)[0].backward()
    assert x.grad.tolist() == [2]
    with paddle.no_grad():
        assert f(x)[0].stop_gradient


def test_grad_takes_tensors():
    gradient = paddle.grad(lambda x: (x**3).sum())(paddle.to_tensor([2.0]))
    assert isinstance(gradient, paddle.Tensor)
    assert gradient.tolist() == [12]


def test_draws_differ_by_call_and_match_the_backward_pass():
    x = paddle.ones([3])
    x.stop_gradient = False
    f = paddle.to_static(lambda x: x * paddle.rand([3]), backend="interpreter")
    first, second = f(x), f(x)
    first.backward()
    assert x.grad.tolist() == first.tolist() != second.tolist()


def test_equal_casts_merge_and_leave_loops():
    def iterate(a, z):
        for _ in range(10):
            z = a @ (a @ z)
        return z

    f = paddle.to_static(iterate, backend="interpreter")
    specialisation, _ = f._specialise((np.eye(3), np.eye(3) * 1j), {})
    body = specialisation.executable.plan.program.body
    assert [op.kind.name for op in body.walk()].count("cast") == 1
    assert "cast" in [op.kind.name for op in body.operations]


def test_state_that_does_not_fit_changes_nothing():
    layer = paddle.nn.Linear(2, 2)
    with pytest.raises(ValueError, match="bias"):
        layer.set_state_dict({"weight": np.zeros((2, 2)), "bias": np.zeros(3)})
    assert layer.weight.numpy().all()
    assert layer.set_state_dict({"bias": np.ones(2), "other": 0}) == (["weight"], ["other"])

"""Paddle's everyday functions and layers, in all three modes."""

import numpy as np
import pytest

import ssagraph as paddle
from ssagraph import nn, static
from ssagraph.nn import functional

X = np.array([[0.5, -1.5, 0.5], [0.0, 3.0, -2.25]])


def assert_in_all_modes(function, expected):
    results = [f(paddle.to_tensor(X)) for f in (function, paddle.to_static(function, backend="interpreter"))]
    paddle.enable_static()
    with static.program_guard(static.Program()):
        result = function(static.data("x", [None, 3], "float64"))
        results += static.Executor(backend="interpreter").run(feed={"x": X}, fetch_list=[result])
    for actual in results:
        assert tuple(actual.shape) == np.shape(expected)
        np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: paddle.assign(x) * paddle.pi * paddle.is_tensor(x), X * np.pi),
        (lambda x: x.round(), X.round()),
        (lambda x: x.sort(0), np.sort(X, 0)),
        (lambda x: x.sort(descending=True), -np.sort(-X)),
        (lambda x: x.argsort(descending=True), np.argsort(-X, kind="stable")),
        (lambda x: x.nonzero(), np.argwhere(X)),
        (lambda x: x.nonzero(as_tuple=True)[1], X.nonzero()[1]),
        (lambda x: paddle.einsum("ij,kj->ik", x, x), X @ X.T),
        (lambda x: paddle.mm(x, x.T) + paddle.bmm(x[None], x.T[None])[0], 2 * X @ X.T),
        (lambda x: x.diag(1), np.diag(X, 1)),
        (lambda x: x[0].diag(padding_value=7), np.where(np.eye(3), X[0], 7)),
        (lambda x: x.tril() - x.triu(1), np.tril(X) - np.triu(X, 1)),
        (lambda x: x.chunk(3, 1)[2], X[:, 2:]),
        (lambda x: x.isclose(x.abs()), X >= 0),
        (lambda x: paddle.stack([x.equal_all(x), x.equal_all(-x), x.equal_all(x[0])]), [True, False, False]),
        (lambda x: x.mod(x.dim()), X % 2),
        (lambda x: paddle.shape(x) * x.numel(), [12, 18]),
        (lambda x: x.T.reshape([paddle.shape(x)[0], -1]), X.T.reshape(2, 3)),
        (lambda x: functional.relu(x), np.maximum(X, 0)),
        (lambda x: functional.softmax(x + 1000), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
        (lambda x: functional.mse_loss(x, 2 * x, "sum"), (X * X).sum()),
    ],
)
def test_functions(function, expected):
    assert_in_all_modes(function, expected)


class Network(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 3, nn.initializer.Assign(2 * np.eye(3))), nn.ReLU())
        self.heads = nn.LayerList([nn.Tanh()]).append(nn.Sequential(("only", nn.Tanh())))
        self.loss = nn.MSELoss()

    def forward(self, x):
        h = self.body(x)
        for head in self.heads:
            h = head(h)
        for k in range(len(self.heads)):
            h = self.heads[k](h)
        return self.loss(self.heads[-1]["only"](h), x)


def test_containers():
    network, expected = Network(), np.maximum(2 * X, 0)
    for _ in range(5):
        expected = np.tanh(expected)
    assert list(network.state_dict()) == ["body.0.weight", "body.0.bias"]
    assert_in_all_modes(lambda x: network(x), ((expected - X) ** 2).mean())


def test_squeeze_follows_a_size_that_varies():
    squeeze = paddle.to_static(lambda x: x.squeeze(0), backend="interpreter")
    assert [squeeze(paddle.ones([n, 2])).shape for n in (2, 3, 4, 1)] == [[2, 2], [3, 2], [4, 2], [2]]


def test_only_a_parameter_replaces_a_parameter():
    layer = nn.Linear(2, 2)
    with pytest.raises(TypeError, match="set_value"):
        layer.weight = paddle.ones([2, 2])
    layer.weight, layer.bias = nn.Linear(2, 2).weight, None
    assert list(layer.state_dict()) == ["weight"]


def test_the_only_device_is_the_cpu():
    assert isinstance(paddle.set_device("cpu"), paddle.CPUPlace)
    with pytest.raises(ValueError, match="gpu"):
        paddle.set_device("gpu")


def test_no_grad_nests_and_decorates():
    x, off = paddle.to_tensor(1.0, stop_gradient=False), paddle.no_grad()
    with off:
        with off:
            pass
        assert (x * 2).stop_gradient
    assert paddle.no_grad(lambda: x * 2)().stop_gradient

    @paddle.no_grad()
    def multiples():
        factor = yield x * 2
        yield x * factor

    items = multiples()
    assert [y.stop_gradient for y in (next(items), x * 2, items.send(3))] == [True, False, True]
    items.close()

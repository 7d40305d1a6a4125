"""Paddle's everyday functions and layers, in all three modes."""

import numpy as np
import pytest

import ssagraph as paddle
from ssagraph import nn, static
from ssagraph.nn import functional

from .comparing import in_all_modes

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
    assert paddle.device.set_device(paddle.CPUPlace()) == paddle.ones([1]).place
    assert not paddle.is_compiled_with_cuda()
    assert_in_all_modes(lambda x: paddle.to_tensor(X, place=x.place) * (x.place == paddle.CPUPlace()), X)


CUBE = np.arange(24.0).reshape(1, 2, 3, 4)


@pytest.mark.parametrize(
    ("x", "widths", "options", "expected"),
    [
        (X, [1, 0], {"value": 7}, np.pad(X, [(0, 0), (1, 0)], constant_values=7)),
        (X, [1, 0, 0, 2], {}, np.pad(X, [(1, 0), (0, 2)])),
        (X, [1, 0, 0, 2], {"pad_from_left_axis": False}, np.pad(X, [(0, 2), (1, 0)])),
        (X[None], [1, 0], {"data_format": "NLC"}, np.pad(X, [(1, 0), (0, 0)])[None]),
        (X[None], [-1, 2], {"mode": "circular"}, X[None, :, [1, 2, 0, 1]]),
        (CUBE, [3, 1, 0, 2], {"mode": "reflect"}, np.pad(CUBE, [(0, 0), (0, 0), (0, 2), (3, 1)], "reflect")),
        (
            CUBE[None],
            [1, 0, 0, 1, 2, 0],
            {"mode": "replicate", "data_format": "NDHWC"},
            np.pad(CUBE[None], [(0, 0), (2, 0), (0, 1), (1, 0), (0, 0)], "edge"),
        ),
    ],
)
def test_pad(x, widths, options, expected):
    np.testing.assert_array_equal(
        in_all_modes(lambda x: functional.pad(x, widths, **options), x)[0], expected
    )


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_pad_takes_its_widths_from_data(mode):
    y = in_all_modes(lambda x, n: functional.pad(x, n, mode, data_format="NHWC"), CUBE, [2, -1, 0, 1])[0]
    np.testing.assert_array_equal(y, np.pad(CUBE, [(0, 0), (0, 1), (2, 0), (0, 0)], mode)[:, :, :-1])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: functional.pad(x[None], [3, 0], "reflect"),
        lambda x: functional.pad(x, [1, 0], "reflect"),
        lambda x: functional.pad(x, [1]),
        lambda x: functional.pad(x[None], [1, 0], data_format="NCHW"),
        lambda x: paddle.add_n([x, x[0]]),
        lambda x: paddle.increment(x),
        lambda x: paddle.strided_slice(x, [0, 1], [0], [1], [1]),
    ],
)
def test_mistakes(mistake):
    for function in (mistake, paddle.to_static(mistake, backend="interpreter")):
        with pytest.raises(ValueError, match=r"takes|must"):
            function(paddle.to_tensor(X))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, n: paddle.add_n([x, x * x, x]) + paddle.add_n(x), 3 * X + X * X),
        (lambda x, n: paddle.increment(x[0, :1] * 2, 2.5) * paddle.increment(n * 1, 1.9), [10.5]),
        (lambda x, n: x * paddle.fill_constant([n, 1], "float64", x[1, 1:2]), X * 3),
        (lambda x, n: paddle.strided_slice(x, [1, 0], [n, 0], [-9, 1], [-2, 1]), X[:1, ::-2]),
        (lambda x, n: paddle.slice(x, [1], n - 1, n + 5), X[:, 1:]),
    ],
)
def test_functions_with_gradients(function, expected):
    np.testing.assert_array_equal(in_all_modes(function, X, [2])[0], expected)


def test_jit_save_has_paddles_arguments(tmp_path):
    layer, x, path = nn.Linear(3, 1), paddle.ones([2, 3]), tmp_path / "new" / "model"
    paddle.jit.save(layer=layer, path=path, input_spec=[x], output_spec=None)
    np.testing.assert_allclose(paddle.jit.load(path)(x), layer(x), rtol=1e-5)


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

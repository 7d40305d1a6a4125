"""Saving Layers and static Programs."""

import numpy as np
import pytest

import ssagraph as sg
from ssagraph import nn, static

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(4, 3)


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
        self.unused = self.create_parameter([2])
        self.blocks[0].bias.stop_gradient = True

    def forward(self, x):
        return (self.blocks(x) ** 2).mean()


def train(layer):
    optimizer = sg.optimizer.SGD(0.1, parameters=layer.parameters())
    for _ in range(3):
        layer(sg.to_tensor(X)).backward()
        optimizer.step()
        optimizer.clear_grad()
    return {name: parameter.numpy() for name, parameter in layer.state_dict().items()}


def test_a_layer_goes_on_training(reloaded):
    net = Net()
    loaded = reloaded(net, sg.InputSpec([None, 3]))
    assert isinstance(loaded, nn.Layer)
    assert loaded(X[:2]).item() == pytest.approx(net(sg.to_tensor(X[:2])).item())
    ours, theirs = train(loaded), train(net)
    assert sorted(ours) == sorted(theirs)
    for name, value in theirs.items():
        np.testing.assert_allclose(ours[name], value, rtol=1e-5, atol=1e-7)


def test_a_loaded_layer_is_saved_with_its_open_sizes_and_its_new_values(reloaded):
    train(loaded := reloaded(Net(), sg.InputSpec([None, 3])))
    assert reloaded(loaded)(X[:1]).item() == loaded(X[:1]).item()


def test_a_compiled_layer_is_saved_as_it_was_called(reloaded):
    net = sg.to_static(Net())
    expected = net(sg.to_tensor(X)).item()
    loaded = reloaded(net)
    assert sg.to_static(lambda x: loaded(x) * 2)(sg.to_tensor(X)).item() == pytest.approx(2 * expected)
    assert reloaded(loaded, sg.InputSpec([4, 3]))(X).item() == pytest.approx(expected)


@pytest.fixture
def main():
    sg.enable_static()
    with static.program_guard(program := static.Program(), static.Program()):
        yield program
    sg.disable_static()


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_program_goes_on_training(reloaded, main, backend):
    x, rows = static.data("x", [None, 3]), static.data("rows", [None], "int64")
    hidden = nn.Linear(3, 2)(x) * sg.to_tensor([1.0, 2.0])
    loss = (hidden[rows] ** 2).mean()
    sg.optimizer.Adam(0.1).minimize(loss)
    executor, feed = static.Executor(backend=backend), {"x": X, "rows": np.array([0, 3, 3])}
    names = [loss.name, *(parameter.grad_name for parameter in main.all_parameters())]
    executor.run(main, feed, names)
    loaded = reloaded(main)
    for _ in range(3):
        for ours, theirs in zip(executor.run(loaded, feed, names), executor.run(main, feed, names)):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    with pytest.raises(IndexError):
        executor.run(loaded, {"x": X, "rows": np.array([4])}, names)


def test_a_loaded_program_is_pruned_and_differentiated(reloaded, main):
    x, other = static.data("x", [None, 3]), static.data("other", [None, 3])
    squares = (x * x).sum()
    (x + other).sum()
    loaded = reloaded(main)
    variables = {variable.name: variable for variable in loaded.list_vars()}
    (gradient,) = static.gradients(variables[squares.name], variables["x"])
    np.testing.assert_allclose(static.Executor().run(loaded, {"x": X}, [gradient])[0], 2 * X)


def test_a_program_that_draws_is_refused(path, main):
    static.data("x", [3]) + sg.rand([3])
    with pytest.raises(sg.CompileError, match="draws random numbers"):
        sg.save(main, path)

"""Runs a function of Tensors in each mode, and compares its results and its gradients."""

import numpy as np
from numpy.testing import assert_allclose

import ssagraph as paddle
from ssagraph import static


def leaf(data):
    return paddle.to_tensor(data, "float64", stop_gradient=False)


def compiled(function, backend="interpreter"):
    return paddle.to_static(function, backend=backend)


def weighted(y):
    """A loss that tells the elements apart."""
    return (y.reshape([-1]) * (paddle.arange(y.numel()) + 1)).sum()


def outcome(function, *data):
    """The result, the gradient for each argument that holds floats, and the arguments afterwards."""
    args = [leaf(x) if np.asarray(x).dtype.kind == "f" else paddle.to_tensor(x) for x in data]
    y = function(*args)
    weighted(y).backward()
    floats = [x for x in args if x.dtype.kind == "f"]
    gradients = [np.zeros(x.shape) if x.grad is None else x.grad.numpy() for x in floats]
    return [y.numpy(), *gradients, *(x.numpy() for x in args)]


def outcome_in_program(function, *data, backend="interpreter"):
    """The result and the gradients."""
    feed = {f"x{k}": np.asarray(x) for k, x in enumerate(data)}
    paddle.enable_static()
    with static.program_guard(static.Program(), static.Program()):
        args = [static.data(name, x.shape, x.dtype) for name, x in feed.items()]
        floats = [x for x in args if x.dtype.kind == "f"]
        y = function(*args)
        found = zip(floats, static.gradients(weighted(y), floats), strict=True)
        gradients = [paddle.zeros_like(x) if g is None else g for x, g in found]
        results = static.Executor(backend=backend).run(feed=feed, fetch_list=[y, *gradients])
    paddle.disable_static()
    return results


def assert_alike(actual, expected):
    for a, b in zip(actual, expected, strict=False):
        assert_allclose(a, b, rtol=1e-6, strict=True)


def in_both_modes(function, *data, backend="interpreter"):
    """The outcome of dynamic mode, after checking that `to_static` has the same."""
    expected = outcome(function, *data)
    assert_alike(outcome(compiled(function, backend), *data), expected)
    return expected


def in_all_modes(function, *data, backend="interpreter"):
    expected = in_both_modes(function, *data, backend=backend)
    assert_alike(outcome_in_program(function, *data, backend=backend), expected)
    return expected

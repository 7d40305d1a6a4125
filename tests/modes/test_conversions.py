"""Where a gradient stops in dynamic mode, it stops in a compiled function too."""

import cmath
import copy
import math

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import ssagraph as paddle

from .comparing import assert_alike, compiled, in_both_modes, leaf

X = [0.5, 2.0]
A = np.array([[2.0, 1.0], [0.0, 3.0]])


def through_an_ndarray(x):
    out = np.zeros(2)
    out[0], out[1:] = x[0], x[1:]
    return out


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: float(x[0]),
        lambda x: float(x[:1]),
        lambda x: complex(x[0]).real + abs(cmath.exp(x[1])),
        lambda x: math.sin(x[0]) + math.hypot(x[0], x[1:]) + math.fsum([x[0], x[1]]),
        lambda x: np.float64(x[0]),
        lambda x: np.sum([x[0], x[1]]),
        lambda x: np.mean((x, x), axis=0),
        lambda x: np.exp([x[0], x[1]]),
        lambda x: np.where([True, False], [x[0], x[1]], 0),
        lambda x: np.pad(np.ones(1), (1, 0), constant_values=x[0]),
        lambda x: A.dot(x),
        lambda x: np.lib.stride_tricks.as_strided(x, (2,), (0,)),
        lambda x: scipy.special.logsumexp(x),
        lambda x: scipy.linalg.solve(A, x),
        through_an_ndarray,
    ],
)
def test_converting_stops_the_gradient(convert):
    def function(x):
        converted = convert(x)
        assert not isinstance(converted, paddle.Tensor)
        return x * converted

    y, gradient, _ = in_both_modes(function, X)
    np.testing.assert_allclose(gradient, y / X * [1, 2])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.stack([x, A[0]]),
        lambda x: np.concatenate(x.reshape([2, 1])),
        lambda x: np.block([[x, x]]),
        lambda x: np.add(x, [x[1], x[0]]),
        lambda x: np.add.reduce(x),
        lambda x: np.linalg.solve(A, x),
        lambda x: np.linalg.multi_dot([A, A, x]),
        lambda x: np.clip(A, x[0], x[1]),
        lambda x: scipy.special.expit(x),
        lambda x: A @ x + A[0] * x,
        lambda x: sum([x[0], x[1]]) + sum(x) + math.prod([x[0], x[1]]) + math.prod(x),
        lambda x: max(x[0], x[1]) * min(x) + abs(x[0]) + pow(x[1], 2),
        lambda x: sorted([x[1], x[0]])[0] + x[1] * x[0],
    ],
)
def test_what_is_handed_to_a_tensor_passes_it_on(function):
    assert in_both_modes(function, X)[1].any()


@pytest.mark.parametrize("prepare", [lambda f: f, compiled], ids=["dynamic", "to_static"])
def test_an_ndarray_takes_no_tensor_in_place(prepare):
    def accumulate(x):
        total = np.zeros(2)
        total += x

    with pytest.raises(TypeError, match="into an ndarray"):
        prepare(accumulate)(leaf(X))


def set_first(w, v):
    w[0] = 5


def decay(w, v):
    w *= 0.5
    np.multiply(w, 3, w)
    np.add(w, 1, out=w)


def halve_until_small(w, v):
    while w.sum() > 1:
        w[1:] *= 0.5


def take(w, v):
    w[0] = v * 3


def take_and_set(w, v):
    w[:] = w * v
    w[1] = 7


@pytest.mark.parametrize("is_trained", [False, True])
@pytest.mark.parametrize("write", [set_first, decay, halve_until_small, take, take_and_set])
def test_a_write_to_a_parameter(write, is_trained):
    def loss(w, v):
        before = w.sin().sum()
        write(w, v)
        return before + (w**3).sum()

    outcomes = []
    for function in (loss, compiled(loss)):
        w = paddle.create_parameter([2], "float64", default_initializer=paddle.nn.initializer.Assign(X))
        v = paddle.to_tensor(1.5, "float64", stop_gradient=not is_trained)
        y = function(w, v)
        is_leaf = w.is_leaf
        (y + (w * w).sum()).backward()
        outcomes.append([y.numpy(), w.numpy(), w.grad.numpy(), is_leaf, float(v.grad or 0)])
    assert_alike(*outcomes)


def test_one_function_tells_parameters_from_other_leaves(backend):
    def loss(w):
        w[0] = 3
        return (w * w).sum()

    function = compiled(loss, backend)
    w, x = paddle.create_parameter([1], "float64"), leaf([1.0])
    for tensor in (w, x, twin := copy.deepcopy(w)):
        function(tensor).backward()
    assert [float(tensor.grad) for tensor in (w, x, twin)] == [6, 0, 6]


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_branch_decides_whether_a_parameter_is_only_set(sign):
    def step(w, a):
        if a[0] > 0:
            w[0] = a[0]
        w[1] = 3
        return (w * paddle.to_tensor([5.0, 7.0])).sum()

    gradients = []
    for function in (step, paddle.jit.to_static(step, backend="interpreter")):
        w = paddle.create_parameter([2], "float32")
        function(w, paddle.to_tensor([sign], stop_gradient=False)).backward()
        gradients.append(w.grad.tolist())
    assert gradients[0] == gradients[1] == ([0, 0] if sign > 0 else [5, 7])

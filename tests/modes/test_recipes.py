"""After a few calls alike, a recipe takes over from an operator's rule. Nothing may show that it has."""

import contextlib
import operator

import numpy as np
import pytest

import ssagraph as paddle
from ssagraph.ir import Builder, Program, Type, Value, building
from ssagraph.ops.shapes import broadcast
from ssagraph.paddle.dynamic import recipes
from ssagraph.runtime.interpreter import straight_line

CALLS = recipes._CALLS_BEFORE_TRACING + 2

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, operator.matmul]
ORDERING = [operator.lt, operator.mod, operator.floordiv, paddle.maximum, paddle.minimum, paddle.atan2]
SMOOTH = "abs neg exp log sqrt square sin cos tanh reciprocal conj real imag sum mean prod"
REAL_ONLY = "floor sign asin log1p max min std var"
OTHERS = {
    "times one": lambda x: x * 1,
    "plus zero": lambda x: 0 + x,
    "times i": lambda x: x * 1j,
    "over zero": lambda x: x / 0.0,
    "cube": lambda x: x**3,
    "root": lambda x: x**0.5,
    "exponent": lambda x: 2.0**x,
    "twice": lambda x: x * x,
    "gram": lambda x: x @ x,
    "rows": lambda x: x.sum(axis=1, keepdim=True),
    "columns": lambda x: x.prod(axis=[0]),
    "parts": lambda x: x.real() * x.imag(),
    "real loss": lambda x: (x * (1 + 2j)).sum().real(),
    "imaginary loss": lambda x: (x * (1 + 2j)).sum().imag(),
    "detached": lambda x: x * x.detach(),
    "detached part": lambda x: x * x.detach().real(),
}


def sample(dtype, shape=(3, 3), seed=0):
    re, im = np.random.default_rng(seed).uniform(0.2, 0.9, (2, *shape))
    return np.asarray(
        {"c": re + 1j * im, "f": re, "i": re * 5 + 1, "b": re > 0.5}[np.dtype(dtype).kind], dtype
    )


def outcome(function, arrays, stops, context):
    tensors = [paddle.to_tensor(x, stop_gradient=stop) for x, stop in zip(arrays, stops, strict=True)]
    with context():
        result = function(*tensors)
    result.backward(sample(result.dtype, result.shape, seed=9))
    gradients = [None if x.grad is None else x.grad.numpy() for x in tensors]
    return (result.stop_gradient, result.is_leaf), [result.numpy(), *gradients]


def assert_unchanged(function, *arrays, stops=None, context=contextlib.nullcontext):
    recipes._calls.clear()
    recipes._recipes.clear()
    stops = stops or [False] * len(arrays)
    (flags, before), *_, (later_flags, after) = (
        outcome(function, arrays, stops, context) for _ in range(CALLS)
    )
    assert recipes._recipes
    assert flags == later_flags
    for old, new in zip(before, after, strict=True):
        if old is None or new is None:
            assert old is new
        else:
            np.testing.assert_allclose(new, old, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("function", ARITHMETIC + ORDERING, ids=lambda function: function.__name__)
def test_binary_operators_across_dtypes(function):
    pairs = [("f4", "f4"), ("f4", "f8"), ("i8", "f4"), ("i4", "i8"), ("f8", "?")]
    if function in ARITHMETIC:
        pairs += [("f4", "c8"), ("c8", "f8"), ("c16", "c16")]
    for left, right in pairs:
        assert_unchanged(function, sample(left), sample(right, seed=1))


@pytest.mark.parametrize("name", SMOOTH.split() + REAL_ONLY.split())
def test_unary_functions_across_dtypes(name):
    for dtype in ["f4", "f8", "c8"] if name in SMOOTH.split() else ["f4", "f8"]:
        for shape in [(2, 3), (4,) if name in ("std", "var") else ()]:
            assert_unchanged(lambda x: getattr(paddle, name)(x) * 2, sample(dtype, shape))


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_constants_views_and_detached_tensors(name, dtype):
    assert_unchanged(OTHERS[name], sample(dtype))
    assert_unchanged(OTHERS[name], sample(dtype), context=paddle.no_grad)


@pytest.mark.parametrize("stops", [(False, True), (True, False), (True, True)])
@pytest.mark.parametrize(
    ("function", "left", "right"),
    [
        (operator.mul, (2, 1), (3,)),
        (operator.sub, (), (2, 3)),
        (operator.add, (0, 3), (3,)),
        (operator.matmul, (3,), (3,)),
        (operator.matmul, (2, 1), (1, 3)),
        (operator.matmul, (2, 2, 3), (3, 4)),
        (operator.matmul, (2, 0), (0, 3)),
    ],
)
def test_shapes_and_choices_of_gradient(function, left, right, stops):
    assert_unchanged(function, sample("f4", left), sample("c8", right, seed=1), stops=stops)


def test_one_recipe_serves_with_and_without_gradients():
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    for _ in range(CALLS):
        with paddle.no_grad():
            assert (x * x).stop_gradient
    (x * x.detach() + x * x).backward()
    assert x.grad.tolist() == [3, 6]


def test_constants_that_compare_equal_have_their_own_recipes():
    whole, ones = paddle.to_tensor([1, 2]), paddle.ones([2])
    for _ in range(CALLS):
        assert [(whole * c).dtype.kind for c in (1, 1.0, 1 + 0j)] == ["i", "f", "c"]
        assert [(ones / c).tolist()[0] for c in (0.0, -0.0)] == [np.inf, -np.inf]


def test_results_are_copies_and_parts_are_views():
    for _ in range(CALLS):
        x, z = paddle.ones([2]), paddle.to_tensor([1 + 1j, 2 + 2j])
        same = x * 1
        same[0] = 5
        x[1] = 7
        z.real()[0] = 9
        assert (x.tolist(), same.tolist(), z.tolist()) == ([1, 7], [5, 1], [9 + 1j, 2 + 2j])


def test_operand_overwritten_before_the_backward_pass():
    for _ in range(CALLS):
        x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
        y = x * 2
        y[0] = 3
        loss = (y * y).sum()
        y[1] = 100
        loss.backward()
        assert x.grad.tolist() == [0, 16]


def test_cleared_gradient_is_zero_and_follows_later_passes():
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    (x * x).backward()
    kept = x.grad
    x.clear_grad()
    cleared = x.grad
    assert cleared.tolist() == [0, 0]
    (x * 3).backward()
    assert (kept.tolist(), cleared.tolist()) == ([2, 4], [3, 3])


def test_straight_line_fills_in_nested_arguments():
    builder = Builder()
    body = builder.scope.region
    body.params = x, size = [Value(Type(np.dtype("f8"))), Value(Type(np.dtype("i8"), (), True))]
    with building(builder):
        body.results = [broadcast(x, (2, size)), 1]
    filled, one = straight_line(Program("fill", body))([np.float64(7), 3])
    assert (filled.tolist(), one) == ([[7] * 3] * 2, 1)

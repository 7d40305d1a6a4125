"""custom_vjp, stop_gradient, and the checker for users' rules."""

import ctypes
import dataclasses
import functools
import struct

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal

import ssagraph as sg
from ssagraph.ir import parse
from ssagraph.ops import OPS
from ssagraph.runtime.backends import BACKENDS
from ssagraph.transforms.autodiff.split import split

X = np.array([0.5, 1.5, 2.5])


def with_rule(function, forward, backward, **options):
    custom = sg.custom_vjp(function, **options)
    custom.defvjp(forward, backward)
    return custom


clipped = with_rule(lambda x: x, lambda x: (x, None), lambda _, g: (np.clip(g, -1, 1),))


@sg.custom_vjp
def root(a):
    """Solves x ** 3 + x = a, by code that cannot be compiled."""
    return np.array([scipy.optimize.brentq(lambda x, b=b: x**3 + x - b, -9, 9, xtol=1e-15) for b in a])


def root_forward(a):
    x = root(a)
    return x, x


root.defvjp(root_forward, lambda x, g: (g / (3 * x**2 + 1),))


def through_bytes(x):
    return np.array(struct.unpack(f"{len(x)}d", x.tobytes()))


def test_the_rule_replaces_the_derivative_in_loops_and_batches(backend):
    def loss(x):
        for _ in range(3):
            x = clipped(x) * 5
        return x.sum()

    assert sg.to_static(loss)(X) == loss(X)
    assert sg.grad(loss)(X).tolist() == [1, 1, 1]
    assert sg.grad(lambda b: sg.vmap(loss)(b).sum())(np.ones((2, 2))).tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(
    "limited", [clipped, with_rule(np.copy, lambda x: (x, ()), lambda _, g: (np.sign(g),))]
)
def test_a_nonlinear_rule_serves_reverse_mode_only(limited):
    with pytest.raises(sg.CompileError, match="linear in the cotangent"):
        sg.jvp(limited, (X,), (X,))
    assert_array_equal(sg.jacobian(lambda x: limited(x) * 5)(X), np.eye(3))


def test_a_foreign_body_has_derivatives_of_any_order(backend):
    assert_allclose(sg.to_static(root)(X), root(X))
    sg.check_grads(root, [X], order=2, modes=["fwd", "rev"])


def test_a_rule_may_call_its_own_function():
    def backward(saved, g):
        adjoint = divide(g, saved[0])
        return adjoint, -adjoint * saved[1]

    divide = with_rule(lambda b, a: through_bytes(b / a), lambda b, a: (x := divide(b, a), (a, x)), backward)
    sg.check_grads(divide, [X, X[::-1] + 1], order=2, modes=["fwd", "rev"])


def test_a_body_that_calls_into_c():
    pointer = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(np.exp)
    exp = with_rule(lambda t: pointer(t), lambda t: (exp(t),) * 2, lambda y, g: (y * g,))
    assert_allclose(sg.vmap(sg.hessian(exp))(X), np.exp(X))


def test_a_foreign_rule():
    square = with_rule(
        lambda x: through_bytes(x) ** 2,
        lambda x: (through_bytes(x) ** 2, {"x": x}),
        lambda saved, g: (through_bytes(2 * saved["x"] * g),),
    )
    sg.check_grads(square, [X])
    assert_allclose(sg.jacobian(square)(X), np.diag(2 * X))
    with pytest.raises(sg.CompileError, match="no derivative"):
        sg.hessian(square)(X)


@dataclasses.dataclass(frozen=True)
class Spring:
    stiffness: np.ndarray
    name: str = "steel"


def test_foreign_code_sees_the_present_values_in_trees_and_partials():
    def energy(spring, scale):
        return through_bytes(spring.stiffness).sum() ** 2 * scale

    function = functools.partial(energy, scale=0.5)
    custom = with_rule(
        function,
        lambda spring: (custom(spring), spring),
        lambda spring, g: (Spring(np.full(3, g * spring.stiffness.sum())),),
    )
    sg.check_grads(custom, [Spring(X)], order=2)


def test_results_are_new_arrays_compiled_or_not():
    def overwrite(x):
        clipped(x)[0] = sg.stop_gradient(x)[1] = 9
        return x.sum()

    assert sg.to_static(overwrite)(X.copy()) == overwrite(X.copy()) == X.sum()


def test_trees_keywords_integers_and_nondiff_arguments():
    @functools.partial(sg.custom_vjp, nondiff_argnums=(0,))
    def apply(function, pair, n, unused=1.0):
        return function(pair["a"]) * n, pair["b"] * 1j, n

    apply.defvjp(
        lambda function, pair, n, unused: (apply(function, pair, n), n),
        lambda function, n, g: ({"b": 7 * g[1].imag, "a": function(g[0]) * n}, None, None),
    )

    def loss(pair, unused):
        first, second, n = apply(np.negative, pair, unused=unused, n=2)
        return first.sum() + second.imag * n

    pair, unused = sg.grad(loss, (0, 1))({"a": X, "b": 1.0}, 3.0)
    assert (pair["a"].tolist(), pair["b"], unused) == ([-2, -2, -2], 14, 0)


def test_a_rule_made_inside_a_compiled_function():
    def loss(x, slope):
        rounded = sg.custom_vjp(np.floor)
        rounded.defvjp(lambda x: (np.floor(x), ()), lambda _, g: (g * slope,))
        return rounded(x).sum()

    assert sg.grad(loss)(X, 3.0).tolist() == [3, 3, 3]


def test_the_rule_reaches_the_tape_and_the_text_form():
    x = sg.to_tensor(X, stop_gradient=False)
    halved = with_rule(lambda x: x * 1, lambda x: (x * 1, None), lambda _, g: (g / 2,))
    (halved(x) * 5).sum().backward()
    assert x.grad.numpy().tolist() == [2.5] * 3
    program = parse(str(sg.to_static(lambda x: clipped(x) * 5).program(X)), OPS)
    assert BACKENDS["interpreter"](split(program, [0], [0]).backward, {})([X])[0].tolist() == [1, 1, 1]


def scaled_by(c):
    return with_rule(lambda x: x * c, lambda x: (x * c, None), lambda _, g: (g * c,))


def doubled_in_place(x):
    x *= 2
    return x


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: scaled_by(x)(x), sg.CompileError, "captures"),
        (sg.custom_vjp(np.sin), TypeError, "defvjp"),
        (with_rule(np.sin, np.sin, lambda _, g: (g,)), TypeError, "pair"),
        (with_rule(np.sin, lambda x: (x, x), lambda _, g: g), TypeError, "tuple of 1"),
        (with_rule(np.sin, lambda x: (x, x), lambda _, g: (g[1:],)), ValueError, "shape"),
        (with_rule(np.sin, lambda x: (doubled_in_place(x), x), lambda _, g: (g,)), sg.CompileError, "writes"),
    ],
)
def test_a_faulty_rule_gets_a_clear_error(function, error, message):
    with pytest.raises(error, match=message):
        sg.grad(lambda x: function(x).sum())(X)


def test_stop_gradient(backend):
    def loss(x):
        held = sg.stop_gradient({"x": x, "n": 2})
        return (x * held["x"]).sum() * held["n"] + sg.stop_gradient(np.roots(x).real.sum())

    assert_allclose(sg.to_static(loss)(X), loss(X))
    assert_allclose(sg.grad(loss)(X), 2 * X)
    assert_allclose(sg.jvp(loss, (X,), (X,))[1], 2 * X @ X)
    assert not sg.hessian(loss)(X).any()
    assert sg.stop_gradient(sg.to_tensor(X, stop_gradient=False)).stop_gradient


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("size", [1e-6, 1, 30])
def test_check_grads_tells_right_from_wrong(dtype, size):
    def sine(factor):
        return with_rule(np.sin, lambda x: (np.sin(x), x), lambda x, g: (factor * g * np.cos(x).conj(),))

    x = (X * size).astype(dtype)
    sg.check_grads(sine(1.0), [x])
    with pytest.raises(AssertionError, match="order 1"):
        sg.check_grads(sine(1.1 if dtype is np.float32 else 1.001), [x])


def test_check_grads_finds_a_wrong_second_derivative():
    square = with_rule(np.square, lambda x: (x * x, sg.stop_gradient(x)), lambda x, g: (2 * x * g,))
    sg.check_grads(square, [X])
    with pytest.raises(AssertionError, match="order 2"):
        sg.check_grads(square, [X], order=2)


def test_forward_mode_leaves_out_what_a_rule_prints_in_a_loop(capsys):
    def backward(_, g):
        for i in range(len(g)):
            print(g[i])
        return (2 * g,)

    double = with_rule(lambda x: 2 * x, lambda x: (2 * x, None), backward)
    assert_array_equal(sg.jvp(double, (X,), (X,))[1], 2 * X)
    assert capsys.readouterr().out == ""


def test_forward_mode_shows_a_rule_no_made_up_cotangent(capsys):
    def backward(_, g):
        print(f"cotangent {g}")
        if g <= 0:
            print("not positive")
        assert g > 10
        return (2 * g,)

    def squared_sum(a):
        return np.linalg.eigh(a)[1][:, 0].sum() ** 2

    double = with_rule(lambda x: 2 * x, lambda x: (2 * x, None), backward)
    a, step = np.array([[2.0, 1.0], [1.0, 5.0]]), np.array([[1.0, 3.0], [3.0, 0.0]])
    expected = (squared_sum(a + 1e-6 * step) - squared_sum(a - 1e-6 * step)) / 1e-6
    assert_allclose(sg.jvp(lambda a: double(squared_sum(a)), (a,), (step,))[1], expected, rtol=1e-6)
    assert capsys.readouterr().out == ""
    with pytest.raises(sg.CompileError, match="repeated"):
        sg.jvp(lambda a: double(squared_sum(a)), (np.eye(2),), (step,))

"""jvp, vjp, jacobian, hessian and vmap, alone and nested."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ssagraph as sg

RANDOM = np.random.default_rng(0)
X, T = RANDOM.uniform(0.3, 1.2, (2, 4))
BATCH = RANDOM.uniform(-1, 1, (3, 4))
Z = X + 1j * T


@dataclasses.dataclass
class Point:
    weights: np.ndarray
    bias: float


def winding(x):
    """Writes, a view, a branch and both kinds of loop."""
    tail = x[1:]
    for i in range(len(tail)):
        if x[i] > 0.6:
            tail[i] *= np.sin(x[i])
    while np.abs(x).sum() < 6:
        x = x * (1.2 + np.cos(x[::-1]) ** 2)
    return x


def loss(x):
    return np.sum(winding(x) ** 3)


def differences(function, x):
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    columns = [(np.asarray(function(x + step)) - function(x - step)) / 2e-6 for step in steps]
    return np.stack(columns, -1).reshape(columns[0].shape + x.shape)


def names(compiled, *args):
    return [operation.kind.name for operation in compiled.program(*args).body.walk()]


def test_jvp_and_vjp_are_products_with_the_jacobian(backend):
    x, expected = X.copy(), differences(winding, X)
    value, tangent = sg.jvp(winding, (x,), (T,))
    assert_allclose(value, winding(X.copy()))
    assert_allclose(tangent, expected @ T, rtol=1e-6)
    value, pullback = sg.vjp(winding, x)
    assert_array_equal(x, X)
    x[:] = value[:] = 0
    for cotangent in (T, X, T):
        assert_allclose(pullback(cotangent)[0], cotangent @ expected, rtol=1e-6)


def test_repeated_calls_compile_nothing():
    def calls(scale):
        assert sg.jvp(lambda x: loss(x * scale), (X,), (T,))[1] != 0
        _, pullback = sg.vjp(lambda x: winding(x * scale), X)
        return pullback(T)[0]

    calls(1.0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ssagraph.api.programs.trace_call", None)
        for scale in (0.01, 0.2, 3.0):
            assert_allclose(calls(scale), T @ differences(lambda x: winding(x * scale), X), rtol=1e-5)  # noqa: B023


def test_a_pullback_goes_in_and_out_of_compiled_functions(backend):
    expected = BATCH @ differences(winding, X)
    pullback = sg.to_static(lambda x: sg.vjp(winding, x)[1])(X)
    assert_allclose(sg.vmap(pullback)(BATCH)[0], expected, rtol=1e-6)

    def in_a_loop(x, batch):
        _, pullback = sg.vjp(winding, x)
        for row in batch:
            row[:] = pullback(row)[0]
        return batch

    assert_allclose(sg.to_static(in_a_loop)(X, BATCH.copy()), expected, rtol=1e-6)


def test_trees_and_aux():
    def model(point, extra):
        return {"y": point.weights * point.bias + extra["b"], "n": 3}, "note"

    primals = Point(X, 2.0), {"a": 1.0, "b": T}
    value, tangent, aux = sg.jvp(model, primals, (Point(T, 1.0), {"b": X, "a": 5.0}), has_aux=True)
    assert aux == "note" and tangent["n"] == 0
    assert_allclose(tangent["y"], 2 * T + 2 * X)
    value, pullback, aux = sg.vjp(model, *primals, has_aux=True)
    point, extra = pullback({"n": 0, "y": T})
    assert type(point) is Point and extra["a"] == 0
    assert_allclose([*point.weights, point.bias, *extra["b"]], [*2 * T, T @ X, *T])
    jacobian, aux = sg.jacobian(model, (0, 1), has_aux=True)(*primals)
    assert_allclose(jacobian["y"][0].bias, X)
    assert_allclose(jacobian["y"][1]["b"], np.eye(4))
    hessian = sg.hessian(lambda p: p.weights @ p.weights * p.bias)(primals[0])
    assert_allclose(hessian.weights.bias, 2 * X)
    assert hessian.bias.bias == 0


@pytest.mark.parametrize(
    ("function", "tapes"),
    [(lambda x: np.outer(winding(x), x), False), (lambda x: winding(x)[:2], True)],
    ids=["tall", "wide"],
)
def test_jacobian_takes_the_mode_that_the_shapes_favour(function, tapes, backend):
    jacobian = sg.jacobian(function)
    assert_allclose(jacobian(X), differences(function, X), rtol=1e-6, atol=1e-8)
    assert ("tape" in names(jacobian, X)) == tapes


def test_a_reverse_jacobian_runs_the_function_once():
    assert names(sg.jacobian(lambda x: winding(x)[:2]), X).count("while") == 1
    outermost = sg.jacobian(lambda x: winding(x)[:2]).program(X).body.operations
    assert "while" in [operation.kind.name for operation in outermost]


def test_a_jacobian_draws_and_prints_once(capsys):
    generator = np.random.default_rng(3)

    def noisy(x):
        for _ in range(2):
            x = x * generator.uniform()
            print("step")
        return x

    assert_allclose(sg.jacobian(noisy)(X), np.eye(4) * np.random.default_rng(3).uniform(size=2).prod())
    assert capsys.readouterr().out == "step\n" * 2


@pytest.mark.parametrize("rows", [1, 9], ids=["reverse", "forward"])
def test_complex_jacobians(rows):
    m = RANDOM.normal(size=(rows, 4))
    assert_allclose(sg.jacobian(lambda x: m @ np.exp(1j * x))(X), m * 1j * np.exp(1j * X))
    assert_allclose(sg.jacobian(lambda z: m @ np.abs(z) ** 2)(Z), m * 2 * Z)
    assert_allclose(sg.jacobian(lambda z: m @ z**3, holomorphic=True)(Z), m * 3 * Z**2)
    assert_allclose(sg.hessian(lambda z: m[0] @ z**3, holomorphic=True)(Z), np.diag(m[0] * 6 * Z))


def test_lists_that_grow_in_loops():
    def powers(x):
        return [x[0] ** k for k in range(1, 4)]

    def search(x):
        history = [x[0]]
        while history[-1] < 5:
            history.append(history[-1] * x[1])
        return history[-1], (history, "slow" if len(history) > 3 else None)

    assert_allclose(sg.jacobian(powers)(np.array([2.0])), [[1], [4], [12]])
    gradient, aux = sg.grad(search, has_aux=True)(np.array([1.0, 2.0]))
    assert (gradient.tolist(), aux) == ([8, 12], ([1, 2, 4, 8], "slow"))
    with pytest.raises(sg.CompileError, match="length depends on data"):
        sg.jacobian(lambda x: search(x)[1][0])(X)


def test_dtypes_and_empty_arrays():
    single = X.astype(np.float32)
    assert sg.jvp(np.sin, (single,), (T,))[1].dtype == sg.hessian(np.prod)(single).dtype == np.float32
    assert sg.jacobian(np.sin)(np.zeros(0)).shape == (0, 0)
    assert sg.vmap(loss)(np.zeros((0, 4))).shape == (0,)
    assert sg.hessian(lambda t: t**3)(2.0) == 12


def test_hessian_through_loops(backend):
    assert_allclose(sg.hessian(loss)(X), differences(sg.grad(loss), X), rtol=1e-5, atol=1e-6)


def test_the_hessian_keeps_zero_cotangents():
    hessian = sg.hessian(lambda x: np.where(x > 0, np.sqrt(x), 0).sum())(np.array([-1.0, 0.0, 4.0]))
    assert_array_equal(hessian, np.diag([0, 0, -1 / 32]))


def test_sizes_known_only_at_run_time(backend):
    spec = [sg.InputSpec([None], "float64")]
    function = sg.to_static(lambda x: np.cumsum(x[x > 0.5] ** 2) * x[0], input_spec=spec)
    jacobian = sg.jacobian(function)
    for x in (X, T[:3], X[:1] / 9):
        assert_allclose(jacobian(x), differences(function, x), rtol=1e-6, atol=1e-9)
        value, pullback = sg.vjp(function, x)
        assert_allclose(pullback(value)[0], value @ jacobian(x))


NESTINGS = {
    "vmap of grad": (sg.vmap(sg.grad(loss)), lambda b: [differences(loss, x) for x in b]),
    "grad of vmap": (sg.grad(lambda b: sg.vmap(loss)(b).sum()), lambda b: [differences(loss, x) for x in b]),
    "jvp of vmap": (
        lambda b: sg.jvp(sg.vmap(loss), (b,), (b,))[1],
        lambda b: [differences(loss, x) @ x for x in b],
    ),
    "vmap of jacobian": (sg.vmap(sg.jacobian(winding)), lambda b: [differences(winding, x) for x in b]),
    "vmap of vmap": (
        sg.vmap(sg.vmap(lambda t: t * t if t > 0 else -t)),
        lambda b: np.where(b > 0, b * b, -b),
    ),
    "grad of jvp": (
        sg.grad(lambda b: sg.jvp(loss, (b[0],), (b[1],))[1]),
        lambda b: [differences(sg.grad(loss), b[0]) @ b[1], differences(loss, b[0]), 0 * b[2]],
    ),
    "grad of a pullback": (
        sg.grad(lambda b: sg.vjp(loss, b[0])[1](1.0)[0] @ b[1]),
        lambda b: [differences(sg.grad(loss), b[0]) @ b[1], differences(loss, b[0]), 0 * b[2]],
    ),
}


@pytest.mark.parametrize("name", NESTINGS)
def test_nesting(name, backend):
    nested, expected = NESTINGS[name]
    assert_allclose(sg.to_static(nested, backend=backend)(BATCH), expected(BATCH), rtol=1e-5, atol=1e-6)


def test_inner_and_outer_perturbations_stay_apart():
    def outer(x):
        return x * sg.jvp(lambda y: x + y, (1.0,), (1.0,))[1] + sg.grad(lambda y: x * y)(x)

    assert sg.jvp(outer, (1.0,), (1.0,))[1] == sg.grad(outer)(1.0) == 2


def straight(x, m):
    y = np.tanh(m @ x) + x @ m.T
    y[1:] = y[:-1] * x[0]
    y[0] += 2
    return np.outer(y, x).T.max(0).cumsum() + (np.outer(x, x) @ np.outer(x, y)).sum(), m[0], 1.5


def test_straight_code_runs_on_whole_batches(backend):
    m, mapped = RANDOM.normal(size=(5, 4)), sg.vmap(straight, (1, None), (1, None, 0))
    first, second, third = mapped(BATCH.T, m)
    assert_allclose(first.T, [straight(x, m)[0] for x in BATCH])
    assert_array_equal(second, m[0])
    assert third.tolist() == [1.5] * 3
    assert "for" not in names(mapped, BATCH.T, m)


def test_vmap_over_trees_indices_and_keywords():
    def pick(point, table, *, i):
        return {"y": point.weights[i] * point.bias + table[i]}

    places = np.array([3, 0, 1])
    mapped = sg.vmap(pick, (Point(0, None), None))(Point(BATCH, 2.0), X, i=places)
    assert_allclose(mapped["y"], BATCH[[0, 1, 2], places] * 2 + X[places])
    with pytest.raises(IndexError):
        sg.vmap(pick, (Point(0, None), None))(Point(BATCH, 2.0), X, i=places + 1)


def test_vmap_stacks_results_whose_size_depends_on_data(backend):
    positive = sg.vmap(lambda x: x[x > 0])
    assert positive(np.array([[1.0, -1, 2], [-3, 4, 5]])).tolist() == [[1, 2], [4, 5]]
    with pytest.raises(ValueError, match="one shape"):
        positive(np.array([[1.0, -1, -2], [-3, 4, 5]]))


def test_each_item_draws_its_own_numbers():
    generator = np.random.default_rng(5)
    draws = sg.vmap(lambda: generator.normal(), axis_size=3)()
    assert_array_equal(draws, np.random.default_rng(5).normal(size=3))


def test_tensors_stay_on_the_tape():
    x = sg.to_tensor(BATCH, stop_gradient=False)
    sg.vmap(lambda row: (row * row).sum())(x).sum().backward()
    assert_allclose(x.grad.numpy(), 2 * BATCH)
    y = sg.to_tensor(X, stop_gradient=False)
    sg.vjp(lambda v: v * v * v, y)[1](sg.to_tensor(T))[0].sum().backward()
    assert_allclose(y.grad.numpy(), 6 * X * T)


SEEN = []
MISUSES = [
    (lambda: sg.grad(np.sin)(X), TypeError, "real scalar.*jacobian"),
    (lambda: sg.grad(np.sum)(Z), TypeError, "real part"),
    (lambda: sg.grad(lambda x: (x.sum(), x))(X), TypeError, "has_aux"),
    (lambda: sg.grad(np.sum)(np.arange(3)), TypeError, "integers"),
    (lambda: sg.jvp(np.sin, (1,), (1,)), TypeError, "integers"),
    (lambda: sg.grad(lambda x: np.unique_values(x).sum())(X), sg.CompileError, "no deriv"),
    (lambda: sg.jvp(lambda x: np.unique_values(x), (X,), (T,)), sg.CompileError, "no derivative"),
    (lambda: sg.jvp(np.sin, X, T), TypeError, "must be a tuple"),
    (lambda: sg.jvp(np.sin, (X,), (T, T)), TypeError, "structure"),
    (lambda: sg.jvp(np.sin, (X,), (T[:1],)), ValueError, r"shape \(1,\), but must have shape \(4,\)"),
    (lambda: sg.jvp(np.sin, (X,), (Z,)), TypeError, "complex"),
    (lambda: sg.vjp(np.sin, X)[1](1.0), ValueError, "shape"),
    (lambda: sg.vjp(np.sin, X)[1](T, T), TypeError, "one argument"),
    (lambda: sg.vjp(lambda x: (x, x), X)[1](T), TypeError, "structure"),
    (lambda: sg.jacobian(np.sin)(Z), TypeError, "holomorphic=True"),
    (lambda: sg.jacobian(np.sin, holomorphic=True)(X), TypeError, "all complex"),
    (lambda: sg.vmap(np.add)(X, T[:3]), ValueError, "4 and 3"),
    (lambda: sg.vmap(np.add)(X, 1.0), ValueError, "scalar"),
    (lambda: sg.vmap(np.add, (0,))(X, T), ValueError, "in_axes has 1"),
    (lambda: sg.vmap(np.sin, None)(X), ValueError, "nothing to map"),
    (lambda: sg.vmap(np.sin, 1)(X), np.exceptions.AxisError, "axis 1"),
    (lambda: sg.vmap(np.sin, 0, None)(X), ValueError, "out_axes"),
    (lambda: sg.vmap(lambda x: SEEN.append(x))(X), sg.CompileError, "changes a list"),
    (lambda: sg.vmap(lambda x: x[7])(BATCH), IndexError, "7"),
    (lambda: sg.jacobian(lambda x: x[7])(X), IndexError, "7"),
    (lambda: sg.jvp(lambda x: x[7], (X,), (T,)), IndexError, "7"),
    (lambda: sg.vjp(lambda x: x[7], X), IndexError, "7"),
]


@pytest.mark.parametrize(("misuse", "error", "message"), MISUSES)
def test_misuse_gets_a_clear_error(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


def test_vmap_prints_what_comes_before_an_error(capsys):
    def function(x, y, k):
        print("before")
        return x + y[k[0]]

    with pytest.raises(IndexError):
        sg.vmap(function, in_axes=(0, None, None))(np.ones(2), np.ones(2), np.array([5]))
    assert capsys.readouterr().out == "before\n"

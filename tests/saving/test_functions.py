"""A loaded function behaves as the original does."""

import dataclasses
import functools
import inspect
import pickle
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
import scipy.special

import check
import ssagraph as sg
from library.rows import installed_rows

VECTOR, MATRIX = sg.InputSpec([None], "float64"), sg.InputSpec([None, 3], "float64")
WEIGHTS = np.array([0.5, -1.0, 2.0])
BACKENDS = pytest.mark.parametrize("backend", ["interpreter", "native"])


def ramp(*shape):
    return np.linspace(-1, 2, int(np.prod(shape))).reshape(shape)


def assert_behaves_like(loaded, function, make_args, **kwargs):
    ours, theirs = make_args(), make_args()
    got, want = loaded(*ours, **kwargs), function(*theirs, **kwargs)
    check.compare((got, ours), (want, theirs), "the results and the arguments", None)
    assert check.sharing(got, ours) == check.sharing(want, theirs)


def energy(x, steps=3, scale=0.5):
    y = x * WEIGHTS
    for _ in range(steps):
        for i in range(1, len(y)):
            y[i] = np.sin(y[i - 1]) * y[i] * scale + np.array([1.0, 2.0, 3.0])
    return y[y > 1].sum()


def slope(function, x):
    direction = np.cos(np.arange(x.size)).reshape(x.shape)
    return direction, (function(x + 1e-6 * direction) - function(x - 1e-6 * direction)) / 2e-6


@BACKENDS
def test_run_time_sizes_and_gradients(reloaded, backend):
    loaded = sg.to_static(reloaded(energy, MATRIX), backend=backend)
    for rows in (0, 1, 2, 5, 9):
        assert loaded(ramp(rows, 3)) == pytest.approx(energy(ramp(rows, 3)))
    direction, expected = slope(energy, x := ramp(4, 3))
    saved_gradient = sg.to_static(reloaded(sg.grad(energy), MATRIX), backend=backend)
    for gradient in (sg.grad(loaded), saved_gradient):
        assert np.vdot(gradient(x), direction) == pytest.approx(expected, rel=1e-6)


def test_a_saved_gradient_can_be_differentiated(reloaded):
    gradient = reloaded(sg.grad(energy), MATRIX)

    def norm(x):
        return (gradient(x) ** 2).sum()

    direction, expected = slope(norm, x := ramp(4, 3))
    assert np.vdot(sg.grad(norm)(x), direction) == pytest.approx(expected, rel=1e-5)


LAYERS = list(ramp(16, 3))


def through_layers(x):
    for weights in LAYERS:
        x = np.tanh(x * weights + 0.3)
    return x


def test_a_rule_that_loops_over_a_long_list(reloaded):
    double = sg.custom_vjp(lambda x: x * 2)
    double.defvjp(lambda x: (x * 2, x), lambda x, g: (g * through_layers(x),))
    loaded = reloaded(lambda x: double(x).sum(), ramp(3))
    np.testing.assert_allclose(sg.grad(loaded)(ramp(3)), through_layers(ramp(3)))


def test_a_shared_helper_that_loops_over_a_long_list(reloaded, path):
    def step(x):
        for _ in (1, 2, 3, 4):
            x = np.sin(x) * x + np.cos(x)
        return through_layers(x)

    def f(x):
        for n in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12) * 2:
            x = step(x) + np.arange(n, n + 3)
        return x.sum()

    loaded, (direction, expected) = reloaded(f, ramp(3)), slope(f, ramp(3))
    assert b"function &step" in path.read_bytes()
    assert loaded(ramp(3)) == pytest.approx(f(ramp(3)))
    assert np.vdot(sg.grad(loaded)(ramp(3)), direction) == pytest.approx(expected, abs=1e-6)


def test_other_derivatives(reloaded):
    def wave(x):
        x = x * 2
        for i in range(1, len(x)):
            x[i] = np.sin(x[i - 1]) * x[i]
        return x.sum()

    loaded = reloaded(wave, VECTOR)
    for transform, x in ((sg.hessian, ramp(3)), (sg.vmap, ramp(2, 3))):
        expected = transform(wave)(x)
        np.testing.assert_allclose(transform(loaded)(x), expected)
        np.testing.assert_allclose(reloaded(transform(wave), x)(x), expected)


def test_it_needs_no_source(tmp_path):
    (tmp_path / "model.py").write_text(
        "import numpy as np, ssagraph as sg\nW = np.arange(3.0)\n"
        "sg.jit.save(lambda x: (x * W).sum(), 'f', [sg.InputSpec([None, 3], 'float64')])"
    )
    root = str(check.Path(sg.__file__).parents[1])
    subprocess.run([sys.executable, "model.py"], cwd=tmp_path, env={"PYTHONPATH": root}, check=True)
    (tmp_path / "model.py").unlink()
    assert sg.jit.load(tmp_path / "f")(np.ones((4, 3))) == 12


def test_inside_to_static_with_sizes_from_data(reloaded):
    loaded = reloaded(energy, MATRIX)

    def outer(x, inner):
        total = 0.0
        for k in range(len(x)):
            total += inner(x[:k]) + inner(x[x[:, 0] > 0])
        return total

    assert sg.to_static(outer)(ramp(5, 3), loaded) == pytest.approx(outer(ramp(5, 3), energy))


def test_tensors_go_on_the_tape(reloaded):
    x = sg.to_tensor(ramp(4, 3), stop_gradient=False)
    (reloaded(energy, MATRIX)(x) * 2).backward()
    np.testing.assert_allclose(x.grad.numpy(), 2 * sg.grad(energy)(ramp(4, 3)))


def test_a_function_of_tensors_is_saved_from_an_input_spec(reloaded):
    loaded = reloaded(lambda x: x.unsqueeze(0) * 2, VECTOR)
    assert loaded(sg.to_tensor(ramp(3))).shape == [1, 3]
    np.testing.assert_array_equal(loaded(ramp(3)), 2 * ramp(1, 3), strict=True)


def test_keywords_and_defaults(reloaded):
    loaded = reloaded(energy, MATRIX, int)
    assert str(inspect.signature(loaded)) == "(x, steps=3, scale=0.5)"
    assert loaded.__name__ == "energy"
    for kwargs in ({}, {"steps": 1}, {"scale": 0.25, "steps": 5}, {"scale": 2}):
        assert loaded(x=ramp(4, 3), **kwargs) == pytest.approx(energy(ramp(4, 3), **kwargs))


def test_variable_arguments(reloaded):
    @sg.to_static
    def total(first, /, *rest, activation=np.tanh, **named):
        return activation(first) + sum(rest) * named["by"]

    total(1.0, 2.0, ramp(2), by=3.0)
    loaded = reloaded(total)
    np.testing.assert_allclose(loaded(0.5, 1.0, np.ones(2), by=2.0), np.tanh(0.5) + np.full(2, 4.0))
    with pytest.raises(TypeError, match="activation cannot be given"):
        loaded(0.5, 1.0, np.ones(2), by=2.0, activation=np.sin)


class Pair(NamedTuple):
    a: object
    b: object


@dataclasses.dataclass
class Settings:
    gain: float
    pair: Pair


def structured(params, settings, mode):
    value = params["w"][0] * settings.gain + settings.pair.b
    return {"out": [value, None], (1, "k"): Pair(value.sum(), mode), "n": len(value), "z": 1j}


def test_structures(reloaded):
    def arguments():
        return {"w": [ramp(3)]}, Settings(2.0, Pair(None, ramp(3))), "same"

    assert_behaves_like(reloaded(structured, *arguments()), structured, arguments)


def test_a_gradient_has_the_class_of_its_argument(reloaded):
    settings = Settings(2.0, Pair(1.0, ramp(3)))
    gradient = reloaded(sg.grad(lambda s: s.gain * s.pair.b.sum()), settings)(settings)
    assert (type(gradient), type(gradient.pair), gradient.gain) == (Settings, Pair, 1.5)


def test_classes_that_only_the_result_has(reloaded):
    result = reloaded(lambda x: Settings(1.0, Pair(x + 1, 2)), VECTOR)(np.zeros(1))
    assert (type(result).__name__, result.gain, result.pair.a[0], result.pair[1]) == ("Settings", 1, 1, 2)


def writes_and_views(x, y):
    x[1:] += x[:-1]
    made = x * 2
    return x, x[::-1, 1], made, made.T[1:], np.broadcast_to(y, (2, 3))


def chooses(x, y):
    total = 0
    for v in y:
        if v > x[0, 0]:
            total += v
    return x[0] if y[0] > x[0, 0] else y, total, None if total else "none"


def flattens(x, y):
    x.reshape(-1)[4] = y[0]
    return x.ravel()


@pytest.mark.parametrize("function", [writes_and_views, chooses, flattens])
@pytest.mark.parametrize("shift", [-9, 9])
def test_writes_and_shared_memory(reloaded, function, shift):
    loaded = reloaded(function, MATRIX, np.ones(3))
    assert_behaves_like(loaded, function, lambda: (ramp(4, 3) + shift, ramp(3)))


def test_any_layout_unless_it_matters(reloaded):
    def arguments():
        return ramp(3, 8).T[::2], ramp(6)[::2]

    assert_behaves_like(reloaded(writes_and_views, MATRIX, np.ones(3)), writes_and_views, arguments)
    with pytest.raises(ValueError, match="x must be C-contiguous"):
        reloaded(flattens, MATRIX, VECTOR)(*arguments())


def test_written_arguments_must_be_apart(reloaded):
    def add(x, y):
        x += y

    loaded, u = reloaded(add, VECTOR, VECTOR), ramp(2, 3)
    with pytest.raises(ValueError, match="x is written, so it must not share memory with y"):
        loaded(u[0, 1:], u[0, :-1])
    sg.to_static(lambda u: loaded(u[0], u[1]))(u)
    np.testing.assert_allclose(u[0], ramp(2, 3).sum(0))


def test_captured_arrays_are_copied_and_keep_their_writes(reloaded, path):
    seen = np.zeros(2)

    def accumulate(x):
        seen[:] += x
        return seen.sum()

    loaded = reloaded(accumulate, np.ones(2))
    assert [loaded(np.ones(2)), loaded(np.ones(2)), sg.load(path)(np.ones(2)), seen.sum()] == [2, 4, 2, 0]


def test_after_an_error_the_arguments_hold_no_writes(reloaded):
    def update(x, places):
        for k in range(3):
            x[0] += 1
            x[3] = x[places[k]]

    x, places = np.zeros(5), np.array([0, 1, 9])
    with pytest.raises(IndexError):
        reloaded(update, x, places)(x, places)
    assert not x.any()


def test_errors_keep_their_types(reloaded):
    def pick(x, i):
        if x[i] < 0:
            raise ArithmeticError(f"x is {x[i]:.1f}, below 0")
        return x.reshape(-1, 2)

    loaded = reloaded(pick, VECTOR, int)
    with pytest.raises(IndexError, match="index 4 is out of bounds"):
        loaded(ramp(4), 4)
    with pytest.raises(ArithmeticError, match=r"x is \?, below 0"):
        loaded(ramp(4), 0)
    with pytest.raises(ValueError, match="cannot reshape"):
        loaded(ramp(3), 2)


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ((), TypeError, "missing a required argument: 'x'"),
        ((ramp(2, 4),), ValueError, r"x is f64\[2,4\], but the function was saved for f64\[\?,3\]"),
        ((ramp(3),), ValueError, r"x is f64\[3\]"),
        ((np.ones((2, 3), np.float32),), TypeError, r"x is f32\[2,3\]"),
        (([[1.0, 2.0, 3.0]],), TypeError, "x is a list"),
        ((ramp(2, 3), 4), ValueError, "steps must be 2, as it was when"),
        ((ramp(2, 3), 2, ramp(2)), TypeError, r"scale is f64\[2\], but the function was saved for float"),
    ],
)
def test_arguments_that_do_not_fit(reloaded, args, error, message):
    with pytest.raises(error, match=message):
        reloaded(energy, MATRIX, 2)(*args)


def test_without_an_input_spec_the_calls_so_far_are_saved(reloaded):
    function = sg.to_static(lambda x, n: x[:n].sum(0))
    with pytest.raises(ValueError, match="needs an input_spec"):
        reloaded(function)
    for args in ((ramp(2, 3), 1), (ramp(4, 3), 2), (np.arange(4), 3)):
        function(*args)
    with pytest.raises(TypeError):
        function(ramp(2, 3), "wrong")
    loaded = reloaded(function)
    np.testing.assert_allclose(loaded(ramp(9, 3), 7), ramp(9, 3)[:7].sum(0))
    assert loaded(np.arange(4), 3) == 3
    with pytest.raises(ValueError, match=r"saved for i64\[4\]"):
        loaded(np.arange(5), 3)


def test_calls_that_cannot_share_a_program_get_one_each(reloaded):
    function = sg.to_static(lambda x: [part * 2 for part in x][-1])
    for size in (2, 3, 4):
        function(ramp(size))
    loaded = reloaded(function)
    assert [loaded(ramp(size) * size) for size in (2, 3, 4, 3, 2)] == [8, 12, 16, 12, 8]


def test_a_function_brings_its_own_input_spec(reloaded):
    function = sg.to_static(energy, input_spec=[MATRIX])
    for _ in range(2):
        assert reloaded(function)(ramp(5, 3)) == pytest.approx(energy(ramp(5, 3)))
        function(ramp(2, 3))


def test_a_loaded_function_pickles_and_saves_again(reloaded):
    loaded = reloaded(energy, MATRIX)
    for copy in (pickle.loads(pickle.dumps(loaded)), reloaded(loaded, MATRIX)):
        assert copy(ramp(4, 3)) == pytest.approx(energy(ramp(4, 3)))
    with pytest.raises(sg.CompileError, match="no Python source"):
        loaded.code  # noqa: B018


class Complaint(Exception):
    pass


RANDOM, LOG = np.random.default_rng(0), []


def complains(x):
    if x[0] < 0:
        raise Complaint
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: print(x), "prints, draws random numbers"),
        (lambda x: x + RANDOM.normal(), "prints, draws random numbers"),
        (lambda x: scipy.special.kolmogi(x), "scipy.special.kolmogi, which is not among"),
        (complains, "raises Complaint"),
        (lambda x: LOG.append(x), "changes a list for its caller"),
        (lambda x: np.tanh, "cannot return a ufunc"),
        (lambda x: (1, 2, 3)[len(x)], "known only at run time"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(path, function, message):
    with pytest.raises(sg.CompileError, match=message):
        sg.save(function, path, [VECTOR])
    assert not path.exists() and not LOG


def test_arguments_that_a_file_cannot_describe(path):
    def apply(activation, x):
        x["y"] = activation(x["y"])

    with pytest.raises(sg.CompileError, match="`activation` is a ufunc"):
        sg.save(apply, path, [np.tanh, {"y": VECTOR}])
    with pytest.raises(sg.CompileError, match="changes a dict"):
        sg.save(functools.partial(apply, np.tanh), path, [{"y": VECTOR}])
    with pytest.raises(ValueError, match="could not be broadcast"):
        sg.save(energy, path, [np.ones((2, 4))])


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("row", installed_rows()[::8], ids=lambda row: row.name)
def test_the_restored_checks_pass_what_is_right(reloaded, row):
    program = row.programs[0]
    compiled = sg.to_static(program.function)
    expected = compiled(*program.inputs())
    np.testing.assert_equal(reloaded(compiled)(*program.inputs()), expected)

"""The parts of a custom_vjp that do not compile run only on real inputs, and no effect happens twice."""

import contextlib
import functools
import io
import struct

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import ssagraph as sg

X = np.array([0.5, 1.5, 2.5])
SEEN = []


@pytest.fixture(autouse=True)
def fresh(monkeypatch):
    monkeypatch.setenv("SSAGRAPH_BACKEND", "interpreter")
    SEEN.clear()


def opaque(x):
    """A copy of `x`, by code that cannot be compiled."""
    numbers = struct.unpack(f"{np.size(x)}d", np.asarray(x).tobytes())
    SEEN.append(list(numbers))
    return np.reshape(numbers, np.shape(x))[()]


def with_rule(function, backward, **options):
    custom = sg.custom_vjp(function, **options)
    custom.defvjp(lambda x: (custom(x), x), backward)
    return custom


square = with_rule(lambda x: opaque(x) ** 2, lambda x, g: (2 * x * g,))


def test_it_sees_only_what_it_is_given():
    assert sg.grad(square)(np.float64(3)) == 6
    assert_array_equal(sg.value_and_grad(lambda x: square(x + 1).sum())(X)[1], 2 * (X + 1))
    sg.to_static(square).program(X)
    assert SEEN == [[3], [1.5, 2.5, 3.5]]


def test_a_derivative_makes_no_call_that_it_does_not_need():
    gradient = sg.grad(square)
    assert [gradient(3.0), gradient(4.0)] == [6, 8]
    assert SEEN == [[3]]


def test_an_empty_batch_asks_for_the_types():
    with pytest.raises(sg.CompileError, match="result_like"):
        sg.vmap(square)(X[:0])


def busy(x, log, generator, grid):
    own = np.random.default_rng(3)
    for k in range(3):
        print("step", k, generator.normal(), own.normal())
        log.append(x.sum())
        grid[k] += 1
        x = square(x) / 2
        if k == 1:
            x = x + square(x[0] + own.random())
    return x.sum() + generator.normal()


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_no_effect_happens_twice(backend):
    outcomes = []
    for function in (busy, sg.to_static(busy, backend=backend)):
        log, generator, grid = [], np.random.default_rng(0), np.zeros(3)
        SEEN.clear()
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            results = [function(X, log, generator, grid) for _ in range(3)]
        outcomes.append((results, log, grid, generator.random(), printed.getvalue(), list(SEEN)))
    np.testing.assert_equal(*outcomes)


def test_a_branch_is_learned_when_it_is_first_taken(capsys):
    def loss(x):
        print("once")
        return (square(x) if x[0] > 0 else x).sum()

    gradient = sg.grad(loss)
    assert_array_equal(gradient(-X), [1, 1, 1])
    assert not SEEN
    assert_array_equal(gradient(X), 2 * X)
    assert_array_equal(gradient(-X), [1, 1, 1])
    assert capsys.readouterr().out == "once\n" * 3


def test_its_exception_comes_after_the_changes_before_it():
    failing = with_rule(lambda x: opaque(x)[7], lambda x, g: (x * g,))

    def function(log, x):
        log.append(1)
        x[0] = 9
        return failing(x)

    log, x = [], X.copy()
    with pytest.raises(IndexError):
        sg.to_static(function)(log, x)
    assert (log, x[0]) == ([1], 9)


def test_sizes_that_are_open_or_depend_on_data():
    positive = with_rule(lambda x: opaque(x)[x > 0], lambda x, g: (x * 0,))
    both = sg.to_static(lambda x: (square(x) + x, positive(x)))
    for x in (X, X - 1, *(np.arange(n) - 1.0 for n in range(4, 9))):
        np.testing.assert_equal(both(x), (x**2 + x, x[x > 0]))


def test_a_size_first_changes_after_an_effect(capsys):
    positive = with_rule(lambda x: opaque(x)[x > 0], lambda x, g: (x * 0,))

    @sg.to_static(backend="interpreter")
    def step(x):
        print("step")
        x -= 1
        return positive(x)

    x = np.arange(4.0)
    assert [step(x).tolist() for _ in range(3)] == [[1, 2], [1], []]
    assert x.tolist() == [-3, -2, -1, 0]
    assert capsys.readouterr().out == "step\n" * 3


def test_a_foreign_forward_and_rule_reach_the_tape():
    cube = sg.custom_vjp(lambda x: x**3)
    cube.defvjp(lambda x: (opaque(x) ** 3, 3 * x**2), lambda slope, g: (slope * g,))
    x = sg.to_tensor(X, stop_gradient=False)
    y = cube(x)
    assert not SEEN
    y.sum().backward()
    assert_allclose(x.grad.numpy(), 3 * X**2)
    assert SEEN == [X.tolist()]


@pytest.mark.parametrize("is_declared", [False, True])
def test_a_function_that_only_a_rule_calls(is_declared):
    like = (lambda x: x) if is_declared else None
    cosine = with_rule(lambda x: np.cos(opaque(x)), lambda x, g: (-np.sin(x) * g,), result_like=like)
    sine = with_rule(np.sin, lambda x, g: (cosine(x) * g,))
    assert sg.grad(sine)(0.5) == np.cos(0.5)
    if is_declared:
        assert sg.grad(sg.grad(sine))(0.5) == -np.sin(0.5)
    else:
        with pytest.raises(sg.CompileError, match="result_like"):
            sg.grad(sg.grad(sine))(0.5)
    assert {value for (value,) in SEEN} == {0.5}


def test_a_result_that_is_not_as_declared():
    wrong = with_rule(opaque, lambda x, g: (g,), result_like=lambda x: x[1:])
    with pytest.raises(ValueError, match=r"must have shape \(2,\)"):
        sg.to_static(wrong)(X)


def table_of_squares(maxsize):
    @functools.lru_cache(maxsize)
    def table(n):
        print("filling", n)
        return np.arange(n) ** 2.0

    return table


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize("maxsize", [None, 1])
def test_a_cache_is_filled_only_where_it_is_reached(backend, maxsize, capsys):
    def outcome(compile_):
        table = table_of_squares(maxsize)

        def look_up(x):
            print("start")
            if x[0] > 9:
                raise ValueError
            return x + table(3) + table(2).sum() if x[0] > 0 else x

        function, results = compile_(look_up), []
        for step in (-X, X * 99, X, -X, X, table.cache_clear, -X, X):
            with contextlib.suppress(ValueError):
                results.append(step() if callable(step) else function(step))
        return results, capsys.readouterr().out

    np.testing.assert_equal(outcome(sg.to_static(backend=backend)), outcome(lambda function: function))


def test_a_cache_that_hides_an_effect_is_refused():
    noise = functools.cache(lambda seed: np.random.random())
    with pytest.raises(sg.CompileError, match="Remove the cache"):
        sg.to_static(lambda x: noise(x[0]) - noise(x[0]))(X)


def dirichlet(v):
    return scipy.special.diric(v, 3)


def guarded_dirichlet(v):
    try:
        return scipy.special.diric(v, 3)
    except ValueError:
        return None


@pytest.mark.parametrize("kernel", [dirichlet, guarded_dirichlet])
def test_a_pause_may_turn_a_library_call_into_a_constant(kernel):
    table = functools.cache(np.arange)

    def total(x):
        s = 0.0
        for i in range(2):
            s += kernel(i + 1.0) + 100 * kernel(float(x[0]))
            if x[0] > 0:
                s += table(3)[1] + table(i).sum()  # This unrolls the loop, once the first entry is there.
        return s

    assert_allclose(sg.to_static(total)(X), total(X))


def test_a_cache_that_keeps_nothing_inside_a_try():
    fills = []

    @functools.lru_cache(0)
    def table(n):
        fills.append(n)
        assert len(fills) < 10
        return float(n)

    def look_up(x):
        try:
            return x + table(1) + table(2) if x[0] > 0 else x
        except KeyError:
            return -x

    assert_array_equal(sg.to_static(look_up)(X), X + 3)
    assert fills == [1, 2]

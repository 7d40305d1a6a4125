"""Random draws give NumPy's very numbers, on every call, and leave the generator where NumPy does."""

import time

import numpy as np
import pytest
from numpy.random import normal

import ssagraph as sg

X = np.array([0.5, 1.5, 1.0, 2.0])
on_both_backends = pytest.mark.parametrize("backend", ["interpreter", "native"])


def assert_identical(actual, expected):
    for position, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert type(ours) is type(theirs), position
        np.testing.assert_array_equal(ours, theirs, strict=True, err_msg=str(position))


def shared_draws(rng, x):
    m, y = np.outer(x, x + 1), x.copy()
    rng.shuffle(y)
    rng.shuffle(m)
    return (
        *(rng.random(), rng.random(()), rng.random((2, 3)), rng.random(np.sum(x > 0.7))),
        *(rng.normal(), rng.normal(x, 2), rng.normal(x[0], x, size=(2, 4)), rng.normal(size=())),
        *(rng.uniform(-x, x), rng.uniform(), rng.exponential(x[1], 3), rng.gamma(x, [[1], [2]])),
        *(rng.poisson(x), rng.poisson(3), rng.binomial(5, 0.5, 2), rng.beta(1, x[0]), rng.lognormal(size=2)),
        *(rng.choice(5), rng.choice(x), rng.choice(x, 2, replace=False), rng.choice(4, p=x / 5)),
        *(rng.choice([1, 2], (2, 2)), rng.choice(4, replace=False), rng.permutation(4), rng.permutation(m)),
        *(rng.dirichlet(x, 2), rng.multinomial(5, x / 5), rng.multivariate_normal(x, np.eye(4), 3), y, m),
    )


def modern_draws(rng, x):
    m = np.outer(x, x + 1)
    rng.shuffle(m, axis=1)
    return (
        *shared_draws(rng, x),
        *(rng.integers(5), rng.integers(1, [3, 9], endpoint=True), rng.integers(9, size=3, dtype=np.uint8)),
        *(
            rng.random(dtype=np.float32),
            rng.standard_normal(2, "f4"),
            rng.choice(m, 2, axis=1),
            rng.choice(m),
        ),
        *(rng.permuted(m, axis=0), rng.multinomial([3, 4], x / 5), m),
    )


def legacy_draws(rng, x):
    return (*shared_draws(rng, x), rng.rand(), rng.randn(2, 3), rng.randint(5), rng.randint(1, 9, 3, "i2"))


@pytest.mark.parametrize(
    ("function", "make", "backend"),
    [
        (modern_draws, np.random.default_rng, "native"),
        (modern_draws, np.random.default_rng, "interpreter"),
        (legacy_draws, np.random.RandomState, "interpreter"),
    ],
)
def test_a_generator_from_outside(function, make, backend):
    compiled = sg.to_static(function, backend=backend)
    for seed in range(3):
        ours, theirs = make(seed), make(seed)
        assert_identical((*compiled(ours, X), ours.random()), (*function(theirs, X), theirs.random()))
    assert compiled.program(make(0), X) is compiled.program(make(1), X)


def test_the_functions_of_np_random():
    def function(x):
        return (*legacy_draws(np.random, x), normal(x), np.random.sample(2))

    compiled = sg.to_static(function, backend="interpreter")
    np.random.seed(0)
    actual = (*compiled(X), *compiled(X))
    np.random.seed(0)
    assert_identical(actual, (*function(X), *function(X)))


@on_both_backends
def test_seeding_inside(backend):
    def function(x, seed):
        np.random.seed(seed)
        rng, total = np.random.default_rng(seed), np.random.rand(4)
        for i in range(3):
            total += np.random.default_rng([i, seed]).normal(x) + np.random.default_rng(rng).random()
        others = np.random.RandomState(seed).rand(), np.random.Generator(np.random.PCG64(seed)).random()
        return total, isinstance(rng, np.random.Generator), *others

    compiled = sg.to_static(function, backend=backend)
    for seed in map(np.int64, (1, 1, 2)):
        assert_identical(compiled(X, seed), function(X, seed))


@on_both_backends
def test_a_gradient_draws_once_and_goes_through_parameters(backend):
    def loss(x, rng):
        for _ in range(3):
            x = np.sin(rng.normal(x, x * x)) * rng.uniform(-1, 2 + x[0]) + rng.permutation(x)
        return x.sum()

    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    gradient = sg.grad(sg.to_static(loss, backend=backend))(X, ours)
    loss(X, theirs)
    assert ours.random() == theirs.random()
    moved = [[loss(X + h * e, np.random.default_rng(0)) for e in np.eye(4)] for h in (1e-6, -1e-6)]
    np.testing.assert_allclose(gradient, np.subtract(*moved) / 2e-6, rtol=1e-5)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: np.random.normal(0, -x), ValueError),
        (lambda x: np.random.normal(x, size=3), ValueError),
        (lambda x: np.random.uniform(0, x * np.inf), OverflowError),
        (lambda x: np.random.poisson(-x), ValueError),
        (lambda x: np.random.default_rng(0).rand(), AttributeError),
        (lambda x: np.random.default_rng(0), sg.CompileError),
        (lambda x: np.random.get_state(), sg.CompileError),
        (lambda x: np.random.default_rng(0).random(out=x), sg.CompileError),
        (sg.grad(lambda x: np.random.gamma(x).sum()), sg.CompileError),
    ],
)
def test_errors(function, error):
    with pytest.raises(error):
        sg.to_static(function, backend="interpreter")(X)


@on_both_backends
def test_clocks_are_read_on_every_call(backend):
    compiled = sg.to_static(lambda: (time.perf_counter_ns(), time.perf_counter_ns()), backend=backend)
    readings = [*compiled(), time.perf_counter_ns(), *compiled()]
    assert readings == sorted(readings) and readings[0] < readings[-1]

"""Checkpointing gives the same gradients, in no more memory than it is allowed."""

import math
import re
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ssagraph as sg
from ssagraph.ir import INT, Builder, Program, Value, building
from ssagraph.runtime.backends import BACKENDS
from ssagraph.transforms.autodiff.schedule import next_stop


def wave(c, steps):
    u, v = np.sin(c), np.zeros_like(c)
    record = np.zeros(steps)
    for t in range(steps):
        v[1:-1] = 2 * u[1:-1] - v[1:-1] + 0.1 * c[1:-1] * np.sin(u[2:] - 2 * u[1:-1] + u[:-2])
        u, v = v, u
        record[t] = u[3]
    return record @ record + (u * u).sum()


def until_time_is_up(c, steps):
    u, t = np.cos(c), 0.0
    while t < steps / 100:
        dt = 0.01 / (1 + 0.1 * np.abs(u).max())
        if u[0] > 0.7:
            u = u - dt * np.tanh(u * c)
        else:
            u[1:] += dt * u[:-1] ** 2 / 10
        t += dt
    return u.sum() * t


def two_loops(c, steps):
    u = c.copy()
    for _ in range(steps):
        u = np.sin(u * c + 1)
    u = u[::-1] * 2
    if u[0] > 0:
        for i in range(steps):
            u[i % 7] *= np.cos(u[(i + 1) % 7] / 9)
            u += 0.001 * np.sin(u)
    return u @ c


def shots(c, steps):
    total = 0.0
    for shot in range(2):
        total += wave(c + shot * 0.1, steps) ** 0.5
    return total


def shrinking(c, steps):
    u = c * 1.0
    for _ in range(steps):
        u = np.sin(u[1:] + u[:-1]) if len(u) > 30 else np.cos(u) * c[: len(u)]
    return u.sum()


GENERATOR = np.random.default_rng(0)
C = np.linspace(0.5, 1.5, 64)


def least_limit(function, *args):
    """Raises the limit to what each error asks for."""
    limit = 1
    for _ in range(4):
        try:
            sg.grad(function, memory_limit=limit)(*args)
        except MemoryError as error:
            limit = int(re.search(r"needs at least (\d+) bytes", str(error))[1])
        else:
            return limit
    raise AssertionError("the errors never ask for enough")


@pytest.mark.parametrize("function", [wave, until_time_is_up, two_loops, shots, shrinking])
def test_gradients_are_the_same(function, backend):
    value, gradient = sg.value_and_grad(function, memory_limit=30_000)(C, 100)
    assert_allclose(value, function(C, 100))
    assert_allclose(gradient, sg.grad(sg.to_static(function, backend="interpreter"))(C, 100), rtol=1e-9)


def test_one_program_serves_every_size_and_trip_count():
    compiled = sg.to_static(wave, input_spec=[sg.InputSpec([None], "float64")])
    limited, plain = sg.grad(compiled, memory_limit=20_000), sg.grad(compiled)
    for size, steps in [(8, 0), (64, 1), (40, 2), (64, 77), (5, 90)]:
        args = C[:size], np.int64(steps)
        assert_allclose(limited(*args), plain(*args), rtol=1e-9)
    assert len(limited._programs.specialisations) == 1
    with pytest.raises(MemoryError, match="memory_limit=20000 cannot be met"):
        limited(np.ones(1000), np.int64(50))


@pytest.mark.parametrize("function", [wave, shots])
def test_the_error_says_how_much_is_needed(function):
    limit = least_limit(function, C, 40)
    assert limit < 40 * C.nbytes * (2 if function is shots else 1)
    assert_allclose(sg.grad(function, memory_limit=limit)(C, 40), sg.grad(function)(C, 40), rtol=1e-9)
    with pytest.raises(MemoryError, match=f"at least {limit} bytes"):
        sg.grad(function, memory_limit=limit - 1)(C, 40)


def test_values_outside_loops_count_too():
    with pytest.raises(MemoryError, match="at least 512 bytes"):
        sg.grad(lambda x: np.sin(x * 2).sum(), memory_limit=100)(C)


@pytest.mark.parametrize("function", [wave, until_time_is_up, shots])
def test_the_limit_holds(function):
    c, limit = np.linspace(0.5, 1.5, 4096), 1_500_000

    def peak(gradient):
        gradient(c, 100)
        tracemalloc.start()
        try:
            gradient(c, 100)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(sg.grad(function, memory_limit=limit)) < limit < peak(sg.grad(function)) / 2


def test_effects_happen_once(backend, capsys):
    def reporting(c, steps):
        u = c * 1.0
        for i in range(steps):
            u = np.sin(u * c + GENERATOR.normal())
            print(i)
        return u.sum()

    def run(**options):
        GENERATOR.bit_generator.state = np.random.default_rng(1).bit_generator.state
        return sg.grad(reporting, **options)(C, 60), GENERATOR.normal(), capsys.readouterr().out

    limited, plain = run(memory_limit=12_000), run()
    assert_allclose(limited[0], plain[0], rtol=1e-9)
    assert limited[1:] == plain[1:]


def test_a_checkpointed_gradient_can_be_differentiated():
    sg.check_grads(lambda c: sg.grad(wave, memory_limit=2500)(c, 12), [C[:8]])


@pytest.mark.parametrize(("limit", "error"), [(0, ValueError), (np.nan, ValueError), ("1GB", TypeError)])
def test_a_limit_is_a_number_of_bytes(limit, error):
    with pytest.raises(error, match="memory_limit"):
        sg.grad(wave, memory_limit=limit)


def test_a_failed_allocation_is_a_memory_error(backend):
    with pytest.raises(MemoryError):
        sg.grad(lambda x, n: np.sort(np.ones(n) * x)[3])(1.0, 2**55)


def test_the_schedule_is_optimal():
    builder, params = Builder(), [Value(INT), Value(INT)]
    with building(builder):
        builder.scope.region.params, builder.scope.region.results = params, [next_stop(*params)]
    stop = BACKENDS["interpreter"](Program("stop", builder.scope.region), {})

    def steps(n, slots):
        (distance,) = stop([n, slots])
        return distance and distance + steps(n - distance, slots - 1) + steps(distance, slots)

    for n, slots in [(1, 1), (6, 1), (10, 3), (37, 4), (50, 2), (9, 20)]:
        r = next(r for r in range(n) if math.comb(slots + r, r) >= n)
        assert steps(n, slots) == r * n - math.comb(slots + r, slots + 1)

import numpy as np
import pytest

import ssagraph as sg
from generated.economies import with_plain_machine_code, without_cache_keys, without_llvm_optimiser
from generated.miniature import THRESHOLDS, on_machine
from loops.nest_text import parse
from ssagraph.analysis.nests.sweeps import as_step
from ssagraph.ir.nests.printer import format_nests
from ssagraph.loops.machine import Machine


def lags(*lines):
    text = "\n        ".join(["def f(n: i64, a: f64[n], b: f64[n], c: f64[n, n]):\n    for t < n:", *lines])
    step = as_step(parse(text).body[-1])
    return step and step.lags()


def sweep(target, source):
    return "for i < n - 4:", f"    v = {source}", f"    {target} = v"


def test_each_sweep_trails_by_as_many_rows_as_it_reaches():
    assert lags(*sweep("b[i]", "a[i + 2]"), *sweep("a[i]", "b[i + 1]")) == [2, 2]


def test_a_boundary_is_a_sweep_of_one_row():
    assert lags("v = a[1]", "a[0] = v", *sweep("a[i]", "b[i]")) == [1, 1]


def test_boundaries_that_are_far_apart_do_not_trail_each_other():
    assert lags("v = a[1]", "a[0] = v", "w = a[8]", "a[9] = w", *sweep("b[i]", "c[0, i]")) == [0, 0, 0]


def test_a_sum_needs_no_lag_unless_a_sweep_waits_for_it():
    summing = "s: f64[]", "s[] = 0.0", "for i < n:", "    v = a[i]", "    s[] += v", "w = s[]"
    assert lags(*summing, "c[t, 0] = w", *sweep("a[i]", "b[i]")) == [0, 0]
    assert lags(*summing, "for i < n:", "    a[i] = w") is None


def test_a_tape_needs_no_lag():
    assert lags(*sweep("c[t, i]", "a[i]"), *sweep("a[i]", "b[i]")) == [0, 0]


@pytest.mark.parametrize(
    "lines",
    [
        sweep("a[i + 1]", "a[i]"),
        (*sweep("b[i]", "a[n - 1 - i]"), *sweep("a[i]", "b[i]")),
        (*sweep("b[i]", "a[2*i]"), *sweep("a[i]", "b[i]")),
        ("v = a[n - 2]", "a[0] = v", *sweep("b[i]", "a[i]")),
        ("v = a[0]", "for i < n:", "    b[i] = v", *sweep("a[i]", "b[i]")),
    ],
)
def test_what_reaches_arbitrarily_far_is_not_tiled(lines):
    assert lags(*lines) is None


def wave(fields, source):
    u, v = fields.copy(), np.cos(fields)
    previous, new, trace = u.copy(), np.zeros_like(u), np.zeros((len(source), u.shape[1]))
    for t in range(len(source)):
        new[2:-2] = 2 * u[2:-2] - previous[2:-2] + 0.1 * v[2:-2] * (u[4:] + u[:-4] - 2 * u[2:-2])
        new[4, 1] += source[t]
        trace[t] = new[3]
        previous, u, new = u, new, previous
    return u, trace


def staggered(fields, source):
    u, v = fields.copy(), np.cos(fields)
    for t in range(len(source)):
        u[0] = source[t]
        u[1:] -= 0.5 * (v[1:] - v[:-1])
        u[-1] = u[-2]
        v[:-1] -= 0.7 * (u[1:] - u[:-1])
    return u, v


def with_flat_sweep(fields, source):
    u, v = fields.copy(), np.cos(fields)
    for _ in range(len(source)):
        u[1:-1] = (u[2:] + v[2:]) / 3 + (u[:-2] + v[:-2]) / 4
        v *= 0.5
    return u, v


def along_a_line(fields, source):
    u, v = fields.copy(), np.cos(fields)
    a, b = u.ravel().copy(), v.ravel().copy()
    for _ in range(len(source)):
        for i in range(1, len(a) - 1):
            b[i] = (a[i - 1] + a[i + 1]) / 2
        a, b = b, a
    return a, b


def with_edges_and_sums(fields, source):
    u, history, loss, peak = fields.copy(), np.zeros(len(source)), 0.0, 0.0
    for t in range(len(source)):
        u[1:-1] = (u[2:] + u[:-2]) / 2 + source[t]
        for j in range(u.shape[1]):
            u[0, j] = 1
            u[-1, j] = u[-2, j]
        history[t] = np.mean(u[1:-1] ** 2)
        loss = loss / 2 + u[3, 1:].sum()
        peak = np.maximum(peak, u.max())
    return u, history, loss, peak


@pytest.mark.parametrize("program", [wave, staggered, with_flat_sweep, along_a_line, with_edges_and_sums])
def test_tiles_of_every_shape_give_the_same_values(program):
    rng = np.random.default_rng(0)
    spec = [sg.InputSpec([None, 5], "float64"), sg.InputSpec([None], "float64")]
    compiled = sg.to_static(program, backend="native", input_spec=spec)
    with (
        on_machine(Machine(chunk_work=50, cache_bytes=2000, shared_cache_bytes=4000), THRESHOLDS),
        without_cache_keys(),
        without_llvm_optimiser(),
        with_plain_machine_code(),
    ):
        for rows in (150, 5, 6, 17, 33, 64, 401):
            for steps in (37, 0, 1, 2, 7):
                arguments = rng.random((rows, 5)), rng.random(steps)
                expected = program(*arguments)
                for found, wanted in zip(compiled(*arguments), expected):
                    np.testing.assert_allclose(found, wanted, rtol=1e-11, atol=1e-13)
        loops = compiled._specialise(arguments, {})[0].executable.loops
    assert "for band" in format_nests(loops)


def test_with_no_steps_no_temporary_is_allocated(monkeypatch):
    def smooth(u):
        for _ in range(len(u) - 2):
            new = np.zeros(len(u) - 2)
            for i in range(len(u) - 2):
                new[i] = u[i] + u[i + 2]
            for i in range(len(u) - 2):
                u[i + 1] = new[i] / 2
        return u

    monkeypatch.setattr("ssagraph.runtime.versions._MOST_ALIKE", 0)
    compiled = sg.to_static(smooth, backend="native", input_spec=[sg.InputSpec([None], "f8")])
    with without_cache_keys(), without_llvm_optimiser(), with_plain_machine_code():
        assert [compiled(np.ones(n)).sum() for n in (90, 1)] == [90, 1]

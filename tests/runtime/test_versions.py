"""A native program with open sizes runs as one of several versions, and none changes what it does."""

import itertools
import math
import random
from unittest import mock

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ops.sizes import Linear
from ssagraph.runtime import backends
from ssagraph.runtime.interpreter import Interpreter
from ssagraph.runtime.native.executable import NativeExecutable
from ssagraph.runtime.pipeline import Target, make_plan


@pytest.fixture
def plans():
    """Those of the versions so far. They are interpreted, which is quicker than compiling so many."""
    made = []

    def interpreted(tables, program, written, *, checks_in_order):
        made.append(make_plan(program, written, Target(), checks_in_order=checks_in_order))
        return Interpreter(made[-1])

    with mock.patch.object(backends, "_native_version", interpreted):
        yield made


def vector(size):
    return np.arange(size) + 1.0


def opened(function, make_args):
    compiled = sg.to_static(function, backend="native")
    for size in (31, 32, 33):
        compiled.program(*make_args(size))
    return compiled


def outcome(function, args):
    args = [x.copy() if isinstance(x, np.ndarray) else x for x in args]
    try:
        result = np.asarray(function(*args)).tolist()
    except (IndexError, ValueError, ZeroDivisionError) as error:
        result = type(error)
    return result, [np.asarray(x).tolist() for x in args]


def stencil(x, y, k):
    for _ in range(k):
        x[1:-1] += y[2:] - y[:-2]
    return x * y


def shifted(x, y, k):
    for i in range(len(x)):
        x[i] = y[i + k] + y[(i - 1) % len(y)]
    return np.roll(x, k)


def windows(x, y, k):
    total = 0.0
    for i in range(0, len(x) - k, 2):
        total += (x[i : i + len(y)] * y).sum() + x[max(i - k, 0)]
    return 1.0 / total


def gathered(x, y, k):
    places = np.arange(1, len(x))
    x[places - 1] = y[places + k]
    cursor = 0
    for i in range(k):
        for j in np.arange(len(y)):
            x[cursor] += y[j] * i
            cursor += 1
    return cursor


def arguments(size):
    return vector(size), vector(2 * size), size - 30


@pytest.mark.parametrize("function", [stencil, shifted, windows, gathered])
def test_degenerate_sizes_behave_as_in_numpy(plans, function):
    compiled = opened(function, arguments)
    cases = list(itertools.product((0, 1, 2, 3, 20), (0, 1, 3, 20), (-1, 0, 2)))
    for n, m, k in random.Random(0).sample(cases, len(cases)):
        args = vector(n), vector(m), k
        assert outcome(compiled, args) == outcome(function, args), (n, m, k)


def test_open_sizes_leave_no_checks_or_clamps(plans):
    compiled = opened(stencil, arguments)
    for size in (40, 50, 4):
        compiled(vector(size), vector(size), 20)
    (plan,) = plans
    assert not {"check", "maximum", "where", "if"} & {op.kind.name for op in plan.program.body.walk()}


def test_small_sizes_are_assumed_only_until_a_large_one_comes(plans):
    compiled = opened(windows, arguments)
    for n, m in ((9, 3), (11, 5), (40, 3), (9, 3), (60, 7), (70, 7), (40, 3)):
        compiled(vector(n), vector(m), m)
    sizes = [[p.type.shape[0] for p in plan.program.body.params if p.type.shape] for plan in plans]
    bounds = [[min(Linear.of(n).magnitude(), 999) for n in pair] for pair in sizes]
    assert bounds == [[16, 16], [64, 16], [999, 16]]


def test_versions_are_few(plans):
    def unrolled(x, k):
        for _ in range(len(x)):
            for case in tuple(range(12)):
                x += case if k == case else 0
        return x

    compiled = opened(unrolled, lambda size: (vector(size), size))
    for k in range(12):
        assert outcome(compiled, (vector(20), k)) == outcome(unrolled, (vector(20), k))
    assert len(plans) == 4


def row_sums(out, starts, values):
    for i in range(len(starts) - 1):
        for k in range(starts[i], starts[i + 1]):
            out[i] += math.sqrt(values[k])


@pytest.mark.parametrize(("place", "start"), [(0, -3), (50, 10**6), (50, -(2**62))])
def test_a_run_that_declines_is_done_again_in_order(plans, place, start):
    compiled, starts = sg.to_static(row_sums, backend="native"), np.arange(0, 300, 3)
    args = np.zeros(99), starts, vector(300)
    assert outcome(compiled, args) == outcome(row_sums, args)
    assert [plan.checks_in_order for plan in plans] == [False]
    starts[place] = start
    assert outcome(compiled, args) == outcome(row_sums, args)
    assert [plan.checks_in_order for plan in plans] == [False, True]


def test_an_error_from_a_signal_handler_is_no_reason_to_run_again(monkeypatch):
    compiled = sg.to_static(row_sums, backend="native")
    monkeypatch.setattr(NativeExecutable, "_run", mock.Mock(side_effect=[ValueError("too late")]))
    with pytest.raises(ValueError, match="too late"):
        compiled(np.zeros(99), np.arange(0, 300, 3), vector(300))


def test_a_few_writes_into_a_large_array_copy_nothing(plans):
    compiled = opened(row_sums, lambda size: (vector(size), np.arange(size + 1), vector(size + 2)))
    compiled(np.zeros(5000), np.arange(20), vector(30))
    assert not any(plan.copies for plan in plans)


def test_a_repeated_native_call_may_miss_or_decline():
    def total(x, places, k):
        result = 0.0
        for i in range(k):
            result += x[places[i]]
        return result

    compiled = opened(total, lambda size: (vector(size), np.arange(size + 1), size + 2))
    for n, k in ((30, 20), (30, 20), (40, 25), (20, 25), (40, 25), (40, 31), (30, 20)):
        args = vector(n), np.arange(30), k
        assert outcome(compiled, args) == outcome(total, args)


def gated(cell, gates):
    for t in range(len(gates)):
        cell = np.tanh(gates[t, 1:] * cell)
    return cell.sum()


def test_a_broadcast_in_a_loop_leaves_the_carried_size_alone(plans):
    def make_args(n, m):
        return vector(n) / 9, np.cos(np.outer(vector(3), vector(m + 1)))

    compiled = opened(gated, lambda size: make_args(size, size))
    (loop,) = [op for op in compiled.program(*make_args(5, 5)).body.walk() if op.kind.name == "for"]
    assert len(loop.params) == 1
    for n, m in ((5, 5), (1, 5), (5, 1), (0, 1), (1, 0), (5, 4), (4, 4)):
        result, expected = (outcome(function, make_args(n, m))[0] for function in (compiled, gated))
        assert result == (ValueError if (n, m) == (5, 4) else pytest.approx(expected))

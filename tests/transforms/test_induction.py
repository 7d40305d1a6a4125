"""Induction variables and evenly growing vectors."""

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ops.slicing import append

from .test_text_to_text import assert_becomes, simplified


def test_a_cursor_and_an_append_become_functions_of_the_counter():
    assert_becomes(
        simplified,
        """(%x: f64[20]) {
          %none = broadcast(f64(0.0), [0])
          %end, %length, %all = for(4, [5, 0, %none]) (%i: int, %k: int, %size: int, %v: f64[%size]) {
            %y = slice(%x, [%k])
            %next = add(%k, 2)
            %longer = add(%size, 1)
            %w = append(%v, %y, %longer)
            yield %next, %longer, %w
          }
          return %end, %all
        }""",
        """(%x: f64[20]) {
          %zeros = broadcast(f64(0.0), [4])
          %room = tape(%zeros)
          %all = for(4, [%room]) (%i: int, %v: f64[4]) {
            %twice = multiply(%i, 2)
            %k = add(5, %twice)
            %y = slice(%x, [%k])
            %w = set_slice(%v, [%i], %y)
            yield %w
          }
          return 13, %all
        }""",
    )


def reads_its_last(x, n):
    items, k = [1.0, x[0]], 3
    for i in range(n):
        items.append(items[-1] * x[i] + items[-2])
        items.append(items[i] - k)
        k -= n
    return np.array(items), k


def rows_of_a_run_time_length(x, n):
    rows = [x[: abs(n)] * 2]
    for i in range(n):
        rows.append(rows[-1] + x[i])
    return np.array(rows), len(rows)


def grows_beside_another(x, n):
    a = x[:1]
    for i in range(n):
        a = np.append(a, a[-1] * x[i])
    return a + np.arange(len(a)), len(a)


def sees_its_end(x, n):
    a = x[:1]
    for _ in range(n):
        a = np.append(a, np.mean(a) + 1)
    return a, len(a)


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    "function", [reads_its_last, rows_of_a_run_time_length, grows_beside_another, sees_its_end]
)
def test_any_trip_count_gives_numpys_result(function, backend):
    x = np.random.default_rng(0).random(9)

    def counted(x, count):
        return function(x, int(count[0]))

    compiled = sg.to_static(counted, backend=backend)
    for count in np.array([[-2], [0], [1], [6]]):
        for ours, theirs in zip(compiled(x, count), counted(x, count), strict=True):
            np.testing.assert_allclose(ours, theirs, strict=True)
    loops = [op for op in compiled.program(x, count).body.operations if op.kind.name == "for"]
    assert any(op.kind is append for loop in loops for op in loop.body.walk()) == (function is sees_its_end)


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_list_whose_length_overflows_cannot_be_allocated(backend):
    def repeat(x, count):
        rows = []
        for i in range(count[0]):
            rows.append(x * i)
        return np.array(rows)

    with pytest.raises(MemoryError):
        sg.to_static(repeat, backend=backend)(np.ones(4), np.array([2**62]))

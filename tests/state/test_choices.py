"""Strings, None, functions and list items that data chooses among."""

import contextlib
import io

import numpy as np
import pytest

import ssagraph as sg
from check import compare

BOLTZMANN = {-2: 1.0, 0: 0.5, 2: 0.25}


def status(x):
    for _ in range(3):
        x = np.cos(x) * x
        if abs(x[0]) < 0.3:
            return x, "converged"
    return x, "gave up"


def search(x):
    for i in range(len(x)):
        if x[i] > 0.6:
            return i, x[i]


def uses_what_it_found(x):
    found, sign = search(x), "+" if x[0] > 0 else "-"
    print(sign, found, f"{sign}1")
    if not found or sign.startswith("-"):
        return -1.0
    position, value = found
    return position * value + (sign == "+")


def best_row(x):
    best = None
    for row in x.reshape(3, 2):
        if row[0] > 0 and (best is None or row.sum() > best.sum()):
            best = row
    if best is not None:
        best[0] = 9.0
        best *= 2
    return best


def chosen_function(x):
    activation = np.tanh if x[0] > 0 else np.sin
    return activation(x)


def lists_indexed_by_data(x):
    counts, weights = [0, 0, 0], (1.0, 2.0, 4.0)
    total = 0.0
    for value in x:
        bucket = int(value > 0) + int(value > 1)
        counts[bucket] += 1
        total += weights[-1 - bucket] * BOLTZMANN[2 * bucket - 2]
    return counts, total


def powers_of_the_counter(x):
    total = x * 0
    for k in range(70):
        total += x / 2**k + 10**-k + (-1) ** (k - 1)
    return total


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    "function", [status, search, uses_what_it_found, best_row, chosen_function, lists_indexed_by_data]
)
def test_agrees_with_python(function, backend):
    compiled = sg.to_static(function, backend=backend)
    for seed in range(10):
        outcomes = []
        for f in (compiled, function):
            x = np.random.default_rng(seed).normal(size=6)
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                outcomes.append((f(x), x, printed.getvalue()))
        compare(*outcomes, f"seed {seed}", None)


def test_using_none_raises_what_python_does():
    compiled = sg.to_static(lambda x: search(x)[1] + 1, backend="interpreter")
    assert compiled(np.ones(2)) == 2
    with pytest.raises(TypeError):
        compiled(np.zeros(2))


def test_a_missing_item_raises_what_python_does():
    with pytest.raises(IndexError):
        sg.to_static(lambda x: [1, 2][x[0]], backend="interpreter")(np.array([2]))
    with pytest.raises(KeyError):
        sg.to_static(lambda x: BOLTZMANN[x[0]], backend="interpreter")(np.array([1]))


def test_powers_of_ints_that_vary():
    x = np.ones(2)
    compare(
        sg.to_static(powers_of_the_counter, backend="interpreter")(x), powers_of_the_counter(x), "sum", None
    )
    compiled = sg.to_static(lambda x, n: x / 10**n + 2**-n, backend="interpreter")
    assert [compiled(1.0, n) for n in range(19, 25)] == [1.0 / 10**n + 2**-n for n in range(19, 25)]

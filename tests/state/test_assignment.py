"""Assignments between vectors of one array, which NumPy makes element by element."""

import itertools

import numpy as np
import pytest

import ssagraph as sg


def crossing(a, i, j):
    a[:, i[0]] = a[j[0]]
    a[i[0], ::-1] = a[::-1, j[0]]
    return np.sin(a).sum()


def spreading(a, i, j):
    x = a.reshape(-1)
    x[i[0] : i[0] + 12 : 2] = x[j[0] : j[0] + 6]
    np.copyto(x[j[0] : j[0] + 5], x[i[0] : i[0] + 15 : 3])
    return np.sin(a).sum()


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, lambda a: a.copy()[::-1]])
@pytest.mark.parametrize("function", [crossing, spreading])
def test_writes_overtake_reads_as_in_numpy(function, layout, backend):
    compiled, start = sg.to_static(function, backend=backend), np.arange(25.0).reshape(5, 5)
    for i, j in itertools.product(np.arange(5)[:, None], repeat=2):
        ours, theirs = layout(start), layout(start)
        assert compiled(ours, i, j) == pytest.approx(function(theirs, i, j))
        np.testing.assert_array_equal(ours, theirs)


def test_their_gradient_follows_the_same_elements():
    a, i, j = np.random.default_rng(0).random((5, 5)), np.array([3]), np.array([1])
    sg.check_grads(lambda a: spreading(a, i, j) + crossing(a, i, j), (a,))

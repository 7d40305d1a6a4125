"""Tensors as positions and counts, and the views that they give."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import ssagraph as paddle

from .comparing import compiled, in_all_modes, in_both_modes, leaf

X = np.arange(6.0).reshape(3, 2)
TABLE = np.array([10.0, 20.0, 30.0])


def test_a_tensor_of_rank_0_gives_a_view(backend):
    def write(x, i):
        y = x * 2
        y[i][0] = 9
        column = y[:, i]
        y[i, i].add_(x[0, 1])
        paddle.gather(y, i).zero_()
        return y + column[:, None]

    assert in_both_modes(write, X, 1, backend=backend)[0].tolist() == [[2, 4], [16, 14], [18, 20]]


def test_a_view_at_a_tensor_reaches_the_caller():
    x = paddle.zeros([2, 2])
    compiled(lambda x, i: x[i])(x, paddle.to_tensor(1))[0] = 9
    assert x.tolist() == [[0, 0], [9, 0]]


def written_table(x, i):
    table = TABLE.copy()
    table[i] = -1
    return x[0, 1] * table


@pytest.mark.parametrize("index", [2, [2], [2, 0], [[0], [1]], [True, False, True]])
@pytest.mark.parametrize("function", [lambda x, i: x[0, 1] * TABLE[i], written_table])
def test_a_tensor_indexes_an_ndarray(function, index):
    in_both_modes(function, X, index)


def test_an_index_may_turn_out_to_have_one_element():
    pick = compiled(lambda i: TABLE[i])
    assert [np.shape(pick(paddle.arange(n))) for n in (2, 3, 0, 1, 2)] == [(2,), (3,), (0,), (), (2,)]
    with pytest.raises(paddle.CompileError, match="one element"):
        compiled(lambda mask: TABLE[mask.nonzero()[:, 0]])(paddle.to_tensor([False, True]))


def counted(x, n):
    for k in range(n - 1, n + 1):
        x = x * k + 1
    return x


def stored(x, n):
    items = [x, x, x]
    items[n] = x * x
    return items[2]


@pytest.mark.parametrize("n", [2, [2], [[2]]])
@pytest.mark.parametrize(
    "function",
    [
        counted,
        stored,
        lambda x, n: (x, x * 2, x * 3)[n],
        lambda x, n: (x, x * 2, x * 3)[(x[1, 0] * n).astype("int32") // 2],
        lambda x, n: paddle.stack([x, x * 2, x * 3][:n]),
        lambda x, n: paddle.stack([x, x * 2], axis=n).sum(axis=n - 1),
        lambda x, n: x.unsqueeze(n).squeeze(n).flip(n - 1).cumsum(n - 1).flatten(n - 2),
        lambda x, n: x[0, 1] * TABLE[:n],
        lambda x, n: x * np.ones((n, 1, 1)),
        lambda x, n: x[0] * np.eye(n),
        lambda x, n: x * np.asarray(n).sum(),
    ],
)
def test_python_and_numpy_take_one_element_as_an_int(function, n):
    in_both_modes(function, X, n)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, n: x[:n], X[:2]),
        (lambda x, n: x[n::-n], X[2::-2]),
        (lambda x, n: x[n], X[[2]]),
        (lambda x, n: x.reshape([n, -1]), X.reshape(2, 3)),
        (lambda x, n: x * paddle.ones([n, 1, 1]), [X, X]),
        (lambda x, n: x.expand([n, 3, 2]), [X, X]),
        (lambda x, n: x.tile([n, 1]), np.tile(X, (2, 1))),
        (lambda x, n: x.roll(n, 0), np.roll(X, 2, 0)),
        (lambda x, n: x * paddle.arange(n) * paddle.linspace(1, 2, n), X * [0, 2]),
        (lambda x, n: x @ paddle.eye(n, dtype="float64"), X),
    ],
)
def test_tensor_functions_take_one_element_as_an_int(function, expected):
    np.testing.assert_array_equal(in_all_modes(function, X, [2])[0], expected)


def test_a_count_that_python_needs_is_guarded():
    head = compiled(lambda n, flag: "abcd"[:n] * [1, 2][int(flag)])
    calls = [(2, True), (2, True), (2, True), (3, True), (3, False)]
    results = [head(paddle.to_tensor([n]), paddle.to_tensor(flag)) for n, flag in calls]
    assert results == ["abab", "abab", "abab", "abcabc", "abc"]


def test_a_loop_over_a_tensor_stays_a_loop():
    def total(x):
        result = paddle.zeros([2], "float64")
        for k, row in enumerate(x[x[:, 0] > 0]):
            result = result + row * k
        return result

    assert in_both_modes(total, X)[0].tolist() == [4, 5]


@pytest.mark.parametrize(
    "view",
    [
        lambda x: sliding_window_view(x, 2, 1)[1:],
        lambda x: np.diagonal(np.broadcast_to(x[0], (4, 4))),
        lambda x: np.diagonal(sliding_window_view(x[1], 2)),
    ],
)
def test_overlapping_views_see_later_writes(view):
    x, data = leaf(np.arange(12.0).reshape(3, 4)), np.arange(12.0).reshape(3, 4)
    y = x * 1
    seen, expected = view(y), view(data)
    with paddle.no_grad():
        unrecorded = view(y)
    y[:, 1] *= 3
    data[:, 1] *= 3
    assert seen.tolist() == unrecorded.tolist() == expected.tolist()
    assert unrecorded.stop_gradient
    gradient = paddle.grad(view(y).sum(), x, retain_graph=True)[0]
    seen.sum().backward()
    assert x.grad.tolist() == gradient.tolist()

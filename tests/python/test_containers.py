"""Objects with `__array__`, DataFrames, progress bars, and `insert` and `remove` on lists that grow."""

import collections

import numpy as np
import pandas as pd
import pytest
from tqdm import auto as tqdm

import ssagraph as sg
from python.comparing import agree

X = np.array([0.5, -1.0, 2.0])
GROWN = "a = []\nfor v in x:\n    if v > -2.7:\n        a.append(v)\n"


def compiled(function):
    return sg.to_static(function, backend="interpreter")


class Column:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


class Aligned(Column):
    def __array_ufunc__(self, *args, **kwargs):
        return 7.0


class Summing(Column):
    def sum(self, **options):
        return 7.0


def converts(x, c):
    y = x * c + np.sqrt(c) + x @ c + np.mean(c) + np.asarray(c, dtype=np.float32)
    y -= c
    return np.sum(y * np.stack([c, x])) + np.dot(c, Column(x * x))


def test_an_object_with_array_is_read_on_each_call():
    f, c = compiled(converts), Column(X + 2)
    for c.values in (X + 2, X + 3):
        assert f(X, c) == pytest.approx(converts(X, c))
    slopes = [(converts(X + h, c) - converts(X - h, c)) / 2e-6 for h in 1e-6 * np.eye(3)]
    assert compiled(sg.grad(converts))(X, c) == pytest.approx(slopes)


def test_a_class_may_take_a_call_over():
    assert compiled(lambda c: np.asarray(c).sum())(Aligned(X)) == X.sum()
    assert compiled(lambda x, c: (np.sin(c), x + c))(X, Aligned(X)) == (7, 7)
    assert compiled(lambda c: np.sum(c))(Summing(X)) == 7


def test_columns_of_a_data_frame():
    def loss(x, df):
        return np.sum(x * df["a"].values + np.asarray(df.b) / len(df)) + df[["b", "a"]].to_numpy(float)[0, 0]

    f, df = compiled(loss), pd.DataFrame({"a": X, "b": [1, 2, 3], "name": list("pqr")})
    assert f(X, df) == pytest.approx(loss(X, df))
    df["a"] = X * 3
    assert f(X, df) == pytest.approx(loss(X, df))
    assert compiled(sg.grad(loss))(X, df) == pytest.approx(X * 3)
    with pytest.raises(sg.CompileError, match="to_numpy"):
        compiled(lambda x, df: x - df)(X, df)


def test_progress_bars():
    def steps(x):
        bar = tqdm.trange(int(x[2]) * 3, disable=True)
        for i in bar:
            x = x + np.sin(x) / (i + 1)
            bar.set_description(f"{x[0]:.2f}")
        with tqdm.tqdm(total=3, disable=True) as counter:
            for i, w in enumerate(tqdm.tqdm([x, 2 * x], disable=True)):
                x = x + i * w
                counter.update(1)
        for i, v in tqdm.tqdm(enumerate(x), disable=True):
            x = x + i * v
        return x + sum(v for v in tqdm.tqdm(x, disable=True))

    assert compiled(steps)(X) == pytest.approx(steps(X))


@pytest.mark.parametrize(
    "body",
    [
        GROWN
        + "a.insert(1, 2.0)\na.insert(-1, 3)\na.insert(99, k)\na.insert(-99, 4.0)\na.remove(3)\nreturn a",
        "a = []\nfor v in x:\n    if v > -2.7:\n        a.insert(int(k), x * v)\nreturn a",
        "a = [0, 1, 2, 3]\nfor i in range(3):\n    if x[i] > 0:\n        a.remove(i)\nreturn a",
        "q = collections.deque(maxlen=2)\nfor v in x:\n    if v > -2.7:\n        q.appendleft(v)\nreturn q",
    ],
)
def test_insert_and_remove(body):
    agree(body)


@pytest.mark.parametrize(
    "body",
    [
        "c = collections.Counter('aab', up=0)\nc.update(['b', 'z'])\nfor v in x:\n    if v > 0:\n"
        "        c['up'] += 1\nreturn c, c['none'], sum(c.values())",
        "d = collections.defaultdict(list)\nd['a'].append(x * k)\nreturn d",
    ],
)
def test_counter_and_defaultdict(body):
    agree(body)


def test_a_counter_from_outside():
    def count(x, seen):
        seen["calls"] += 1
        return x * seen["calls"]

    f, seen = compiled(count), collections.Counter()
    assert [f(X, seen)[2] for _ in range(4)] == [2.0, 4.0, 6.0, 8.0]
    assert seen == {"calls": 4}


def test_gradient_through_insert():
    def weighted(x):
        items = []
        for v in x:
            if v > 0:
                items.insert(0, v * v)
        return items[0] + 3 * items[1]

    assert compiled(sg.grad(weighted))(X) == pytest.approx([3.0, 0.0, 4.0])

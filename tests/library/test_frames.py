"""DataFrames that compiled code reads, changes and makes, and strings that data selects."""

import numpy as np
import pandas as pd
import pytest

import ssagraph as sg
from library.test_array_kinds import assert_same, compiled

FRAME = pd.DataFrame({"a": [1.0, 2, 4], "b": [1, 2, 3], "name": list("pqr")})
CALLS = [(FRAME, np.array([3.0, 1, 2])), (FRAME.set_axis([2, 0, 1]), np.array([1.0, 2, 2]))]
TRIAL = np.array([(40, "drug"), (20, "ctrl"), (50, "ctrl")], dtype=[("age", "i4"), ("arm", "U4")])


def by_label(df, x):
    return [sum(df["a"][i] * x[i] for i in range(len(df))), df.b[2]]


def sliced(df, x):
    return [df["a"][1:].values - df["a"][:-1].values, (df.a.iloc[1:] * df.b[1:]).sum()]


def assigned(df, x):
    df["fit"] = df.a * x
    df["k"] = 2
    if x[0] > 2:
        df["b"] += 1
    for _ in range(20):
        df["a"] = df["a"] * 0.9
    return [df.fit.sum(), df.shape, df["a"]]


def copied(df, x):
    copy, part, other = df.copy(), df[["a"]], df[["a"]]
    copy["z"] = part["z"] = x
    x[0] = 9
    return [copy.assign(w=lambda d: d.z * d.a), part, other]


def made(df, x):
    table = pd.DataFrame({"x": x, "y": x * 2})
    table["z"] = table.x + table.y
    return [table, table["z"][1], table.values, pd.DataFrame({"x": x, "a": df.a, "n": list("uvw")})]


def from_rows(df, x):
    rows = []
    while len(rows) * x[0] < 4:
        rows.append((len(rows), x[1]))
    table = pd.DataFrame(rows, columns=["k", "v"])
    rows.append((0, x[0]))
    return [table]


def selected_records(df, x):
    rows = TRIAL[x > 1.5]
    return [rows, rows[rows["arm"] == "ctrl"]["age"], rows[0]["arm"], np.unique(rows["arm"])]


def roots_and_a_print(df, x):
    roots = np.roots(x[:2])
    print("found")
    return [roots]


@pytest.mark.parametrize(
    "function", [by_label, sliced, assigned, copied, made, from_rows, selected_records, roots_and_a_print]
)
def test_as_in_python(function):
    static = compiled(function)
    for df, x in CALLS:
        ours, theirs = df.copy(), df.copy()
        pairs = zip([*static(ours, x.copy()), ours], [*function(theirs, x.copy()), theirs], strict=True)
        for actual, expected in pairs:
            is_frame = isinstance(expected, pd.DataFrame)
            (pd.testing.assert_frame_equal if is_frame else assert_same)(actual, expected)


def test_gradient_through_columns():
    def loss(x):
        df = FRAME.copy()
        df["fit"] = df["a"] * x
        return df["fit"][1:].sum() + pd.DataFrame({"x": x})["x"][0] ** 2

    assert compiled(sg.grad(loss), "native")(np.array([3.0, 1, 2])).tolist() == [6, 2, 4]


def test_missing_label():
    with pytest.raises(KeyError):
        compiled(lambda df: df["a"][-1])(FRAME)


def test_slices_with_other_labels_are_refused():
    with pytest.raises(sg.CompileError, match="pandas would align"):
        compiled(lambda df: (df["a"][1:] - df["a"][:-1]).sum())(FRAME)

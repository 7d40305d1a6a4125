"""vmap leaves arguments as they were, so it refuses a write that only the caller could want."""

import inspect

import numpy as np
import pytest

import ssagraph as sg

ROWS = np.array([[1.0, 3.0], [2.0, -2.5]])
TABLE = np.zeros(2)


def whole(row, out):
    out[:] = row / row.sum()  # lost
    return row.sum()


def value_used_otherwise(row, out):
    doubled = row * 2
    out[:] = doubled  # lost
    return doubled.sum()


def by_out(row, out):
    np.exp(row, out=out)  # lost


def recurrence(row, out):
    for i in range(1, len(out)):
        out[i] = out[i - 1] + row[i]  # lost
    return len(out)


def on_a_branch(row, out):
    if row[0] > 1:
        out += 1  # lost
    return row


def after_the_last_read(row, out):
    row -= 1
    total = row.sum()
    row[0] = 0  # lost
    return total


def captured(row, out):
    TABLE[0] = row[0]  # lost
    return row


def chosen(row, out):
    target = out if row[0] > 1 else np.zeros(2)
    target[0] = 1  # lost
    return 0.0


@pytest.mark.parametrize(
    "function",
    [whole, value_used_otherwise, by_out, recurrence, on_a_branch, after_the_last_read, captured, chosen],
)
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_write_that_reaches_nobody_is_refused(function, is_shared):
    lines, first = inspect.getsourcelines(function)
    mapped = sg.vmap(function, (0, None if is_shared else 0))
    with pytest.raises(sg.CompileError, match="Return the array") as caught:
        mapped(ROWS.copy(), np.zeros(2 if is_shared else (2, 2)))
    assert "# lost" in lines[caught.value.location.line - first]


def returned(row, out):
    out[:] = row / row.sum()
    return out


def read_back(row, out):
    out[0] = row[1]
    return out[0]


def read_by_the_next_step(row, out):
    total = 0.0
    for _ in range(3):
        total += row.sum()
        row *= 0.5
    return total


def read_by_the_chosen_name(row, out):
    target = out if row[0] > 1 else row
    target[0] = 7
    return target.sum()


def own_array(row, out):
    scratch = row.copy()
    scratch[0] = 1
    return row


def under_a_gradient(row, out):
    return sg.grad(whole)(row, out)


@pytest.mark.parametrize(
    "function",
    [returned, read_back, read_by_the_next_step, read_by_the_chosen_name, own_array, under_a_gradient],
)
def test_other_writes_stay_with_their_item(function):
    rows, out = ROWS.copy(), np.zeros((2, 2))
    found = sg.vmap(sg.to_static(function, backend="interpreter"))(rows, out)
    np.testing.assert_allclose(found, [function(row.copy(), np.zeros(2)) for row in ROWS])
    assert (rows == ROWS).all()
    assert not out.any()


def appends(row, out):
    out["log"].append(row.sum())
    return row.sum()


def assigns(row, out):
    out["scale"] = row * 2
    return row.sum()


def uses_its_changes(row, out):
    out["scale"] = row * out["scale"]
    out["log"].append(row.sum())
    return out["scale"] + sum(out["log"])


def test_changes_to_the_objects_among_the_arguments():
    out = {"log": [1.0], "scale": 2.0}
    for function in (appends, assigns):
        with pytest.raises(sg.CompileError, match="Return the values"):
            sg.vmap(function, (0, None))(ROWS, out)
    found = sg.vmap(sg.to_static(uses_its_changes, backend="interpreter"), (0, None))(ROWS, out)
    np.testing.assert_allclose(found, ROWS * 2 + 1 + ROWS.sum(1, keepdims=True))
    assert out == {"log": [1.0], "scale": 2.0}

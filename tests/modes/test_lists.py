"""Lists of Tensors that grow in a loop on data."""

import numpy as np
import pytest

import ssagraph as paddle

from .comparing import compiled, in_both_modes, leaf

X = [[9.0, 4.0]]


def halvings(x):
    steps = [x * x]
    while x.sum() > 1:
        x = x / 2
        steps.append(x.sin())
    return steps


def popped(steps, i):
    return steps.pop() * steps.pop(0) * steps.pop(i) + paddle.concat(steps)


def replaced(steps, i):
    steps[i] = steps[-1] * 5
    del steps[0]
    steps += [steps[0] + 1]
    return paddle.stack(steps)


def looped(steps, i):
    total = paddle.zeros([1, 2], "float64")
    for k, step in enumerate(reversed(steps)):
        total = total * step + k
    return total


@pytest.mark.parametrize(
    "use",
    [
        lambda steps, i: paddle.concat(steps, axis=1),
        lambda steps, i: paddle.stack(steps[1:], -1),
        lambda steps, i: np.vstack(steps),
        lambda steps, i: paddle.add_n(steps) / len(steps),
        lambda steps, i: steps[i] * steps[-1],
        lambda steps, i: paddle.stack([step * 2 for step in steps]),
        lambda steps, i: steps[0] * paddle.to_tensor(steps),
        lambda steps, i: steps[0] * np.sum(steps) + np.array(steps),
        lambda steps, i: sum(steps),
        popped,
        replaced,
        looped,
    ],
)
def test_uses(use):
    in_both_modes(lambda x, i: use(halvings(x), i), X, [1])


def test_one_program_serves_any_length(backend):
    joined = compiled(lambda x: paddle.concat(halvings(x)), backend)
    for start, length in ((4.0, 3), (0.5, 1), (16.0, 5)):
        x = leaf([start])
        y = joined(x)
        y.sum().backward()
        scales = 0.5 ** np.arange(1, length)
        assert y.shape == [length]
        assert float(x.grad) == pytest.approx(2 * start + (scales * np.cos(start * scales)).sum())


def test_a_list_leaves_with_its_gradients():
    for function in (halvings, compiled(halvings)):
        x = leaf([4.0])
        steps = function(x)
        assert [type(step) for step in steps] == [paddle.Tensor] * 3
        (steps[0] + steps[2]).backward()
        assert float(x.grad) == pytest.approx(8 + np.cos(1) / 4)


def trajectory(x):
    steps = [x]
    while x.sum() > 1:
        x = x / 2
        steps.extend([x])
    return steps, x


def test_items_may_be_inputs_or_other_results():
    in_both_modes(lambda x: trajectory(x)[0][0] * 1 + trajectory(x)[0][-1], X)
    in_both_modes(lambda x: trajectory(x)[0][0], X)
    x = leaf(4.0)
    steps, last = compiled(trajectory)(x)
    for y in (*steps, last):
        y.backward()
    assert ([float(step) for step in steps], float(last), float(x.grad)) == ([4, 2, 1], 1, 2)


@pytest.mark.parametrize("order", [1, -1])
def test_no_item_misses_a_write_in_silence(order):
    function = compiled(lambda x: trajectory(x * 1)[::order])
    steps, last = function(leaf([4.0]))[::order]
    last[0] = 7
    assert last.tolist() == [7]
    with pytest.raises(RuntimeError, match="clone"):
        steps[-1].numpy()
    steps = compiled(halvings)(leaf([4.0]))
    steps[1][0] = 7
    assert steps[0].tolist() == [16]


def test_a_loop_on_a_count_is_unrolled_for_items_that_differ():
    def prefixes(x, n):
        items, i = [], 0
        while i < n:
            items.append(x[: i + 1])
            i += 1
        return paddle.concat(items)

    assert in_both_modes(prefixes, [1.0, 2.0], [2])[0].tolist() == [1, 1, 2]


def test_the_callers_list_gains_records():
    def record(x, log):
        while x > 1:
            x = x / 2
            log.append((float(x), x * 3))

    x, log = leaf(4.0), [None]
    compiled(record)(x, log)
    log[2][1].backward()
    assert ([(a, float(b)) for a, b in log[1:]], float(x.grad)) == ([(2, 6), (1, 3)], 0.75)


def test_numbers_in_a_list_get_the_default_dtype():
    def sizes(x):
        found = []
        while x > 1:
            x = x / 2
            found.append(x.item())
        return paddle.to_tensor(found)

    assert in_both_modes(sizes, 4.0)[0].dtype == np.float32


def test_arrays_and_numbers_are_replaced_and_removed_in_the_middle(backend):
    def edited(x, i):
        records = []
        while x.sum() > 1:
            x = x / 2
            records.append((len(records), x + 1))
        records[i] = 0.5, records.pop(i - 1)[1] * 3
        return records

    x = np.array([9.0, 4.0])
    np.testing.assert_equal(compiled(edited, backend)(x, np.int64(2)), edited(x, 2))

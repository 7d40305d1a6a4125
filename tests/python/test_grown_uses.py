"""What else a program may do with containers and text that only a run knows."""

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, assert_same, compiled, function, observe

A = "a = [v for v in np.tile(x, 2) * np.arange(8) if v > -9]\n"
PROGRAMS = {
    "merge_sort": "def sort(a):\n    if len(a) < 2:\n        return a\n"
    "    left, right, out, i, j = sort(a[: len(a) // 2]), sort(a[len(a) // 2 :]), [], 0, 0\n"
    "    while i < len(left) and j < len(right):\n        if left[i] < right[j]:\n"
    "            out.append(left[i])\n            i += 1\n        else:\n            out.append(right[j])\n"
    "            j += 1\n    return out + left[i:] + right[j:]\nreturn sort(list(x))",
    "spread": A + "def g(u, v, w=9.0):\n    return u - v * w\nprint('a', *a, sep=';')\n"
    "return max(*a), sum(g(*a[i : i + 2 + i % 2]) for i in range(k))",
    "set_pop": "todo, out = {int(k)}, []\nwhile todo:\n    i = todo.pop()\n    out.append(i)\n"
    "    if i < 40:\n        todo.add(i * 2)\n        todo.add(i * 3 + 1)\n"
    "        todo.discard(i + 2)\nreturn out",
    "two_names": "p = q = [0.0]\nfor v in x[: k + 1]:\n    if v > -1:\n        p = q = [v]\n"
    "p[0] += 1\nreturn q[0]",
    "stored": "a = []\nfor i in range(4):\n    last = {'v': x[0]} if x[i % 4] > 0 else {'v': 1.0}\n"
    "    other = {'v': x[1]}\n    last = last if x[1] > -2 else other\n    if x[0] > -5:\n"
    "        a.append(last)\nlast['v'] += 100\nreturn a[-1]['v']",
    "is": "best, a = {'v': -9.0}, []\nfor i in range(k + 1):\n    a.append({'v': x[i]})\n"
    "    if x[i] > best['v']:\n        best = a[-1]\nreturn [row is best for row in a]",
    "local_class": "class P:\n    v = 0.0\na = []\nfor _ in range(k):\n    a.append(P())\n"
    "a[0].v = 1.0\nreturn a[-1].v",
    "status": "status = 'ok'\nfor i in range(k + 1):\n    if x[i] < -1:\n"
    "        status = f'é {x[i]:.2f} at {i}'\nif status != 'ok':\n    print(status)\nreturn status",
    "report": "s = ''\nwhile k > 0:\n    s += f'{x[k]} '\n    k -= 1\nreturn s, s.startswith('-1')",
    "log": "log = ['start']\nfor i in range(k + 1):\n    if x[i] < -1:\n        log.append(f'{i}: {x[i]}')\n"
    "print('\\n'.join(log))\nreturn log, log[-1]",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_as_in_python(name):
    agree(PROGRAMS[name])


def test_text_in_native_code():
    agree(PROGRAMS["status"], "native")


@pytest.mark.parametrize(
    "body",
    [
        "a = [{'v': v} for v in x]\nreturn a[0] if x[0] > 0 else a[1], a",
        "best, a = {'v': -9.0, 'i': 0}, []\nfor i in range(k + 1):\n    row = {'v': x[i], 'i': i}\n"
        "    a.append(row)\n    if x[i] > best['v']:\n        best = row\nreturn best, a",
        "a = []\nfor i in range(k + 1):\n    a.append([x[0], 1.0])\nreturn a[k], a",
    ],
)
def test_results_that_are_one_object_stay_one(body):
    for args in INPUTS:
        (ours, our_items), (theirs, their_items) = compiled(body)(*args), function(body)(*args)
        assert [item is ours for item in our_items] == [item is theirs for item in their_items]


def record(history, x):
    for v in x:
        if not history or v > history[-1]:
            history.append(v)
    return len(history)


def test_the_callers_list_is_read_as_it_grows():
    ours, theirs, f = [], [], sg.to_static(record, backend="interpreter")
    for x in np.random.default_rng(0).normal(size=(3, 5)) + np.arange(3)[:, None]:
        assert (f(ours, x), ours) == (record(theirs, x), theirs)


def refill(out, x):
    for v in x:
        out.append(v)
    print(out)


def restart(out, x):
    out.clear()
    for v in x:
        out.append(v)


@pytest.mark.parametrize("f", [refill, restart])
def test_the_items_that_the_callers_list_came_with_count(f):
    args = [9.0], INPUTS[0][0]
    assert_same(observe(sg.to_static(f, backend="interpreter"), args), observe(f, args))


def keyed(n):
    return {n + 1: 1.0}


def test_a_key_that_was_computed_from_an_input_is_returned():
    f = sg.to_static(keyed, backend="interpreter")
    assert [f(np.int64(n)) for n in (1, 2)] == [{2: 1.0}, {3: 1.0}]


def chosen(given, x):
    return given if x[0] > 0 else {"v": x[1]}


def test_the_callers_object_is_returned_as_itself():
    given, f = {"v": 1.0}, sg.to_static(chosen, backend="interpreter")
    assert f(given, np.ones(2)) is given
    assert f(given, -np.ones(2)) == {"v": -1.0}


def positives(x):
    return [v * v for v in x if v > 0]


def rows(x, n):
    made = []
    for i in range(n):
        made.append((x * i, np.sin(x[0])))
    return made


def through_transforms(x, n):
    items = positives(x)
    slopes = sg.grad(lambda a: sum(np.sin(v) for v in a))(items)
    _, pushed = sg.jvp(positives, (x,), (np.ones(4),))
    _, pull = sg.vjp(positives, x)
    mapped = sg.vmap(lambda y: rows(y, n))(x.reshape(2, 2))
    sums = sg.vmap(lambda a: sum(a))([v for v, _ in rows(x, n)])
    return slopes, pushed, pull(items)[0], mapped, sums


def test_a_grown_list_passes_through_derivatives_and_vmap():
    x, n = INPUTS[0][0], np.int64(3)
    slopes, pushed, pulled, mapped, sums = sg.to_static(through_transforms, backend="interpreter")(x, n)
    assert slopes == pytest.approx(list(np.cos(positives(x))))
    assert pushed == pytest.approx(list(2 * x[x > 0]))
    assert pulled == pytest.approx(2 * x**3 * (x > 0))
    for i, (scaled, sines) in enumerate(mapped):
        assert scaled == pytest.approx(x.reshape(2, 2) * i)
        assert sines == pytest.approx(np.sin(x[::2]))
    assert len(mapped) == 3
    assert sums == pytest.approx(3 * x)

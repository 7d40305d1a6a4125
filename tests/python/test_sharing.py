"""Arrays that may be one, views that a loop keeps making, and containers that hold themselves."""

import copy

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, compiled, function

EITHER = "import copy\ny = x if k > 1 else x * 2\n"
HALVING = "z = np.concatenate([x, x * x]) * 1\n"
BODIES = [
    f"{EITHER}a, b = copy.deepcopy([x, y])\na[0] = 7\nreturn a, b, a is b, y is x, y is not x",
    "import copy\nbest = x\nfor i in range(3):\n    x = x - 1\n    if x[2] > -2:\n        best = x\n"
    "state = copy.deepcopy({'x': x, 'best': best})\nstate['x'] += 1\nreturn state, best is x",
    "u, v, n = x, x * 2, 0\nfor _ in range(k + 1):\n    u, v = v, u\n    n += u is x\nreturn n",
    "t, n = 0.0, 0\nwhile n < k:\n    n += 1\n    parts = np.array_split(x, n + 1)\n    parts.pop()\n"
    "    t += np.concatenate(parts).sum()\nreturn t",
    "import copy\na, b = copy.deepcopy([x, x[:]])\nreturn a + b",
    "import copy\na = [x]\nd = {'a': a}\na.append((d, a))\nd['d'] = d\nb = copy.deepcopy(a)\n"
    "b[1][0]['d']['a'][0][0] = 5\nreturn b[0], b[1][1] is b",
]
SMOOTH = [
    f"{HALVING}y = z\nwhile len(y) > k:\n    y = y.reshape(2, -1)[1]\n    y[0] *= y[-1]\nreturn z @ z",
    f"{HALVING}y = z\nwhile len(y) > k:\n    y = y.reshape(-1, 2)[::-1, 1]\n    y[0] *= z[7]\nreturn z @ z",
    f"{HALVING}y = z.reshape(2, 4).T\nwhile y.size > k + 1:\n    y = y[:, 1].reshape(2, -1).T\n"
    "    y[0] *= y[-1, 1]\nreturn z @ z",
    f"{HALVING}n = 0\nwhile n < k + 1:\n    n += 1\n"
    "    for part in np.array_split(z.reshape(2, 4), n, axis=1):\n        part *= 1 + part.sum() / 50\n"
    "return z @ z",
    "t, i = 0.0, 0\nwhile i <= k:\n    parts = np.split(x, np.flatnonzero(x > x[i]))\n    i += 1\n"
    "    t += len(parts) * parts[-1].sum() + sum(p.sum() ** 2 for p in parts[::-2])\nreturn t",
    "t, i = 0.0, 0\nwhile i <= k:\n    rows = np.array([x[j : j + 2] for j in range(3) if x[j] < x[i]])\n"
    "    t += rows.ndim * (rows**2).sum()\n    i += 1\nreturn t",
]


@pytest.mark.parametrize("body", BODIES + SMOOTH)
def test_agrees_with_python(body):
    agree(body)


@pytest.mark.parametrize("body", [SMOOTH[1], SMOOTH[3]])
def test_in_native_code(body):
    agree(body, "native")


@pytest.mark.parametrize("body", SMOOTH)
def test_gradient(body):
    f, (x, k) = function(body), INPUTS[0]
    expected = [(f(x + step, k) - f(x - step, k)) / 2e-6 for step in np.eye(4) * 1e-6]
    found = sg.to_static(lambda x, k: sg.grad(f)(x, k), backend="interpreter")(x, k)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "body",
    [
        "y = x[:] if k > 1 else x\nreturn y is x",
        "y, n = x * 2, 0\nwhile n < k:\n    n += 1 + (y is x)\n    y = x if n > 2 else x[:]\nreturn n",
    ],
)
def test_a_whole_view_is_not_taken_for_its_base(body):
    with pytest.raises(sg.CompileError, match="`is` between"):
        compiled(body)(*INPUTS[1])


def test_whether_two_inputs_are_one_is_guarded():
    f = sg.to_static(lambda a, b: (a if a[0] > 0 else b) is b, backend="interpreter")
    x = np.ones(2)
    assert [f(x, x + 1), f(x, x), f(-x, x), f(x, x[:])] == [False, True, True, False]


class Node:
    def __init__(self, parent, value):
        self.parent, self.value, self.children = parent, value, []


def test_cycles_come_in_and_go_out():
    def f(ring):
        root = Node(None, ring[1][0] * 2)
        root.children.append((Node(root, 1.0), root.children))
        return root.children[0], copy.deepcopy(ring)

    ring = [np.ones(2)]
    ring.append(ring)
    pair, twin = sg.to_static(f, backend="interpreter")(ring)
    assert pair[0].parent.children is pair[1]
    assert pair[1][0] is pair
    assert pair[0].parent.value.tolist() == [2, 2]
    assert twin[1] is twin is not ring
    assert twin[0] is not ring[0]

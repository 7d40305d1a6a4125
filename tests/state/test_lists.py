"""Lists whose length, order or items depend on data."""

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, compiled

GROWN = "a = []\nfor v in x:\n    if v > -2.7:\n        a.append(v)\n"
ROWS = "a = [x * 1]\nfor v in x:\n    if v > -2.7:\n        a.append(x * v)\n"

CHANGES = [
    GROWN + "return a[::-1], a[1:], a[:k], a[-2::-2], a[7:], a.copy(), list(a), a + [x[0]], [1] + a + a",
    GROWN + "b = a[:]\nb.append(x[1])\na.reverse()\na[k - 2] = 7\nreturn a, b",
    GROWN + "return a.pop(), a.pop(0), a[0], a[::-1], np.array(a), len(a), a",
    GROWN + "del a[-2:]\ndel a[:1]\ndel a[9:]\ndel a[2:1]\na.extend(x)\ndel a[1:3]\ndel a[-99:-4]\nreturn a",
    GROWN + "del a[0]\na.extend(a)\na.extend(x[x > 0])\nb = a[:]\nb.clear()\nreturn a, b",
    GROWN + "return a == [], a != [], [] == a[3:], a == [-0.75, -2.5, -1.0], a.index(x[2]), a.count(-1.0)",
    GROWN + "b = sorted(a)\na.sort(reverse=True)\nreturn a, b",
    ROWS + "a.pop(0)\nlast = a.pop()\nreturn np.stack(a[::-1]) + last, np.stack(a[:k]), a[-1] * 1",
    ROWS + "return np.stack([x] + a)",
    ROWS + "a.pop(0)\na.reverse()\nreturn a",
    "q, seen = [0], []\nwhile q:\n    u = q.pop(0)\n    seen.append(u)\n"
    "    if u < 2 * k:\n        q.append(u + 2)\n        q.append(u + 3)\nreturn seen, q",
    "s, t = [(0, x[0])], 0.0\nwhile s:\n    d, v = s.pop()\n    t += d * v\n"
    "    if d < k:\n        s.append((d + 1, v / 2))\n        s.append((d + 1, v + 1))\nreturn t",
    "s = [1, 2, 3, 4]\nwhile s[-1] > k:\n    s.pop()\nreturn s",
    "a = x[x > 0].tolist()\na.append(1)\nreturn a, np.flatnonzero(x < 0).tolist(), (x[x < 0] < -1).tolist()",
    "a = [0] * k\na[0] = x[0]\nreturn a",
    "f = [1] * 20_000\nfor i in range(2, 20_000):\n    f[i] = (f[i - 1] + f[i - 2]) % 1000\nreturn f[-k]",
]
BIRTHS = [
    "t = [[0] * 10 for _ in range(3)]\nfor i in range(1, 3):\n    for c in range(10):\n"
    "        t[i][c] = t[i - 1][c]\n        if k <= c:\n            t[i][c] = t[i - 1][c - k] + i\nreturn t",
    "a = [1.0, 2.0]\nb = a + a\nc = a[1:]\n_, *d = a\nwhile len(b) < 4 + k:\n"
    "    b.append(0.5)\n    c.append(1.5)\n    d.append(2.5)\nreturn a, b, c, d",
    "a = [0, 0] + [1]\nb = a[:]\nif k > 2:\n    a[0] = b[1] = 5\nreturn a, b, x[:] * [2], [1, 2, 3, 4] + x",
]
ORDERS = [
    "return sorted(x), sorted((k, 2, 0.5), reverse=True), sorted(range(4), key=lambda i: x[i])",
    "return [sorted(range(4), key=lambda i: x[i] > 0, reverse=r) for r in (False, True)]",
    "a = [(v > 0, -v) for v in x]\nif k > 2:\n    a.sort()\nreturn a, min(a), max(a), max((k, 1), (3, 0))",
    "a = list(x)\nreturn a.index(max(a)), [1, 3, 3].index(k), (1, 3, 3).count(k), [1, 2].index(2)",
    "return min((v * v, i) for i, v in enumerate(x))",
]


@pytest.mark.parametrize("body", CHANGES + BIRTHS + ORDERS)
def test_agrees_with_python(body):
    agree(body)


@pytest.mark.parametrize("body", [CHANGES[2], CHANGES[6], CHANGES[9], CHANGES[10]])
def test_agrees_natively(body):
    agree(body, "native")


@pytest.mark.parametrize("use", ["a[3:].pop()", "a[3:].pop(0)", "a.index(2.0)", "a[3] = 1.0"])
def test_raises_as_python_does(use):
    agree(GROWN + use, raises=True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (GROWN.replace("(v)", "(np.sin)"), "holding items of unlike kinds"),
        (ROWS + "b = a[:]\nreturn a, b", "returning one of its arrays or objects twice"),
    ],
)
def test_refusal_names_what_is_at_fault(body, message):
    with pytest.raises(sg.CompileError, match=message):
        compiled("x = np.tile(x, 5)\n" + body)(*INPUTS[0])


def window(x):
    last, total = [], 0.0
    for v in x:
        if v > 0:
            last.append(v * v)
        if len(last) > 2:
            total += last.pop(0) * last.pop()
            last[0] = last[0] * v
    return total + np.sum(np.array(last[::-1]) * np.arange(len(last)))


def test_gradient_passes_through_a_queue():
    x = np.array([0.5, -1.0, 1.5, 2.0, 0.7, 1.1, 0.3])
    expected = [(window(x + step) - window(x - step)) / 2e-6 for step in np.eye(7) * 1e-6]
    actual = sg.to_static(sg.grad(window), backend="interpreter")(x)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-8)

"""Recursion that data decides, or that is too large to unfold."""

import sys

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, compiled, function
from ssagraph.trace.functions import invocation

QUADRATURE = """
def refine(g, a, b, depth=30):
    mid = (a + b) / 2
    coarse, fine = (b - a) * g(mid), (b - a) * (g((a + mid) / 2) + g((mid + b) / 2)) / 2
    if depth == 0 or abs(coarse - fine) < 1e-2:
        return fine
    return refine(g, a, mid, depth - 1) + refine(g, mid, b, depth=depth - 1)
"""
# Each returns a float that is a smooth function of `x`.
SMOOTH = {
    "quadrature": f"{QUADRATURE}\nreturn refine(lambda t: np.exp(x[0] * t) * np.cos(x[1] * t), 0.0, 2.0)",
    "legendre": """
def p(n, t):
    if n < 2:
        return t if n else 1
    return ((2 * n - 1) * t * p(n - 1, t) - (n - 1) * p(n - 2, t)) / n
return p(k + 2, x[0]) * x[1]""",
    "de Casteljau": """
def point(c, t):
    return c[0] if len(c) == 1 else point((1 - t) * c[:-1] + t * c[1:], t)
return point(np.tile(x, 2)[: k + 3], x[3])""",
    "halves": """
def total(y):
    if len(y) == 1:
        return np.sin(y[0])
    return total(y[: len(y) // 2]) * total(y[len(y) // 2 :]) + 1
return total(np.tile(x, 3)[k:])""",
    "fft": """
def fft(y):
    n = len(y)
    if n == 1:
        return y
    even, odd = fft(y[::2]), fft(y[1::2]) * np.exp(-2j * np.pi * np.arange(n // 2) / n)
    return np.concatenate([even + odd, even - odd])
return np.abs(fft(np.append(x, x**2)[: 2**k] + 0j)).sum()""",
    "quicksort": """
def sort(y):
    if len(y) < 2:
        return
    p = 0
    for i in range(len(y) - 1):
        if y[i] < y[-1]:
            y[i], y[p] = y[p], y[i]
            p += 1
    y[p], y[-1] = y[-1], y[p]
    sort(y[:p])
    sort(y[p + 1 :])
y = np.append(x, np.sin(x))
sort(y)
return y**2 @ np.arange(8)""",
    "tree": """
parents = np.array([-1, 0, 0, 1, 1, 2, 4])
def walk(node):
    total, count = x[node % 4], 1
    for child in np.nonzero(parents == node)[0]:
        below, more = walk(child)
        total, count = total * np.cos(below), count + more
    return total, count
total, count = walk(k - 1)
return total * count""",
    "written copy": """
def cycle(u, n):
    u *= np.cos(u)
    if n > 0:
        coarse = u[1:] + u[:-1]
        cycle(coarse, n - 1)
        u[1:] += coarse
u = x.copy()
cycle(u, k)
return u @ x""",
}
OTHERS = {
    "mutual": """
def even(n):
    return True if n == 0 else odd(n - 1)
def odd(n):
    return False if n == 0 else even(n - 1)
return even(k), odd(k + 20)""",
    "one in another": """
def outer(n):
    def inner(m):
        return outer(n - 1) if m == 0 else inner(m - 1) + x[m]
    return inner(n) * 2 if n > 0 else x[0]
return outer(k)""",
    "ackermann": """
def a(m, n):
    return n + 1 if m == 0 else a(m - 1, 1) if n == 0 else a(m - 1, a(m, n - 1))
return a(2, int(k))""",
    "merge sort": """
def sort(y):
    if len(y) < 2:
        return y
    a, b = sort(y[: len(y) // 2]), sort(y[len(y) // 2 :])
    out, i, j = np.empty(len(y)), 0, 0
    while i + j < len(y):
        if j == len(b) or (i < len(a) and a[i] <= b[j]):
            out[i + j], i = a[i], i + 1
        else:
            out[i + j], j = b[j], j + 1
    return out
return sort(x[k - 1 :])""",
    "flood fill": """
def fill(i):
    if i < 0 or i >= len(x) or x[i] > 0:
        return 0
    x[i] = 9
    return 1 + fill(i - 1) + fill(i + 1)
return fill(k)""",
    "places": """
calls, leaves = 0, []
def split(a, b):
    nonlocal calls
    calls += 1
    if b - a < 0.3:
        leaves.append(a)
    else:
        split(a, (a + b) / 2)
        split((a + b) / 2, b)
split(x[1], x[3])
return calls, leaves""",
    "returns a list": """
def points(a, b):
    return [a] if b - a < 0.3 else points(a, (a + b) / 2) + points((a + b) / 2, b)
return points(x[1], x[3])""",
    "first call differs": """
def digits(n, out=None):
    out = [] if out is None else out
    if n > 0:
        digits(n // 2, out)
        out.append(n % 2)
    return out
return digits(int(k) + 9)""",
    "strings and prints": """
def hanoi(n, a, b, c):
    if n:
        hanoi(n - 1, a, c, b)
        print(a, b)
        hanoi(n - 1, c, b, a)
hanoi(k, "A", "B", "C")""",
    "none or a number": """
def find(lo, hi):
    if lo >= hi:
        return None
    mid = (lo + hi) // 2
    return mid if x[mid] > 1 else find(lo, mid) or find(mid + 1, hi)
return find(k - 1, 4)""",
    "a name for an array that a deeper call writes": """
y = x.copy()
def bump(n):
    z = x if n % 2 else y
    x[0] += 1
    if n > 0:
        bump(n - 1)
    y[1] += z[0]
bump(k)
return y""",
    "returns its argument": """
def double(y):
    if len(y) > 0:
        y[0] *= 2
        double(y[1:])
    return y
double(x[k:])[0] += 1""",
    "integral of an integral": f"""{QUADRATURE}
return refine(lambda s: refine(lambda t: np.sin(s * t * x[1]), 0.0, s), 0.0, 1.0)""",
    "one array for two arguments": """
def g(a, b, n):
    a[0] += 1
    c = a * 2
    return g(c, c, n - 1) if n else b[0]
return g(x, x + 1, k)""",
    "returns a view": """
def tail(y, n):
    return tail(y[1:], n - 1) if n else y
tail(x, k)[0] = 1""",
    "constants": """
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
def power(n):
    return 1 if n == 0 else x[0] * power(n - 1) + 1
return fib(16), power(500)""",
    "needed as a constant": """
def count(n):
    return 1 if n == 0 else count(n - 1) + count(n - 1) - 1
return x.reshape(2, 2).sum(axis=count(7))""",
}


@pytest.fixture(autouse=True)
def little_is_unfolded(monkeypatch):
    monkeypatch.setattr(invocation, "_SMALL", 100)
    monkeypatch.setattr(invocation, "_SMALL_ON_DATA", 10)


@pytest.mark.parametrize("name", [*SMOOTH, *OTHERS])
def test_values(name):
    agree((SMOOTH | OTHERS)[name])


def interpreted(f):
    return sg.to_static(f, backend="interpreter")


def differences(f, x, k):
    return np.array([(f(x + step, k) - f(x - step, k)) / 2e-6 for step in 1e-6 * np.eye(len(x))])


@pytest.mark.parametrize("name", SMOOTH)
def test_gradients(name):
    f = function(SMOOTH[name])
    gradient = interpreted(sg.grad(f))
    for args in INPUTS:
        np.testing.assert_allclose(gradient(*args), differences(f, *args), rtol=1e-5, atol=1e-7)


def test_native_code():
    f = function(SMOOTH["quadrature"])
    np.testing.assert_allclose(
        sg.to_static(sg.grad(f), backend="native")(*INPUTS[0]), differences(f, *INPUTS[0]), 1e-6
    )


def test_second_derivatives_and_vmap():
    f, (x, k) = function(SMOOTH["halves"]), INPUTS[1]
    expected = differences(interpreted(sg.grad(f)), x, k)
    np.testing.assert_allclose(interpreted(sg.hessian(f))(x, k), expected, rtol=1e-5)
    mapped = interpreted(sg.vmap(f))(*map(np.array, zip(*INPUTS)))
    np.testing.assert_allclose(mapped, [f(*args) for args in INPUTS])


def test_small_recursion_on_constants_is_unfolded():
    body = "def power(n):\n    return x * power(n - 1) if n else 1\nreturn power(5)"
    assert "while" not in str(compiled(body).program(*INPUTS[0]))


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_runaway_recursion_raises(backend):
    agree("def down(n):\n    return 0 if n == 0 else down(n - 2) + 1\nreturn down(k)", backend, raises=True)


def test_recursion_that_never_returns_raises():
    agree("return f(x, k)", raises=True)


def test_the_limit_is_that_of_each_call():
    static, limit = compiled("return f(x, k - 1) + 1 if k else 0"), sys.getrecursionlimit()
    assert static(0.0, np.int64(limit - 100)) == limit - 100
    with pytest.raises(RecursionError):
        static(0.0, np.int64(limit + 100))
    sys.setrecursionlimit(2 * limit)
    try:
        assert static(0.0, np.int64(limit + 100)) == limit + 100
    finally:
        sys.setrecursionlimit(limit)


def test_the_caller_sees_the_writes_before_an_error():
    agree("def clear(i):\n    x[i] = 0\n    if i < 9:\n        clear(i + 1)\nclear(k)", raises=True)


def test_results_of_two_ranks():
    agree("def g(n):\n    return g(n - 1) + x if n else 0\nreturn g(k)")


def test_a_generator_that_recurses_on_data_is_refused():
    body = """
def parts(s, depth):
    if depth == 0 or s < 0.1:
        yield s
    else:
        yield from parts(s / 2, depth - 1)
        yield from parts(s / 3, depth - 1)
return sum(parts(x[0], 30))"""
    with pytest.raises(sg.CompileError, match="generator whose recursion"):
        compiled(body)(np.array([1e9]), 0)

"""Steps that take no time in Python, because they only make a view or drop an item, copy nothing here."""

import collections
import heapq

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ops.control import if_
from ssagraph.runtime.interpreter import Interpreter
from ssagraph.runtime.pipeline import Target, make_plan


def _larger(a, b, i):
    if a[i] > b[i]:
        return a
    return b


def _head(w):
    return w[0], w[1:]


def stack_pop(x, y):
    s = []
    for v in x:
        s.append(v * 2)
    t = 0.0
    while s:
        t += s.pop() ** 2
    return t


def del_last(x, y):
    s = []
    for v in x:
        s.append(v)
    t = 0.0
    while len(s) > 1:
        t += s[-1] * s[0]
        del s[-1]
    return t


def pop_second_last(x, y):
    s = []
    for v in x:
        s.append(v)
    t = 0.0
    while len(s) > 2:
        t = 0.5 * t + s.pop(-2) ** 2
    return t


def both_ends(x, y):
    q = collections.deque()
    t = 0.0
    for v in x:
        q.append(v)
    while len(q) > 1:
        t += q.pop() * q.popleft()
    return t


def heap_tuples(x, y):
    h = []
    for i, v in enumerate(x):
        heapq.heappush(h, (v, i))
    t = 0.0
    while h:
        v, i = heapq.heappop(h)
        t = 0.5 * t + v * y[i]
    return t


def heap_of_an_array(x, y):
    h, rest = x.tolist(), list(y)
    heapq.heapify(h)
    t = 0.0
    while h:
        t = 0.5 * t + heapq.heappop(h) * rest[-1]
        del rest[-1:]
    return t


def stack_of_arrays(x, y):
    s = []
    for i in range(len(x) - 2):
        s.append(x[i : i + 2] * 2)
    t = 0.0
    while s:
        t += s.pop().prod()
    return t


def peek_pop_parts(x, y):
    s = []
    for i in range(len(x) - 2):
        s.append(x[i : i + 2] * 2)
    t = 0.0
    while s:
        top = s[-1]
        s.pop()
        t += top[0] * top[1]
    return t


def tail(x, y):
    t = 0.0
    while len(x):
        t += x[0] ** 2
        x = x[1:]
    return t


def chunks(x, y):
    t = 0.0
    while len(x) >= 4:
        k = 1 + int(x[0] > 0.5)
        t += (x[:4] ** 2).sum()
        x = x[k:]
    return t


def merge(x, y):
    t = 0.0
    while len(x) and len(y):
        if x[0] < y[0]:
            t = 0.5 * t + x[0]
            x = x[1:]
        else:
            t = 0.5 * t + y[0]
            y = y[1:]
    return t + x.sum() + y.sum()


def corner(x, y):
    a = np.outer(x[:60], y[:60])
    t = 0.0
    while len(a):
        t += a[0, 0] ** 2
        a = a[1:, 1:]
    return t


def reverse(x, y):
    t = 0.0
    while len(x):
        t = 0.5 * t + x[0] ** 2
        x = x[1:][::-1]
    return t


def tail_written(x, y):
    z = x * 1.0
    w = z
    while len(w) > 1:
        w[1] += 0.5 * np.sin(w[0])
        w = w[1:]
    return z.sum()


def tail_base_written(x, y):
    z = x * 1.0
    w = z
    t = 0.0
    for i in range(len(x) - 1):
        z[i + 1] += w[0] * 0.5
        w = w[1:]
        t += w[0] ** 2
    return t


def tail_add_at(x, y):
    z = x * 1.0
    w = z
    while len(w) > 3:
        np.add.at(w, np.array([1, 1, 2]), 0.1 * np.sin(w[0]))
        w = w[1:]
    return z.sum()


def tail_rare_sum(x, y):
    t = 0.0
    while len(x):
        if len(x) % 200 == 0:
            t += (x * x).sum()
        x = x[1:]
    return t


def tail_raises(x, y):
    t = 0.0
    while len(x):
        if x[0] > 7:
            raise ValueError("no")
        else:
            x = x[1:]
        if len(x):
            t += x[0] ** 2
    return t


def tail_returns(x, y):
    def drop(w):
        while len(w):
            if w[0] > 0.999:
                return w
            w = w[1:]
        return y

    return (drop(x) ** 2).sum()


def zigzag(x, y):
    t = 0.0
    while len(x):
        t = 0.5 * t + x[0] ** 2
        x, y = y, x[1:]
    return t


def parser(x, y):
    t = 0.0
    while len(x) > 3:
        v, x = _head(x)
        while len(x) > 3 and x[0] > v:
            t += x[0] * v
            x = x[1:]
    return t


def row_carried(x, y):
    rows = np.outer(x[:8], y)
    cur = rows[0]
    t = 0.0
    for i in range(len(x)):
        prev = cur
        cur = rows[i % 8]
        t += prev[i] * cur[i]
    return t


def choice_written(x, y):
    a, b = x * 1.0, y * 1.0
    for i in range(1, len(x)):
        src = a if i % 2 else b
        dst = b if i % 2 else a
        dst[i] = np.sin(src[i - 1]) + dst[i]
    return a.sum() + 2 * b.sum()


def choice_written_read(x, y):
    a, b = x * 1.0, y * 1.0
    t = 0.0
    for i in range(1, len(x)):
        if x[i] > 0.5:
            c = a
        else:
            c = b
        c[i] += c[i - 1] * 0.5
        t += c[i] * a[i]
    return t


def choice_of_three(x, y):
    z = x * y
    t = 0.0
    for i in range(len(x)):
        c = (x, y, z)[int(x[i] * 3)]
        t += c[i] ** 2
    return t


def choice_of_views(x, y):
    t = 0.0
    for i in range(len(x) - 2):
        c = x[1:] if x[i] > 0.5 else y[:-1]
        t += c[i] ** 2
    return t


def choice_carried(x, y):
    c = x
    t = 0.0
    for i in range(len(x)):
        t += c[i] ** 2
        if c[i] > 0.7:
            c = y
        elif c[i] < 0.2:
            c = x
    return t


def choice_inner(x, y):
    t = 0.0
    for i in range(len(x) - 3):
        c = x if x[i] > 0.5 else y
        for j in range(3):
            t += c[i + j] ** 2
    return t


def choice_gather(x, y):
    t = 0.0
    for i in range(len(x) - 3):
        c = x if x[i] > 0.5 else y
        t += (c[np.array([0, 2]) + i] ** 2).sum()
    return t


def returns_argument(x, y):
    t = 0.0
    for i in range(len(x)):
        t += _larger(x, y, i)[i] ** 2
    return t


def optional(x, y):
    c = None
    t = 0.0
    for i in range(len(x)):
        if c is not None:
            t += c[i] ** 2
        c = x if x[i] > 0.5 else y
    return t


def swap_sometimes(x, y):
    a, b = x * 1.0, y * 1.0
    for i in range(1, len(x)):
        a[i] = np.sin(b[i - 1]) + a[i]
        if a[i] > 1:
            a, b = b, a
    return a.sum() + 2 * b.sum()


def np_append(x, y):
    a = np.zeros(1)
    for v in x:
        a = np.append(a, 0.5 * a[-1] + v)
    return (a**2).sum()


def vstack(x, y):
    a = np.zeros((1, 2))
    for v in x:
        a = np.vstack([a, 0.5 * a[-1] + v])
    return (a**2).sum()


LISTS = [
    stack_pop,
    del_last,
    pop_second_last,
    both_ends,
    heap_tuples,
    heap_of_an_array,
    stack_of_arrays,
    peek_pop_parts,
]
WINDOWS = [
    tail,
    chunks,
    merge,
    corner,
    reverse,
    tail_written,
    tail_base_written,
    tail_add_at,
    tail_rare_sum,
    tail_raises,
    tail_returns,
    zigzag,
    parser,
    row_carried,
]
CHOICES = [
    choice_written,
    choice_written_read,
    choice_of_three,
    choice_of_views,
    choice_carried,
    choice_inner,
    choice_gather,
    returns_argument,
    optional,
    swap_sometimes,
]
GROWING = [np_append, vstack]

X, Y = (row.copy() for row in np.random.default_rng(0).random((2, 400)))


def with_gradient(function):
    return sg.value_and_grad(function, argnums=(0, 1))


def assert_right(function, value, gradients):
    direction, step = np.cos(np.arange(len(X))), 1e-8
    ahead, behind = (function(X + h * direction, Y + h * direction) for h in (step, -step))
    assert value == pytest.approx(function(X, Y))
    assert sum(gradients) @ direction == pytest.approx((ahead - behind) / (2 * step), rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("function", LISTS + WINDOWS + CHOICES + GROWING)
def test_a_step_and_its_derivative_cost_what_they_touch(function):
    program = with_gradient(function).program(X, Y)
    interpreter = Interpreter(make_plan(program, {}, Target()))
    value, *gradients = interpreter([X.copy(), Y.copy()])
    assert_right(function, value, gradients[-2:])
    # One copy in each step would be 200 times as much as the input, or more.
    assert interpreter.copied_bytes <= 30 * X.nbytes


@pytest.mark.parametrize("function", [stack_of_arrays, tail_written, choice_written_read, vstack])
def test_native_code_agrees(function):
    assert_right(function, *sg.to_static(with_gradient(function), backend="native")(X, Y))


def test_writes_through_a_moving_window_reach_the_caller_before_a_failure():
    def run_off_the_end(w):
        while True:
            w[1] += w[0]
            w = w[1:]

    x = X.copy()
    with pytest.raises(IndexError):
        sg.to_static(run_off_the_end, backend="interpreter")(x)
    np.testing.assert_allclose(x, np.cumsum(X))


def swapped_until_settled(x, y):
    u, v = x * 2, y * 2
    for _ in range(10):
        for i in range(1, len(u)):
            v[i] = 0.5 * u[i - 1]
        if v[-1] < 0.01:
            break
        u, v = v, u
    return u


def chosen_once(x, y):
    c, total = x if x[0] > 0.5 else y, 0.0
    for i in range(len(x)):
        total = 0.5 * total + c[i]
    return total


@pytest.mark.parametrize("function", [swapped_until_settled, chosen_once])
def test_no_branch_enters_an_inner_loop_to_save_a_copy_that_is_cheap(function):
    body = sg.to_static(function).program(X, Y).body
    innermost = [op for op in body.walk() if op.regions and op.kind is not if_][-1]
    assert not any(op.regions for op in innermost.regions[0].walk())

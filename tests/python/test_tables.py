"""Dicts and sets whose keys are data, and the lists that hold them, or other lists, or ragged arrays."""

import collections
import copy

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, assert_same, function

# `a` has a length that data decides, and `n` has ints that do.
A = "a = [v for v in np.tile(x, 3) * np.arange(12) if v > -9]\n"
N = "n = (np.tile(x, 5) * np.arange(20)).astype(int) % 7\n"
DICTS = {
    "steps": "hs = {-1: x}\nfor t in range(20):\n    hs[t] = np.tanh(hs[t - 1] + t)\nreturn hs[19], len(hs)",
    "sums": N + "d = {}\nfor i in n:\n    d[i] = d.get(i, 0.0) + x[i % 4]\nreturn d",
    "tuples": N + "d = {}\nfor i in n:\n    if (i, i > 2) in d:\n        d[i, i > 2] += 1\n"
    "    else:\n        d[i, i > 2] = 1\nreturn sorted(d.items(), key=lambda p: p[1]), list(d)",
    "floats": "d = {1: 0}\nfor v in np.tile(x, 5):\n    d[v * 4] = d.get(v * 4, 0) + 1\nreturn d",
    "removal": N + "d = {}\nfor t, i in enumerate(n):\n    d[t] = i\n    d.pop(t - i, None)\n"
    "return d.popitem(), d, sum(d.values())",
    "parents": N + "p = {k: None}\nfor i in n:\n    p.setdefault(i, i + 1)\nreturn p, p[n[3]] is None",
    "comprehension": N + "d = {i: t for t, i in enumerate(n)}\nreturn d | dict(zip(n, n * 2)), d == d.copy()",
    "names": "d = {}\nfor v in x:\n    if v > 0:\n        d['up'] = v\nreturn d",
    "in_a_loop": N + "d = dict.fromkeys(n, 1.0)\nfor i in d:\n    d[i] *= i\nreturn d, max(d, key=d.get)",
    "vectors": N
    + "f = collections.defaultdict(lambda: np.zeros(4))\nfor i in n:\n    f[i] += x\nreturn dict(f)",
    "cells": N + "c = collections.defaultdict(list)\nfor t, i in enumerate(n):\n    c[i].append(t)\n"
    "return c, sum(x[j % 4] for i in n for j in c.get(i + 1, ()))",
    "graph": N
    + "g = collections.defaultdict(dict)\nfor i, j in zip(n, n[1:]):\n    g[i][j] = x[i % 4]\nreturn g",
    "counter": N + "c = collections.Counter(n)\nc.subtract([k])\n"
    "return c.most_common(2), c[99], c.total(), list(c.elements())",
    "lru": N + "d = collections.OrderedDict()\nfor i in n:\n    d[i] = 0\n    d.move_to_end(i)\n"
    "    if len(d) > 3:\n        d.popitem(last=False)\nreturn d",
}
SETS = {
    "order": N + "s = set()\nfor t, i in enumerate(n):\n    s.add((i * 37, t % 2))\n"
    "    s.discard((t * 37, 1))\nreturn list(s), s, (k, 0) in s",
    "algebra": N + "s, t = set(n[:5]), {i for i in n if i > 2}\ns -= {k}\n"
    "return sorted(s & t), sorted(s | t), s <= t",
}
LISTS = {
    "neighbours": "nb = [[] for _ in range(12)]\nfor i in range(12):\n    for j in range(12):\n"
    "        if x[(i * j) % 4] > -1:\n            nb[i].append(j)\nreturn nb, x[nb[0][:0]]",
    "grid": "g = [[[] for _ in range(3)] for _ in range(2)]\nfor t, v in enumerate(np.tile(x, 5)):\n"
    "    g[int(v * t) % 2][int(v * 7) % 3].append(t)\nreturn g",
    "groups": "out, run = [], []\nfor v in np.tile(x, 3):\n    run.append(v)\n    if v < -1:\n"
    "        out.append(run)\n        run = []\nreturn out, run",
    "queue": "q = [k]\nfor i in q:\n    if i < 9:\n        q.append(i + 2)\nreturn q",
    "matrix": "return np.array([[x[j % 4] * i for j in range(10)] for i in range(10)])",
    "ragged": "a = []\nfor v in x:\n    if v > -2.7:\n        a.append(x[x >= v])\n"
    "return a, np.concatenate(a)",
    "labels": "a = []\nfor v in x:\n    if v > -2.7:\n"
    "        a.append(('up', v) if v > 0 else ('down', None))\nreturn a",
    "changed": "a = []\nfor v in x:\n    if v > -2.7:\n        a.append({'n': 0, 'v': v})\n"
    "        a[0]['n'] += 1\nreturn a",
    "slices": A
    + "a[1:3] = [1.5]\ndel a[::3]\na[::2] = a[::2][::-1]\nreturn a * 2, a < a[1:], a.index(a[2], 1)",
    "sorting": A + "b = [(int(v) % 2, v) for v in a]\nb.sort(reverse=True)\n"
    "return b, sorted(range(20), key=lambda i: x[i % 4])",
    "unpacking": A + "u, w = zip(*[(v, v * 2) for v in a])\np, q = sorted(v for v in a if v < 9)[:2]\n"
    "return np.array(u) + np.array(w), p + q, tuple(a)[1:]",
    "written": "a = []\nfor v in x:\n    if v > -2.7:\n        a.append(x * v)\nfor row in a:\n"
    "    row *= 2\nreturn a",
    "stars": A + "first, *rest = a\nprint(rest)\nreturn [*rest, first]",
    "concatenated": "p = [0]\nfor i in range(int(x[0] * 4) + 5):\n    p = p + [i]\nreturn p",
    "none": "a = []\nfor v in x:\n    if v > 0:\n        a.append(x * v)\nreturn np.array(a)",
    "deque": A + "q = collections.deque(a, maxlen=9)\nq.rotate(k)\nq.extendleft(x)\nq.remove(x[0])\n"
    "return q, q == q.copy()",
    "random": "import random\nrandom.seed(3)\n" + A + "random.shuffle(a)\n"
    "return a, random.sample(a, 2), random.choices(range(4), x * x, k=3), random.betavariate(1, 2)",
}
PROGRAMS = DICTS | SETS | LISTS


@pytest.mark.parametrize("name", PROGRAMS)
def test_as_in_python(name):
    agree(PROGRAMS[name])


@pytest.mark.parametrize("name", ["cells"])
def test_in_native_code(name):
    agree(PROGRAMS[name], "native")


@pytest.mark.parametrize(
    "body",
    [
        N + "return {i: 1 for i in n}[k + 7]",
        N + "d = collections.defaultdict(int, zip(n, n))\nfor i in d:\n    d[i + 1] += 1",
    ],
)
def test_errors(body):
    agree(body, raises=True)


def test_an_order_that_is_not_reproduced_is_refused():
    f = sg.to_static(function(N + "return list(set(n) | set(n * 9))"), backend="interpreter")
    with pytest.raises(sg.CompileError, match="order"):
        f(*INPUTS[0])


@pytest.mark.parametrize(
    "body",
    [
        DICTS["steps"].replace("hs[19], len(hs)", "hs[2].sum()"),
        N + "c = collections.defaultdict(list)\nfor i in n:\n    c[i].append(x[i % 4] * len(c))\n"
        "return sum(np.prod(np.sin(m)) for m in c.values())",
        DICTS["vectors"].replace("dict(f)", "sum(v @ v for v in f.values())"),
    ],
)
def test_gradients(body):
    f, (x, k) = function(body), INPUTS[0]
    x = x + 0.0123
    slopes = [(f(x + h, k) - f(x - h, k)) / 2e-6 for h in 1e-6 * np.eye(4)]
    assert sg.to_static(sg.grad(f), backend="interpreter")(x, k) == pytest.approx(slopes, rel=1e-5, abs=1e-8)


class Particle:
    def __init__(self, x):
        self.x, self.steps = x, 0


def drift(x):
    particles = []
    for v in x:
        last = Particle(x * v)
        if v > 0:
            particles.append(last)
    for _ in range(20):
        for p in particles:
            p.x += np.sin(p.x) / 9
            p.steps += 1
    return sum(p.x @ p.x for p in particles) + last.steps + (last is particles[-1])


class Node:
    def __init__(self, value):
        self.value, self.next = value, None


def ranked(x):
    head = Node(-9.0)
    for v in x:
        node = head
        while node.next is not None and node.next.value < v:
            node = node.next
        new = Node(v)
        new.next, node.next = node.next, new
    return head.next.value + 2 * head.next.next.value


@pytest.mark.parametrize("f", [drift, ranked])
def test_objects_change_where_they_are_held(f):
    x = INPUTS[0][0]
    value, gradient = sg.to_static(sg.value_and_grad(f), backend="interpreter")(x)
    assert value == pytest.approx(f(x))
    assert gradient == pytest.approx([(f(x + h) - f(x - h)) / 2e-6 for h in 1e-6 * np.eye(4)], abs=1e-5)


def walk(keys, weights, graph, counts, seen, recent):
    total = 0.0
    for k in keys:
        for j in graph[int(k) % 3]:
            total += weights.get((k, j), 0.5)
        counts[k] += 1
        if k not in seen:
            seen.add(k)
            recent.append(total)
    return total


def test_containers_from_outside_are_read_and_changed_by_each_call():
    ours = [
        {(1, 2): 2.0},
        collections.defaultdict(list, {0: [1], 1: [2, 3]}),
        collections.defaultdict(int, {np.int64(9): 1}),
    ]
    ours += [{np.int64(7)}, collections.deque([0.0], maxlen=3)]
    theirs, f = copy.deepcopy(ours), sg.to_static(walk, backend="interpreter")
    for keys in (np.array([1, 2, 1]), np.array([3, 4, 7])):
        assert f(keys, *ours) == walk(keys, *theirs)
        assert_same(ours, theirs)
        for weights, graph, *_ in (ours, theirs):
            weights[3, 3] = -1.0
            graph[0].append(4)

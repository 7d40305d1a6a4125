"""Objects, lists and dicts that a loop or a branch on data has made or chosen can be changed afterwards."""

import copy
import textwrap

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import assert_same
from transpile.plain import define

PRELUDE = """
__name__ = "model"

class Tally:
    def __init__(self, total):
        self.total = total

    def __add__(self, other):
        return Tally(self.total + other.total)

    def add(self, amount):
        self.total += amount
"""
BODIES = [
    "t = Tally(0.0)\nfor v in x:\n    t = t + Tally(v)\nt.total *= 2\nreturn t.total",
    "t = first = Tally(0.0)\nfor k in range(n):\n    t = t + Tally(x[k])\n"
    "t.add(1)\nreturn t.total, first.total",
    "t = first = Tally(0.0)\nfor v in x:\n    t.add(v)\n    t = Tally(t.total * 2)\n"
    "return t.total, first.total",
    "best = first = {'v': 0.0}\nfor v in x:\n    if v > best['v']:\n        best = {'v': v}\n"
    "best['v'] += 1\nreturn best, first",
    "t = Tally(0.0)\nwhile t.total < x[0]:\n    t = Tally(t.total + 0.2)\nt.total += 1\nreturn t.total",
    "r = [x[0], 1.0] if x[0] > 0 else [x[1], 2.0]\nr.append(3.0)\nr[0] += 1\nreturn r",
    "p, q = [1.0], [2.0, 3.0]\nr = p if x[0] > 0 else q\nr[0] = x[1]\nreturn p, q, len(r)",
    "p, q = {'v': 1.0}, {'v': 2.0}\nr = p if x[0] > 0 else q\np['v'] = x[1]\nreturn r['v'], q",
    "p = Tally(0.0)\nif x[0] > 0:\n    p.total = 4.0\n    r = p\nelse:\n    r = Tally(1.0)\n"
    "r.add(x[1])\nreturn p.total, r.total",
    "if x[0] > 0:\n    p = q = [1.0]\nelse:\n    p, q = [2.0], [3.0]\nreturn p[0] + q[0]",
    "for v in x:\n    p, q = Tally(v), Tally(-v)\n    r = p if v > 0 else q\n"
    "    r.add(1)\n    a.add(p.total)",
    "t = Tally(0.0)\nwhile t.total < 3:\n    if x[0] > t.total:\n        t = Tally(x[2])\n"
    "    t.add(1)\nreturn t.total",
    "r = a if x[0] > 0 else b\nr.add(x[1])\nreturn r.total, r is a",
    "for v in x:\n    a.add(v)\n    a, b = b, a",
    "for v in x:\n    [a, b][int(v > 0)].total += v",
    "r = None\nfor v in x:\n    if v > 0:\n        r = Tally(v)\n"
    "if r is not None:\n    r.add(1)\n    a.add(r.total)",
]
INPUTS = [(np.array([0.5, -1.5, 2.0, 0.25]), np.int64(3)), (np.array([-0.75, -3.0, -2.5, -1.0]), np.int64(0))]


def function(body):
    return define(f"{PRELUDE}\ndef f(x, n, a, b):\n{textwrap.indent(body, '    ')}\n")


def arguments(f, inputs):
    return *copy.deepcopy(inputs), *map(f.__globals__["Tally"], (1.0, 2.0))


def observe(f, args):
    return f(*args), args[2].total, args[3].total


@pytest.mark.parametrize("body", BODIES)
def test_nothing_is_unrolled(body):
    f = function(body)
    static = sg.to_static(f, backend="interpreter")
    for inputs in INPUTS:
        assert_same(observe(static, arguments(f, inputs)), observe(f, arguments(f, inputs)))
    assert "  unrolled " not in static.explain(*arguments(f, INPUTS[0]))


def test_one_new_list_under_two_names_is_not_taken_for_two():
    f = function("if x[0] > 0:\n    p = q = [1.0]\nelse:\n    p, q = [2.0], [3.0]\np[0] = 5.0\nreturn q[0]")
    try:
        found = sg.to_static(f, backend="interpreter")(*arguments(f, INPUTS[0]))
    except sg.CompileError:
        return
    assert found == 5

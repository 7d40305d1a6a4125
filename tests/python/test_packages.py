"""What packages wrap their numerics in: checks of arguments, tables of coefficients, and compatibility."""

import itertools

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import agree
from ssagraph.trace import tracer
from transpile.plain import define

BODIES = {
    "shape of None": "return np.ndim(None), np.shape(None), np.size(None)",
    "ordered keys": "from collections import OrderedDict\nreturn OrderedDict.fromkeys('ba', k)",
    "truth of None": "return np.any(None), np.all(None), np.any([None, 1])",
    "shape of a string": "return np.ndim('abc'), np.size('abc'), np.shape(['a', 'b'])",
    "array of None": "return np.atleast_1d(None)[0] is None, np.asarray(None).ndim",
    "strings among strings": "return np.isin('a', ['a', 'b']), np.all(np.isin(['c'], ['a', 'b']))",
    "array or option": "return x == 'auto', 'auto' != x, x == None, np.array(k) != None",
    "equal to None": "return np.array_equal(None, x), np.array_equal(None, None)",
    "until nothing changes": """
mask = None
for _ in range(10):
    x, old = x / 2, mask
    mask = abs(x) < 0.3
    if np.array_equal(old, mask):
        break
return x""",
    "pipeline of generators": """
def rises(x):
    for i in range(len(x) - 1):
        if x[i + 1] > x[i]:
            yield x[i + 1] - x[i]
scale, total = 1.0, 0.0
scaled = (rise * scale for rise in rises(np.tile(x, 3)) if rise > 0.3)
squares = (rise**2 for rise in scaled)
for square in squares:
    scale, total = scale + 1, total + square
    if total > 40:
        break
return scale, total""",
    "pipeline taken in steps": """
def doubles():
    for value in x:
        yield 2 * value
source = doubles()
stage = (value + 1 for value in source)
first, second = next(source), next(stage)
return first, second, [value for value in stage]""",
    "iterator used again": """
rows = iter(np.tile(x, 3))
for i, row in enumerate(rows):
    if i == 4:
        break
return next(rows), list(rows), next(rows, None)""",
    "iterator in pairs": "rows = iter(np.tile(x, 3))\nreturn next(rows), list(zip(rows, rows))",
    "iterator used up": "rows = iter(np.tile(x, 2))\nreturn [next(rows, None) for _ in range(10)]",
    "iterator advanced in its loop": "rows = iter(np.tile(x, 3))\nreturn [a * next(rows) for a in rows]",
    "assertions": "np.testing.assert_allclose(x + k - k, x)\nnp.testing.assert_equal(x.shape, (4,))",
    "collection": "import gc\ngc.collect(0)\nreturn x",
    "unique rows of a subclass": """
class Points(np.ndarray): pass
rows = np.unique(np.outer([1, 2, 1], x).view(Points), axis=0)
return rows, type(rows) is Points""",
}
# Each loop is found to need unrolling after its body has changed something.
UNROLLED = """
def horner(c, y, out):
    total = y * 0
    for i in range(len(c) - 1):
        out[i] += 1
        print(i)
        total = total * y + c[i]
        if total > 9:
            break
    return total
out = x.copy()
return [horner((1.0, 2.0, 3.0, 4.0), y, out) for y in (x[0], x[1], x[2] + k, x[3])], out
"""


@pytest.fixture
def attempts(monkeypatch):
    made, make = [], tracer.Trace
    monkeypatch.setattr(tracer, "Trace", lambda *args: made.append(make(*args)) or made[-1])
    return made


@pytest.mark.parametrize("name", BODIES)
def test_agrees_with_python(name):
    agree(BODIES[name])


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_failed_assertion_raises(backend):
    agree("x[0] -= 1\nnp.testing.assert_array_less(x, 0)\nx[1] = 0", backend, raises=True)


def test_a_gradient_passes_an_assertion():
    def energy(x):
        np.testing.assert_allclose(x, x.T)
        return np.sum(x**2)

    np.testing.assert_allclose(sg.grad(energy)(np.eye(2)), 2 * np.eye(2))


def test_super_may_be_imported_from_builtins():
    f = define(
        "from builtins import super\n__name__ = 'shapes'\n"
        "class A:\n    def twice(self, x): return 2 * x\n"
        "class B(A):\n    def twice(self, x): return super().twice(x) + 1\n"
        "def f(x): return B().twice(x)\n"
    )
    assert sg.to_static(f, backend="interpreter")(1.0) == 3


def test_loops_are_unrolled_without_another_attempt(attempts):
    agree(UNROLLED)
    assert len(attempts) == 1


def test_a_finished_loop_is_not_unrolled_for_a_branch_on_its_elements(attempts):
    agree("for i in range(50):\n    x[i % 4] *= 0.9\nfit = [0, 0] if x.min() > 5 else x[:2]\nreturn fit[0]")
    assert not any(trace.hints.unrolled for trace in attempts)


def test_a_loop_over_the_rest_of_an_array_stays_a_loop():
    agree(
        "rows = iter(np.tile(x, 3000))\nlevel = next(rows)\n"
        "for row in rows:\n    level = 0.9 * level + row\nreturn level"
    )


def test_a_large_helper_is_shared_by_the_loops_that_call_it(attempts):
    steps = "".join(f"    y = y * 0.5 + x[{n % 4}]\n" for n in range(400))
    loop = "for _ in range(k):\n    y = smooth(x, y)\n"
    agree(f"def smooth(x, y):\n{steps}    return y\ny = x[0]\n{loop * 8}return y")
    assert attempts[-1].has_outlined


def test_a_grown_list_is_not_made_to_grow_again_for_each_unrolled_loop(attempts):
    start = (
        "t, kept, c = 0.0, [], (1.0, 2.0, 3.0, 4.0)\n"
        "for part in [x * n for n in tuple(range(20))]:\n    t += np.sin(part).sum()\n"
        "for v in x:\n    if v > 0:\n        kept.append(v)\n"
    )
    agree(start + "for i in range(3):\n    t = t * x[i] + c[i]\n" * 6 + "return t, kept")
    assert len(attempts) <= 5


def pascal(x):
    table = [[None] * 9 for _ in range(9)]
    for n in range(9):
        m, left = 0, n + 1.0
        while left > 0:
            table[m][n] = x if m in (0, n) else table[m - 1][n - 1] + x * table[m][n - 1]
            m, left = m + 1, left - 1
    return table[4][8]


def test_a_while_loop_fills_a_table_of_nones():
    compiled = sg.to_static(pascal, backend="interpreter")
    assert compiled(1.5) == pytest.approx(pascal(1.5))
    assert "while" not in str(compiled.program(1.5))


HALVED = np.vectorize(lambda a: a / 2)


def test_a_refusal_beside_a_vectorized_function_stays_a_refusal():
    def asks(x):
        return HALVED(x) + float(input())

    with pytest.raises(sg.CompileError, match="input"):
        sg.to_static(asks, backend="interpreter")(np.ones(2))


class Ply:
    numbers = itertools.count()

    def __init__(self, thickness):
        self.number, self.thickness = next(self.numbers), thickness


def weighted_by_number(x):
    total = 0.0
    for thickness in x:
        if thickness > 0:
            ply = Ply(thickness)
            total += ply.number * ply.thickness
    return total


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_class_numbers_its_instances(backend, monkeypatch):
    monkeypatch.setattr(Ply, "numbers", itertools.count(3, 2))
    x, compiled = np.array([1.0, -1.0, 10.0]), sg.to_static(weighted_by_number, backend=backend)
    assert (compiled(x), compiled(x)) == (53, 97)
    assert sg.to_static(sg.grad(weighted_by_number), backend=backend)(x).tolist() == [11, 0, 13]
    assert next(Ply.numbers) == 15
    Ply.numbers = itertools.count(1)
    assert compiled(x) == 21
    Ply.numbers = itertools.count(0.5)
    with pytest.raises(sg.CompileError, match="other numbers than ints"):
        compiled(x)

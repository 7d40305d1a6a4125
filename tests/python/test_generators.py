"""A generator that one loop uses up is part of the program, so data may decide what it yields."""

import pytest

from python.comparing import INPUTS, agree, compiled

GENERATORS = """
def head(x):
    for y in x:
        if y > 1:
            break
        print('made', y)
        yield y
def positive(x):
    for y in x:
        if y > 0:
            yield y
def halving(x, /, *more, least=0.1):
    while abs(x[0]) > least:
        yield x
        x = x / 2
def endless(x):
    while True:
        x = np.cos(x)
        yield x
def both(x):
    yield from head(x)
    yield 7.0
    yield from positive(-x)
"""
USES = [
    "return sum(head(x)), list(positive(x)), max(both(x)), [2 * y for y in both(x) if y < 3]",
    "for y in head(x):\n    print('used', y)\n    x[3] += y\nreturn x",
    "for y in halving(x, 1, least=0.2):\n    pass\nreturn y",
    "old = x\nfor y in endless(x):\n    if abs(y - old).max() < 1e-3: break\n    old = y\nreturn y",
    "for n, y in enumerate(endless(x), k):\n if n < 4: continue\n if y[0] > 0.73: return n, y\nreturn 0, x",
    "for y in positive(x):\n    if y > 1: break\nelse:\n    return -1.0\nreturn y",
    "s = 0\nfor i in range(3):\n for a in both(x):\n  for b in head(x):\n   s += a * b * i\nreturn s",
    "return np.array(list(halving(x))), any(y > 1 for y in both(x))",
    # The generator reads what its consumer assigns.
    "def until():\n while s < 9:\n  yield s\ns = x[0]\nfor y in until():\n s = abs(y) * 2\nreturn s",
    # These take items one by one after all.
    "g = endless(x)\nfor n, y in zip(range(2), g):\n    pass\nreturn y, next(g)",
    "g = (lambda: endless(x))()\nfor y in g:\n    break\nreturn y, next(g)",
    "g = enumerate(endless(x))\nreturn next(g), next(g)",
    "def two():\n    yield x\n    yield 'a'\ng = two()\na, b = list(g)\nreturn a, b, list(g)",
    "def counted():\n    for n in range(3):\n        yield n\nreturn [(x, k, 'c')[n] for n in counted()]",
]


@pytest.mark.parametrize("use", USES)
def test_use(use):
    agree(GENERATORS + use)


def test_on_native_code():
    agree(GENERATORS + USES[4], "native")


def test_the_program_does_not_grow_with_the_items():
    steps = (
        "def steps(x):\n    for _ in range({}):\n        x = np.sin(x)\n        yield x\nreturn sum(steps(x))"
    )
    few, many = (compiled(steps.format(count)).program(*INPUTS[0]) for count in (30, 30_000))
    assert len(list(few.body.walk())) == len(list(many.body.walk()))

"""Copies, dataclasses, deques, `random`, `logging` and `np.vectorize`."""

import copy
import dataclasses
import logging
import random

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, assert_same, compiled

LOGGER = logging.getLogger("traced")

BODIES = [
    "import copy\na = [x, x, {'k': [k]}]\nb, c = copy.deepcopy(a), copy.copy(a)\n"
    "b[0][0] = 9.0\nc[0][1] = 8.0\nb[2]['k'].append(1)\nreturn a, b, c, copy.copy(x)",
    "q, seen = collections.deque([0]), []\nwhile q:\n    u = q.popleft()\n    seen.append(u)\n"
    "    if u < 2 * k:\n        q.extend((u + 2, u + 3))\nreturn seen, q",
    "q, t = collections.deque(maxlen=2), 0.0\nfor v in x:\n    if v > -2.7:\n        q.append(v)\n"
    "    t += np.mean(q) + sum(q) + q[-1]\nreturn t, q, isinstance(q, collections.deque)",
    "q = collections.deque([1, 2], 2)\nq.appendleft(k)\nq[1] = 5\nreturn q.pop(), list(q), len(q)",
    "import random as r\nr.seed(int(k))\ng = r.Random(5)\nreturn r.random(), r.uniform(x[0], 3), "
    "r.gauss(1, x[0]), r.randint(0, k), r.choice(x), r.choice([4, 5]), g.random(), g.expovariate(2), "
    "g.randrange(2, 9, 2), g.normalvariate(0, 2)",
    "return np.vectorize(lambda a, b: a * b if a > 0 else -a)(x, np.arange(2)[:, None])",
    "return np.vectorize(lambda a: 0 if a < 0 else a, otypes=[float])(x), np.vectorize(abs)(k)",
    "return np.vectorize(lambda a: print(type(a)) or a * 2, cache=True)(x)",
    "import random as r\nr.seed(1)\nfor _ in range(k // 2):\n    r.gauss(0, 1)\n"
    "state, g = r.getstate(), r.Random()\n"
    "first = r.gauss(0, 1), r.getrandbits(int(k) + 40)\nr.setstate(state)\ng.setstate(state)\n"
    "return first, state, r.gauss(0, 1), g.getrandbits(9)",
    "import random as r\nb = r.Random(2).randbytes(int(k) + 1)\nprint(b)\n"
    "return b, len(b), b[-1], b[1:], sum(b), b.hex(), b == b'ab', b != b[:], isinstance(b, bytes)",
    "t = 0\nfor v in x:\n    t += np.sum([i for i in range(4) if x[i] > v])\nreturn t",
    "return [float(v).is_integer() for v in x], (x[0] * np.inf).is_integer(), int(-5 * k).bit_length()",
    "a, b = np.mgrid[0:2, 0:3]\na.shape = b.shape = 6\nreturn a + b * k",
]


@pytest.mark.parametrize("body", BODIES)
def test_agrees_with_python(body):
    agree(body)


@pytest.mark.parametrize(
    "body",
    [
        "import copy\na, b = copy.deepcopy([x, x[:] if k > 1 else x])\na[0] = 1\nreturn b",
    ],
)
def test_refuses_what_would_not_be_exact(body):
    with pytest.raises(sg.CompileError):
        compiled(body)(*INPUTS[0])


@dataclasses.dataclass
class State:
    x: np.ndarray = dataclasses.field(compare=False)
    step: float = 0.5


def records(state):
    other, twin = dataclasses.replace(state, step=state.x[0]), copy.deepcopy(state)
    twin.x[0] = 7.0
    return other == state, other != state, dataclasses.astuple(twin), dataclasses.asdict(other)


def test_dataclasses():
    static = sg.to_static(records, backend="interpreter")
    for x, _ in INPUTS:
        assert_same(static(State(x.copy())), records(State(x.copy())))


@dataclasses.dataclass
class Pair:
    first: object
    second: object


@pytest.mark.parametrize(
    "compare",
    [
        lambda x: (
            Pair(x[0], 1) == Pair(x[1], 1),
            Pair(x[0], 1) == Pair(x[0] + 0, 1),
            Pair(1, x[0]) != Pair(1, 2),
        ),
        lambda x: Pair(1, x[:1]) == Pair(1, x[:1] + 0),
        lambda x: Pair(Pair(1, x[0]), 2) == Pair(Pair(1, x[1]), 2),
        lambda x: (pair := Pair(1, x)) == pair,
    ],
)
def test_equality_of_dataclasses_has_pythons_type(compare):
    static = sg.to_static(compare, backend="interpreter")
    for x, _ in INPUTS:
        assert_same(static(x), compare(x))


def write_first_copy(pair):
    a, b = copy.deepcopy(pair)
    a += 1
    return b


def test_deep_copy_sees_when_two_inputs_become_one():
    static, x = sg.to_static(write_first_copy, backend="interpreter"), np.zeros(2)
    for pair in ([x, x.copy()], [x, x]):
        assert_same(static(pair), write_first_copy(pair))


@np.vectorize
def ramp(v):
    return v if v > 0 else 0.0


def logged(x, rng):
    for v in ramp(x):
        if v > 0:
            LOGGER.info("%.2f and %.3f", v, rng.random())
    logging.getLogger("other").debug(f"{x.sum():.1f}")
    logging.warning("done")


@pytest.mark.parametrize("level", [logging.DEBUG, logging.WARNING])
def test_logging_happens_on_every_call(caplog, level):
    caplog.set_level(level)
    logs = []
    for function in (logged, sg.to_static(logged, backend="interpreter")):
        caplog.clear()
        rng = random.Random(0)
        for x, _ in INPUTS:
            function(x, rng)
        records = [r for r in caplog.records if not r.name.startswith("ssagraph")]
        logs.append([(r.name, r.levelno, r.lineno, r.funcName, r.getMessage()) for r in records])
    assert logs[0] == logs[1] != []

"""Tracing a nest of loops takes a number of passes that follows its depth."""

import textwrap

import pytest

from python.comparing import INPUTS, agree, compiled
from ssagraph.trace.flow import emitter

DEPTH = 6


def nest(header, body, before="", after=""):
    for level in reversed(range(DEPTH)):
        inside = textwrap.indent(f"{body}\n{after.format(level, level + 1)}", "    ")
        body = f"{before.format(level)}\nfor i{level} in {header}:\n{inside}"
    return body


NESTS = {
    "sums that start as 0": nest("range(2)", "t6 = x * i0 + i5", "t{0} = 0", "t{0} = t{0} + t{1}")
    + "\nreturn t0",
    "an optional and a swap": "best, y = None, x * 2\n"
    + nest(
        "range(2)",
        "if best is None or x[i5] > best[0]:\n    best = x[i0], i1\nx, y = y, x\nx[i0] = y[i1] + 1",
    )
    + "\nreturn best",
    "tuples": "s = 0.0\n"
    + nest("(-1, 0, 2)", "s = np.sin(s + x[0] * (i0 + i1 - i2)) * i3 + i4 * i5")
    + "\nreturn s",
}


@pytest.mark.parametrize("name", NESTS)
def test_deep_nest(name, monkeypatch):
    passes, loop = [], emitter.Loop
    monkeypatch.setattr(emitter, "Loop", lambda *args: passes.append(args) or loop(*args))
    agree(NESTS[name])
    assert len(passes) < 200
    assert len(list(compiled(NESTS[name]).program(*INPUTS[0]).body.walk())) < 200


@pytest.mark.parametrize(
    "body",
    [
        "s = ''\nfor i in range(10_500):\n    s = 'ab'[i % 2]\nreturn x * (s == 'b')",
        "s = 0\nif x[0] > 0:\n    s = x[1]\nreturn np.array([s, 1.5, 2])",
        "return 'a b c d e f g h i j k l'.split()[k * 3]",
        "s = ''\nfor v in x.repeat(3):\n    s += 'a'\nreturn s",
    ],
)
def test_what_needs_no_limit(body):
    agree(body)

"""Where Python's numbers, nesting and generators meet what a program can hold."""

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, compiled

RELATIONS = "n < y, n <= y, n == y, n != y, y < n, y <= n, n == complex(y)"


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_an_int_is_compared_with_a_float_exactly(backend):
    body = f"n, y = int(k), float(x)\nreturn {RELATIONS}, 2**70 + 1 > y, 10**400 > y, n > 2.0**53"
    static, plain = compiled(body, backend), compiled(body, backend).__wrapped__
    for n in (3, 2**53 + 1, -(2**53) - 1, 2**53 + 3, 2**63 - 1, -(2**63), 2**63 - 1023):
        for y in (float(n), 2.0**70, 0.5, np.inf, np.nan):
            assert static(np.float64(y), np.int64(n)) == plain(np.float64(y), np.int64(n))


@pytest.mark.parametrize(
    "body",
    [
        "return sum(x[0] ** n / math.factorial(n) for n in range(30))",
        "s = 0.0\nfor n in range(81):\n    s += math.comb(80, n) * 0.5**80 * x[1]\nreturn s",
        "s = x * 0\nfor n in range(25):\n    s += x / math.perm(n, n)\nreturn s",
        "return math.factorial(k), math.comb(60, k), math.gcd(k, 6), math.lcm(k, 4), math.isqrt(k)",
    ],
)
def test_counting_functions_are_exact(body):
    agree(body)


def test_a_count_from_data_that_needs_more_than_64_bits_overflows():
    with pytest.raises(OverflowError, match="64 bits"):
        compiled("return math.factorial(int(x[2]) + 30)")(*INPUTS[0])


@pytest.mark.parametrize(
    "use",
    [
        "x[picked]",
        "np.outer(x, x)[picked, 1:][:, picked[:0]]",
        "np.outer(x, x)[np.ix_(picked, picked)]",
        "np.take(x, picked), np.delete(x, picked), np.insert(x, picked, 7.0)",
        "np.add.at(x, picked, 1.0)",
    ],
)
def test_a_list_that_grew_on_data_is_an_index_even_if_empty(use):
    agree(f"picked = []\nfor i in range(4):\n    if x[i] > 0:\n        picked.append(i)\nreturn {use}")


def test_hundreds_of_early_returns():
    steps = [f"name = 'y{n}'\ny = x[0] * {n}\nif y > 70:\n    return y, {n}\n" for n in range(200)]
    agree("".join(steps) + "return y, len(name)")


def test_a_long_chain_of_elif():
    links = [f"elif x[0] * 100 > {80 - n}:\n    y = x * {n}\n" for n in range(140)]
    agree("if k == 0:\n    y = x\n" + "".join(links) + "else:\n    return x\nreturn y")


def test_many_jumps_in_one_loop():
    words = "continue", "break"
    jumps = [f"    s += x[i]\n    if s > {30 - n}:\n        {words[n % 2]}\n" for n in range(30)]
    agree("s = 0.0\nfor i in range(4):\n" + "".join(jumps) + "return s")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "def g(path):\n    return g((*path, k)) if x[0] > 0 else x\nreturn g(())",
            "`path` is a tuple of 0",
        ),
        (
            "def g():\n    if x[i] > 1: yield 1\nfor i in [0, 1, 2, 3] * 5:\n    next(g(), 0)",
            "data decides whether this generator",
        ),
        (
            "y = x.astype(np.float32)\nfor _ in range(500):\n    x, y = y, x\nreturn x",
            "float32 array .* more than 100 iterations",
        ),
    ],
    ids=["recursion", "generator", "dtype"],
)
def test_refusal_names_its_cause(body, message):
    with pytest.raises(sg.CompileError, match=message):
        compiled(body)(*INPUTS[0])


@pytest.mark.parametrize(
    "call", ["np.polymul(x[x > 0], x)", "np.polymul(x[:0], x[:0])", "np.unique(np.ones((2, 0)), axis=0)"]
)
def test_empty_arrays(call):
    agree(f"return {call}")

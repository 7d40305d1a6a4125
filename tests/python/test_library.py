"""Builtins and the standard library on run-time values."""

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, compiled, function

REDUCTIONS = [
    "sum(v * v for v in x if v > 0)",
    "sum([x[i] * x[j] for i in range(len(x)) for j in range(i) if x[j] < 0 and j != k], 1.0)",
    "sum([x * i for i in range(len(x))])",
    "math.prod(1 + a * b for a, b in zip(x, x[1:]))",
    "max(abs(v) for v in x if v < 0), min([v + i for i, v in enumerate(x)])",
    "max((v for v in x if v > 0), default=-1.0), min(range(len(x)), key=lambda i: x[i])",
    "any(v > 1 for v in x), all([v < 0 for v in x]), any(x[i + 1] < 0 for i in range(len(x)))",
    "next((i for i in range(len(x)) if x[i] > 1), -1), next(v for v in x if v < 0)",
    "sum(map(math.sin, x)), functools.reduce(operator.mul, x)",
    "sum(x[i] * j for i, j in itertools.product(range(len(x)), range(1, k)))",
    "next(i for i in itertools.count(2, 3) if i > x[2] * k)",
]
EXPRESSIONS = [
    "max(x[0], 0.0, x[1]), min([], default=3), max([[1], [2]]), max('ab', 'c', key=len)",
    "[v * w for v, w in zip([1, 2], x)], list(enumerate(zip(reversed(x), 'ab'), 1))",
    "list(filter(None, [0, 1, 2])), list(filter(lambda v: v.ndim, [x, k]))",
    "list(itertools.chain(x[:2], [k])), list(itertools.chain.from_iterable([x, x]))",
    "list(itertools.pairwise(x))",
    "list(itertools.accumulate(x, max)), list(itertools.combinations(x, 2)), list(itertools.product(x, 'a'))",
    "list(itertools.islice(itertools.cycle(x), 3, 6))",
    "list(itertools.starmap(pow, zip(x, itertools.repeat(2))))",
    "list(zip(itertools.count(0.5), x)), list(zip(*[iter(x)] * 2)), list(zip(*[enumerate(x)] * 2))",
    "[f(k, 2) for f in (operator.mod, operator.pow, operator.and_, operator.lt, operator.floordiv)]",
    "operator.iadd(x, 1), operator.setitem(x, k, 0), operator.not_(k > 1), operator.index(k)",
    "operator.itemgetter(0, k)(x), operator.attrgetter('T.shape')(x)",
    "operator.methodcaller('sum', axis=0)(x)",
    "math.log(abs(x[0]), k + 1), math.pow(x[0], k), math.hypot(*x), math.dist(x[:2], x[2:]), math.modf(x[1])",
    "math.erf(x[0]), math.lgamma(x[3] + 9), math.gamma(x[0]), math.fsum(x), math.fsum(v for v in x)",
    "math.frexp(x[1]), math.ldexp(x[0], int(k)), math.remainder(x[0], 0.3), round(float(x[0]) / 3, 2)",
    "math.gcd(k, 6), math.comb(5, k), math.factorial(k), math.isqrt(k + 1)",
    "math.isclose(x[0], 0.5), math.isclose(x[0], -0.7, abs_tol=0.1), math.isclose(x[0], math.inf)",
    "[f(x[0] + 1j) for f in (cmath.exp, cmath.log, cmath.acos, cmath.tanh, cmath.phase, cmath.polar)]",
    "cmath.sqrt(x[1]), cmath.rect(x[0], x[1]), cmath.isnan(x[0]), cmath.isclose(x[0], 0.5), cmath.exp(1j)",
]


@pytest.mark.parametrize("expression", REDUCTIONS + EXPRESSIONS)
def test_agrees(expression):
    agree(f"return {expression}")


@pytest.mark.parametrize("expression", REDUCTIONS)
def test_reduction_stays_a_loop(expression):
    f = compiled(f"return {expression}")
    small, large = (len(list(f.program(np.ones(n), np.int64(1)).body.walk())) for n in (50, 5000))
    assert small == large


def test_reductions_in_native_code():
    agree(f"return {', '.join(REDUCTIONS)}", "native")


def test_gradient_of_reductions():
    f = function("return sum(v * v for v in x if v > 0) + max([3 * v for v in x if v < 0])")
    assert sg.grad(f)(*INPUTS[0]).tolist() == [1, 3, 4, 0.5]


@pytest.mark.parametrize(
    "body",
    [
        "def step():\n x[0] += 1\n return x\nreturn sum([step() for _ in range(3)])",
        "return [g() for g in [lambda: i for i in range(3)]]",
        "it = enumerate(x)\nfirst = next(it)\nreturn first, sum(v for _, v in it), next(it, None)",
        "s = 0.0\nfor w, v in zip([1, 2, 3], x):\n if v > 1: break\n s += w * v\nreturn s",
        "for i, (w, v) in enumerate(zip([1, 2, 3], x)):\n if v > 1: break\nreturn i, w",
        "return isinstance(zip(x), zip), isinstance(zip([]), zip), isinstance(range(k), range)",
        "for i in itertools.count():\n if i * k > 7: break\nreturn i",
    ],
)
def test_iteration(body):
    agree(body)


def test_iterator_whose_position_depends_on_data_is_refused():
    f = compiled("it = iter([1, 2, 3])\nfor w, v in zip(it, x):\n if v > 0: break\nreturn list(it)")
    with pytest.raises(sg.CompileError, match="iterator"):
        f(*INPUTS[0])


@pytest.mark.parametrize(
    "expression",
    [
        "max(v for v in x if v > 0)",
        "next(v for v in x if v > 0)",
        "any([x[i + 1] < 0 for i in range(len(x))])",
        "math.pow(x[0], 0.5)",
        "math.pow(x[0] - 0.5, -1)",
        "math.gamma(x[3])",
        "(v for v in 3) and 1",
        "cmath.log(x[0] - 0.5)",
        "cmath.log(2, x[0] + 0.5)",
    ],
)
def test_raises(expression):
    agree(f"return {expression}", raises=True)

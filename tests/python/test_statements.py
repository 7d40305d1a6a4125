"""Statements, generators and `in`, under conditions that depend on data."""

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, assert_same, compiled, function, observe

BODIES = {
    "match values": "match k:\n case 0 | 1: y = x\n case 2: y = -x\n case _: y = x * 2\nreturn y",
    "match returns": "match k, x[0]:\n case 1, v if v > 0: return v\n case (_, v): return -v\nreturn x[1]",
    "match structure": "match {'a': [x, 1, 2], 'b': k}:\n case {'c': _}: return 0\n"
    " case {'a': [v, *more, 2], **rest}: return v, more, rest",
    "match classes": "match Point(x[0], k):\n case int(n): return n\n case Point(float(a), y=1): return a\n"
    " case Point(a, b): return a * b\nreturn x[2]",
    "match in a loop": "s = 0.0\nfor i in range(4):\n match i + k:\n  case 2: continue\n  case 5: break\n"
    " s += x[i]\nreturn s",
    "match an array": "match x:\n case [*_]: return 1\n case np.ndarray(ndim=1): return 2",
    "del": "d = {'a': x, 'b': k}; l = [1, 2, 3]; t = x * 2\nif k > 1: x = x + t\ndel d['a'], l[:1], t\n"
    "return d, l, x",
    "del in a branch": "l = [x[0], x[1]]\nif k > 1:\n del l[0]\n l.append(x[2])\nreturn l",
    "nonlocal": "n = 0\ndef bump(v):\n nonlocal n\n if v > 0: n += 1\n return n\n"
    "return sum(bump(v) for v in x), n",
    "from-import": "from math import pi as p, sin\nfrom numpy import linalg, cos\n"
    "return sin(x[0]) * p, cos(x)",
    "errstate": "with np.errstate(all='ignore'), contextlib.nullcontext(2) as c:\n"
    " if x[0] > 0: return np.log(x) * c\n y = x / 0\nreturn y",
    "with in a loop": "for i in range(4):\n with np.errstate(divide='ignore'):\n  if i == k: break\n"
    "  x[i] = 1\nreturn i",
    "suppress": "y = x\nwith contextlib.suppress(KeyError):\n if k > 1: y = -x\n y = {}['a']\nreturn y",
    "try": "try:\n if k > 1: y = x * 2\n else: y = x\n y = [1][3]\nexcept KeyError: y = 0\n"
    "except (IndexError, ValueError) as e: y = y + len(e.args)\nelse: y = None\nfinally: x[0] = 9\nreturn y",
    "try else": "try:\n if k > 1: return x\nexcept Exception: return -x\nelse: x[1] = 0\nreturn x * 3",
    "finally after return": "y = x[0]\ntry:\n if k > 1: return x[1]\n y = x[2]\nfinally: x[3] = y\nreturn y",
    "exception cancels return": "try:\n try: return x\n finally: 1 / 0\n"
    "except ZeroDivisionError: pass\nreturn -x",
    "try unrolls": "try:\n s = 0.0\n for i in range(2): s += [x[0], x[1]][i]\n"
    "except BaseException: s = 0\nreturn s",
    "try in a branch": "if k > 1:\n try: x = x + np.ones(3)\n except ValueError: x = x + 1\nreturn x",
    "generator": "def pairs(v, skip):\n for i in range(len(v)):\n  if i == skip: continue\n  w = v[i]\n"
    "  if w < 0: w = -w\n  yield i, w\n yield from [(9, v[0])]\nreturn list(pairs(x, 1))",
    "endless generator": "def powers(v):\n while True:\n  yield v\n  v = v * 2\ng = powers(x)\nnext(g)\n"
    "return next(g), [a + b for a, b in zip(g, range(2))]",
    "generator returns": "def g(n):\n while n:\n  n -= 1\n  if n == 1: return\n  yield x[n]\n"
    "return sum(g(4))",
    "generator is lazy": "def g():\n yield x[0]\n yield x[0]\nout = []\nfor v in g():\n"
    " out.append(v); x[0] = 7\n"
    "return out",
    "in": "return k in (1, 2), "
    "k not in [3], x[2] in x[:3], 2 in x, k in {1: 0}, k in {3, 4}, (k, 1) in [(3, 1)]",
    "in a range": "return [k in r for r in (range(2), range(5, 0, -2), range(k))], 2 in range(k), "
    "x[2] in range(3)",
    "in plain": "return 'a' in 'abc', None in (1, None), 'a' in {'b': x}, 2 in range(3)",
    "hasattr": "return hasattr(x, 'shape'), hasattr(k, '__len__'), hasattr([], 'ndim'), "
    "getattr(1.5, 'size', 7)",
}


@pytest.mark.parametrize("name", BODIES)
def test_agrees(name):
    agree(BODIES[name])


@pytest.mark.parametrize(
    "body",
    [
        "y = x\ndel y\nreturn y",
        "del x[0]",
        "try: 1 / 0\nexcept ArithmeticError as e: pass\nreturn e",
        "from math import missing",
        "try: return x[k + 2]\nexcept KeyError: return x[0]",
        "try: 1 / 0\nexcept ZeroDivisionError: raise",
        "try: 1 / 0\nfinally: print('last')",
    ],
)
def test_raises(body):
    agree(body, raises=True)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("try: return np.errstate(call=print)\nexcept Exception: return 0", "errstate"),
    ],
)
def test_refused(body, cause):
    with pytest.raises(sg.CompileError, match=cause):
        compiled(body)(*INPUTS[0])


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    "body",
    [
        "try: return x[k + 2]\nexcept LookupError: return x[0]",
        "try:\n if k > 1: raise KeyError\nexcept KeyError: pass\nreturn x[3]",
        "try:\n if k > 1: raise KeyError(k)\nexcept KeyError: pass\nreturn x[3]",
        "try: np.linalg.cholesky(np.eye(2) * x[0])\nexcept np.linalg.LinAlgError: return x[0]\nreturn x[3]",
    ],
)
def test_failure_that_depends_on_data_is_handled(body, backend):
    f = compiled(body, backend)
    assert [f(*inputs) for inputs in INPUTS[:2]] == [0.25, function(body)(*INPUTS[1])]


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    "body",
    [
        "try: math.isqrt(2 - k)\nexcept ValueError: return x[0]\nreturn x[3]",
        "try: return x[k + 2]\nfinally: print('last')",
    ],
)
def test_failure_that_is_handled_once_it_has_happened(body, backend):
    agree(body, backend, raises="finally" in body)


class Doubling:
    def __init__(self, x):
        self.x = x

    def __enter__(self):
        self.x *= 2
        return self

    def __exit__(self, kind, error, traceback):
        print(self, kind)
        return kind is KeyError

    def __str__(self):
        return f"at {self.x}"


def test_context_manager_of_the_user():
    def f(x, k):
        with Doubling(x) as doubling:
            x[k] = {}[0] if x.ndim else 0
        return doubling.x

    for args in INPUTS:
        assert_same(observe(sg.to_static(f, backend="interpreter"), args), observe(f, args))


def test_object_that_would_be_printed_by_its_address_is_refused():
    with pytest.raises(sg.CompileError, match="into text"):
        sg.to_static(lambda: print([Options()]))()


class Options:
    pass


def by_hasattr(x, options):
    return x * options.scale if hasattr(options, "scale") else x


def by_handler(x, options):
    try:
        return x * options.scale
    except AttributeError:
        return x


@pytest.mark.parametrize("function", [by_hasattr, by_handler])
def test_missing_attribute_does_not_go_stale(function):
    f, options = sg.to_static(function, backend="interpreter"), Options()
    assert f(np.ones(1), options) == 1
    options.scale = 3.0
    assert f(np.ones(1), options) == 3

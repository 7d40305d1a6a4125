"""A converted function has the values, order of evaluation, exceptions and lines of the original."""

import sys
import textwrap

import pytest

from ssagraph.errors import CompileError
from transpile.plain import check, converted, define, outcome

PRELUDE = """
class Box:
    def __getitem__(self, key): return note(("get", key)) and 1
    def __setitem__(self, key, value): note(("set", key, value))
    def __repr__(self): return f"Box({vars(self)})"
class Loud:
    def __init__(self, value): self.value = value
    def __bool__(self): return bool(note(self.value))
    def __repr__(self): return "Loud"
G = [0, 0]
def rebind():
    global G
    G = [5, 5]
    return 7
"""

BODIES = {
    "value before index": "x = Box(); note(x)[note(1)] = note(2); x[note(3)] = note(4)",
    "slices": "x = Box(); slice = 2; x[1:, ::slice, ...] = n; x[:n] += 1; x[*G, 1:] = 0; x[()] = 1",
    "global container": "old = G; G[0] = rebind(); return old, G",
    "global container, augmented": "old = G; G[0] += rebind(); return old, G",
    "which error comes first": "x = []; x[1 // n] = x[3]",
    "augmented": "x = Box(); note(x)[note(1)] += note(2); x.a = 1; note(x).a -= note(n); return x",
    "every operator": "n += 9; n -= 1; n *= 3; n //= 2; n %= 7; n **= 2; n <<= 3; n >>= 1; n &= 62; n |= 1\n"
    "n ^= 5; n /= 2; note(n); n @= n",
    "in place": "a = b = []; a += [n]; return b",
    "chained": "x = [0, 0, 0]; i = 0; x[i] = i = x[i] = note(n); return x",
    "unpacking": "x = Box(); i = 0; x[i], i, (x[i], [x.a, j]), *x.b = 1, 2, (3, (4, 5)), 6; return x, j",
    "unpacking fails first": "x = Box(); x[0], x[1] = range(n)",
    "annotated": "x: Missing = Box(); x[0]: Missing = 1; x[note(1):]: int\nif n: y: int = 2\nreturn y",
    "bare annotation": "G: int\nreturn G",
    "for target": "x = Box()\nfor x[note(0)], x.a in [(1, 2)] * n: note(x)",
    "walrus rebinds container": "x = y = [1, 2]; x[0] += (x := [7])[0]; y[(y := [0])[0]] = 3; return x, y",
    "walrus rebinds index": "x = [0, 0]; i = 0; x[i] = (i := 1); x[(i := 0)] = i; return x",
    "walrus in tests": "while (m := n) > 0:\n n -= 1\n if (k := m * 2) > 2: note(k)\nreturn m",
    "walrus in comprehension": "y = 9\nif n < 2: y = 8\nif n < 3: [y := v for v in range(n)]\nreturn y",
    "walrus in consumed generator": "if any((y := v) > 0 for v in range(n)): return y",
    "operands": "return note(n) and note(5), note(n) or note(0) or [], not n, note(1) if n else note(2)",
    "truth is taken once": "if Loud(n) and Loud(0) or not (Loud(n - 1) or Loud(0)): return 1",
    "conditional test": "if (Loud(n) and Loud(1)) if n < 2 else Loud(0): return 1",
    "chains": "return note(0) < note(n) < note(2) <= note(3), 0 < n < 2, n is not G is not None",
    "comprehension": "k = 7\nif n: k = [k for k in range(4) if k and k != n]\nreturn k, {k: 1 for k in G}",
    "comprehension variable is also free": "k = 7\nif n:\n y = [k or n for k in range(2)]\n note((k, y))",
    "comprehension variable is also set": "if n:\n k = 1\n y = [k or n for k in range(2)]\n note((k, y))",
    "comprehension variable is also global": "y = [G or n for G in range(2)]\nif n: note(G)\nreturn y",
    "comprehension variable is read later": "k = 3\nif n:\n y = [k for k in range(2)]\n if n > 1: note(k)",
    "nested comprehensions": "return [([n for n in range(n)], (lambda n=n: n)(n=5)) for n in range(n + 1)]",
    "late binding": "g = lambda: y\nh = (y for _ in G)\nif n: y = 1\nelse: y = 2\nreturn g(), list(h)",
    "closure in a consumer": "gs = list(lambda: y for _ in G)\nif n: y = 1\nreturn gs[0]()",
    "shadowed consumer": "sum = lambda g: g\nh = sum(y for _ in G)\nif n: y = 1\nreturn list(h)",
    "unbound": "if n: y = 1\nreturn y",
    "loop variable": "i = 5\nfor i in range(n): pass\nreturn i",
    "break takes no item": "it = iter(range(4))\nfor i in it:\n if i == n: break\nreturn list(it)",
    "break skips the test": "while note(n) < 2:\n n += 1\n if n == 2: break\nelse: note('else')",
    "else continues outer": "for i in range(3):\n for j in range(n):\n  if j == i: break\n else: continue\n"
    " note(i)",
    "endless loop": "while True:\n n += 1\n if n > 2: return n",
    "dead break": "for i in range(n):\n continue\n break\nreturn 1",
    "dead binding": "return G\nG = 1",
    "assert": "AssertionError = 1\nassert n and G, note('why')\nassert n > 1",
    "raise": "if n:\n raise KeyError(n) from None",
    "import": "if n:\n import os.path, math as m\nreturn os.sep, m.pi",
    "keywords": "return dict(function=1, **{'f': n}), max(*G, n), {**(n and {1: 2} or {})}",
    "nested def": "x = [0]\ndef g(a=note(1), *, b=n or 2) -> int:\n 'doc'\n x[0] = a\n if a: return b\n"
    "return g(n), x, g.__doc__, g.__name__, g.__annotations__",
    "only a docstring": "def g(): 'doc'\nreturn g()",
    "decorators": "def tag(k): return lambda g: note(k) and g\n@tag(note(1))\n@tag(note(2))\n"
    "def g(a=note(3)): return a\nreturn g()",
    "failing decorator": "@note(n)\ndef g(): pass",
    "names of helpers": "call = attr = result = returned = item = broke = run_if = value = then_branch = n\n"
    "for setitem in range(2):\n G[note(0)] = note(call)\n if attr.real: return item, result, broke, value",
    "f-string": "return f'{n.real!r:>{n or 4}} {[n][0]} {n=}'",
    "line of an attribute": "return (n\n .real\n .missing)",
    "line of a method call": "return ('a'\n .upper()\n .index(\n 'b'))",
    "line in a block": "for i in range(3):\n while i:\n  if n:\n   return 1 / (n - 1)\n  i -= 1",
    "global": "global G\nif n: G = [n]\nG[0] += 1\nfor G in range(n): pass\nreturn G, (lambda: G)()",
    "nonlocal": "def g():\n nonlocal y\n if n: y += 1\n return 0\nif n: y = 1\nelse: y = 2\ng()\nreturn y",
    "nonlocal container": "x = y = [1]\ndef g():\n nonlocal x\n x = [2]\n return 3\nx[0] += g()\nreturn x, y",
    "del": "x = y = [1, 2, 3]\nif n: x = [4]\ndel (x, y[note(0)]), y[n:]\nnote(y)\nreturn x",
    "handler reads": "try:\n if n: y = 1\n else: y = 2\n y = 1 // n\nexcept Exception: note(y)\nreturn y",
    "jumps in try": "for i in range(3):\n try:\n  if i == n: continue\n  if i > n: break\n  1 / i\n"
    " except ArithmeticError as e: note(e)\n else: note('else')\n finally: note(i)\n note('after')",
    "swallowed": "from contextlib import suppress\ny = 0\nwith suppress(Exception) as G[0]:\n"
    " if n < 2: y = 5\n y = 1 // n\nreturn y",
    "generator": "def g(k):\n while k:\n  k -= 1\n  if k == n: continue\n  for j in G:\n   note((yield k))\n"
    "   if k: break\n else: yield from G\nreturn list(g(3))",
    "empty generator": "def g():\n return\n yield\nreturn list(g())",
    "formatting": "return f'', f'{n:}{\"é\"!a}', '%d' % n, n % 2, '-'.join('ab'), n in G, n not in G",
    "recursion": "return 1 if n == 0 else n * f(n - 1)",
}


def function(body):
    return f"{PRELUDE}\ndef f(n):\n{textwrap.indent(body, '    ')}\n"


@pytest.mark.parametrize("name", BODIES)
def test_same_outcome(name):
    check(function(BODIES[name]), (0,), (1,), (2,))


def test_private_names_and_super():
    source = """
    class Base:
        def get(self): return 1
    class _Child(Base):
        def get(self, __by=2):
            self.__seen = __total = 0
            for __i in range(2):
                self.__seen += __by and super().get()
                __total += (lambda me: super().get())(self)
            return vars(self), __total, dict(__key=1)
    f = _Child.get
    child = _Child()
    """
    f = define(source)
    child = f.__globals__["child"]
    assert converted(f)(child) == ({"_Child__seen": 2}, 2, {"__key": 1}) == f(child)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="new syntax")
def test_type_parameters():
    check("def f[T](n: T):\n def g[U](a: U) -> U:\n  if a: return T, U\n return g(n)", (0,), (1,))


def test_postponed_annotations_are_not_evaluated():
    check(
        "from __future__ import annotations\ndef f():\n def g(a: Missing.b): pass\n return g.__annotations__"
    )


@pytest.mark.parametrize(
    "statement",
    [
        "class C: del n",
        "async def g(): pass",
        "[0 for G[0] in G]",
        "(v async for v in G)",
        "n and (y := 1)",
        "0 < n < (y := 2)",
        "g = ((y := v) for v in G)",
        "[locals() for v in G]",
        "(lambda: (yield))()",
    ],
)
def test_unsupported_code_raises_only_when_reached(statement):
    f = converted(define(f"G = [0]\ndef f(n):\n if n:\n{textwrap.indent(' ' + statement, ' ')}\n return 5"))
    assert f(0) == 5
    assert outcome(f, (1,))[0] == (CompileError, 4)


def test_stores_to_other_scopes_are_announced_first():
    source = """
    G = 0
    def f():
        n = 0
        def g():
            global G
            nonlocal n
            for G in (1, 2):
                n += 1
        g()
    """
    f, seen = define(source), []
    helpers = {
        "rebind_global": lambda name: seen.append((name, f.__globals__[name])),
        "rebind_nonlocal": lambda reader: seen.append((*reader.__code__.co_freevars, reader())),
    }
    converted(f, **helpers)()
    assert seen == [("G", 0), ("n", 0), ("G", 1), ("n", 1)]


@pytest.mark.parametrize("statement", ["class G: pass", "del G", "from os import G", "with n as G: pass"])
def test_names_bound_in_code_that_is_not_reached_stay_local(statement):
    check(f"G = 1\ndef f(n):\n if n:\n  {statement}\n return G", (0,))

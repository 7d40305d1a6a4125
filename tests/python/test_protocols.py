"""What Python does by itself: special methods of constants, ids, the order of attributes, `exec`, exits."""

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import agree, assert_same, observe
from transpile.plain import define

PRELUDE = """
__name__ = "cell"
import contextlib, enum, threading, typing
import numpy as np
G = 2.0
class Unit(enum.Enum):
    A = 1
    B = 2
    def __mul__(self, other): return self.value * G * other
class Meta(type):
    def __getitem__(cls, key): return G * key
    def __iter__(cls): return iter([G])
class Table(metaclass=Meta): pass
class Key:
    weight = 1.0
    def __mul__(self, other): return self.weight * other
class Pair(typing.NamedTuple):
    a: int
    def __str__(self): return str(G)
class Plain: pass
class Resource:
    def __init__(self, n): self.n = n
    def __enter__(self): return self.n * G
    def __exit__(self, kind, *_): return print(self.n, kind) or self.n == 2
    def close(self): print("closed")
KEYS, UNITS, thing = {Key(): 1.0}, {Unit.A}, Plain()
thing.a, thing.b = 1, 2
def change():
    global G
    G += 1
    next(iter(KEYS)).weight = G
    vars(thing).pop("d", None)
def look(result): return result, list(vars(thing))
"""
CASES = {
    "enum": "def f(x): return Unit.A * x, [u * 2 for u in Unit], Unit['B'] * 2",
    "members of a set": "def f(x): return [u * 2 for u in UNITS]",
    "metaclass": "def f(x): return Table[2], list(Table)",
    "keys": "def f(x): return [key * value for key, value in KEYS.items()]",
    "named tuple": "def f(x): return str(Pair(1))",
    "through other objects": """
class Scale:
    def __call__(self): return getattr(next(iter(KEYS)), "weight")
class Base:
    def __neg__(self, scale=Scale()): return scale()
class Sign(Base, enum.Enum):
    A = 1
    def __neg__(self): return super().__neg__()
def f(x): return -Sign.A
""",
    "defaults and bases": """
import dataclasses
@dataclasses.dataclass
class Record(Key):
    a: float = dataclasses.field(default=1.0, init=False)
def change(): Pair.__new__.__defaults__, Record.__bases__ = (3,), (Plain,)
Pair.__new__.__defaults__ = (1,)
def f(x): return Pair().a, list(vars(Record())), isinstance(Record(), Key)
""",
    "order": """
def f(x):
    del thing.a
    thing.c, thing.a, thing.d = x, 2, 3
    return list(vars(thing))
""",
    "order on data": """
def f(x):
    for v in x:
        if v > 1.5:
            del thing.a
            thing.a = 2
""",
    "ids": """
def f(x):
    a, b = Plain(), Plain()
    return len({id(a), id(b), id(a)}), id(a) == id(x), id(x) != id(b), isinstance(id(a), int)
""",
    "exit stack": """
def f(x):
    with contextlib.ExitStack() as stack:
        values = [stack.enter_context(Resource(n)) for n in (1, 2, 3)]
        stack.callback(print, x)
        stack.enter_context(contextlib.closing(Resource(4)))
        if x[0] < 0:
            raise ValueError
        x = x * values[1]
    return x
""",
    "locks": """
def f(x):
    outer, inner, total = threading.RLock(), threading.Lock(), 0.0
    for v in x:
        with outer, outer, inner:
            total += v
    inner.acquire()
    return total, inner
def look(result): return result[0], result[1].locked()
""",
    "iterators": """
def f(x): return zip(x * 2, [1, 2]), enumerate([x, G], 1), map(lambda v: v * G, x), reversed(x + 1)
def look(result): return [list(iterator) for iterator in result]
""",
    "made by exec": """
TEXT = "def g(x):\\n    return x * G\\n"
exec(TEXT)
def f(x): return g(x)
""",
    "exec into globals": "def f(x):\n    exec('G = G + 1', globals())\n    return G",
}
REFUSED = {
    "def f(x): return id(Plain())": "can only be compared",
    "def f(x): return {(hash(Plain()), 1)}": "can only be compared",
    "def f(x): x[0] = id([])": "can only be compared",
    "def f(x): print(id([]))": "can only be compared",
    "def f(x):\n    global G\n    G = 7.0\n    return Unit.A * 2": "reads what the function changes",
    "Unit.__add__ = lambda _, x: np.sin(x)\ndef f(x): return Unit.A + x": "not supported",
    "Unit.__add__ = lambda _, x: isinstance(x, np.ndarray)\ndef f(x): return Unit.A + x": "asks for the type",
    "log = []\nUnit.__neg__ = lambda _: log.append(1)\ndef f(x): return -Unit.A": "may have an effect",
    "def f(x):\n    items = iter([1, 2])\n    next(items)\n    return items": "cannot leave",
}


@pytest.mark.parametrize("name", CASES)
def test_each_call_agrees_as_the_world_changes(name):
    plain, other = (define(f"{PRELUDE}{CASES[name]}\n") for _ in range(2))
    static = sg.to_static(other, backend="interpreter")
    for sign in (1, -1):
        outcomes = []
        for f, scope in ((static, other.__globals__), (plain, plain.__globals__)):
            result, *effects = observe(f, (sign * np.array([1.0, -2.0]),))
            assert not isinstance(result, type)
            outcomes.append((scope["look"](result), effects))
            scope["change"]()
        assert_same(*outcomes)


@pytest.mark.parametrize("source", REFUSED)
def test_refused(source):
    with pytest.raises(sg.CompileError, match=REFUSED[source]):
        sg.to_static(define(f"{PRELUDE}{source}\n"), backend="interpreter")(np.ones(2))


@pytest.mark.parametrize(
    "body",
    [
        "v = {'x': x}\nexec('y = x * 2\\nif y[0] > 0: y = -y\\nlen = len(y)', v)\nreturn v['y'], sorted(v)",
        "v = {'k': k}\nexec('def h(a): return a + k\\ndef g(a): return h(a) * 2', v)\nreturn v['g'](x)",
        "y = 1\nexec('x[0] = k; y = 2')\nreturn y",
        "v = {}\nwith contextlib.suppress(KeyError):\n    exec('a = 2\\nraise KeyError', v)\nreturn v['a']",
    ],
)
def test_exec(body):
    agree(body)

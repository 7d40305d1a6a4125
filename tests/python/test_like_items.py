"""A loop over a long Python container of like items is one loop of the program, or else is unrolled."""

import copy
import dataclasses
import textwrap
import threading

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import assert_same
from ssagraph.runtime import bundles
from transpile.plain import define

COUNT = 16
PRELUDE = """
import collections, dataclasses, math
import numpy as np
import ssagraph as sg

__name__ = "model"
Pair = collections.namedtuple("Pair", "W b")

def squash(x):
    return np.tanh(x)

@dataclasses.dataclass
class Dense:
    W: np.ndarray
    b: np.ndarray

    def __call__(self, x):
        return self.W @ x + self.b

class Layer:
    def __init__(self, W, b):
        self.W, self.b, self.act, self.cache = W, b, squash, None

    def __call__(self, x):
        return self.act(self.W @ x + self.b)

class Tanh:
    def __call__(self, x):
        return np.tanh(x)

def loss(p, x):
    for W, b in p:
        x = np.tanh(W @ x + b)
    return x @ x
"""
KINDS = {
    "pairs": "[(W, b) for W, b in p]",
    "arrays": "[W for W, _ in p]",
    "fortran": "[np.asfortranarray(W) for W, _ in p]",
    "columns": "[W for W, _ in p], [b for _, b in p]",
    "dicts": "[{'W': W, 'b': b} for W, b in p]",
    "named": "[Pair(W, b) for W, b in p]",
    "records": "[Dense(W, b) for W, b in p]",
    "layers": "[Layer(W, b) for W, b in p]",
    "alternate": "[f for W, b in p for f in (Dense(W, b), Tanh())]",
    "flat": "{f'{n}{k}': a for k, (W, b) in enumerate(p) for n, a in (('W', W), ('b', b))}",
    "floats": "[float(b[0]) for _, b in p]",
    "no axes": "[np.array(b[0]) for _, b in p]",
    "ragged": "[(np.resize(W, (k % 5 + 1, 3)), np.resize(b, k % 5 + 1)) for k, (W, b) in zip(PRIMES, p)]",
    "ends": "[(np.resize(p[0][0], (3, 3))[:2], p[0][1][:2]), (p[1][0][:, :2].copy(), p[1][1]), *p[2:]]",
    "repeated": "[p[k // 2][0] for k in range(len(p))]",
}
PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53)
STEP = "\n    x = np.tanh(W @ x + b)"
SHUFFLED = "np.random.seed(0)\nfor _ in range(4):\n    np.random.shuffle(p)\n    x = x * loss(p, x)"
# Each has a gradient by `p` too, unless that is a list of objects.
ROLLED = [
    ("pairs", "for W, b in p:" + STEP),
    ("pairs", "for W, b in reversed(p[:-1]):" + STEP + "\nx = x + sum((W**2).sum() for W, _ in p)"),
    (
        "pairs",
        "for k, (W, b) in enumerate(p):\n    x = W @ x + k * b\n"
        "    if k < len(p) - 1:\n        x = np.tanh(x)",
    ),
    ("pairs", "for W, b in p:" + STEP + "\n    if x[0] > 0.9:\n        break"),
    ("pairs", "total = 0\nfor W, b in p:\n    total = total + W @ b\nx = total"),
    ("pairs", "for W, b in [(W * x, b - 1) for W, b in p]:" + STEP),
    ("pairs", "hs = [x]\nfor W, b in p:\n    hs.append(np.tanh(W @ hs[-1]))\nx = hs[-1] + hs[2]"),
    ("pairs", "x = x * np.mean([np.tanh(W @ x) @ b for W, b in p])"),
    ("pairs", "for W, b in [((W + 1).T, (b + 1)[::-1]) for W, b in p]:" + STEP),
    ("pairs", "for k in np.argsort(np.sin(np.arange(16) * x[0]))[:9]:\n    W, b = p[k]" + STEP),
    (
        "pairs",
        "for _ in range(3):\n    g = sg.grad(loss)(p, x)\n"
        "    p = [(W - dW / 9, b - db / 9) for (W, b), (dW, db) in zip(p, g)]\nx = x * loss(p, x)",
    ),
    (
        "pairs",
        "for _ in range(3):\n    p = [p[k] for k in np.argsort(np.sin(np.arange(16) * x[0]))]\n"
        "    x = x * loss(p, x)",
    ),
    ("fortran", "for W in p:\n    x = np.tanh(W.ravel('K')[:3] + W @ x)"),
    ("columns", "for W, b in zip(*p):" + STEP),
    ("columns", "for i in range(1, len(p[0])):\n    W, b = p[0][i], p[1][i - 1]" + STEP),
    ("dicts", "for d in p:\n    W, b = d['W'], d['b']" + STEP),
    ("named", "for d in p:\n    W, b = d.W, d.b" + STEP),
    ("records", "for layer in p:\n    x = np.tanh(layer(x))"),
    ("layers", "for layer in p:\n    x = layer(x)"),
    ("alternate", "for layer in p:\n    x = layer(x)"),
    ("flat", "for i in range(len(p) // 2):\n    W, b = p[f'W{i}'], p['b' + str(i)]" + STEP),
    ("flat", "x = x * sum((a**2).sum() for a in p.values())"),
    ("flat", "for name, a in p.items():\n    x = np.tanh(x + np.sum(a * p[name]))"),
    ("floats", "for c in p:\n    x = np.tanh(x) + c"),
    ("ragged", "x = x * sum(((W @ x - b) ** 2).sum() for W, b in p)"),
    ("ragged", "x = x * sum(r @ r for r in [W @ x - b for W, b in p][::-1])"),
    ("ends", "for W, b in p:" + STEP),
    ("repeated", "for W in p:\n    x = np.tanh(W @ x)"),
]
WRITING = [
    ("pairs", "for W, b in p:\n    W -= 0.1 * b\n    b[0] = x[0]\n    x = W @ x"),
    ("columns", "for _ in range(3):\n    for i in range(16):\n        p[0][i] -= 0.1 * p[1][i]"),
    ("dicts", "for d in p:\n    d['W'] *= 2"),
    ("no axes", "for c in p:\n    c *= 2"),
    ("repeated", "for W in p:\n    W += x\n    x = np.tanh(W[0])"),
    ("ragged", "for W, b in p:\n    b += W @ x"),
    ("layers", "for layer in p:\n    layer.cache = x\n    layer.out = x = layer(x)\nx[0] = 7"),
    ("layers", "for layer in p:\n    layer.W = layer.W - 1\n    layer.b -= x"),
    ("pairs", "x = [(W, b + x) for W, b in p]"),
    ("pairs", "for _ in range(3):\n    for i, (W, b) in enumerate(p):\n        p[i] = W * x, b + p[i][0][0]"),
    ("arrays", "for i in range(16):\n    p[i] = p[i] * x\n    x = p[i][0] + 1"),
    ("dicts", "for d in p:\n    d['W'] = d['W'] - d['b']"),
    ("pairs", SHUFFLED),
    ("flat", "for name, a in p.items():\n    p[name] = a * 2"),
    ("flat", "x = {name + '!': a * x for name, a in p.items()}"),
]
# A stand-in would give another answer.
UNROLLED = [
    ("arrays", "for W in p:\n    W += p[0]"),
    ("arrays", "for W in p:\n    p[5][0] += W[1]"),
    ("arrays", "for a, b in zip(p, p[1:]):\n    b += a"),
    ("arrays", "for W in p:\n    last = W\nlast[0] = 0\nx = last"),
    ("arrays", "x = []\nfor W in p:\n    x.append(W)"),
    ("arrays", "for i in range(1, 16):\n    p[i] = p[i - 1] + 1"),
    ("arrays", "for W in p:\n    x = x + W[0]\n    if len(p) > 14:\n        p.pop()"),
    ("arrays", "n = 1\nfor W in p:\n    n *= 1000\n    x = x + W[0] / n"),
    ("arrays", "it = enumerate(p)\nfor k, W in it:\n    x = x + W[0]\nx = x + len(list(it))"),
    ("arrays", "for W in p:\n    W += 1\n    x = x + W[int(W[0, 0] * 2)]"),
    ("arrays", "W = p[int(x[0] > 0) + 3]\nW[0] = 5\nx = W"),
    ("arrays", "W = p[int(x[0] > 0) + 3]\nfor V in p:\n    V += 1\nx = W + 0"),
    ("arrays", "x = p[int(x[0] > 0) + 3]"),
    ("arrays", "for W in p:\n    x = x + (W is p[-1])"),
    ("dicts", "for d in p:\n    x = x + (d is p[3])"),
    ("dicts", "for d in p:\n    for e in p:\n        if d is not e:\n            x = x + d['b'] * e['b']"),
    ("arrays", "for k, W in enumerate(p):\n    x = x + W[0] / (1 << 5 * k)"),
    ("arrays", "for i in range(16):\n    p[i] = p[15 - i] + 1"),
    ("arrays", "for i in range(16):\n    p[i] = p[i] + p[0]"),
    ("arrays", "x = p[0]\nfor i in range(16):\n    p[i] = p[i] + 1\n    x = p[0]"),
    ("arrays", "old = p[0]\nfor i in range(16):\n    x = x + (p[0] is old)\n    p[i] = p[i] + 1"),
    ("arrays", "np.random.seed(0)\nnp.random.shuffle(p)\np[0], p[1] = p[1], p[0]"),
    ("records", SHUFFLED.replace("x * loss(p, x)", "p[0](x)")),
    ("arrays", "for V, W in zip(p, p[1:], strict=True):\n    x += V[0] * W[1]"),
    ("dicts", "for d in p:\n    d['b'] = d['b'] + p[0]['b']"),
    ("layers", "for layer in p:\n    x = x + 1 if layer is p[-1] else layer(x)"),
    ("layers", "for layer in p:\n    x = x + (p[0].cache is None)\n    layer.cache = x"),
    ("layers", "for layer in p:\n    layer.cache = x\n    x += 1"),
    ("layers", "for layer in p:\n    p[3].b = p[3].b + layer.b"),
    ("flat", "for name, a in p.items():\n    x = x + a.sum() * name.startswith('W')"),
]


def function(body, result="x"):
    return define(f"{PRELUDE}\ndef f(p, x):\n{textwrap.indent(body, '    ')}\n    return {result}\n")


def arguments(f, kind, seed):
    rng = np.random.default_rng(seed)
    p = [(rng.normal(size=(3, 3)) / 2, rng.normal(size=3)) for _ in range(COUNT)]
    return eval(KINDS[kind], {**f.__globals__, "p": p, "PRIMES": PRIMES}), rng.normal(size=3)


def leaves(tree):
    if isinstance(tree, dict):
        return leaves(list(tree.values()))
    if isinstance(tree, (list, tuple)):
        return [leaf for item in tree for leaf in leaves(item)]
    return (
        leaves(vars(tree)) if (hasattr(tree, "__dict__") and not callable(tree)) or is_layer(tree) else [tree]
    )


def is_layer(x):
    return type(x).__name__ in ("Dense", "Layer", "Tanh")


def observe(f, args):
    try:
        result = f(*args)
    except (IndexError, ValueError):
        result = None
    found = leaves([result, args])
    arrays = [x for x in found if isinstance(x, np.ndarray)]
    starts = [x.ctypes.data for x in arrays]
    return found, [starts.index(start) for start in starts]


def agree(kind, body, backend="interpreter"):
    f = function(body)
    static = sg.to_static(f, backend=backend)
    # A third call takes the fast path, which native code has.
    for seed in range(3 if backend == "native" else 2):
        assert_same(observe(static, arguments(f, kind, seed)), observe(f, arguments(f, kind, seed)))
    return static.explain(*arguments(f, kind, 0))


def shifted(tree, steps):
    if dataclasses.is_dataclass(tree):
        return type(tree)(**shifted(vars(tree), steps))
    if isinstance(tree, dict):
        return {key: shifted(item, steps) for key, item in tree.items()}
    if isinstance(tree, (list, tuple)):
        return getattr(tree, "_make", type(tree))([shifted(item, steps) for item in tree])
    moved = copy.copy(tree)
    moved += next(steps)
    return moved


def check_gradient(kind, body, backend="interpreter"):
    f = function(body, "x @ x")
    args = arguments(f, kind, 0)
    gradient = sg.grad(sg.to_static(f, backend=backend), (0, 1))
    rng = np.random.default_rng(0)
    steps = [1e-6 * rng.normal(size=np.shape(leaf)) for leaf in leaves(args)]
    change = (f(*shifted(args, iter(steps))) - f(*shifted(args, (-step for step in steps)))) / 2
    for _ in range(3 if backend == "native" else 1):
        found = leaves(gradient(*args))
        assert list(map(type, found)) == list(map(type, leaves(args)))
        assert sum(np.sum(g * step) for g, step in zip(found, steps)) == pytest.approx(change, rel=1e-4)


@pytest.mark.parametrize(("kind", "body"), ROLLED + WRITING)
def test_one_body_serves(kind, body):
    report = agree(kind, body)
    assert "stays a loop" in report
    assert "  unrolled " not in report or kind == "ends"


@pytest.mark.parametrize(
    ("kind", "body"), [x for x in ROLLED if x[0] not in ("layers", "alternate") and "sg.grad" not in x[1]]
)
def test_gradient(kind, body):
    check_gradient(kind, body)


@pytest.mark.parametrize(("kind", "body"), UNROLLED)
def test_what_cannot_be_rolled(kind, body):
    agree(kind, body)


@pytest.mark.parametrize(("kind", "body"), [ROLLED[1], ROLLED[12], ROLLED[23], ROLLED[25]])
def test_native_gradient(kind, body):
    check_gradient(kind, body, "native")


def test_native_writes():
    agree(*WRITING[0], "native")


@pytest.mark.parametrize(
    ("update", "stores_all"), [("W -= x", True), ("W *= x", True), ("W[W > 0] = x", False)]
)
def test_items_are_stored_whole_only_if_every_element_is_written(update, stores_all, monkeypatch):
    calls, store = [], bundles._store_all
    monkeypatch.setattr(bundles, "_store_all", lambda *args: calls.append(store(*args)))
    f = function(f"for W in p:\n    {update}")
    plain, given = ([np.linspace(-1, k, 3) for k in range(COUNT)] for _ in range(2))
    f(plain, 0.5)
    sg.to_static(f, backend="interpreter")(given, 0.5)
    np.testing.assert_array_equal(given, plain)
    assert bool(calls) == stores_all


def test_a_long_list_does_not_overflow_a_small_stack():
    """Its items would take 144 kB."""
    f, p, found = function("for c in p:\n    x += c * c"), [k / 7 for k in range(6000)], []
    static = sg.to_static(f, backend="native")
    static(p, 0.0)
    usual = threading.stack_size(128 << 10)
    try:
        (thread := threading.Thread(target=lambda: found.append(static(p, 1.0)))).start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert found == [pytest.approx(f(p, 1.0))]

"""Random programs over lists, dicts, sets, deques and objects, compared with plain Python.

    python -m tests.generated.containers 100 --seed 0

Each is called three times, with other data and the same container from outside. Results must agree in their
types, their order, and in which of them are one object. A refusal is no failure.
"""

import argparse
import collections
import linecache
import random
import re
import textwrap
from typing import NamedTuple

import numpy as np

import ssagraph as sg

PRELUDE = """
import collections, copy
class P:
    def __init__(self, v):
        self.v = v
"""


class Family(NamedTuple):
    """In these, A is one of `a` and `b`, K a key, V a value and C a condition. `|` parts the choices."""

    starts: str
    statements: str
    values: str
    conditions: str
    # What the caller passes as `given`.
    given: object


FAMILIES = [
    Family(
        "a, b = [], [x[0]]|a = b = [x[1], 2.0]|a, b = [v for v in x if v > 0], []|a, b = given, []",
        "A.append(V)|A.append(V)|A.insert(K, V)|t += A.pop()|A[K - 2] = V|A = A|A = A[K:]|A = A + [V]"
        "|A.extend(A[:2])|A.sort()|del A[:K]|a, b = b, a|A = []|A = A if C else A",
        "sum(A)|len(A)|A[-1]",
        "A|a is b|a == b",
        [1.0, 2.0],
    ),
    Family(
        "a, b = {}, {1: 2.0}|a = b = collections.defaultdict(float)|a, b = given, {}",
        "A[K] = V|A[K] = V|A[K] += V|t += A.pop(K, 1.0)|del A[K]|t += A.setdefault(K, V)|A = A|A = A.copy()"
        "|a.update(b)|t += A.popitem()[1]|for j, w in A.items(): t = t / 2 + w * j",
        "sum(A.values())|len(A)|A.get(K, 0.5)",
        "K in A|A",
        {1: 2.0, 3: 0.5},
    ),
    Family(
        "a, b = set(), {1}|a, b = given, set()|a = b = set(n)",
        "A.add(K)|A.add(K * 8)|A.discard(K)|A.remove(K)|t += A.pop()|A = A|A.clear()"
        "|for j in A: t = t / 2 + j",
        "len(A)|len(a & b)",
        "K in A|a <= b",
        {8, 0, 3},
    ),
    Family(
        "a = b = collections.deque()|a, b = given, collections.deque(x, maxlen=7)",
        "A.append(V)|A.appendleft(V)|t += A.pop()|t += A.popleft()|A.rotate(K)|A.extend(A)|A = A.copy()",
        "sum(A)|A[0]",
        "A",
        collections.deque([1.0, 2.0], maxlen=4),
    ),
    Family(
        "a, b, g = [], [0.5], collections.defaultdict(list)|a = b = [0.5]; g = [a, [], [1.0], a, []]",
        "g[K].append(V)|A.append(V)|A = g[K]|g[K] = A|g[K] = g[K]|A = [V]|g[K] = list(A)|g[K].extend(A)",
        "sum(A)|sum(g[K])",
        "g[K]|A is g[K]",
        None,
    ),
    Family(
        "a, b, g = P(x[0]), P(1.0), []|a = b = P(x[1]); g = [a]|g = [P(v) for v in x]; a, b = g[:2]",
        "A.v += V|A = P(V)|a = b = P(V)|a, b = b, a|g.append(A)|g.append(A)|A = g[K % len(g)]|A = g.pop()"
        "|for z in g: z.v += V|A = A if C else A|g[0] = A|g.sort(key=lambda z: z.v)",
        "A.v|sum(z.v for z in g)",
        "a is b|a.v > b.v",
        None,
    ),
    Family(
        "a, b, g = x * 2, x, []|a = b = x.copy(); g = [a]",
        "g.append(A)|g.append(A * V)|A[0] = V|A += V|A = A + V|A = g[-1]|A = g.pop()|g[0][0] += V|g[-1] = A",
        "A.sum()|sum(z[0] for z in g)",
        "A[0] > 0|g",
        None,
    ),
]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.family = self.random.choice(FAMILIES)

    def source(self):
        while not 3 <= (body := self.block(0, [])).count("\n") <= 8:
            pass
        body = f"t, g = x[2], None\n{self.pick(self.family.starts, [])}\n{body}\nreturn t, a, b, g"
        return f"{PRELUDE}\ndef f(x, n, given):\n{indented(body)}\n"

    def block(self, depth, counters):
        return "\n".join(self.statement(depth, counters) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth, counters):
        kind = self.random.random() + depth / 5
        if kind < 0.35:
            head = f"for i{depth} in range({self.pick('len(x)|n[0]|n[1] + 2', [])}):"
            return f"{head}\n{indented(self.block(depth + 1, [*counters, f'i{depth}']))}"
        if kind < 0.62:
            heads = [self.pick("if C:", counters), "else:"][: self.random.randint(1, 2)]
            return "\n".join(f"{head}\n{indented(self.block(depth + 1, counters))}" for head in heads)
        line = self.pick(self.family.statements, counters)
        if re.search("pop|del |remove", line) and self.random.random() < 0.4:
            return f"try:\n{indented(line)}\nexcept LookupError:\n    t += 1"
        return line

    def pick(self, choices, counters):
        def filled(hole):
            i, is_deep = self.random.choice(counters or range(4)), self.random.random() < 0.3
            choices = {
                "A": "a|b",
                "K": f"n[{i}]|int(n[{i}])|int(n[{i}])|1",
                "V": self.family.values if is_deep else f"x[{i}]|x[{i}]|t|1.5",
                "C": self.family.conditions if is_deep else f"x[{i}] > 0|n[{i}] > 1",
            }
            return self.pick(choices[hole[0]], counters)

        return re.sub(r"\b[AKVC]\b", filled, self.random.choice(choices.split("|")))


def indented(text):
    return textwrap.indent(text, "    ")


def described(x, seen):
    """Equal for two results that a caller cannot tell apart, up to rounding."""
    if x is None or isinstance(x, (str, int, float, np.generic)):
        return type(x), f"{x + 0:.9g}" if isinstance(x, float) else x
    if not isinstance(x, tuple) and seen.setdefault(id(x), (number := len(seen), x))[0] != number:
        return seen[id(x)][0]
    parts = x.items() if isinstance(x, dict) else vars(x).items() if hasattr(x, "v") else x
    return type(x).__name__, [described(part, seen) for part in parts]


def outcome(f, *args):
    try:
        result = f(*args)
    except sg.CompileError:
        raise
    except (LookupError, ZeroDivisionError, RuntimeError) as error:
        result = type(error).__name__
    return described((result, args), {})


def check(seed):
    """Returns whether the program was compiled."""
    writer, rng = Writer(seed), np.random.default_rng(seed)
    source, namespace = writer.source(), {"__name__": "generated"}
    filename = f"<containers {seed}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    exec(compile(source, filename, "exec"), namespace)
    plain = namespace["f"]
    static = sg.to_static(plain, backend="interpreter")
    ours, theirs = (writer.family.given and writer.family.given.copy() for _ in range(2))
    for _ in range(3):
        x, n = rng.normal(size=6), rng.integers(0, 5, 6)
        try:
            actual = outcome(static, x.copy(), n, ours)
        except sg.CompileError:
            return False
        assert actual == outcome(plain, x.copy(), n, theirs), f"seed {seed}, x={x}, n={n}:{source}"
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.count)
    print(f"{sum(map(check, seeds))} of {options.count} were compiled, and agree")

"""The dependence analysis against brute force, on nests that are run at small sizes."""

import itertools
import random
from collections import defaultdict

import pytest

from loops.nest_runs import Run
from loops.nest_text import parse
from ssagraph.analysis.nests.dependence import (
    LATER,
    Freedom,
    Instances,
    accesses,
    can_interchange,
    freedom,
    may_precede,
)
from ssagraph.ir.nests import Index, Load, Loop, Store, walk

HEADER = "def f(n: i64, m: i64, a: f64[4*n + 4*m + 9, 4*n + 4*m + 9]):"
COUNTS = ["m", "m", "m", "n", "3", "i", "i + 1", "n - i", "m - 1"]
SUBSCRIPTS = """i | i | i | j | j | j | i + 1 | j + 1 | j + 2 | 2*i | 2*i + 1 | 3*j | i + j | i + j + 1
    | 0 | n | i + n | j + m | n - i | n + m + 2 - j | i + n + m + 3 - j
    | wrapped | low | high | half""".split("|")
FLAT = ["i*m + j", "i*m + j + 1", "j*n + i", "i*m + m + j", "i*m*2 + j", "i*n + i", "i*j"]
SIZES = [{"n": 1, "m": 4}, {"n": 3, "m": 2}, {"n": 4, "m": 4}]


def draw(seed):
    """Two loops, with accesses in both. Some see the array as flat, or with rows of another length."""
    rng = random.Random(seed)
    few = [x.strip() for x in rng.sample(SUBSCRIPTS, 3)] + ["i", "j"] * rng.randrange(3)

    def access(name, indent, choices):
        place = f"a[{rng.choice(choices)}, {rng.choice(choices)}]"
        forms = [f"{name} = {place}", f"{place} = {rng.random()}", f"{place} += 1.0"]
        return "    " * indent + rng.choice(forms)

    outer = ["i", "i", "i + 1", "0", "n"]
    lines = [
        HEADER,
        "    for i < n:",
        *[access("u", 2, outer)] * (rng.random() < 0.2),
        f"        for j < {rng.choice(COUNTS)}:",
        f"            wrapped = remainder({rng.choice(['i + 1', 'j + 1', 'i + j'])}, n + 1)",
        f"            low = minimum({rng.choice(['i, j', 'j + 1, m', 'i + 1, n'])})",
        f"            high = maximum({rng.choice(['i, j', 'j - 1, 0', 'i, n'])})",
        f"            half = floor_divide({rng.choice('ij')}, 2)",
        *(access(f"v{k}", 3, few) for k in range(rng.randint(1, 3))),
        *[access("w", 2, outer)] * (rng.random() < 0.2),
    ]
    program = parse("\n".join(lines))
    (n, m, array), found = program.inputs, [x for x in walk(program.body) if isinstance(x, Loop)]
    names = {"n": n.index, "m": m.index} | {x.counter.name: x.counter.index for x in found}
    is_flat, is_reshaped = rng.random() < 0.2, rng.random() < 0.15
    for x in (x for x in found[1].body if isinstance(x, (Load, Store))):
        if is_flat:
            x.buffer, x.subscripts = array._replace(shape=(array.size,)), (eval(rng.choice(FLAT), names),)
        elif is_reshaped and rng.random() < 0.5:
            x.buffer = array._replace(shape=(array.shape[0], rng.choice([m.index, names["i"]]) + 1))
            x.subscripts = x.subscripts[0], Index.of(0)
    return program, *found


def meetings(program, **sizes):
    """The pairs of touches of one element, in the order in which they happen."""
    by_element = defaultdict(list)
    for touch in Run(program, **sizes).touches:
        by_element[touch.element].append(touch)
    return [pair for touches in by_element.values() for pair in itertools.combinations(touches, 2)]


def is_conflict(a, b):
    return Store in (type(a.statement), type(b.statement))


def commute(a, b):
    return all(isinstance(x.statement, Store) and x.statement.combine for x in (a, b))


def true_freedom(pairs, level, positions):
    found = Freedom.INDEPENDENT
    for a, b in pairs:
        x, y = a.iteration, b.iteration
        if (
            is_conflict(a, b)
            and min(len(x), len(y)) > level
            and x[:level] == y[:level]
            and x[level] != y[level]
        ):
            # In lockstep, the loops inside come first, and then the order of the text.
            inner = min(len(x), len(y))
            ranks = [(t.iteration[level + 1 : inner], positions[t.statement]) for t in (a, b)]
            kept = Freedom.LOCKSTEP if ranks[0] <= ranks[1] else Freedom.SEQUENTIAL
            found = min(found, Freedom.REDUCTION if commute(a, b) else kept)
    return found


def check(seed):
    """Gives what the analysis claims of the two loops."""
    program, outer, inner = draw(seed)
    statements = [x for x in walk(outer.body) if isinstance(x, (Load, Store))]
    known = dict(zip(statements, accesses(outer.body)))
    positions = {x: known[x].position for x in statements}
    pairs = [pair for sizes in SIZES for pair in meetings(program, **sizes)]
    assert freedom(outer) <= true_freedom(pairs, 0, positions), seed
    assert freedom(inner) <= true_freedom(pairs, 1, positions), seed

    later, inside = Instances(outer.summary.defines, {outer.counter: LATER}), outer.summary.defines
    for a, b, is_carried in {(a.statement, b.statement, a.iteration[0] < b.iteration[0]) for a, b in pairs}:
        if is_carried:
            assert later.may_meet(known[a], known[b]), seed
        else:
            assert may_precede(known[a], known[b], inside - {outer.counter}), seed
    ordered = [(a.iteration, b.iteration) for a, b in pairs if is_conflict(a, b) and not commute(a, b)]
    for skew in (-1, 0, 1):
        crosses = any(x[1:] and y[1:] and x[1] + skew * x[0] > y[1] + skew * y[0] for x, y in ordered)
        assert not (crosses and can_interchange(outer, inner, skew)), seed
    return freedom(outer), freedom(inner)


def test_it_never_claims_too_much():
    assert {level for seed in range(120) for level in check(seed)} == set(Freedom)


def test_it_is_exact_on_subscripts_of_one_counter_with_the_same_slope_or_none():
    for (p, q), (r, s) in itertools.product(itertools.product((0, 1, 2, -1), (0, 1, 4)), repeat=2):
        if p == r:
            program = parse(f"""
                def f(n: i64, a: f64[4*n + 9]):
                    for i < n:
                        v = a[n + {p}*i + {q}]
                        a[n + {r}*i + {s}] = 1.0
                """)
            [loop] = program.body
            positions = {x: k for k, x in enumerate(loop.body)}
            assert freedom(loop) == true_freedom(meetings(program, n=9), 0, positions), (p, q, s)


@pytest.mark.parametrize(
    ("count", "read", "written", "expected"),
    [
        ("n", "4*i + 1", "2*i", Freedom.INDEPENDENT),
        ("n", "i + n", "i", Freedom.INDEPENDENT),
        ("n", "2*n - 1 - i", "i", Freedom.INDEPENDENT),
        ("n", "n", "i", Freedom.INDEPENDENT),
        ("n", "i + 1", "i", Freedom.LOCKSTEP),
        ("n", "0", "i", Freedom.SEQUENTIAL),
        ("4", "i", "i + 4", Freedom.INDEPENDENT),
        ("5", "i", "i + 4", Freedom.SEQUENTIAL),
        ("n", "i*n + i", "i*n + i", Freedom.INDEPENDENT),
    ],
)
def test_divisors_and_bounds_keep_accesses_apart(count, read, written, expected):
    [loop] = parse(f"""
        def f(n: i64, a: f64[9*n*n]):
            for i < {count}:
                v = a[{read}]
                a[{written}] = 1.0
        """).body
    assert freedom(loop) is expected


@pytest.mark.parametrize(
    ("count", "width", "is_free"),
    [("m", "m", True), ("m + 1", "m", False), ("8", "8", True), ("9", "8", False)],
)
def test_the_columns_of_a_flat_array_are_apart(count, width, is_free):
    [loop] = parse(f"""
        def f(n: i64, m: i64, a: f64[9*n*m + 99]):
            for j < {count}:
                for i < n:
                    v = a[i*{width} + j]
                    a[i*{width} + {width} + j] = v
        """).body
    assert (freedom(loop) is Freedom.INDEPENDENT) == is_free


@pytest.mark.parametrize(
    ("guard", "column", "is_red_black"),
    [
        ("equal(r, 0)", "j", True),
        ("not_equal(r, 0)", "j", True),
        ("not_equal(r, m)", "j", False),
        ("equal(r, j)", "j", False),
        ("less(j, m)", "2*j + s", True),
        ("less(j, m)", "2*j + r", False),
    ],
)
def test_the_colours_of_a_checkerboard_do_not_meet(guard, column, is_red_black):
    for reach in (0, 1):
        program = parse(
            f"""
            {HEADER}
                for i < n:
                    s = remainder(i, 2)
                    for j < n:
                        r = remainder(i + j, 2)
                        c = {guard}
                        if c:
                            v = a[i + 1, {column} + {reach}]
                            a[i, {column}] = v
            """
        )
        assert (freedom(program.body[-1]) is Freedom.INDEPENDENT) == (is_red_black and not reach)


@pytest.mark.parametrize(
    ("wrapped", "is_free"), [("i + 1, n", True), ("i - 3, n", True), ("2*i, n", False), ("i + 1, m", False)]
)
def test_a_subscript_that_goes_round_once_never_meets_itself(wrapped, is_free):
    program = parse(f"{HEADER}\n    for i < n:\n        r = remainder({wrapped})\n        a[r, 0] = 1.0")
    assert (freedom(program.body[-1]) is Freedom.INDEPENDENT) == is_free

"""Code that touches no run-time value runs while tracing, in one attempt."""

import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, function
from ssagraph.trace import ahead, tracer
from ssagraph.trace.state import cases
from ssagraph.trace.transforms import staging

BOOKKEEPING = {
    "parser": """
text, parts, depth, start = "a(b,c),d(e(f,g)),h", [], 0, 0
for i in range(len(text)):
    depth += (text[i] == "(") - (text[i] == ")")
    if text[i] == "," and depth == 0:
        parts.append(text[start:i])
        start = i + 1
return x * len(parts), parts
""",
    "work list": """
names, seen = ["root"], {}
while names:
    name = names.pop()
    seen[name] = len(seen)
    if len(name) < 7:
        names += [name + "l", name + "r"]
return x * seen["rootlr"]
""",
    "table": """
table = {i: {} for i in range(60)}
for i, j in zip(range(60), reversed(range(60))):
    table[i][str(j)] = float(f"{i}.{j}")
return x * table[3]["56"], [f"n{i}" for i in range(20) if i % 3]
""",
    "break": """
found = []
for i in range(100):
    if i * i > 50:
        break
    found.append("x" * i)
else:
    found.clear()
return x[len(found) - 7], found, i
""",
    "errors": """
found = []
for text in ("1", "x", "2.5"):
    try:
        found.append(int(text) + len(3))
    except (ValueError, TypeError) as error:
        found.append(type(error).__name__)
return found
""",
}


@pytest.fixture
def attempts(monkeypatch):
    made, make = [], tracer.Trace
    monkeypatch.setattr(tracer, "Trace", lambda *args: made.append(make(*args)) or made[-1])
    return made


@pytest.mark.parametrize("name", BOOKKEEPING)
def test_bookkeeping_takes_one_attempt(name, attempts):
    agree(BOOKKEEPING[name])
    assert len(attempts) == 1


def test_attempts_come_to_an_end(attempts, monkeypatch):
    monkeypatch.setattr(cases, "_FEWEST_ATTEMPTS", 1)
    monkeypatch.setattr(cases, "_MOST_WASTED", 0)
    body = "found = []\nfor v in x:\n    found.append(v)\nreturn found"
    with pytest.raises(sg.CompileError, match="keeps starting again"):
        sg.to_static(function(body), backend="interpreter")(*INPUTS[0])
    assert len(attempts) == 1


def test_each_call_returns_a_table_of_its_own():
    f = sg.to_static(lambda: {i: (i, str(i)) for i in range(20)}, backend="interpreter")
    f().clear()
    assert f() == {i: (i, str(i)) for i in range(20)}


def test_one_short_loop_over_positions_stands_for_the_others(attempts):
    sums = " + ".join(f"sum(parts[i][{key!r}] * x[i] for i in range(2))" for key in "abcabc")
    agree(f"parts = [dict(a=1, b=2, c=3), dict(a=4, b=5, c=6)]\nreturn {sums}")
    assert len(attempts) == 1


@pytest.mark.parametrize(
    "body",
    [
        "rows = []\nfor i in range(300):\n    rows.append(np.full(2, 1.0) * i)\nreturn np.array(rows) * x[0]",
        "rows = []\nfor v in np.arange(300.0):\n    rows.append(v)\nreturn np.array(rows) * x[0]",
        "s = []\nfor i in range(200):\n    for j in range(200):\n        s.append(i * j)\nreturn x * sum(s)",
        """
pairs, total = [(i * i % 101 % 4, i * i % 103 % 4) for i in range(300)], 0.0
for i, j in pairs:
    total += x[i] * x[j] + total / 1000
return total
""",
    ],
)
def test_a_loop_that_computes_or_is_long_stays_a_loop(body):
    agree(body)
    assert len(str(sg.to_static(function(body), backend="interpreter").program(*INPUTS[0])).split("\n")) < 150


def test_code_that_is_full_of_tables_takes_no_attempt_for_each(attempts):
    series = """
def horner(table, start, n, t):
    y = 0.0
    while n > 0:
        y, start, n = y * t + table[start], start + 1, n - 1
    return y
def series(t):
    table, total = [3.0, -1.0, 4.0, 1.5, -5.0, 9.0, 2.0, -6.0, 5.0, 3.5], 0.0 * t
    for i in range(3):
        total += horner(table, 3 * i, 3 - i, t) / table[i + 1]
    return total
"""
    agree(series + "return " + ", ".join(f"series(x[{i % 4}] + {i})" for i in range(8)))
    assert len(attempts) <= 5


def test_an_attempt_that_must_be_repeated_is_not_differentiated(monkeypatch):
    prepared, prepare = [], staging.prepare
    monkeypatch.setattr(staging, "prepare", lambda x, **options: prepared.append(x) or prepare(x, **options))
    f = function("d = {'a': 1}\nif x[0] <= 0:\n    d['b'] = 'text'\nreturn len(d) * x[3] ** 2")
    gradient = sg.to_static(sg.grad(f), backend="interpreter")
    monkeypatch.setattr(ahead, "_OPERATIONS", 0)
    assert gradient(*INPUTS[0]).tolist() == [0, 0, 0, 0.5]
    assert len(prepared) == 1
    assert gradient(*INPUTS[1]).tolist() == [0, 0, 0, -4]

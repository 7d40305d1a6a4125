"""Values that data chooses, where they index, are looped over or must stay one object."""

import functools

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree

# For the second input, `j` stays None.
BEST = """
best, j = 0.0, None
for i in range(len(x)):
    if x[i] > best:
        best, j = x[i], i
"""
TABLES = """
steps, near = [{}, {"m": 1}, {"m": 2, "p": 1}], {0: (1, 2), 1: (0,), 2: ()}
held = {"m": 5.0, "p": 1.0}
for u in x:
    for name, count in steps[int(abs(u)) % 3].items():
        held[name] -= count * u
    for j in near[int(abs(u)) % 3]:
        if held["p"] > 2:
            break
        held["p"] += x[j]
return held["m"] * held["p"]
"""


@pytest.mark.parametrize(
    "use",
    [
        "return x[j]",
        "return np.outer(x, x)[j, 1:], x[:j], [5, 6, 7, 8][j:]",
        "y = x.copy()\ny[j] += 1\ny[j:] *= 2\ny[0] = j\nreturn y",
        "return x[slice(0, 2) if j else slice(1, 3)]",
    ],
)
def test_subscript_that_may_be_none(use):
    agree(BEST + use)


@pytest.mark.parametrize("use", ["[5, 6, 7, 8][j]", "x.flat[j]", "sum(range(j))"])
def test_none_is_rejected_as_in_python(use):
    agree(f"{BEST}return {use}", raises=True)


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_loop_over_a_container_that_data_picks(backend):
    agree(TABLES, backend)


def test_gradient_through_an_index_that_starts_as_none():
    def lowest(x):
        best, j = np.inf, None
        for i in range(len(x)):
            if x[i] < best:
                best, j = x[i], i
        return x[j] ** 2

    assert sg.to_static(sg.grad(lowest), backend="interpreter")(np.array([3.0, 1, 2])).tolist() == [0, 2, 0]


@pytest.mark.parametrize("step", ["n += n", "n, m = m, n + m", "n += 2**60"])
def test_sum_beyond_64_bits_over_like_items(step):
    start = "n = m = 1\ns = 0.0\nrows = list(np.outer(np.arange(100), x))"
    agree(f"{start}\nfor w in rows:\n    {step}\n    s += w @ x\nreturn n, s")


class Model:
    @functools.cached_property
    def scale(self):
        return 2 * self.h


def test_cached_property_that_is_first_read_under_a_branch():
    def run(x):
        model, total = Model(), 0.0
        model.h = x[0]
        for u in x:
            if u > 1:
                total += model.scale
            model.h = model.h + 1
        return total, model

    static = sg.to_static(run, backend="interpreter")
    for x, _ in INPUTS:
        (ours, made), (theirs, model) = static(x), run(x)
        assert (ours, vars(made)) == (theirs, vars(model))


def test_field_that_is_assigned_its_default_under_a_branch():
    agree("""
class Options:
    days = 40
    def __init__(self, rate):
        self.rate, self.days = rate, 40
options = Options(x[0])
for u in x:
    if u > 0:
        options = Options(options.rate * 0.9)
return dict(vars(options))
""")


def test_functions_that_only_make_text():
    agree("import json\nprint(np.array2string(x, precision=1), json.dumps({'a': float(x[0])}))")


ROWS = [{"v": float(k)} for k in range(40)]


def picked(n):
    return ROWS[n], ROWS[1], ROWS[2]


def swapped(n, a, b):
    return (a, b) if n <= 0 else swapped(n - 1, b, a)


def passed_down(n):
    a, b = {"v": n * 1.0}, {"v": n * 2.0}
    return *swapped(n, a, b), a, b


def made_below(n):
    if n <= 0:
        leaf = {"v": n * 1.0}
        return leaf, leaf, leaf
    (a, b, _), (c, _, _) = made_below(n - 1), made_below(n - 2)
    return b, a, c


@pytest.mark.parametrize("function", [picked, passed_down, made_below])
def test_results_that_are_one_object(function):
    def sharing(things):
        return [a is b for a in things for b in things]

    static = sg.to_static(function, backend="native" if function is made_below else "interpreter")
    for n in np.arange(1, 5):
        assert sharing(static(n)) == sharing(function(n))


def test_print_options_go_with_the_text_that_is_made_under_them():
    agree("""
before = str(x / 3)
with np.printoptions(precision=2):
    inside = f"{x / 3}"
    print(before, x / 3)
    with np.printoptions(sign="+"):
        print(x / 7)
print(inside, x / 3)
return inside
""")


def test_joining_as_many_items_as_data_says():
    agree("""
path = [0]
while path[-1] < k:
    path.append(path[-1] + 1)
return ">".join(map(str, path[::-1]))
""")


def aligned(a, b):
    score = np.zeros((len(a) + 1, len(b) + 1), int)
    for i, p in enumerate(a, 1):
        for j, q in enumerate(b, 1):
            score[i, j] = max(score[i - 1, j - 1] + (p == q), score[i - 1, j], score[i, j - 1])
    path, i, j = "", len(a), len(b)
    while i and j:
        if score[i, j] == score[i - 1, j]:
            path, i = a[i - 1].lower() + path, i - 1
        elif score[i, j] == score[i, j - 1]:
            path, j = "-" + path, j - 1
        else:
            path, i, j = a[i - 1] + path, i - 1, j - 1
    return score[-1, -1], path


def test_loops_over_long_strings_stay_loops():
    strings = "GATTACA" * 4, "TACCGA" * 4
    static = sg.to_static(aligned, backend="interpreter")
    assert static(*strings) == aligned(*strings)
    assert len(list(static.program(*strings).body.walk())) < 2000


def test_unrolled_loop_whose_program_leaves_out_the_later_steps():
    agree("""
rows = [0]
for item in (1, "a", None):
    rows = (*rows, item)
    if x[0] > 0:
        break
return rows
""")


def test_key_that_may_be_none():
    agree("""
left, tour = set(range(4)), []
while left:
    best, j = np.inf, None
    for i in sorted(left):
        if x[i] < best:
            best, j = x[i], i
    left.remove(j)
    tour.append(j)
return tour, x[tour], np.array(tour)
""")
    seen = "seen = {0: 1.0}\nfor u in x:\n    seen[int(u)] = u"
    agree(f"{BEST}{seen}\nreturn j in seen, seen.pop(j, 7.0), seen")

"""Ways in which scientific programs use Python, each against NumPy and, by its slope, finite differences."""

import functools

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, compiled, function

SERIES = "chebyshev.cheb hermite.herm hermite_e.herme laguerre.lag legendre.leg polynomial.poly"
ON_SERIES = "p = np.polynomial\nreturn p.#val(x, p.#der(p.#int(x, 2))).sum() + p.#vander(x, 2).sum()"
IDIOMS = {
    "heap": """import heapq
heap, total = [(y, 0) for y in x], 0.0
heapq.heapify(heap)
while heap:
    y, depth = heapq.heappop(heap)
    total = total / 2 + y
    if y < 0 and depth < 2:
        heapq.heappush(heap, (y + 1.1, depth + 1))
        total += heapq.heappushpop(heap, (y * y, 2))[0]
return total""",
    "bisect": """import bisect
nodes = [-3.5, -1.0, 0.3, 4.0]
i, j = bisect.bisect(nodes, x[1]), bisect.bisect_left(np.sort(x), 0.1, key=lambda y: y + 1)
return (x[1] - nodes[i - 1]) / (nodes[i] - nodes[i - 1]) * j""",
    "dicts": """groups, weights = collections.defaultdict(list), collections.OrderedDict(a=x[0], b=x[1])
for n, y in enumerate(x):
    groups[n % 2].append(y)
    if y > 0:
        weights['a'] *= y
weights.move_to_end('a')
return sum(w * sum(g) for w, g in zip(weights.values(), groups.values()))""",
    "records": """log = []
while abs(x).max() > 0.3:
    x = x / 2
    log.append({'step': len(log), 'x': x})
return sum(entry['step'] * entry['x'][0] for entry in log) + log[-1]['x'][1]""",
    "changed record": """log = []
for n in range(3):
    log.append({'y': x[n]})
    log[0]['y'] += x[n]
return log[0]['y']""",
    "swapped rows": """old, new = [0.0] * 3, [0.0] * 3
for y in x:
    for j in (1, 2):
        new[j] = max(old[j], old[j - 1] + y * y * j)
    old, new = new, old
return old[-1]""",
    "math": """y = math.erf(x[0]) + math.erfc(x[1]) * math.gamma(x[3] + 1.5)
return y + math.lgamma(x[0]) + math.fsum(x**3)""",
    "poly1d": """p = np.poly1d(np.polyfit(np.arange(4), x, 2))
return p(x).sum() + p.deriv()(0.5) * p.integ()(x[0]) + p.coeffs[0]""",
    "turns complex": "while abs(x).max() > 0.3:\n    x = x * 0.5j\nreturn abs(x).sum()",
    "starts as ints": "u = np.array([3, 0])\nwhile u[0] > 1:\n    u = u / 2 + x[:2] / 9\nreturn u.sum()",
    "first differs": "s = 0\nfor i in range(20_000):\n if i % 9_000 == 0:\n  s = s + x * i\nreturn s[0]",
    **{family: ON_SERIES.replace("#", family) for family in SERIES.split()},
}


@pytest.mark.parametrize("name", IDIOMS)
def test_idiom(name):
    body = IDIOMS[name]
    agree(body)
    (x, k), direction, plain = INPUTS[0], np.array([0.3, -0.2, 0.9, 0.4]), function(body)
    slope = (plain(x + 1e-6 * direction, k) - plain(x - 1e-6 * direction, k)) / 2e-6
    assert sg.grad(compiled(body))(x, k) @ direction == pytest.approx(slope, rel=1e-5)


def test_a_loop_that_was_to_change_a_dtype_and_does_not_run():
    body, args = IDIOMS["turns complex"], (np.zeros(4), np.int64(0))
    np.testing.assert_array_equal(compiled(body)(*args), function(body)(*args), strict=True)


def test_step_counts_share_a_program_although_the_first_step_changes_a_dtype():
    def evolve(psi, steps):
        for _ in range(steps):
            psi = psi * 1j
        return psi

    static, x, counts = sg.to_static(evolve, backend="interpreter"), np.ones(2), [*range(1, 20), 0, -1, 1]
    for steps in counts:
        np.testing.assert_array_equal(static(x, steps), evolve(x, steps), strict=True)
    assert len({static.program(x, steps) for steps in counts}) <= 4


def test_a_cached_property_is_computed_once_and_kept():
    class Mesh:
        def __init__(self, nodes):
            self.nodes, self.computed = nodes, 0

        @functools.cached_property
        def widths(self):
            self.computed += 1
            return np.diff(self.nodes)

    def energy(mesh):
        return sum(mesh.widths[e] ** 2 for e in range(2))

    mesh, static = Mesh(np.array([0.0, 1.0, 3.0])), sg.to_static(energy, backend="interpreter")
    assert [static(mesh), static(mesh), static(Mesh(np.arange(3.0))), mesh.computed] == [5, 5, 2, 1]


def test_an_error_in_a_traced_library_function_names_the_users_line():
    with pytest.raises(IndexError, match=r"heapq.heappop\(heap\)"):
        compiled("import heapq\nheap = [y for y in x if y > 9]\nreturn heapq.heappop(heap)")(*INPUTS[0])

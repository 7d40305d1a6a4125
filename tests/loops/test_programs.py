"""Whole programs: that each gets the schedule that it should, and that the results stay NumPy's."""

import math

import numpy as np
import pytest

import ssagraph as sg
from benchmarks.agreement import require_numpy_outputs
from benchmarks.kernels import KERNELS
from generated.miniature import in_miniature
from loops.schedules import has_threads, scheduled
from ssagraph.ir.nests import Allocate, Check, Load, Loop, Store, walk


def run(function, *shapes):
    """Checks results and arguments against NumPy. Gives the statements of the scheduled program."""
    rng = np.random.default_rng(0)
    args = [rng.random(shape) for shape in shapes]
    compiled, ours, theirs = (
        sg.to_static(function, backend="native"),
        *([x.copy() for x in args] for _ in "12"),
    )
    for got, want in zip((compiled(*ours), *ours), (function(*theirs), *theirs), strict=True):
        if want is not None:
            np.testing.assert_allclose(got, want, rtol=1e-10)
    return scheduled(compiled, *args)


def names(operations):
    return [operation.kind.name for operation in operations]


def vector_loops(statements):
    return [x for x in statements if isinstance(x, Loop) and x.lanes > 1]


def array_sizes(statements):
    return [x.buffer.size.typical for x in statements if isinstance(x, Allocate) and x.buffer.shape]


def count(kind, loop):
    """How many accesses to arrays one iteration of a loop's interior makes."""
    body = loop.interior.body if loop.interior else loop.body
    return sum(isinstance(x, kind) and bool(x.subscripts) for x in walk(body))


def masked(x, y):
    low = x < 0.5
    x[low] = np.sqrt(0.5 - x[low]) * y[low]
    y[low] += 1
    return y[x > 0.2].mean() + x[y[:, 0] > 1].max()


def test_masks_become_selects():
    allocations = [x for x in run(masked, (30, 7), (30, 7)) if isinstance(x, Allocate)]
    assert all(x.buffer.size.constant for x in allocations)


def test_a_mask_hides_what_it_does_not_select_from_the_gradient():
    def function(x):
        x[x > 0] = np.sqrt(x[x > 0])
        return np.log(x[x > 0]).sum()

    np.testing.assert_allclose(sg.grad(function)(np.array([-1.0, 0.0, 4.0])), [0, 0, 0.125])


def test_a_masked_power_of_integers_sees_only_its_own_exponents():
    def function(n):
        n[n > 0] = 2 ** n[n > 0]
        return n

    assert sg.to_static(function)(np.array([-1, 3])).tolist() == [-1, 8]


def forces(x):
    offset = x[:, None] - x
    weights = np.exp(-(offset**2).sum(axis=2))
    return (offset * weights[..., None]).sum(axis=1) / weights.sum()


def test_pairwise_temporaries_are_contracted():
    statements = run(forces, (403, 3))
    assert has_threads(statements)
    assert max(array_sizes(statements)) < 403 * 403 / 10


def columns(u):
    for j in range(1, u.shape[1]):
        u[1:-1, j] = np.tanh(u[1:-1, j] + u[1:-1, j - 1])


def rows_by_hand(a, x):
    y, total = np.zeros(len(a)), 0.0
    for i in range(len(a)):
        for j in range(i):
            y[i] += a[i, j] * x[j]
        total += y[i]
    return y * total


def elimination(a):
    a += 400 * np.eye(len(a))
    for k in range(3):
        for i in range(k + 1, len(a)):
            a[i, k:] -= np.sin(a[i, k] / a[k, k]) * a[k, k:]


@pytest.mark.parametrize(
    ("function", "shapes"),
    [(columns, [(301, 200)]), (rows_by_hand, [(900, 900), 900]), (elimination, [(300, 300)])],
)
def test_independent_iterations_run_on_threads(function, shapes):
    assert has_threads(run(function, *shapes))


def running(x):
    for i in range(1, len(x)):
        x[i] = np.sin(x[i - 1])


def reads_ahead(x):
    for i in range(len(x) - 1):
        x[i] = np.sin(x[i + 1])


def overlapping_windows(x):
    for i in range(len(x) // 2 - 1):
        x[2 * i : 2 * i + 3] *= np.sin(i)


def reads_its_total(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
        x[i] = np.sin(total)


def keeps_the_last(x):
    last = 0.0
    for i in range(len(x)):
        if np.sin(x[i]) > 0.5:
            last = x[i]
    return last


@pytest.mark.parametrize(
    "function", [running, reads_ahead, overlapping_windows, reads_its_total, keeps_the_last]
)
def test_dependent_iterations_do_not(function):
    assert not has_threads(run(function, 100_000))


def test_a_stencil_takes_one_pass_a_step():
    def function(u):
        for _ in range(9):
            u[1:-1] += 0.1 * (u[2:] - u[:-2])

    time_loop = next(x for x in run(function, 500) if isinstance(x, Loop) and x.count.constant == 9)
    (step,) = vector_loops(walk(time_loop.body))
    assert (count(Load, step), count(Store, step)) == (3, 1)


def test_rolls_fuse():
    def function(u):
        return np.roll(u, 1, 0) + np.roll(u, -2, 1) * np.pad(u[1:-1, 1:], ((1, 1), (1, 0)))

    statements = run(function, (40, 30))
    assert array_sizes(statements) == [40 * 30]
    assert [count(Load, loop) for loop in vector_loops(statements)] == [3]


def test_an_argument_is_updated_where_it_lies():
    def function(a, b):
        a += b * 2

    assert not array_sizes(run(function, (40, 30), (40, 30)))


def test_an_argument_is_left_alone_until_its_new_value_has_passed_a_check():
    @sg.to_static
    def function(u):
        for _ in range(5):
            new = u * 2
            if new.max() > 1:
                raise ValueError("diverged")
            u[:] = new

    u = np.ones(200)
    with pytest.raises(ValueError, match="diverged"):
        function(u)
    assert (u == 1).all()


def swapping(u, v):
    for _ in range(int(u[0] * 3) + 6):
        v[1:-1] = (u[2:] + u[:-2]) / 2
        if abs(v - u).max() < 1e-9:
            break
        u, v = v, u
    return u


def test_swapped_arguments_are_written_once_a_step():
    time_loop = next(x for x in run(swapping, 300, 300) if isinstance(x, Loop) and x.proceed)
    assert sum(count(Store, loop) for loop in vector_loops(walk(time_loop.body))) == 1


def test_invariants_leave_loops_before_the_gradient_is_taken():
    def function(u, c):
        for _ in range(10):
            u = np.sin(u) * np.exp(c)
        return u.sum()

    body = sg.grad(function, 1).program(np.ones(5), np.ones(5)).body
    assert "exp" in names(body.operations)
    assert names(body.walk()).count("exp") == 1


def test_small_systems_are_solved_without_python():
    @sg.to_static
    def function(a, b):
        return np.linalg.solve(a, b) * np.linalg.det(a)[:, None, None] + np.linalg.cholesky(a @ a.mT)[..., :2]

    a, b = (np.random.default_rng(0).random(shape) for shape in ((4, 3, 3), (4, 3, 2)))
    np.testing.assert_allclose(function(a, b), function.__wrapped__(a, b))
    assert function._specialise((a, b), {})[0].executable.direct is not None
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        function(a * np.arange(4)[:, None, None], b)


@pytest.mark.parametrize("name", KERNELS)
def test_kernels_in_miniature(name):
    kernel = KERNELS[name]
    args = kernel.make_inputs(np.random.default_rng(0), *(2 * n + 1 for n in kernel.tiny))
    with in_miniature():
        require_numpy_outputs(kernel, sg.to_static(kernel.function, backend="native"), args)


def test_a_tiled_loop_sees_the_old_rows_of_an_array_that_is_written_after_it():
    def function(x, y):
        for k in range(40):
            y = 0.5 * y + x[k, 0]
        x[1:] = y

    run(function, (301, 300), (300, 300))


def test_a_short_loop_of_large_terms_is_one_pass():
    def function(x, taps):
        total = np.zeros(500)
        for k in range(5):
            total += taps[k] * x[k : k + 500]
        return total

    assert sum(count(Store, loop) for loop in vector_loops(run(function, 504, 5))) <= 2


def test_a_cheap_stage_of_a_large_stencil_is_not_stored():
    def function(x):
        flux = np.maximum(x[1:] - x[:-1], 0)
        return flux[1:] - flux[:-1]

    assert array_sizes(run(function, 100_000)) == [99_998]


def test_a_large_total_is_not_copied_for_threads():
    def function(x, y):
        for i in range(len(x)):
            start = int(x[i] * 1000)
            y[start : start + int(x[i] * 9)] += x[i]

    assert not has_threads(run(function, 20_000, 400_000))


def test_an_infinite_extreme_of_a_selection_keeps_its_whole_gradient():
    def function(x):
        return x[x < 0].max()

    assert sg.grad(function)(np.array([-np.inf, 1, 2])).tolist() == [1, 0, 0]


def test_what_a_mask_leaves_out_is_no_nan_to_debug():
    def function(x):
        x[x > 0] = np.log(x[x > 0])
        return x.sum()

    assert sg.debug_nans(sg.grad(function))(np.array([-1.0, 0, 2])).tolist() == [1, 1, 0.5]


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_what_relies_on_a_check_stays_in_its_loop(backend):
    def function(x, settings):
        total, term = np.zeros_like(x), int(settings[0])
        for _ in range(settings[1]):
            total += x + term
        return total

    assert not sg.to_static(function, backend=backend)(np.ones(3, np.uint8), np.array([300, 0])).any()


def sliding(x):
    for i in range(100):
        x[i : i + 5000] = x[i : i + 5000] * 0.5 + i


def driven_by_its_start(x):
    start = x.copy()
    for t in range(50):
        x = x * 0.9 + start[t]
    return x


def patched_anew(x):
    total = np.zeros(len(x) - 2)
    for t in range(50):
        patched = x.copy()
        patched[1:-1] = total + t
        total = 0.5 * patched[1:-1]
    return total


@pytest.mark.parametrize("function", [sliding, driven_by_its_start, patched_anew])
def test_loops_whose_rows_only_look_independent(function):
    run(function, 20_001)


def test_a_constant_in_a_branch_of_a_loop():
    def function(a):
        for i in range(len(a)):
            if a[i, 0] > 0.5:
                a[[0, 1]] = a[[1, 0]]
            a[i, 1] += 1

    run(function, (30, 3))


def by_slices(u, v):
    v[1:-1] = (u[2:] + u[:-2]) * 0.5


def by_rows(u, v):
    for i in range(1, u.shape[0] - 1):
        for j in range(u.shape[1]):
            v[i, j] = (u[i + 1, j] + u[i - 1, j]) * 0.5


def by_columns(u, v):
    for j in range(u.shape[1]):
        for i in range(u.shape[0] - 2, 0, -1):
            v[i, j] = (u[i + 1, j] + u[i - 1, j]) * 0.5


def test_every_spelling_gets_the_same_loops():
    shapes = [
        [(x.count, x.lanes, count(Load, x)) for x in run(function, (40, 50), (40, 50)) if isinstance(x, Loop)]
        for function in (by_slices, by_rows, by_columns)
    ]
    assert shapes[0] == shapes[1] == shapes[2]


def nearest(points, centres):
    total = 0.0
    for i in range(len(points)):
        best = np.inf
        for j in range(len(centres)):
            if (distance := abs(points[i] - centres[j])) < best:
                best = distance
        total += best
    return total


def test_a_total_that_may_still_be_a_python_float_runs_in_lanes():
    assert [x.count.constant for x in vector_loops(run(nearest, (200,), (9,)))] == [200]


def forced(x, v, k):
    t = 0.0
    for _ in range(20):
        v = v + 0.01 * (np.cos(t) - k * x)
        x = x + 0.01 * v
        t += 0.01
    return (x * x).sum()


def forced_gradient(x, v, k):
    return sg.grad(forced, 2)(x, v, k)


def test_the_members_of_an_ensemble_have_tapes_of_their_own():
    args = np.random.default_rng(0).random((3, 70))
    native, plain = (sg.to_static(forced_gradient, backend=name) for name in ("native", "interpreter"))
    np.testing.assert_allclose(native(*args), plain(*args), rtol=1e-12)
    assert max(array_sizes(scheduled(native, *args))) == 70


def grouped(x):
    labels = np.arange(len(x)) // 70
    totals = np.zeros(5)
    for i in range(len(x)):
        totals[labels[i] + int(x[i] > 0.99)] += np.exp(x[i])
    return totals


def test_lanes_may_add_to_one_element_or_to_several():
    assert vector_loops(run(grouped, (275,)))


def wrapped_counts(x):
    counts = (x * 50).astype(np.int32)
    for i in range(len(counts)):
        for _ in range(9):
            if counts[i] > 3:
                counts[i] //= counts[i] & 3 | 1
    return counts


def test_a_mask_has_no_more_lanes_than_a_word_has_bits():
    assert 1 < max(x.granule for x in vector_loops(run(wrapped_counts, (600,)))) <= 64


def largest_weighted(a, x):
    best = 0.0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            best = max(best, a[i, j] * x[j])
    return best


def largest_by_label(best, labels, values):
    for i in range(len(values)):
        best[labels[i]] = max(best[labels[i]], values[i])
    return best


def test_a_nan_that_pythons_max_passes_over_hides_no_other_term():
    a, x, labels = np.zeros((600, 1000)), np.ones(1000), np.arange(1000) // 500
    a[0, 5], a[1, 5], x[0], x[4] = np.nan, 1e9, np.nan, 7
    assert sg.to_static(largest_weighted, backend="native")(a, x) == 1e9
    assert sg.to_static(largest_by_label, backend="native")(np.zeros(2), labels, x).tolist() == [7, 1]


def late_sums(x, out):
    for t in range(150):
        x = np.sin(x) + 0.1
        if t >= 50:
            out[t - 50] += x.sum()


def test_a_sum_under_a_condition_stays_within_its_array():
    memory, expected, x = np.full(200, -0.0), np.zeros(100), np.linspace(0, 1, 20_000)
    sg.to_static(late_sums, backend="native")(x, memory[60:160])
    late_sums(x, expected)
    np.testing.assert_allclose(memory[60:160], expected)
    assert np.signbit(memory[:60]).all() and np.signbit(memory[160:]).all()


def energy_without_diagonal(x):
    squares = np.sum((x[:, None] - x) ** 2, axis=2)
    np.fill_diagonal(squares, np.inf)
    return np.sum(1 / squares)


def energy_of_pairs(x):
    i, j = np.triu_indices(len(x), 1)
    return np.sum(np.outer(x[:, 0], x[:, 1])[i, j] / np.sum((x[i] - x[j]) ** 2, axis=1))


@pytest.mark.parametrize("function", [energy_without_diagonal, energy_of_pairs])
def test_a_matrix_of_distances_is_not_stored(function):
    assert max(array_sizes(run(function, (60, 3))), default=0) < 60 * 60 / 10


def test_a_column_sum_of_open_height_has_threads():
    compiled = sg.to_static(
        lambda x: x.sum(axis=0), backend="native", input_spec=[sg.InputSpec([None, 30], "f8")]
    )
    assert has_threads(scheduled(compiled, np.ones((100, 30))))


def test_a_function_of_math_that_cannot_fail_is_not_checked():
    assert not any(isinstance(x, Check) for x in run(lambda x: math.tanh(x[0]), 3))


@pytest.mark.parametrize("dtype", ["float16", "int16", "int32"])
def test_a_last_vector_of_one_narrow_element_writes_no_further(dtype):
    def fill(source, target):
        target[:, :9] = source

    source, target = np.arange(18).reshape(2, 9), np.full((2, 12), 7, dtype)
    sg.to_static(fill, backend="native")(source.astype(float) if dtype == "float16" else source, target)
    np.testing.assert_array_equal(target, np.c_[source, np.full((2, 3), 7)])

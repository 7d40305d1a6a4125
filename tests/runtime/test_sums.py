"""Long sums against exact ones, with the error of NumPy's pairwise sum as the bound.

All terms are equal, so they round the same way, and a running total is off by thousands of ulps.
"""

import math
from fractions import Fraction

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.static import InputSpec

BACKENDS = pytest.mark.parametrize("backend", ["native", "interpreter"])
# In ulps. Two good orders of addition differ by about this much, depending on the width of the vectors.
SLACK = 6
N = 400_000


def tenths(shape, dtype, order="C"):
    return np.full(shape, 0.1 - 0.7j if np.dtype(dtype).kind == "c" else 0.1, dtype, order)


def ulps(total, term, count):
    """The largest error among the parts of the totals."""
    errors = [
        abs(Fraction(float(found)) / (Fraction(float(part(term))) * count) - 1)
        for part in (np.real, np.imag)
        if part(term)
        for found in np.unique(part(total))
    ]
    return float(max(errors)) / float(np.finfo(term.dtype).eps)


def assert_accurate(total, term, count):
    assert total.dtype == term.dtype
    assert ulps(total, term, count) <= ulps(np.full(count, term).sum(), term, count) + SLACK


def with_open_sizes(function, backend, *args):
    return sg.to_static(
        function, backend=backend, input_spec=[InputSpec([None] * x.ndim, x.dtype) for x in args]
    )


# Too small to tile, tiled, and tiled twice; with rows that are short, middling and long.
NESTS = [
    ((4000, 3), (0,), "f4"),
    ((1000, 12), (0,), "f8"),
    ((401, 40), (0,), "c8"),
    ((100, 5), (0, 1), "f4"),
    ((10**7,), (0,), "f8"),
    ((N, 2), (0,), "f8"),
    ((N, 3), (0,), "c16"),
    ((N, 7), (0,), "f4"),
    ((N, 2), (0,), "f2"),
    ((20_001, 100), (0,), "f8"),
    ((500, 9000), (0,), "f4"),
    ((3, N, 5), (1,), "f8"),
    ((9000, 3, 40), (0, 2), "c8"),
    ((400, 2, 400, 3), (0, 2), "f8"),
]


@pytest.mark.parametrize(("shape", "axes", "dtype"), NESTS)
@BACKENDS
def test_any_axes_in_any_layout(shape, axes, dtype, backend):
    compiled = sg.to_static(lambda x: x.sum(axes), backend=backend)
    for x in (tenths(shape, dtype), tenths(shape, dtype, "F")[::-1]):
        assert_accurate(compiled(x), x.flat[0], math.prod(shape[axis] for axis in axes))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@BACKENDS
def test_open_sizes(dtype, backend):
    compiled = with_open_sizes(lambda x: (x.sum(0), x.sum(1)), backend, tenths((1, 1), dtype))
    for rows, columns in [(N, 2), (2, N), (3001, 300), (65, 9), (3, 3)]:
        x = tenths((rows, columns), dtype)
        for total, count in zip(compiled(x), x.shape, strict=True):
            assert_accurate(total, x[0, 0], count)
    assert compiled(tenths((0, 3), dtype))[0].tolist() == [0, 0, 0]


def in_a_loop(x):
    p, out = x.T.copy().T, np.zeros((2, 2), x.dtype)
    for t in range(2):
        p = np.abs(p)
        out[t] = p.sum(axis=0)
    return out


def in_a_parallel_loop(x):
    out = np.zeros((4, 2), x.dtype)
    for k in range(4):
        out[k] = np.maximum(x, -k).sum(axis=0)
    return out


@pytest.mark.parametrize("function", [in_a_loop, in_a_parallel_loop])
@pytest.mark.parametrize(("dtype", "is_open"), [("f4", True), ("f8", False)])
def test_in_loops(function, dtype, is_open):
    x = tenths((N, 2), dtype)
    compiled = with_open_sizes(function, "native", x) if is_open else sg.to_static(function, backend="native")
    assert_accurate(compiled(x), x[0, 0], N)


# Each adds up the columns of `x`, or the first of them. `w` is all ones.
SPELLINGS = {
    "padded": lambda x, w: np.pad(x, ((1, 1), (0, 0))).sum(axis=0),
    "costly terms": lambda x, w: np.minimum(np.exp(x), x).sum(axis=0),
    "mask": lambda x, w: x[w > 0].sum(axis=0),
    "where": lambda x, w: np.nansum(x, axis=0, where=x > 0),
    "dot": lambda x, w: np.dot(x[:, 0], w),
    "einsum": lambda x, w: np.einsum("ij,ij->j", x, x / x),
    "norm": lambda x, w: np.linalg.norm(x, 1, axis=0),
    "trapezoid": lambda x, w: np.trapezoid(np.concatenate([x, x[:1]]), axis=0),
    "reduceat": lambda x, w: np.add.reduceat(np.concatenate([x, x]), [0, N]),
    "vmap": lambda x, w: sg.vmap(lambda column: column.sum())(x.T),
}


@pytest.mark.parametrize("name", SPELLINGS)
@BACKENDS
def test_other_ways_to_sum(name, backend):
    x = tenths((N, 2), "f4", "F")
    assert_accurate(sg.to_static(SPELLINGS[name], backend=backend)(x, np.ones(N, "f4")), x[0, 0], N)


def means_over_time(samples):
    p, out = samples.T * 1, np.zeros((2, 2), samples.dtype)
    for t in range(2):
        p = p * 1.0001
        out[t] = p.mean(axis=0)
    return out


def test_a_mean_stays_right_once_sizes_have_varied():
    compiled, samples = sg.to_static(means_over_time), tenths((2, N), "f4")
    for size in (100, 200, 300):
        compiled(np.ones((2, size), "f4"))
    np.testing.assert_allclose(compiled(samples), means_over_time(samples), rtol=1e-6)


@BACKENDS
def test_a_variance_along_an_outer_axis(backend):
    x = tenths((N, 2), "f4")
    x[::2] *= -1
    np.testing.assert_allclose(sg.to_static(lambda x: x.std(axis=0), backend=backend)(x), x[1], rtol=1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@BACKENDS
def test_infinities_and_nans_get_past_the_rounding_errors(dtype, backend):
    compiled = sg.to_static(lambda x: (x.sum(0), x[:, 0].sum()), backend=backend)
    x = np.ones((50_000, 4), dtype)
    x[7] = np.inf, np.inf, np.nan, 1
    x[-9] = 1, -np.inf, 1, 1
    np.testing.assert_equal(compiled(x), ([np.inf, np.nan, np.nan, len(x)], np.inf))


@BACKENDS
def test_a_product_with_a_vector_is_as_accurate_as_blas_in_its_better_layout(backend):
    x, w = tenths((N, 2), "f4", "F"), np.ones(N, "f4")
    found = sg.to_static(lambda x, w: w @ np.pad(x, 0), backend=backend)(x, w)
    assert ulps(found, x[0, 0], N) <= ulps(w @ x, x[0, 0], N) + SLACK


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@BACKENDS
def test_the_weights_in_a_histogram(dtype, backend):
    def weigh(w):
        return np.histogram(w, 3, (0, 1), weights=w)[0][0]

    w = tenths(N, dtype)
    assert ulps(sg.to_static(weigh, backend=backend)(w), w[0], N) <= ulps(weigh(w), w[0], N) + SLACK


def assigned(w, x):
    y = np.zeros_like(x)
    y[np.arange(len(x))] = w
    return y


# Each repeats the one element of `w` to the length of `x`.
REPEATS = {
    "broadcast": lambda w, x: w,
    "broadcast at run time": lambda w, x: w[np.flatnonzero(w)] * np.ones_like(x)[np.flatnonzero(x)],
    "vmap": lambda w, x: sg.vmap(lambda one: one * w[0])(np.ones_like(x)),
    "assignment": assigned,
    "gather": lambda w, x: w[np.zeros(len(x), int)],
    "pad": lambda w, x: np.pad(w, (0, len(x) - 1), "edge"),
}


@pytest.mark.parametrize(
    ("name", "dtype", "is_open"),
    [
        *((name, "f4", False) for name in REPEATS),
        ("broadcast", "f2", False),
        ("broadcast", "f8", True),
        ("gather", "f4", True),
    ],
)
@BACKENDS
def test_the_derivative_of_a_repetition(name, dtype, is_open, backend):
    gradient = sg.grad(lambda w, x: (REPEATS[name](w, x) * x).sum())
    w, x = np.ones(1, dtype), tenths(N, dtype)
    compiled = (
        with_open_sizes(gradient, backend, w, x) if is_open else sg.to_static(gradient, backend=backend)
    )
    assert_accurate(compiled(w, x), x[0], N)

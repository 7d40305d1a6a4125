"""Programs on NumPy's other kinds of array. Each takes a vector of four; those in `LOSSES` give a scalar."""

import copy
import statistics as st

import numpy as np
import pandas as pd
import scipy.integrate as si
import scipy.linalg as sl
import scipy.spatial.distance as sd
from numpy.polynomial import Polynomial as P
from numpy.polynomial import legendre as L

LOSSES, PROGRAMS = [], []


def loss(f):
    LOSSES.append(f)
    return f


def program(f):
    PROGRAMS.append(f)
    return f


QUADRATIC = P([1.0, 2, 3])
LINE = np.poly1d([1.0, 2])
IDENTITY = np.matrix(np.eye(2))
SWAPPED = np.arange(4.0).astype(">f8")


class Info(np.ndarray):
    def __new__(cls, a, info=None):
        o = np.asarray(a).view(cls)
        o.info = info
        return o

    def __array_finalize__(self, o):
        if o is None:
            return
        self.info = getattr(o, "info", None)


TAGGED = Info(np.arange(4.0), "s")


class Wrapper(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, v):
        self.v = v

    def __array_ufunc__(self, u, m, *a, **k):
        return Wrapper(getattr(u, m)(*[i.v if isinstance(i, Wrapper) else i for i in a], **k))

    def __array_function__(self, f, t, a, k):
        return f(a[0].v)


class Unwrapping(np.ndarray):
    def __new__(cls, a):
        return np.asarray(a).view(cls)

    def __array_ufunc__(self, u, m, *a, **k):
        return super().__array_ufunc__(
            u, m, *[i.view(np.ndarray) if isinstance(i, Unwrapping) else i for i in a], **k
        )


class Column:
    def __init__(self):
        self.v = np.arange(4.0)

    def __array__(self, dtype=None, copy=None):
        return self.v


COLUMN = Column()

FRAME = pd.DataFrame({"a": [1.0, np.nan, 3, 4], "b": [1, 2, 3, 5]}, index=list("wxyz"))
PARTICLE = [("x", "f8"), ("m", "f8"), ("v", "f8", (2,))]
TABLE = np.zeros(4, [("x", ">f8"), ("k", "i1"), ("m", "f8"), ("name", "U2")])
TABLE["x"] = [1, 2, 3, 4]
TABLE["m"] = 2
TABLE["name"] = list("abab")
RECORDS = np.rec.fromarrays([np.arange(4.0)], names="x")
RAGGED = np.array([np.ones(2), np.arange(4.0)], dtype=object)
NAMES = np.array(list("abca"))
MASKED = np.ma.masked_invalid([1, np.nan, 2, 3.0])


class Holder:
    def __init__(self, v):
        self.v = v


ONES = np.ones(4)


@np.vectorize(signature="(n)->(n),()")
def doubled_and_summed(r):
    return r * 2, r.sum()


def edge(v, w, axis, kw):
    v[: w[0]] = kw["k"] * v[w[0]]


@loss
def chebyshev_derivative(x):
    return np.polynomial.Chebyshev(x).deriv()(x).sum()


@loss
def polynomial_arithmetic(x):
    return (P(x) * P(x[:2]) + 2 * P(x) - 1)(x).sum()


@loss
def highest_coefficient_zero(x):
    return (P(x - [0, 0, 0, 0.25]) ** 2).integ()(0.3)


@program
def fit_converted(x):
    return P.fit(x, x**3, 2).convert().coef


@program
def polynomials_returned(x):
    return (P(x) * P(x), (P(x) - P(x)).coef, P(x).degree(), P(x) // P(x[:2]), P(x) / 2)


@loss
def legendre_product(x):
    return (L.Legendre(x) * L.Legendre(x[:3]))(0.2)


@loss
def polynomial_roots(x):
    return np.abs(P(x).roots()).sum()


@loss
def roots(x):
    return np.abs(np.roots(x)).sum()


@loss
def poly1d_called(x):
    return np.poly1d(x)(x).sum() + np.poly1d(x).deriv()(2.0)


@program
def poly1d_operations(x):
    p = np.poly1d(x)
    return (
        p * p + 1,
        p - x[:2],
        p[1],
        p.order,
        len(p),
        p**2,
        p.integ(),
        np.polyder(p),
        p.c,
        np.polyval(p, 2.0),
        p(p),
        np.asarray(p),
        p / np.poly1d([1, 2.0]),
    )


@loss
def polynomials_from_outside(x):
    return QUADRATIC(x).sum() + LINE(x).sum() + (QUADRATIC * x[0])(1.0)


@loss
def matrix_products(x):
    a = np.matrix(x.reshape(2, 2))
    v = np.matrix(x[:2]).T
    return (v.T * (a * a.T + np.eye(2)).I * v)[0, 0]


@program
def matrix_methods(x):
    a = np.matrix(x.reshape(2, 2))
    return (
        a[0],
        a[:, 1],
        a**2,
        a.sum(0),
        a.sum(),
        np.sum(a, 1),
        a.A1,
        2 * a,
        np.exp(a),
        a.mean(),
        x[:2] * a,
        x[:2].dot(a),
        np.multiply(a, a),
        np.vstack([a, a]),
        np.linalg.inv(a),
        a @ a,
        np.trace(a),
        np.diag(a),
        a.H,
        np.zeros_like(a),
    )


@program
def matrix_in_a_loop(x):
    a = np.matrix([[x[0], 1], [2, x[1]]])
    v = np.asmatrix(np.ones((2, 1)))
    for i in range(20):
        v = a * v / 2
        v[0, 0] += IDENTITY[1, 1]
    return (v, np.bmat([[a, a]]), np.matrix("1 2; 3 4"))


@program
def subclass_made_inside(x):
    a = Info(x, "m")
    b = a[1:] * 2
    a[0] = 3
    a += 1
    return (
        b,
        b.info,
        a.sum(),
        a.mean(),
        np.sin(a),
        a.reshape(2, 2).T,
        isinstance(a, np.ndarray),
        np.asarray(a),
        np.concatenate([a, a]),
        np.cumsum(a),
        np.diff(a),
        np.where(a > 0, a, 0),
        float(a.max()),
        len(a),
        [v for v in a],
    )


@loss
def subclass_differentiated(x):
    return (Info(x, "m") ** 2 * TAGGED).sum()


@program
def subclass_from_outside(x):
    return (TAGGED * x, TAGGED, x * TAGGED, np.dot(TAGGED, x), TAGGED.info)


@program
def wrapper_with_both_hooks(x):
    return (np.sin(Wrapper(x)) + x, x * Wrapper(x), np.sum(Wrapper(x)), x[0] * Wrapper(x), 2 * Wrapper(x))


@loss
def subclass_with_a_ufunc_hook(x):
    return Unwrapping(x).sum() + (Unwrapping(x) * x).mean() + np.sqrt(abs(Unwrapping(x)))[0]


@loss
def object_with_array(x):
    return (
        np.sum((x - np.sqrt(COLUMN)) ** 2)
        + np.mean(COLUMN)
        + np.stack([COLUMN, x]).sum()
        + np.array([COLUMN, COLUMN]).sum()
    )


@loss
def complex_views(x):
    return np.abs(x.view(np.complex128).prod()) + (x * 1j + 1).view(float)[3]


@loss
def byte_swapped_input(x):
    return (x * SWAPPED).sum()


@loss
def quadrature_rules(x):
    return si.trapezoid(x**2, x) + si.simpson(x**2)


@loss
def cumulative_quadrature(x):
    return si.cumulative_trapezoid(x**2, x, initial=0).sum()


@loss
def distances(x):
    return sd.euclidean(x, x**2) + sd.cosine(x, x**2)


@loss
def emath(x):
    return np.lib.scimath.sqrt(x * x).real.sum()


@loss
def fields(x):
    p = np.zeros(4, PARTICLE)
    p["x"], p["m"] = x, x * 2
    p["v"][:, 1] = x
    return np.sum(p["m"] * p["x"] ** 2) + p[1]["v"].sum()


@program
def rows(x):
    p = np.zeros(4, PARTICLE)
    p["x"] = x
    p[0] = (1, 2, [3, 4])
    p[1] = p[0]
    for r in p:
        r["m"] += r["x"]
    return (
        p,
        p[p["x"] > 0],
        p[2].copy(),
        len(p),
        p.shape,
        p.dtype.names,
        p[::2]["v"] * 1,
        np.concatenate([p, p]),
        np.take(p, [1, 0]),
        p.reshape(2, 2).T.copy(),
        p == p,
    )


@program
def sorted_rows(x):
    p = np.array([(x[0], 1), (x[1], 2), (0.0, 3)], dtype=[("a", "f8"), ("b", "i4")])
    a, b = p[0]
    return (
        np.sort(p, order="a"),
        a,
        b,
        p.tolist(),
        p[["b"]]["b"] * 1,
        np.append(p, p),
        np.zeros_like(p),
        np.argsort(p),
    )


@loss
def records_from_outside(x):
    return (TABLE["x"] * x).sum() + TABLE[1]["m"] * x[0] + RECORDS.x @ x + (x[TABLE["name"] == "b"]).sum()


@program
def record_arrays(x):
    r = np.rec.fromarrays([x, x * 2], names="a,b")
    r.a[0] = 5
    r.b = r.a + 1
    return (r, r[1].b, np.zeros(2, PARTICLE).view(np.recarray).v)


@program
def viewed_as_records(x):
    p = x.view([("a", "f8"), ("b", "f8")])
    p["a"] += 1
    return (p["b"] * 2, p.copy().view(float) * 1)


@program
def nested_fields(x):
    p = np.zeros(4, [("a", [("u", "f8"), ("w", "f8")]), ("n", "U3")])
    p["a"]["u"] = x
    p["n"][0] = "abcd"
    return (p, p[0]["a"]["u"])


@program
def records_in_a_loop(x):
    p = np.zeros(4, PARTICLE)
    for i in range(30):
        q = p.copy()
        q["x"] += x
        if x[0] > 0:
            q["m"] += 1
        p = q
    return p


@loss
def ragged_arrays(x):
    a = np.empty(3, dtype=object)
    for i in range(3):
        a[i] = x[: i + 1] ** 2
    return sum(v.sum() for v in a) + np.concatenate(a).prod()


@program
def placeholders(x):
    a = np.array([None] * 3)
    a[1] = x[0]
    return (a, a[0] is None, a.astype(float), np.equal(a, None), np.full((2, 2), None), a.tolist(), a[::-1])


@loss
def arithmetic_on_objects(x):
    a = np.array([x[0], x[1], 2], dtype=object)
    return (a * a + 1).sum() + a.mean() + np.dot(a, a) + np.array(a, float)[0]


@program
def assigning_objects(x):
    a = np.zeros((2, 2), object)
    a[0] = x[:2]
    a[1, 1] = {"k": x}
    a.T[0, 1] = 7
    return (a[0], a[1, 0], a[1, 1]["k"], np.array([x, x[:2]], dtype=object))


@program
def strings(x):
    n = np.array(["a", "bb", "a", "c"])
    return (
        x[n == "a"],
        n,
        n[1],
        np.unique(n),
        np.where(n == "c"),
        len(n),
        "a" in n,
        [k + "!" for k in n],
        np.isin(n, ["a"]),
        np.full(2, "ab"),
        np.char.upper(n),
    )


@loss
def objects_from_outside(x):
    return RAGGED[0].sum() * x[0] + (RAGGED[1] * x).sum() + x[NAMES == "a"].sum()


@program
def instances_in_an_array(x):
    a = np.array([Holder(x[0]), Holder(x[1])])
    return ([k.v for k in a], a[int(x[0] > 0)].v)


@loss
def masked_mean(x):
    return np.ma.masked_where(np.arange(4) % 3 == 0, x**2).mean()


@program
def masked_arithmetic(x):
    m = np.ma.masked_less(x, 0)
    return (
        m,
        m + 1,
        m * m,
        2 / m,
        m**2,
        -m,
        np.sqrt(m),
        np.ma.log(x),
        m > 1,
        x - m,
        m[1:],
        m.filled(0),
        m.compressed(),
        m.count(),
        m.sum(),
        m.std(),
        m.var(),
        m.max(),
        m[1],
        m.mask,
        m.cumsum(),
        m.argmax(),
    )


@program
def masked_reductions(x):
    m = np.ma.array(x.reshape(2, 2), mask=[[0, 1], [0, 1]])
    return (
        m.sum(0),
        m.mean(0),
        m.std(1),
        m.min(0),
        m.T,
        np.sum(m),
        np.mean(m, axis=1),
        m - m.mean(),
        float(m.mean()),
        np.ma.median(m),
        np.ma.average(m, weights=m * m),
        np.asarray(m),
        np.diff(m),
        m.count(0),
        np.ma.dot(m, m),
    )


@program
def masking_elements(x):
    m = np.ma.array(x)
    m[0] = np.ma.masked
    m += 1
    m[1] = m[0]
    t = 0.0
    for v in m:
        if v is not np.ma.masked:
            t += v
    return (
        m,
        t,
        np.ma.where(x > 0, m, 1.0),
        np.ma.concatenate([m, x]),
        np.ma.masked_invalid(np.log(x)),
        np.ma.masked_inside(x, 0, 1),
        np.ma.masked_equal(x, 2.0),
        np.ma.masked_greater(x, 9),
    )


@loss
def masked_input(x):
    return (
        np.sum((MASKED - x) ** 2)
        + np.ma.sqrt(x).sum()
        + np.ma.masked_invalid(np.log(x)).std()
        + (MASKED * x).mean()
    )


@program
def masked_input_returned(x):
    return (
        MASKED * x,
        MASKED,
        np.ma.is_masked(MASKED),
        np.ma.masked_all(2).mask,
        np.ma.masked_greater(x, -9).mean(),
    )


@loss
def series_arithmetic(x):
    return (
        ((FRAME.a * x - FRAME["b"]) ** 2).sum()
        + np.exp(FRAME.a * x).mean()
        + (x - FRAME.b).std()
        + np.sum(FRAME.a * x)
        + np.mean(x * FRAME.b)
        + (FRAME.b * x).diff().abs().max()
        + np.dot(FRAME.b, x)
    )


@program
def series_methods(x):
    r = FRAME.a * x
    r += 1
    return (
        r,
        r.cumsum(),
        r[FRAME.b > 1].sum(),
        r.iloc[0],
        r.fillna(0).values * 1,
        len(r),
        np.where(r > 0, r, 0),
        r.dropna().mean(),
        FRAME.a.median(),
        np.std(r),
        FRAME.b.max(),
        FRAME.b @ x,
        np.diff(r),
        list(FRAME.b),
    )


@loss
def vectorized_with_a_signature(x):
    return np.vectorize(lambda a, b: a @ b, signature="(n),(n)->()")(x.reshape(2, 2), x[:2]).prod()


@program
def vectorized_options(x):
    return (
        np.vectorize(lambda a, p: (a * p[0], a > 0), excluded=[1])(x, [2, 3]),
        np.vectorize(lambda a, k=1: a * k)(x, k=x),
        doubled_and_summed(x.reshape(2, 2)),
        np.vectorize(otypes=[float])(abs)(x),
        np.frompyfunc(lambda a: a * 2, 1, 1)(x).astype(float),
    )


@program
def vectorized_over_things_that_are_no_numbers(x):
    def scaled(a, factor, mode, function):
        return function(a) * (2 if factor is None else factor) + len(mode)

    return np.vectorize(scaled)(x, None, "fast", np.sin), np.vectorize(len)("four")


@program
def nditer_steps_through_a_selection(x):
    kept = x[x > x.min()]
    out = np.zeros(kept.shape)
    source, target = np.nditer(kept), np.nditer(out, op_flags=["readwrite"])
    for k in range(kept.size):
        next(target)[...] = k * next(source)
    return out


@program
def nditer_writes(x):
    t = 0
    for a, b in np.nditer([x.reshape(2, 2).T, x[:2]], order="C"):
        t = t * 2.0 + a * b
    with np.nditer(x, op_flags=["readwrite"]) as it:
        for v in it:
            v[...] = 2 * v
    return (t, np.broadcast(x, x[:, None]).shape, [float(v) for v in np.nditer(x.reshape(2, 2).T)])


@loss
def nditer_indices(x):
    a = x.reshape(2, 2)
    o = np.zeros((2, 2))
    it = np.nditer(a, flags=["multi_index"])
    while not it.finished:
        o[it.multi_index] = it[0] ** 2 * it.multi_index[0]
        it.iternext()
    it = np.nditer(a, flags=["f_index"])
    for v in it:
        o += v * it.index
    return o.sum()


@program
def statistics_values(x):
    return (
        st.mean(x),
        st.fmean(x, abs(x)),
        st.median(x),
        st.stdev(x),
        st.pvariance(x),
        st.variance(x.tolist()),
        st.geometric_mean(abs(x)),
        st.harmonic_mean(abs(x)),
        st.covariance(x, x * x),
        st.correlation(x, x * x),
        tuple(st.linear_regression(x, x * x)),
        st.mean([1, 2]),
        st.quantiles(x),
        st.mean(v for v in x),
    )


@loss
def statistics_differentiated(x):
    return st.stdev(x) + st.median(x)


@loss
def padding_by_a_function(x):
    return (
        np.pad(x.reshape(2, 2), (1, 2), edge, k=x[0]).sum()
        + np.apply_along_axis(np.prod, 0, x[:, None] * np.ones(500)).sum()
    )


@program
def flags_and_identity(x):
    y = x * 2
    y.setflags(write=False)
    return (y, y.flags.writeable, x is ONES, x is x[1:], np.trim_zeros([0, 1, 0]))


@program
def flat_and_fromiter(x):
    return (
        np.fromiter((v * v for v in x), float),
        np.array_equiv(x, x),
        x.flat[1],
        np.array(x.flat),
        np.fromfunction(lambda i: i * x, (4,)),
    )


@program
def masks_that_shrink(x):
    masked = np.ma.masked_less(x, 0)
    return np.ma.masked_less(x, -9).mask, x[0] * masked, np.sort(masked), copy.deepcopy(masked)


@program
def scalars_and_functions_on_subclasses(x):
    a = np.matrix(x.reshape(2, 2))
    b = copy.copy(a)
    b[0, 0] = 1
    b[:, 1] = a[:, 0] * 2
    b[1] += a[0]
    y = x * 2
    y.flags.writeable = False
    return np.sqrt(2) * np.poly1d(x), np.kron(a, b), np.tile(a, 2), np.linalg.solve(a, b), y.flags.writeable


@loss
def complex_square_roots(x):
    return np.emath.sqrt(x).imag.sum()


@program
def subclasses_of_other_dtypes(x):
    parts = np.empty(2, object).view(Info)
    parts[0], parts[1] = x, x[:, None]
    table = np.zeros(4, PARTICLE).view(Info)
    table.info = "m"
    table["x"] = x
    shifted = parts - x[:2]
    return shifted, shifted[1], np.linalg.norm(shifted), table["x"] * 2, table[1:].info


@program
def rows_that_broadcast(x):
    return (
        np.array([(1, x[0], 5), (3, 4, x[2:])], PARTICLE),
        np.array([], PARTICLE),
        np.full(2, x[0], PARTICLE),
    )


DAYS = np.datetime64("2020-01-30") + np.arange(4)


@loss
def dates(x):
    hours = (DAYS - np.datetime64("2020-01-01")) / np.timedelta64(1, "h")
    return np.sum(x * hours * (DAYS.astype("datetime64[M]").astype(int) % 12)) + x[DAYS > DAYS[1]].sum()


@program
def masks_that_are_shared(x):
    a, plain = np.ma.array(x, mask=x < 0), np.ma.array(x)
    negated, roots, none = -a, np.sqrt(a), np.ma.getmaskarray(plain)
    negated[2], none[0] = np.ma.masked, True
    ignoring = np.dot(np.outer(x, x), a), np.zeros_like(a), np.concatenate([a, a])
    return a, roots, ignoring, plain.sum(), np.clip(a, 0, 1), (a + np.ma.array(x, fill_value=7.0)).filled()


@loss
def overwritten_temporaries(x):
    solution = sl.solve(np.outer(x, x) + np.eye(4), x * 2, overwrite_a=True, overwrite_b=True)
    return solution.sum() + np.median(x * x, overwrite_input=True)


@program
def a_flat_view_of_an_inverse(x):
    inverse = np.linalg.inv(np.outer(x, x).T + np.eye(4))
    inverse.ravel()[::5] += 1
    return inverse

"""Elementwise helpers, calculus and polynomials."""

from library.rows import Row, each

ROWS = [
    Row("np.asarray_chkfinite(f)", "np.asarray_chkfinite(j, float)", raises=["np.asarray_chkfinite(holes)"]),
    Row("with np.errstate(all='ignore'): x = 1 / p\nx"),
    Row("old = np.seterr(divide='ignore')\nx = 1 / p\nnp.seterr(**old)\nx"),
    Row("with np.errstate(over='ignore'): mode = np.geterr()['over']\nlen(mode) * p", name="np.geterr"),
    Row("np.clip(m, -s, p)", "small.clip(0, 300)", "np.clip(m, max=0, out=n)"),
    *each("round around", "np.$(m, 1)", "z.round(2)", "np.$(small, -1)", "np.$(m, out=n)"),
    Row("np.fix(3 * m)"),
    Row("z.conj(), m.conjugate()", name="np.ndarray.conj"),
    Row("np.angle(z)", "np.angle(m, deg=True)"),
    Row("np.sinc(m * b)", "np.sinc(m / 300)", "np.sinc(k)"),
    Row(
        "np.nan_to_num(holes, nan=s)",
        "np.nan_to_num(z / b, posinf=1, neginf=-1)[b]",
        "np.nan_to_num(holes, False)",
        "np.nan_to_num(np.inf)",
    ),
    *each(
        "isclose allclose array_equal",
        "np.$(holes, holes + 0, equal_nan=True)",
        "np.$(m, n)",
        "np.$(j, j[0])",
        gradient=None,
    ),
    *each("isposinf isneginf iscomplex isreal", "np.$(m / b)", gradient=None),
    Row("np.diff(m, 2)", "np.diff(m, axis=0, prepend=0, append=n)", "np.diff(b)"),
    Row("np.ediff1d(m, s, u)"),
    Row(
        "np.gradient(m)",
        "np.gradient(v, rising)",
        "np.gradient(m, s, axis=1, edge_order=2)",
        "np.gradient(m, rising[:3], 2, edge_order=2)",
        "np.gradient(j, 0.5)",
        "np.gradient(single)",
        raises=["np.gradient(v[:1])", "np.gradient(v, u)"],
    ),
    Row(
        "np.trapezoid(v, rising)",
        "np.trapezoid(m, dx=s, axis=0)",
        "np.trapezoid(m, n)",
        "np.trapezoid(t, u, axis=1)",
    ),
    Row(
        "np.interp(2 * m, rising, v)",
        "np.interp(s, rising, v)",
        "np.interp(3 * holes, rising, v, s, 9)",
        "np.interp(m, v, w, period=2)",
        "np.interp(m, [0], [s])",
        "np.interp(j, range(6), v + 1j * w)",
        "np.interp([0, 0.5, 1, 1.5], [0, 1, 2], [1, np.inf, np.inf])",
        raises=["np.interp(m, v, u)"],
    ),
    *each(
        "convolve correlate",
        "np.$(v, u)",
        *[
            f"np.$({pair}, '{mode}')"
            for mode in ("full", "same", "valid")
            for pair in ("v, z[0]", "z[0], v", "t.ravel(), m.ravel()")
        ],
        "np.$(i, j[0])",
        "np.$(v, holes[0], 'full')",
        raises=["np.$(v, v[:0])", "np.$(m, v)"],
    ),
    Row("np.unwrap(4 * m)", "np.unwrap(j, period=4, axis=0)"),
    Row("np.vander(u)", "np.vander(i, k, True)"),
    Row("np.polyval(u, m)", "np.polyval([1, 2], k)"),
    Row("np.polynomial.polynomial.polyval(v, m)", "np.polynomial.polynomial.polyval(s, [1, 2])"),
    Row("np.poly1d(v)(m)", "np.poly1d(v).deriv()(s)"),
    *each("polyadd polysub polymul polydiv", "np.$(v, u)", "np.$(i[1:], j[0])"),
    *each("polyder polyint", "np.$(v)", "np.$(i, 2)"),
    Row("np.poly(u)"),
    Row(
        "np.polyfit(rising, v, 2)",
        "np.polyfit(u, m, 1, w=p[:, 0], cov=True)",
        "np.polyfit(i, v, 1, full=True)",
        raises=["np.polyfit(u, v, 1)"],
    ),
    Row("np.i0(m)", "np.i0(m / 100)"),
    Row("np.unique_values(v)", gradient=False),
    Row("np.roots(z[0])"),
    Row("np.apply_along_axis(lambda x: np.outer(x, x), 1, t)", "np.apply_along_axis(np.sum, 0, m)"),
    Row("np.apply_over_axes(np.sum, t, [0, 2])"),
    Row("np.piecewise(m, [m < 0, m > 1], [lambda x: x * x, s, np.sin])", "np.piecewise(v, v > 0, [1, 2])"),
]

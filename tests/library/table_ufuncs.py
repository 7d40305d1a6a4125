"""Ufuncs and their methods."""

from library.rows import Row, each

ROWS = [
    *each(
        """absolute arccos arcsin arcsinh arctan arctanh cbrt ceil conjugate cos cosh deg2rad degrees exp exp2
        expm1 fabs floor log log10 log1p log2 negative positive rad2deg radians reciprocal rint sign sin sinh
        sqrt square tan tanh trunc""",
        "np.$(p)",
    ),
    Row("np.arccosh(1 + p)"),
    Row(
        "np.add(m, 1, out=n, where=b)",
        "np.add(m, 1, j, casting='unsafe')",
        "np.add(j, 1, dtype=float)",
        "np.add(m[0], 1, where=b, out=None)[b]",
        name="np.ufunc.__call__",
        raises=["np.add(m, 1, out=j)", "np.add(m, v)", "np.add(m, j, casting='no')"],
    ),
    Row("np.divmod(m, p)", "np.divmod(j, 3)", "np.divmod(m, 0.3, out=(n, p))"),
    Row("np.modf(3 * m)", "np.modf(j)", "np.modf(np.array([np.inf, -0.0, np.nan]))", "np.modf(m, n)"),
    Row(
        "np.frexp(9 * m)",
        "np.frexp(j)",
        "np.frexp(np.array([0, np.inf, 5e-324, 2.0**60 - 128, 1.7e308]))",
        "np.frexp(single)",
    ),
    Row(
        "np.logaddexp.reduce(m, 1)",
        "np.add.reduce(t)",
        "np.subtract.reduce(m, initial=s)",
        "np.hypot.reduce(t, (0, 2))",
        "np.fmax.reduce(holes, None)",
        "np.bitwise_or.reduce(j, 1, where=b)",
        "np.logical_xor.reduce(m)",
        "np.logaddexp.reduce(empty)",
        "np.divide.reduce(j)",
        "np.logical_and.reduce([b, m > 0])",
        "np.bitwise_and.reduce(small)",
        name="np.ufunc.reduce",
        raises=["np.subtract.reduce(m, None)", "np.fmax.reduce(empty)"],
    ),
    Row(
        "np.maximum.accumulate(m, 1)",
        "np.logaddexp.accumulate(v)",
        "np.subtract.accumulate(t, 1)",
        "np.logical_or.accumulate(b)",
        "np.divide.accumulate(z)",
        name="np.ufunc.accumulate",
        raises=["np.add.accumulate(s)"],
    ),
    Row("np.subtract.outer(v, m)", "np.multiply.outer(s, u)", "np.less.outer(i, v)", name="np.ufunc.outer"),
    Row(
        "np.maximum.at(u, i, v); u",
        "np.add.at(m, (i, i), v); m",
        "np.subtract.at(m, i, 1.0); m",
        "np.multiply.at(m, (slice(None), i), v); m",
        "v[0] = 0; np.multiply.at(u, i, v); u",
        "np.minimum.at(j.T, i, k)",
        "np.add.at(small, i, 1)",
        "np.subtract.at(j, (0, i), 3 * v)",
        "np.maximum.at(small, (0, i), 60 * i)",
        "np.add.at(b, (0, i), i - 1)",
        "np.add.at(m, 1, s); m",
        "np.bitwise_xor.at(j, (0, i), i)",
        name="np.ufunc.at",
        raises=["np.add.at(u, i + 1, 1)"],
    ),
    Row(
        "np.add.reduceat(v, [0, 2, 5])",
        "np.maximum.reduceat(m, i, axis=1)",
        "np.multiply.reduceat(small, [1])",
        name="np.ufunc.reduceat",
        raises=["np.add.reduceat(v, [6])"],
    ),
    *each(
        """add arctan2 copysign divide float_power floor_divide fmax fmin fmod heaviside hypot logaddexp
        logaddexp2 maximum minimum multiply nextafter power remainder subtract""",
        "np.$(p, m[0])",
    ),
    Row("np.ldexp(m, j)"),
    *each("isfinite isinf isnan logical_not signbit spacing", "np.$(holes)", gradient=None),
    *each(
        "equal greater greater_equal less less_equal logical_and logical_or logical_xor not_equal",
        "np.$(m, n)",
        gradient=None,
    ),
    *each("bitwise_and bitwise_or bitwise_xor gcd lcm left_shift right_shift", "np.$(j, k)", gradient=None),
    *each("bitwise_count invert", "np.$(small)", gradient=None),
]

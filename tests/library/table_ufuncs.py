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

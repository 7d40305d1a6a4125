"""Every differentiable elementwise function, with its reference in mpmath and the points to try it at."""

import cmath
import math
import operator
import re

import mpmath as mp
import numpy as np
import scipy.special as sp

from accuracy.elementwise import Row
from ssagraph.ops.special import OF_MATH

ROWS, PYTHON_ROWS = [], []
# The library functions that have a row.
COVERED = set()
# For functions that turn within a step of the usual length: near 1, or periodic ones far out.
FINE = 100


def among(*points):
    return lambda precision: points


def sizes(*points, low=0, high=math.inf):
    """These, and numbers from the smallest of a precision to its largest, but for those out of bounds."""

    def domain(precision):
        reach = np.finfo(precision).max * 0.01
        extremes = [float(reach) ** power for power in (-1, -0.7, -0.3, 0.3, 0.7, 1)]
        return [x for x in (*points, *extremes) if low <= x <= high]

    return domain


def joined(*domains):
    return lambda precision: [x for domain in domains for x in domain(precision)]


def signed(domain):
    return lambda precision: [sign * x for x in domain(precision) for sign in (1, -1)]


def near(centre, side):
    return lambda precision: [centre + side * float(np.finfo(precision).eps) ** p * 1.3 for p in (0.3, 0.9)]


_MODERATE = 1.3e-9, 3.1e-4, 0.043, 0.37, 0.83, 1.7, 3.3, 9.1, 24.7, 77.7, 333.3, 701.1, 811.1, 1.7e4, 1.3e8
POSITIVE = sizes(*_MODERATE)
NONZERO = signed(POSITIVE)
REAL = joined(NONZERO, among(0.0))
ANGLE = joined(signed(sizes(*_MODERATE, high=1e9)), among(0.0))
UNIT = joined(signed(joined(sizes(*_MODERATE, high=1), near(1, -1))), among(0.0))
PROBABILITY = joined(sizes(*_MODERATE, high=1), near(1, -1))
# For functions of several operands, and slow references.
FEW = sizes(3.1e-4, 0.83, 24.7)
FEW_SIGNED = joined(FEW, among(-1.9, -1.1e-20, -1.1e20))
WAVES = among(1.1e-12, 3.1e-4, 0.37, 3.3, 19.1, 24.7, 333.3)
SCALED = joined(WAVES, among(1.7e4, 1.3e8))
TAILS = signed(among(1.3e-9, 0.37, 1.7, 2.3, 3.3, 5.7, 6.9, 9.1, 24.7))
LOGITS = among(-1e30, -811.1, -70.3, -17.3, 0.0, 0.37, 41.1)
PLANE = among(0.3 + 0.4j, -1.7 + 0.2j, 0.6 - 2.3j, -0.01 - 0.7j, 1.3e-9 + 2.1e-9j, 31.1 - 0.3j, -0.2 + 33.3j)


def far_in_the_plane(precision):
    return [x * turn for x in sizes()(precision) for turn in (0.6 + 0.8j, -0.8 - 0.6j)]


def axes_of_the_plane(precision):
    """Both sides of every branch cut."""
    pairs = [(x, zero) for x in (-1.1e10, -2.3, -0.4, 0.4, 2.3, 1.1e10) for zero in (0.0, -0.0)]
    return [complex(*parts) for pair in pairs for parts in (pair, pair[::-1])]


WHOLE_PLANE = joined(PLANE, far_in_the_plane, axes_of_the_plane)


def add(name, function, exact, *domains, covers="", **options):
    ROWS.append(Row(name, function, exact, *domains, **options))
    COVERED.update(covers.split())


def _adding(module, prefix, op_prefix):
    def add_functions(names, exact, *domains, ops="", **options):
        for name in names.split():
            function, is_complex = getattr(module, name), isinstance(domains[0](np.float64)[0], complex)
            ops_ = [op_prefix + function.__name__, *ops.split()]
            title = f"{prefix}.{name}" + ", complex" * is_complex
            add(title, function, exact, *domains, covers=f"{prefix}.{name}", ops=ops_, **options)

    return add_functions


numpy, special = _adding(np, "np", ""), _adding(sp, "scipy.special", "special.")


def of_order(name, exact, orders, domain, ops="", **options):
    """The parameters are constants, since there is no derivative by them."""
    for order in orders:
        order = order if isinstance(order, tuple) else (order,)
        title = f"scipy.special.{name}({', '.join(map(str, order))}, x)"
        functions = _same_dtype(_given(getattr(sp, name), order)), _given(exact, list(map(mp.mpf, order)))
        ops_ = [f"special.{name}", *ops.split()]
        add(title, *functions, domain, covers=f"scipy.special.{name}", ops=ops_, **options)


def _same_dtype(function):
    return lambda x: function(x).astype(x.dtype)


def _given(function, parameters):
    return lambda x: function(*parameters, x)


def patiently(function):
    """With more digits, for a reference that subtracts terms as large as its operands."""
    return lambda *args: mp.extraprec(64 + 2 * max(abs(mp.mag(x or 1)) for x in args))(function)(*args)


def logsumexp(*terms):
    *others, peak = sorted(terms)
    return peak + mp.log1p(mp.fsum(mp.exp(x - peak) for x in others if x - peak > -1e4))


def expit(x):
    return 1 / (1 + mp.exp(-x))


def log_ndtr(x):
    return mp.log1p(-mp.erfc(x / mp.sqrt(2)) / 2) if x.real > 0 else mp.log(mp.erfc(-x / mp.sqrt(2)) / 2)


def erfcinv(y):
    """Newton's method from SciPy's answer, since `mp.erfinv(1 - y)` would need all the digits of `y`."""
    x = mp.mpf(sp.erfcinv(float(y)))
    for _ in range(mp.mp.prec.bit_length() - 3):
        x += (mp.erfc(x) - y) * mp.exp(x * x) * mp.sqrt(mp.pi) / 2
    return x


def erfinv(y):
    return mp.erfinv(y) if abs(y) < 0.5 else mp.sign(y) * erfcinv(1 - abs(y))


def betaln(a, b):
    return (mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)).real


def differ(a, b):
    return a != b


def is_modest(a, b):
    """A quotient that a float holds to the last unit, and that is not whole."""
    return (abs(a / b) < 1e5) & differ(a, b)


# NumPy: arithmetic.
numpy("add", operator.add, FEW_SIGNED, among(0.0, 1.7), order=1)
numpy("subtract", operator.sub, FEW_SIGNED, among(0.0, 1.7), order=1)
numpy("multiply", operator.mul, FEW_SIGNED, FEW_SIGNED, ops="scale")
numpy("divide", operator.truediv, FEW_SIGNED, FEW_SIGNED, ops="scale_by_ratio")
numpy("multiply", operator.mul, PLANE, among(0.6 - 2.3j))
numpy("divide", operator.truediv, among(0.6 - 2.3j), joined(PLANE, far_in_the_plane))
numpy("negative", operator.neg, FEW_SIGNED, order=1)
numpy("positive conjugate", operator.pos, FEW_SIGNED, order=1)
numpy("deg2rad radians", mp.radians, FEW_SIGNED, order=1)
numpy("rad2deg degrees", mp.degrees, FEW_SIGNED, order=1)
numpy("absolute fabs", abs, FEW_SIGNED, order=1)
numpy("copysign", lambda a, b: abs(a) * mp.sign(b), FEW_SIGNED, among(-2.0, 3.0), order=1)
numpy("maximum fmax", max, FEW_SIGNED, among(-1.9, 0.83), order=1)
numpy("minimum fmin", min, FEW_SIGNED, among(-1.9, 0.83), order=1)
numpy("remainder", operator.mod, FEW_SIGNED, among(-0.7, 3.1), order=1, where=is_modest)
numpy("fmod", lambda a, b: a - b * int(a / b), FEW_SIGNED, among(-0.7, 3.1), order=1, where=is_modest)
numpy("floor_divide", lambda a, b: mp.floor(a / b), among(-1.9, 24.7), among(-0.7, 3.1), order=1)
for _name, _exact in {"floor": mp.floor, "ceil": mp.ceil, "rint": mp.nint, "sign": mp.sign}.items():
    numpy(_name, _exact, among(-1.9, 0.3), order=1)
numpy("trunc", lambda x: mp.mpf(int(x)), among(-1.9, 0.3), order=1)
numpy("spacing", lambda x: mp.mpf(0), among(0.3), order=1)
numpy("heaviside", lambda x, at_zero: mp.mpf(x > 0), among(-1.9, 0.3), among(0.5), order=1)
numpy("nextafter", lambda x, towards: x, FEW_SIGNED, among(0.0), order=1)
add("np.ldexp(x, 70)", lambda x: np.ldexp(x, 70), lambda x: x * 2**70, REAL, covers="np.ldexp", ops=["ldexp"])
add("np.modf(x)[0]", lambda x: np.modf(x)[0], lambda x: x - int(x), among(-1.9, 0.3), covers="np.modf")
add("np.frexp(x)[0]", lambda x: np.frexp(x)[0], lambda x: mp.frexp(x)[0], FEW_SIGNED, covers="np.frexp")
add("np.divmod(x, 0.75)[1]", lambda x: np.divmod(x, 0.75)[1], lambda x: x % 0.75, TAILS, covers="np.divmod")
add(
    "np.where(x > 0, np.log(x), x)",
    lambda x: np.where(x > 0, np.log(x), x),
    lambda x: mp.log(x) if x > 0 else x,
    NONZERO,
    covers="np.where",
    ops=["where"],
)
add(
    "np.clip",
    np.clip,
    lambda x, low, high: min(max(x, low), high),
    *(among(-3.1, 0.3, 1.1e20), among(-1.9, 2.3), among(1.7)),
    covers="np.clip np.ndarray.clip",
    order=1,
)

# NumPy: powers, logarithms and angles, each for real and for complex numbers.
for _name, (_exact, _reals, _complexes) in {
    "square": (lambda x: x * x, REAL, PLANE),
    "reciprocal": (lambda x: 1 / x, NONZERO, joined(PLANE, far_in_the_plane)),
    "sqrt": (mp.sqrt, POSITIVE, WHOLE_PLANE),
    "exp": (mp.exp, ANGLE, PLANE),
    "exp2": (lambda x: 2**x, ANGLE, PLANE),
    "expm1": (mp.expm1, ANGLE, PLANE),
    "log": (mp.log, joined(POSITIVE, near(1, 1)), WHOLE_PLANE),
    "log2": (lambda x: mp.log(x, 2), POSITIVE, WHOLE_PLANE),
    "log10": (mp.log10, POSITIVE, WHOLE_PLANE),
    "log1p": (mp.log1p, joined(REAL, near(-1, 1)), WHOLE_PLANE),
    "sin": (mp.sin, ANGLE, PLANE),
    "cos": (mp.cos, ANGLE, PLANE),
    "tan": (mp.tan, ANGLE, joined(PLANE, among(1.57 + 1e-3j, 0.3 - 811.1j))),
    "sinh": (mp.sinh, ANGLE, PLANE),
    "cosh": (mp.cosh, ANGLE, PLANE),
    "tanh": (mp.tanh, REAL, joined(PLANE, among(1e-3 + 1.57j, -811.1 + 0.3j))),
    "arcsin": (mp.asin, UNIT, WHOLE_PLANE),
    "arccos": (mp.acos, UNIT, WHOLE_PLANE),
    "arctan": (mp.atan, REAL, WHOLE_PLANE),
    "arcsinh": (mp.asinh, REAL, WHOLE_PLANE),
    "arccosh": (mp.acosh, joined(POSITIVE, near(1, 1)), WHOLE_PLANE),
    "arctanh": (mp.atanh, UNIT, WHOLE_PLANE),
}.items():
    _ops = {"tanh": "sech_squared", "arcsin": "cos_arcsin"}.get(_name, "")
    numpy(_name, _exact, _reals, bits=FINE, ops=_ops)
    numpy(_name, patiently(_exact), _complexes)
numpy("cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x)), NONZERO)
numpy("power", operator.pow, FEW, among(-2.0, -0.37, 0.0, 0.37, 1.0, 2.0, 7.3))
numpy(
    "power", operator.pow, joined(PLANE, among(complex(-2.3, 0.0), complex(-2.3, -0.0))), among(-1.3 + 0.4j)
)
add(
    "np.float_power",
    lambda x, n: np.float_power(x, n).astype(x.dtype),
    operator.pow,
    *(FEW, among(-0.37, 7.3)),
    covers="np.float_power",
    ops=["float_power"],
)
add("np.sqrt(np.exp(x))", lambda x: np.sqrt(np.exp(x)), lambda x: mp.exp(x / 2), TAILS, ops=["flat_at_zero"])
add("x ** -2", lambda x: x**-2, lambda x: x**-2, NONZERO)
add("x ** 2.5", lambda x: x**2.5, lambda x: x**2.5, POSITIVE)
numpy("hypot", mp.hypot, FEW_SIGNED, joined(FEW, among(0.0)), ops="direction_cosine")
numpy("arctan2", mp.atan2, FEW, joined(FEW_SIGNED, among(0.0)), where=differ)
numpy("logaddexp", logsumexp, LOGITS, LOGITS, bits=160)
numpy("logaddexp2", lambda a, b: logsumexp(a * mp.ln2, b * mp.ln2) / mp.ln2, LOGITS, LOGITS, bits=160)
add("np.sinc", np.sinc, mp.sincpi, joined(signed(sizes(*_MODERATE, 5e-3, 0.31, 0.33, high=30)), among(0.0)))
add("np.sinc, complex", np.sinc, mp.sincpi, among(1e-3 + 2e-3j, 0.2 - 0.2j, 1.7 + 0.3j), covers="np.sinc")

# Functions of a complex number that are not holomorphic, as functions of its parts.
for _name, (_function, _exact, _covers, _ops) in {
    "np.absolute(z)": (np.absolute, abs, "", ["complex"]),
    "np.angle(z)": (np.angle, mp.arg, "np.angle np.real np.imag", ["real", "imag"]),
    "np.sign(z).real": (lambda z: np.sign(z).real, lambda z: mp.sign(z).real, "", []),
    "z.conj().imag": (lambda z: z.conj().imag, lambda z: -z.imag, "np.ndarray.conj np.ndarray.conjugate", []),
}.items():
    add(
        _name,
        lambda x, y, f=_function: f(x + 1j * y),
        lambda x, y, f=_exact: f(mp.mpc(x, y)),
        *(among(-1.9, 1.1e-12, 0.37, 1.1e12), among(-3.1e-4, 2.3)),
        covers=_covers,
        ops=_ops,
    )

# SciPy: error functions.
_FAR = joined(TAILS, sizes(77.7, 1.7e4, 1.3e8))
_TURNS = among(
    0.3 + 0.4j, -1.7 + 0.2j, 0.6 - 2.3j, 2.3 + 4.1j, -3.1 + 9.1j, 1e4 + 2e4j, 7.3 + 0.1j, 1e-9 - 2e-9j
)
_erfcx = patiently(
    lambda x: mp.exp(x * x) * mp.erfc(x) if x.real < 1e6 else mp.hyperu(0.5, 0.5, x * x) / mp.pi**0.5
)
for _domain in (joined(TAILS, among(0.0, 1.1e-30)), _TURNS):
    special("erf", mp.erf, _domain, ops="erf gaussian")
    special("erfc", mp.erfc, _domain, ops="erfc")
    special("erfi", mp.erfi, _domain)
    special("ndtr", lambda x: mp.erfc(-x / mp.sqrt(2)) / 2, _domain)
for _domain in (_FAR, _TURNS):
    special("erfcx", _erfcx, _domain, ops="slope.erfcx_ratio")
    special("dawsn", lambda x: x * mp.hyp1f1(1, 1.5, -x * x), _domain)
special(
    "log_ndtr",
    log_ndtr,
    joined(TAILS, among(-77.7, -1.7e4, -1.3e8, -1.1e18, 36.1)),
    ops="slope.inverse_mills_ratio",
)
special("log_ndtr", log_ndtr, among(0.3 + 0.4j, -1.7 + 0.2j, -31.1 + 0.01j, 5.7 - 0.3j))
special("erfinv", erfinv, UNIT, bits=FINE)
special("erfcinv", erfcinv, joined(PROBABILITY, among(1.7)))
special("ndtri", lambda p: -mp.sqrt(2) * erfcinv(2 * p), joined(sizes(*_MODERATE, high=1), among(0.999)))

# SciPy: the gamma function and its kin.
_GAMMA = joined(sizes(*_MODERATE[:10], 1.3e8, low=1e-100, high=1e100), among(-1.1e-9, -0.37, -3.3, -24.7))
_RIGHT = among(0.3 + 0.4j, -1.7 + 0.2j, 31.1 - 0.3j, 1.3e-9 + 2.1e-9j)
special("gammaln", lambda x: mp.loggamma(x).real, _GAMMA)
special("gamma", mp.gamma, _GAMMA)
special("loggamma", mp.loggamma, _GAMMA)
special("digamma", mp.digamma, _GAMMA, ops="special.psi")
special("gamma", mp.gamma, _RIGHT, order=1)
special("loggamma", mp.loggamma, _RIGHT, order=1)
COVERED.add("scipy.special.psi")
add(
    "scipy.special.polygamma(2, x)",
    lambda x: sp.polygamma(2, x).astype(x.dtype),
    lambda x: mp.psi(2, x),
    among(1.3e-9, 0.37, 24.7, 1.3e8, -3.3),
    covers="scipy.special.polygamma",
    ops=["special.polygamma"],
)
_SHAPES = among(1.3e-9, 1.46, 24.7, 1.3e8, 1.1e18), among(-2.3, 1.1e-12, 0.37, 3.0, 1.7e4)
special("betaln", patiently(betaln), *_SHAPES, ops="slope.polygamma_step")
special("beta", patiently(mp.beta), among(-2.3, 0.37, 24.7, 1.1e12), among(0.043, 2.5))
add(
    "scipy.special.multigammaln(x, 2)",
    lambda x: sp.multigammaln(x.astype(float), 2).astype(x.dtype),
    lambda x: mp.log(mp.pi) / 2 + mp.loggamma(x) + mp.loggamma(x - 0.5),
    among(0.501, 3.3, 1.3e8),
    covers="scipy.special.multigammaln",
)
_INCOMPLETE = among(1.1e-12, 0.37, 3.3, 77.7, 1890.3, 2010.7)
of_order(
    "gammainc",
    lambda a, x: mp.gammainc(a, 0, x, regularized=True),
    (0.5, 1, 2000),
    _INCOMPLETE,
    "slope.gamma_density",
)
of_order("gammaincc", lambda a, x: mp.gammainc(a, x, regularized=True), (2.5,), _INCOMPLETE)
of_order(
    "betainc",
    lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True),
    [(0.5, 2.5), (1, 3), (300, 500)],
    among(1.1e-12, 0.043, 0.37, 0.41, 0.999),
)
special("exp1", mp.e1, sizes(*_MODERATE, high=1e3))
special("expi", mp.ei, joined(signed(sizes(*_MODERATE, high=1e3)), among(711.1)))
special("exp1", mp.e1, PLANE)
special("expi", mp.ei, PLANE)

# SciPy: Bessel functions.
for _letter, _exact, _domain in [
    ("j{}", mp.besselj, joined(WAVES, among(0.0, -3.3))),
    ("y{}", mp.bessely, among(1.1e-12, 0.37, 3.3, 333.3)),
    ("i{}", mp.besseli, joined(WAVES, among(0.0, -3.3))),
    ("k{}", mp.besselk, among(1.1e-12, 0.37, 333.3)),
    ("i{}e", lambda v, x: mp.besseli(v, x) * mp.exp(-abs(x)), joined(SCALED, among(-3.3, -333.3, 1.1e30))),
    ("k{}e", lambda v, x: mp.besselk(v, x) * mp.exp(x), among(1.1e-12, 3.3, 333.3, 1.3e8, 1.1e30)),
]:
    for _order in (0, 1):
        special(_letter.format(_order), _given(_exact, [_order]), _domain)
    _is_scaled = _letter.endswith("e")
    of_order(
        _letter.format("v"),
        _exact,
        (2.25, 30.25) if _is_scaled else (2.25,),
        SCALED if _is_scaled else WAVES,
        "slope.hankel_series" * _is_scaled,
    )
    if _letter != "i{}e":
        _name = _letter.format("v")
        _functions = _given(getattr(sp, _name), [2.25]), _given(_exact, [2.25])
        add(f"scipy.special.{_name}(2.25, x), complex", *_functions, PLANE)

# SciPy: probabilities and entropies.
_WEIGHTS = joined(FEW, near(0.83, 1))
special("logit", lambda p: mp.log(p / (1 - p)), PROBABILITY, bits=FINE)
special("entr", lambda x: -x * mp.log(x), POSITIVE)
special("xlogy", lambda x, y: x * mp.log(y), joined(FEW_SIGNED, among(0.0)), FEW)
special("xlog1py", lambda x, y: x * mp.log1p(y), joined(FEW, among(0.0)), joined(FEW, among(-0.999)))
special("rel_entr", patiently(lambda x, y: x * mp.log(x / y)), _WEIGHTS, FEW)
special("kl_div", patiently(lambda x, y: x * mp.log(x / y) - x + y), _WEIGHTS, FEW, where=differ)
add("scipy.special.expit", sp.expit, expit, REAL, covers="scipy.special.expit", ops=["expit"])
for _name, _exact in {
    "log_expit": lambda x: -logsumexp(0, -x),
    "softplus": lambda x: logsumexp(0, x),
}.items():
    add(f"scipy.special.{_name}", getattr(sp, _name), _exact, REAL, covers=f"scipy.special.{_name}")

_TERMS = among(-1e30, -41.1, 0.0, 70.3), among(-1e30, -17.3, 0.37), among(-1e30, 1.1)
for _name, (_function, _exact) in {
    "softmax": (
        lambda x: sp.softmax(x, 0)[0],
        lambda x, *rest: mp.exp(-logsumexp(0, *[y - x for y in rest])),
    ),
    "log_softmax": (
        lambda x: sp.log_softmax(x, 0)[0],
        lambda x, *rest: -logsumexp(0, *[y - x for y in rest]),
    ),
    "logsumexp": (lambda x: sp.logsumexp(x, 0), logsumexp),
}.items():
    _stacked = lambda *x, f=_function: f(np.stack(x))  # noqa: E731
    add(
        f"scipy.special.{_name}",
        _stacked,
        _exact,
        *_TERMS,
        covers=f"scipy.special.{_name}",
        ops=[_name],
        bits=160,
    )
add(
    "scipy.special.logsumexp, with b",
    lambda x, y, b: sp.logsumexp(np.stack([x, y]), 0, np.stack([np.ones_like(b), b]), return_sign=True)[0],
    patiently(lambda x, y, b: mp.log(abs(1 + b * mp.exp(y - x))) + x),
    *(among(-41.1, 0.0, 1.3), among(-17.3, 0.0), among(-0.3, 0.0, 2.7)),
    bits=FINE,
)

# Python's own functions, which take one number at a time.
_ROWS_BY_NAME = {row.name: row for row in ROWS}
_SHARED = "acos acosh asin asinh atan atanh cos cosh exp log log10 sin sinh sqrt tan tanh"
_OF_MATH = (
    "atan2 cbrt copysign degrees exp2 expm1 fabs fmod hypot log1p log2 pow radians erf erfc gamma lgamma"
)


def _one_by_one(function):
    def mapped(*operands):
        result = np.zeros_like(operands[0])
        for k in range(len(result)):
            result[k] = function(*[x[k] for x in operands])
        return result

    return mapped


def python(module, name, exact, *domains, function=None, **options):
    """Where Python's function is NumPy's own op, a point or two show that it is the right one."""
    title, function = f"{module.__name__}.{name}", function or getattr(module, name)
    PYTHON_ROWS.append(Row(title, _one_by_one(function), exact, *domains, order=1, **options))
    COVERED.add(title)


for _name in f"{_SHARED} {_OF_MATH}".split():
    _twin = {"lgamma": "gammaln", "pow": "power"}.get(_name, re.sub("^a", "arc", _name))
    _row = _ROWS_BY_NAME.get(f"np.{_twin}") or _ROWS_BY_NAME[f"scipy.special.{_twin}"]
    _points = [among(1.3 if _name == "acosh" else 0.83), among(0.37)][: len(_row.domains)]
    python(math, _name, _row.exact, *_points, ops=[f"math.{_name}"] * (_name in OF_MATH))
    if _name in _SHARED.split():
        python(cmath, _name, _row.exact, among(0.3 + 0.4j, complex(-2.3, -0.0)))
_PAIR = among(-1.9), among(0.37)
python(math, "modf", lambda x: x - int(x), among(-1.9), function=lambda x: math.modf(x)[0])
python(math, "dist", lambda x, y: mp.hypot(x - 1, y), *_PAIR, function=lambda x, y: math.dist((x, 0), (1, y)))
python(math, "fsum", operator.add, *_PAIR, function=lambda x, y: math.fsum([x, y]))
python(cmath, "phase", lambda x, y: mp.atan2(y, x), *_PAIR, function=lambda x, y: cmath.phase(complex(x, y)))
python(cmath, "polar", mp.hypot, *_PAIR, function=lambda x, y: cmath.polar(complex(x, y))[0])
python(cmath, "rect", lambda r, phi: r * mp.sin(phi), *_PAIR, function=lambda r, phi: cmath.rect(r, phi).imag)

COVERED.add("np.ufunc.__call__")
COVERED_OPS = {op for row in ROWS + PYTHON_ROWS for op in row.ops}

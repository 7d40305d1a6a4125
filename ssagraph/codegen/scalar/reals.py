"""Ufuncs on floats."""

import math
from functools import partial

from .common import ARITHMETIC, COMPARISONS, EXTREMES, LOGIC, Rules
from .elementary import error_functions, exponentials, logarithms, powers, quotients, remainders, trigonometry
from .elementary.tools import bias, with_exponent
from .functions import call_external
from .values import Complex, Int, Real, select


def _sign(x: Real) -> Real:
    return select(abs(x) > 0, x.like(1).copysign(x), abs(x))


def _heaviside(x: Real, at_zero: Real) -> Real:
    step = select(x > 0, x.like(1), 0)
    return select(x.isnan(), x, select(x == 0, at_zero, step))


def _degrees(x: Real) -> Real:
    return x * (180 / x.like(math.pi))


def _radians(x: Real) -> Real:
    return x * (x.like(math.pi) / 180)


def _ldexp(x: Real, n: Int) -> Real:
    """In three steps, each a power of two that the format has. Those on the way down round only once."""
    n, highest, lowest = n.resize(64), bias(x), x.format.minexp

    def times_power(x: Real, exponent: Int) -> Real:
        return x * with_exponent(exponent.resize(x.width) + highest, x)

    for _ in range(2):
        step = select(
            n > highest, n.like(highest), select(n < lowest, n.like(lowest + x.format.nmant + 1), 0)
        )
        x, n = times_power(x, step), n - step
    return times_power(x, select(n > highest, n.like(highest), select(n < lowest, n.like(lowest), n)))


def _call_libm(name: str, x: Real, *others: Real) -> Real:
    symbol = name + "f" if x.width == 32 else name
    operands = [operand.llvm for operand in (x, *others)]
    # Pure, because nothing reads errno.
    return x.holding(call_external(x.builder, symbol, x.llvm.type, operands, pure=True))


INLINE: Rules = {
    **ARITHMETIC,
    **LOGIC,
    **EXTREMES,
    **COMPARISONS,
    "divide": quotients.divide,
    "reciprocal": lambda x: 1 / x,
    "absolute": abs,
    "fabs": abs,
    "sign": _sign,
    "copysign": Real.copysign,
    "heaviside": _heaviside,
    "ldexp": _ldexp,
    "sqrt": Real.sqrt,
    "floor": lambda x: x.intrinsic("floor"),
    "ceil": lambda x: x.intrinsic("ceil"),
    "trunc": lambda x: x.intrinsic("trunc"),
    "rint": lambda x: x.intrinsic("rint"),
    # Of 0.0 and -0.0 these give the second, as x86 does. NumPy's choice varies with dtype, length and CPU.
    "maximum": lambda x, y: select(x.isnan(), x, select(x > y, x, y)),
    "minimum": lambda x, y: select(x.isnan(), x, select(x < y, x, y)),
    "fmax": lambda x, y: select(y.isnan(), x, select(x > y, x, y)),
    "fmin": lambda x, y: select(y.isnan(), x, select(x < y, x, y)),
    "signbit": lambda x: x.view_int() < 0,
    "isnan": Real.isnan,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "degrees": _degrees,
    "rad2deg": _degrees,
    "radians": _radians,
    "deg2rad": _radians,
    "exp": exponentials.exp,
    "exp2": exponentials.exp2,
    "expm1": exponentials.expm1,
    "sinh": exponentials.sinh,
    "cosh": exponentials.cosh,
    "tanh": exponentials.tanh,
    "log": logarithms.log,
    "log2": logarithms.log2,
    "log10": logarithms.log10,
    "log1p": logarithms.log1p,
    "logaddexp": logarithms.logaddexp,
    "logaddexp2": logarithms.logaddexp2,
    "arcsinh": logarithms.arcsinh,
    "arccosh": logarithms.arccosh,
    "arctanh": logarithms.arctanh,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
    "arcsin": trigonometry.arcsin,
    "arccos": trigonometry.arccos,
    "arctan": trigonometry.arctan,
    "arctan2": trigonometry.arctan2,
    "power": powers.power,
    "float_power": powers.power,
    "cbrt": powers.cbrt,
    "hypot": powers.hypot,
    "fmod": remainders.fmod,
    "remainder": remainders.remainder,
    "floor_divide": remainders.floor_divide,
    "erf": error_functions.erf,
    "erfc": error_functions.erfc,
    "complex": Complex,
    "scale": lambda x, y: select(x != 0, x * y, 0),
}

_SAME_NAME_IN_C = "sin cos tan sinh cosh exp2 expm1 log2 log10 log1p cbrt hypot fmod"
_NAMES_IN_C = {
    **{name: name for name in _SAME_NAME_IN_C.split()},
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "arcsinh": "asinh",
    "arccosh": "acosh",
    "arctanh": "atanh",
    "power": "pow",
    "float_power": "pow",
}

LIBM = {name: partial(_call_libm, name_in_c) for name, name_in_c in _NAMES_IN_C.items()}

"""The elementwise ops: every ufunc of NumPy, five more, and their exact rewrites."""

from __future__ import annotations

import math

import numpy as np

from ssagraph.ir import Arg, Data, DType, Operand, is_literal, same, type_of

from .definition import DIVISION, TRANSCENDENTAL, bind, made_by
from .pointwise import DTypes, Pointwise, PointwiseOperation


def _from_ufunc(ufunc: np.ufunc) -> Pointwise:
    return Pointwise(ufunc.__name__, ufunc, lambda *dtypes: ufunc.resolve_dtypes((*dtypes, None)))


_ALL_UFUNCS = dict.fromkeys(f for f in vars(np).values() if isinstance(f, np.ufunc))
UFUNCS = {f: _from_ufunc(f) for f in _ALL_UFUNCS if f.nout == 1 and not f.signature and f is not np.isnat}

add, subtract, negative = UFUNCS[np.add], UFUNCS[np.subtract], UFUNCS[np.negative]
multiply, divide, power = UFUNCS[np.multiply], UFUNCS[np.divide], UFUNCS[np.power]
floor_divide, remainder = UFUNCS[np.floor_divide], UFUNCS[np.remainder]
maximum, minimum, absolute = UFUNCS[np.maximum], UFUNCS[np.minimum], UFUNCS[np.absolute]
equal, not_equal = UFUNCS[np.equal], UFUNCS[np.not_equal]
less, less_equal = UFUNCS[np.less], UFUNCS[np.less_equal]
logical_and, logical_or, logical_not = UFUNCS[np.logical_and], UFUNCS[np.logical_or], UFUNCS[np.logical_not]
conjugate, sqrt = UFUNCS[np.conjugate], UFUNCS[np.sqrt]


_TRANSCENDENTAL = """exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 power float_power cbrt hypot
    sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh"""
for _name in _TRANSCENDENTAL.split():
    UFUNCS[getattr(np, _name)].price = TRANSCENDENTAL
divide.price = sqrt.price = floor_divide.price = remainder.price = DIVISION


def common_dtype(*dtypes: DType | type) -> DType:
    """The promoted dtype, where the types int, float and complex stand for weak scalars."""
    return np.result_type(*[dtype() if isinstance(dtype, type) else dtype for dtype in dtypes])


def _part_loop(z: DType | type) -> DTypes:
    whole = common_dtype(z, complex)
    return whole, np.finfo(whole).dtype


def _complex_loop(re: DType | type, im: DType | type) -> DTypes:
    whole, part = _part_loop(common_dtype(re, im))
    return part, part, whole


def _where(condition: Data, x: Data, y: Data) -> Data:
    return np.where(condition, x, y)[()]


def _complex(re: Data, im: Data) -> Data:
    z = np.empty(np.broadcast(re, im).shape, np.result_type(re, im, 1j))
    z.real, z.imag = re, im
    return z[()]


def _scale(g: Data, factor: Data) -> Data:
    return np.where(g == 0, 0, np.multiply(g, factor))[()]


class WhereOperation(PointwiseOperation):
    condition = Arg[Operand](0)
    if_true = Arg[Operand](1)
    if_false = Arg[Operand](2)


class Where(Pointwise):
    operation_class = WhereOperation
    only_copies = True
    passes_nan_in = (1, 2)


where = Where("where", _where, lambda _, x, y: (np.dtype(bool), *[common_dtype(x, y)] * 3))
real = Pointwise("real", lambda z: np.array(np.real(z))[()], _part_loop)
imag = Pointwise("imag", lambda z: np.array(np.imag(z))[()], _part_loop)
make_complex = Pointwise("complex", _complex, _complex_loop)
# A product in which a zero on the left beats an infinity or a NaN on the right.
scale = Pointwise("scale", _scale, lambda g, factor: (common_dtype(g, factor, float),) * 3)

add.passes_nan_in = subtract.passes_nan_in = multiply.passes_nan_in = scale.passes_nan_in = (0, 1)
for _name in ["negative", "divide", "square", "sqrt", "absolute", "exp", "sin", "cos", "tanh"]:
    UFUNCS[getattr(np, _name)].passes_nan_in = (0,)


def is_complex(x: Operand) -> bool:
    return type_of(x).dtype.kind == "c"


def real_part(x: Operand) -> Operand:
    return real(x) if is_complex(x) else x


def beaten(x: Operand, *, by: Operand) -> Operand:
    """`x`, but 0 where `x * by` would be NaN for a zero `by`. A finite `x` stays for the next derivative."""
    return where(logical_and(equal(by, 0), logical_not(UFUNCS[np.isfinite](x))), 0, x)


def is_number(x: Operand, number: float) -> bool:
    """Whether it is a literal of this value, of any type."""
    return is_literal(x) and bool(x == number)


def _kinds(*operands: Operand) -> set[str]:
    return {type_of(x).dtype.kind for x in operands}


def _rewrite_add(a: Operand, b: Operand) -> Operand | None:
    # Not for floats: -0.0 + 0.0 is 0.0.
    return None if _kinds(a, b) - {"i", "u"} else a if is_number(b, 0) else b if is_number(a, 0) else None


def _rewrite_multiply(a: Operand, b: Operand) -> Operand | None:
    # Not for complex numbers: an infinite part times 0j is NaN.
    return None if "c" in _kinds(a, b) else a if is_number(b, 1) else b if is_number(a, 1) else None


def _rewrite_power(x: Operand, n: Operand) -> Operand | None:
    if not is_literal(n) or "c" in _kinds(x, n):
        return None
    if n == 0.5 and type_of(x).shape:
        return sqrt(x)  # As NumPy does for arrays. For a scalar, -inf and -0.0 would differ.
    if n == -1 and _kinds(x) == {"f"}:
        return divide(1, x)
    if n not in range(1, 9):
        return None
    if n == 1:
        return x
    half = bind(power, x, int(n) // 2)
    square = bind(multiply, half, half)
    return bind(multiply, square, x) if n % 2 else square


def _rewrite_scale(g: Operand, factor: Operand) -> Operand | None:
    harmless = (is_literal(g) and g != 0) or (is_literal(factor) and math.isfinite(abs(factor)))
    return multiply(g, factor) if harmless else None


def _rewrite_where(condition: Operand, x: Operand, y: Operand) -> Operand | None:
    return (x if condition else y) if is_literal(condition) else x if same(x, y) else None


def _rewrite_not(x: Operand) -> Operand | None:
    inner = made_by(x, logical_not)
    return inner.x if inner else None


add.rewrite = _rewrite_add
subtract.rewrite = lambda a, b: a if same(b, 0) else None
multiply.rewrite = _rewrite_multiply
floor_divide.rewrite = lambda a, b: a if is_number(b, 1) and _kinds(a) == {"i"} else None
power.rewrite = _rewrite_power
scale.rewrite = _rewrite_scale
where.rewrite = _rewrite_where
conjugate.rewrite = lambda x: None if "c" in _kinds(x) else x
logical_not.rewrite = _rewrite_not
logical_and.rewrite = lambda a, b: (
    (b if a else a) if is_literal(a) else (a if b else b) if is_literal(b) else None
)
logical_or.rewrite = lambda a, b: (
    (a if a else b) if is_literal(a) else (b if b else a) if is_literal(b) else None
)

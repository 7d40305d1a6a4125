"""Elementwise functions and products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ir import Operand, type_of
from ssagraph.library.numpy import products
from ssagraph.library.numpy.ufuncs import apply
from ssagraph.ops import elementwise as ew
from ssagraph.ops.broadcasting import broadcast_together
from ssagraph.ops.pointwise import astype
from ssagraph.ops.pointwise import cast as cast_op
from ssagraph.trace.arrays.handles import Array, Scalar, wrap
from ssagraph.trace.flow.mixed import for_each_type
from ssagraph.trace.objects.typing import DTypeLike
from ssagraph.trace.values.operands import as_dtype, operand

from .core import Tensor, numpy_call, numpy_rule, run_pure
from .creation import dtype_or_default
from .typing import Number, TensorLike

__all__ = [
    "abs",
    "acos",
    "add",
    "angle",
    "asin",
    "atan",
    "atan2",
    "bmm",
    "cast",
    "ceil",
    "clip",
    "complex",
    "conj",
    "cos",
    "cosh",
    "divide",
    "dot",
    "equal",
    "exp",
    "expm1",
    "floor",
    "floor_divide",
    "greater_equal",
    "greater_than",
    "imag",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "less_equal",
    "less_than",
    "log",
    "log1p",
    "log2",
    "log10",
    "logical_and",
    "logical_not",
    "logical_or",
    "matmul",
    "maximum",
    "minimum",
    "mm",
    "mod",
    "multiply",
    "neg",
    "not_equal",
    "outer",
    "pow",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "where",
]


def elementwise(ufunc: np.ufunc, *args: object, out: Array | None = None) -> Any:
    """A ufunc on handles with Paddle's promotion, in which neither integers nor scalars widen a float."""
    if any(isinstance(x, (Scalar, np.generic)) for x in args):
        return for_each_type(lambda *plain: _promoted(ufunc, [_weak(x) for x in plain], out), args)
    return _promoted(ufunc, list(args), out)


def _promoted(ufunc: np.ufunc, args: list[Operand], out: Array | None) -> Any:
    dtypes = [x.type.dtype for x in args if isinstance(x, Array)]
    if any(dtype.kind not in "fc" for dtype in dtypes) and not ufunc.__name__.startswith("logical"):
        floats = [np.finfo(dtype).dtype for dtype in dtypes if dtype.kind in "fc"]
        if floats or ew.UFUNCS[ufunc].dtypes(*map(_sample, args))[-1].kind in "fc":
            wanted = floats[0] if floats else dtype_or_default(None)
            is_whole = [isinstance(x, Array) and x.type.dtype.kind not in "fc" for x in args]
            args = [
                Array.new(astype(x.read(), wanted)) if whole else x
                for x, whole in zip(args, is_whole, strict=True)
            ]
    return apply(ufunc, *args, out=out)


def _sample(x: Operand) -> Operand:
    return x.type.scalar(0) if isinstance(x, Array) else operand(x)


def _weak(x: object) -> object:
    if not isinstance(x, (Scalar, np.generic)):
        return x
    return wrap(cast_op(operand(x), to=type_of(type_of(operand(x)).dtype.type(0).item())))


def _unary(name: str, ufunc: np.ufunc) -> Callable[..., Tensor]:
    def function(x: Tensor, name: str | None = None) -> Tensor:
        return run_pure(elementwise, ufunc, x)

    return _named(function, name, ufunc)


def _binary(name: str, ufunc: np.ufunc) -> Callable[..., Tensor]:
    def function(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
        return run_pure(elementwise, ufunc, x, y)

    return _named(function, name, ufunc)


def _named(function: Callable[..., Tensor], name: str, ufunc: np.ufunc) -> Callable[..., Tensor]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`np.{ufunc.__name__}` of each element."
    return function


abs = _unary("abs", np.absolute)
acos = _unary("acos", np.arccos)
asin = _unary("asin", np.arcsin)
atan = _unary("atan", np.arctan)
ceil = _unary("ceil", np.ceil)
conj = _unary("conj", np.conjugate)
cos = _unary("cos", np.cos)
cosh = _unary("cosh", np.cosh)
exp = _unary("exp", np.exp)
expm1 = _unary("expm1", np.expm1)
floor = _unary("floor", np.floor)
isfinite = _unary("isfinite", np.isfinite)
isinf = _unary("isinf", np.isinf)
isnan = _unary("isnan", np.isnan)
log = _unary("log", np.log)
log10 = _unary("log10", np.log10)
log1p = _unary("log1p", np.log1p)
log2 = _unary("log2", np.log2)
logical_not = _unary("logical_not", np.logical_not)
neg = _unary("neg", np.negative)
sign = _unary("sign", np.sign)
sin = _unary("sin", np.sin)
sinh = _unary("sinh", np.sinh)
sqrt = _unary("sqrt", np.sqrt)
square = _unary("square", np.square)
tan = _unary("tan", np.tan)
tanh = _unary("tanh", np.tanh)

add = _binary("add", np.add)
atan2 = _binary("atan2", np.arctan2)
divide = _binary("divide", np.divide)
equal = _binary("equal", np.equal)
floor_divide = _binary("floor_divide", np.floor_divide)
greater_equal = _binary("greater_equal", np.greater_equal)
greater_than = _binary("greater_than", np.greater)
less_equal = _binary("less_equal", np.less_equal)
less_than = _binary("less_than", np.less)
logical_and = _binary("logical_and", np.logical_and)
logical_or = _binary("logical_or", np.logical_or)
maximum = _binary("maximum", np.maximum)
minimum = _binary("minimum", np.minimum)
multiply = _binary("multiply", np.multiply)
not_equal = _binary("not_equal", np.not_equal)
pow = _binary("pow", np.power)
remainder = _binary("remainder", np.remainder)
mod = remainder
subtract = _binary("subtract", np.subtract)


def reciprocal(x: Tensor, name: str | None = None) -> Tensor:
    """`1 / x`."""
    return divide(1.0, x)


def rsqrt(x: Tensor, name: str | None = None) -> Tensor:
    """`1 / sqrt(x)`."""
    return reciprocal(sqrt(x))


def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    # The exponential of a number that is not positive, so that it cannot overflow.
    is_positive = greater_equal(x, 0)
    small = exp(where(is_positive, neg(x), x))
    return divide(where(is_positive, 1.0, small), add(small, 1))


def round(x: Tensor, decimals: int = 0, name: str | None = None) -> Tensor:
    """A half goes to the even neighbour."""
    return numpy_call(np.round, x, decimals)


def isclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """For each element, whether `abs(x - y) <= atol + rtol * abs(y)`."""
    return numpy_call(np.isclose, x, y, rtol, atol, equal_nan)


def real(x: Tensor, name: str | None = None) -> Tensor:
    """The real parts."""
    return run_pure(numpy_rule(np.real), x)


def imag(x: Tensor, name: str | None = None) -> Tensor:
    """The imaginary parts."""
    return run_pure(numpy_rule(np.imag), x)


def angle(x: Tensor, name: str | None = None) -> Tensor:
    """The phase of each element, in radians."""
    return numpy_call(np.angle, x)


def complex(real: Tensor, imag: Tensor, name: str | None = None) -> Tensor:
    """The complex tensor with these parts."""
    return run_pure(_complex, real, imag)


def _complex(real: Array, imag: Array) -> object:
    return wrap(ew.make_complex(*broadcast_together([real.read(), imag.read()])))


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """A copy with another dtype."""
    return numpy_call(np.array, x, as_dtype(dtype))


def clip(x: Tensor, min: Number | None = None, max: Number | None = None, name: str | None = None) -> Tensor:
    """Each element, raised to `min` and then lowered to `max`."""
    clipped = numpy_call(np.array, x) if min is None else maximum(x, min)
    return clipped if max is None else minimum(clipped, max)


def where(condition: Tensor, x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """The elements of `x` where `condition` holds, and elsewhere those of `y`."""
    chosen = numpy_call(np.where, condition, x, y)
    has_tensor = isinstance(x, Tensor) or isinstance(y, Tensor)
    return chosen if has_tensor or chosen.dtype.kind != "f" else cast(chosen, dtype_or_default(None))


def matmul(
    x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False, name: str | None = None
) -> Tensor:
    """`x @ y`. Either may first have its last two axes swapped."""
    x, y = (
        numpy_call(np.swapaxes, t, -1, -2) if flips and t.ndim > 1 else t
        for t, flips in ((x, transpose_x), (y, transpose_y))
    )
    return run_pure(products.matmul, x, y)


def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """`input @ mat2`."""
    return matmul(input, mat2)


def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The products of two stacks of matrices."""
    if x.ndim != 3 or y.ndim != 3:
        raise ValueError(f"bmm takes two stacks of matrices, not {x.ndim} and {y.ndim} dimensions")
    return matmul(x, y)


def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The inner product of two vectors, or of each pair of rows."""
    if x.ndim not in (1, 2) or x.ndim != y.ndim:
        raise ValueError("dot takes two vectors, or two matrices of one shape")
    return numpy_call(np.sum, multiply(x, y), -1)


def outer(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The matrix of each element of `x` times each element of `y`."""
    return numpy_call(np.outer, x, y)

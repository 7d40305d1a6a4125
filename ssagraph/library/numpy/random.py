"""`np.random` and its generators. All are effects."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Shape, Type, type_of
from ssagraph.library.random_generators import RandomSource
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import common_shape, fit_into
from ssagraph.ops.checks import ensure
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.shapes import broadcast
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import ArrayLike, IntLike, Numeric, Out, ShapeLike
from ssagraph.trace.rules import FUNCTIONS, OBJECTS, Rule, implements, require_default
from ssagraph.trace.state.warning import call_site
from ssagraph.trace.values.operands import (
    as_array,
    as_axis,
    as_dtype,
    as_shape,
    condition,
    integer,
    is_integer,
    operand,
    wrap_shape,
)

from ..containers import length_of, permute
from ..opaque import as_argument
from ..probing import UnsupportedCall
from ..random_generators import Made, draw, global_generator, make, place_of
from ..traced_numpy import xp
from .creation import is_fortran

_FLOAT = type_of(0.0)
_GENERATORS = (np.random.Generator, np.random.RandomState)
_BIT_GENERATORS = (np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64)

# Their parameters broadcast, and each element is one draw.
_REAL = """beta chisquare f gamma gumbel laplace logistic lognormal noncentral_chisquare noncentral_f pareto
    power random random_sample rayleigh standard_cauchy standard_exponential standard_gamma standard_normal
    standard_t triangular vonmises wald weibull"""
_WHOLE = "binomial geometric hypergeometric integers logseries negative_binomial poisson randint zipf"
_OPTIONS = ("dtype", "endpoint", "method", "out")
# Each draw is a vector as long as this parameter.
_VECTORS = {
    "dirichlet": ("alpha", float),
    "multivariate_normal": ("mean", float),
    "multinomial": ("pvals", int),
    "multivariate_hypergeometric": ("colors", int),
}


def _argument(x: object) -> Any:
    try:
        return as_argument(x)
    except UnsupportedCall as reason:
        way_out = "Seed with integers, and draw an index rather than an object."
        raise CompileError(f"this use of np.random is not supported: {reason}", way_out) from None


def _emit(
    generator: RandomSource, method: str, types: list[Type], /, *args: object, **kwargs: object
) -> list[Operand]:
    named = {name: _argument(x) for name, x in kwargs.items()}
    return call_foreign(
        # No other draw warns, and a scalar one takes less time than the frame for a warning.
        call_site().calling(draw) if method == "multivariate_normal" else draw,
        (place_of(generator), method, *_argument(args)),
        types,
        kwargs=named,
        effect=True,
    )


def _sample(
    generator: RandomSource, method: str, element: Type, shape: Shape | None, /, **named: Any
) -> Numeric:
    """A scalar of type `element`, or with a shape an array."""
    if shape is None:
        return wrap(*_emit(generator, method, [element], **named))
    return Array.new(*_emit(generator, method, [element.with_shape(shape)], **named))


def _kind_of(generator: RandomSource) -> type:
    return generator.kind if isinstance(generator, Instance) else type(generator)


def _is_legacy(generator: RandomSource) -> bool:
    return _kind_of(generator) is np.random.RandomState


def _shape(size: ShapeLike | None, *parameters: ArrayLike) -> Shape | None:
    if size is not None:
        return as_shape(size)
    return common_shape([(), *(as_array(x).sizes for x in parameters if x is not None)]) or None


def _elementwise(method: str, generator: RandomSource, /, **named: Any) -> Numeric:
    require_default("out", named.get("out"), None)
    shape = _shape(named.get("size"), *(x for name, x in named.items() if name not in _OPTIONS))
    element = INT if method in _WHOLE.split() else _FLOAT
    if method in ("integers", "randint"):
        dtype = named.get("dtype", int if _is_legacy(generator) else np.int64)
        element = Type(as_dtype(dtype), (), weak=dtype is int or dtype is bool)
    elif shape is not None:
        element = Type(as_dtype(named.get("dtype", element.dtype)))
    return _sample(generator, method, element, shape, **named)


def _vectors(method: str, generator: RandomSource, /, **named: Any) -> Numeric:
    parameter, dtype = _VECTORS[method]
    *stack, length = xp.atleast_1d(named[parameter]).sizes
    if named.get("size") is None:
        leading = common_shape([tuple(stack), as_array(named.get("n", 1)).sizes])
    else:
        leading = as_shape(named["size"])
    return _sample(generator, method, Type(np.dtype(dtype)), (*leading, length), **named)


def _affine(
    generator: RandomSource, standard: str, shift: ArrayLike, scale: ArrayLike, size: ShapeLike | None
) -> Numeric:
    """`shift + scale * draw`, which is how NumPy computes it too, and has a derivative."""
    shape = _shape(size, shift, scale)
    parts = [broadcast(fit_into(x.read(), shape or ()), shape or ()) for x in map(_double, (shift, scale))]
    noise = _sample(generator, standard, _FLOAT, shape, size=None if shape is None else wrap_shape(shape))
    result = as_array(wrap(parts[0]) + wrap(parts[1]) * noise).read()
    return wrap(cast(result, to=_FLOAT)) if shape is None else Array.new(result)


def _double(x: ArrayLike) -> Array:
    array = as_array(x)
    if array.type.dtype.kind == "c":
        raise TypeError("the parameters of a distribution must be real")
    return Array.new(astype(array.read(), float))


def _require_not_negative(x: ArrayLike, name: str) -> None:
    ensure(condition(xp.all(~xp.signbit(x) | xp.isnan(x))), ValueError, f"{name} < 0")


def _normal(
    generator: RandomSource, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: ShapeLike | None = None
) -> Numeric:
    _require_not_negative(_double(scale), "scale")
    return _affine(generator, "standard_normal", loc, scale, size)


def _exponential(generator: RandomSource, scale: ArrayLike = 1.0, size: ShapeLike | None = None) -> Numeric:
    _require_not_negative(_double(scale), "scale")
    return _affine(generator, "standard_exponential", 0.0, scale, size)


def _uniform(
    generator: RandomSource, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: ShapeLike | None = None
) -> Numeric:
    width = xp.subtract(_double(high), _double(low))
    ensure(condition(xp.all(xp.isfinite(width))), OverflowError, "Range exceeds valid bounds")
    if not _is_legacy(generator):
        _require_not_negative(width, "high - low")
    return _affine(generator, "random", low, width, size)


def _picked(x: Array, positions: Numeric, axis: int) -> Numeric:
    picked = x[(*[slice(None)] * axis, positions)]
    return (
        Array.new(picked.read(), "C" if len(picked.sizes) < 2 else None)
        if isinstance(picked, Array)
        else picked
    )


def _choice(
    generator: RandomSource, a: ArrayLike, size: ShapeLike | None = None, axis: IntLike = 0, **options: Any
) -> Numeric:
    if is_integer(a):
        return _sample(generator, "choice", INT, _shape(size), a=a, size=size, **options)
    x = as_array(a)
    if not x.sizes or (_is_legacy(generator) and x.sizes[1:]):
        raise ValueError("a must be 1-dimensional or an integer")
    along = as_axis(axis, len(x.sizes))
    picked = _picked(x, _choice(generator, wrap(x.sizes[along]), size, **options), along)
    return picked if size is None else as_array(picked)


def _permutation(generator: RandomSource, x: ArrayLike, axis: IntLike = 0) -> Numeric:
    if is_integer(x) and not isinstance(x, Array):
        return _sample(generator, "permutation", INT, (sizes.larger(integer(x), 0),), x=x)
    array = as_array(x)
    along = as_axis(axis, len(array.sizes))
    size = array.sizes[along]
    return _picked(array, _sample(generator, "permutation", INT, (size,), x=wrap(size)), along)


def _shuffle(generator: RandomSource, x: ArrayLike, axis: IntLike = 0) -> None:
    if not isinstance(x, Array):
        require_default("axis", axis or None, None)
        return permute(x, as_array(_permutation(generator, wrap(length_of(x)))))
    ensure(bool(x.sizes), TypeError, "len() of unsized object")
    x.require_writable("array is read-only")
    along = as_axis(axis, len(x.sizes))
    # NumPy draws nothing for an empty array, however long this axis is.
    has_elements = wrap(sizes.is_at_most(1, sizes.product(x.sizes)))
    choose(has_elements, lambda: x.write(operand(_permutation(generator, x, along))), lambda: None)


def _permuted(generator: RandomSource, x: ArrayLike, axis: IntLike | None = None, out: Out = None) -> Numeric:
    require_default("out", out, None)
    copy = xp.array(x)
    # Without an axis, NumPy shuffles a copy in Fortran's order as it lies in memory.
    if axis is None and is_fortran(copy):
        return xp.transpose(_permuted(generator, xp.transpose(copy)))
    return Array.new(_emit(generator, "permuted", [copy.type], copy, axis=axis)[0], copy.layout)


def _seed(generator: RandomSource, seed: object = None) -> None:
    _emit(generator, "seed", [], seed)


_METHODS: dict[str, Callable[..., object]] = {
    **{name: functools.partial(_elementwise, name) for name in f"{_REAL} {_WHOLE}".split()},
    **{name: functools.partial(_vectors, name) for name in _VECTORS},
    "rand": lambda generator, args=(): _elementwise("random", generator, size=args or None),
    "randn": lambda generator, args=(): _elementwise("standard_normal", generator, size=args or None),
    "normal": _normal,
    "exponential": _exponential,
    "uniform": _uniform,
    "choice": _choice,
    "permutation": _permutation,
    "shuffle": _shuffle,
    "permuted": _permuted,
    "seed": _seed,
}


def _call_method(kind: type, name: str, /, *args: object, **kwargs: object) -> object:
    named = inspect.signature(getattr(kind, name)).bind(*args, **kwargs).arguments
    return _METHODS[name](named.pop("self"), **named)


def _attribute(generator: RandomSource, name: str) -> object:
    kind = _kind_of(generator)
    if name == "__bool__":
        return Rule("bool", lambda: True)
    method = getattr(kind, name)
    if name not in _METHODS:
        raise CompileError(f"`.{name}` of a random generator is not supported", "Use it outside.")
    return functools.partial(FUNCTIONS[method], generator)


def _make(maker: Callable[..., object], kind: type, seed: object = None) -> Instance:
    source = None
    if isinstance(seed, Instance):
        if seed.kind is np.random.Generator and maker is np.random.default_rng:
            return seed
        source, seed = place_of(seed), None
    (place,) = call_foreign(make, (maker, source, _argument(seed)), [INT], effect=True)
    return Made(kind, place)


for _kind in _GENERATORS:
    OBJECTS[_kind] = _attribute
    for _name in _METHODS.keys() & dir(_kind):
        implements(getattr(_kind, _name))(functools.partial(_call_method, _kind, _name))
for _maker in (*_GENERATORS, *_BIT_GENERATORS):
    implements(_maker)(functools.partial(_make, _maker, _maker))
implements(np.random.default_rng)(functools.partial(_make, np.random.default_rng, np.random.Generator))
implements(np.random.seed)(functools.partial(_seed, global_generator()))
implements(np.random.sample, np.random.ranf)(
    lambda size=None: _elementwise("random", global_generator(), size=size)
)

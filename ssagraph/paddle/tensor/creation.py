"""Making tensors. Where no dtype is given, floats are float32, as in Paddle."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Type
from ssagraph.ops.markers import stop_gradient as stopped
from ssagraph.trace.arrays.handles import Array, Boxed, Scalar, box_of, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.templates import Numbers, leaves
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.typing import DType, DTypeLike, NDArray
from ssagraph.trace.state.context import current_trace, is_tracing
from ssagraph.trace.values.operands import as_dtype

from .core import Tensor, as_numbers, constant_tensor, numpy_call, numpy_rule, run, run_one
from .indexing import with_item
from .modes import MODE, SETTINGS, is_building_program
from .typing import IntLike, Number, Sizes, TensorLike

__all__ = [
    "arange",
    "assign",
    "clone",
    "einsum",
    "empty",
    "empty_like",
    "eye",
    "fill_constant",
    "full",
    "full_like",
    "get_default_dtype",
    "is_tensor",
    "linspace",
    "normal",
    "ones",
    "ones_like",
    "rand",
    "randint",
    "randn",
    "seed",
    "set_default_dtype",
    "shape",
    "to_tensor",
    "uniform",
    "zeros",
    "zeros_like",
]


def get_default_dtype() -> str:
    """The name of the dtype that new floats get."""
    return dtype_or_default(None).name


def set_default_dtype(d: DTypeLike) -> None:
    """Set the float dtype that is used where none is given. It starts as float32."""
    refuse_in_trace("set_default_dtype")
    if as_dtype(d).kind != "f":
        raise TypeError(f"the default dtype must be a float dtype, not {d}")
    SETTINGS.dtype = as_dtype(d)


def seed(seed: int) -> None:
    """Make the random functions and initializers repeatable. The numbers are not Paddle's."""
    refuse_in_trace("seed")
    SETTINGS.generator = np.random.default_rng(seed)


def dtype_or_default(dtype: DTypeLike | None) -> DType:
    default: DType = _setting("dtype") if dtype is None else as_dtype(dtype)
    return default


def _setting(name: str) -> Any:
    if is_tracing():
        return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(SETTINGS), getattr, name)
    return getattr(SETTINGS, name)


def to_tensor(
    data: TensorLike, dtype: DTypeLike | None = None, place: object = None, stop_gradient: bool = True
) -> Tensor:
    """A new tensor with a copy of `data`. Python's floats and complex numbers get the default precision."""

    def copy(source: object) -> Array:
        array: Array = numpy_rule(np.array)(source, None if dtype is None else as_dtype(dtype), order="C")
        if dtype is None and array.type.dtype.kind in "fc" and not _has_own_dtype(source):
            wanted = (
                np.result_type(dtype_or_default(None), 1j)
                if array.type.dtype.kind == "c"
                else dtype_or_default(None)
            )
            array = numpy_rule(np.array)(array, wanted)
        return array if box_of(data) is None else Array.new(stopped(array.read()))

    if isinstance(data, np.ndarray) and type(data) is not np.ndarray:
        raise TypeError(f"to_tensor takes a plain ndarray, not a {type(data).__name__}")
    try:
        tensor: Tensor = run(copy, data)
    except CompileError as error:
        raise error if is_tracing() else TypeError(f"to_tensor: {error.cause}") from None
    if not stop_gradient and is_tracing():
        raise CompileError("a leaf cannot be made in a compiled function", "Make it before, and pass it in.")
    if not stop_gradient or (box_of(data) and not is_tracing()):
        tensor.stop_gradient = True
        tensor.stop_gradient = stop_gradient
    return tensor


def _has_own_dtype(data: object) -> bool:
    if isinstance(data, (list, tuple)):
        return any(map(_has_own_dtype, data))
    if isinstance(data, GrowingList):
        return any(
            not isinstance(leaf, Numbers) or not all(type_.weak for type_ in leaf.types)
            for leaf in leaves(data.template)
        )
    if isinstance(data, Scalar):
        return not any(type_.weak for type_ in data.types)
    return isinstance(data, (Array, Boxed, np.generic))


def full(shape: Sizes, fill_value: Number, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor with `fill_value` everywhere."""
    if dtype is None and isinstance(fill_value, (bool, complex)):
        dtype = bool if isinstance(fill_value, bool) else np.result_type(dtype_or_default(None), 1j)
    sizes = list(shape) if isinstance(shape, Tensor) and shape.ndim else as_numbers(shape)
    return numpy_call(np.full, sizes, as_numbers(fill_value), dtype_or_default(dtype))


def fill_constant(
    shape: Sizes,
    dtype: DTypeLike,
    value: Number | str,
    force_cpu: bool = False,
    out: Tensor | None = None,
    place: object = None,
    name: str | None = None,
) -> Tensor:
    """`full`, but no gradient reaches `value`. The result goes to `out` if that is given."""
    value = float(value) if isinstance(value, str) else value.detach() if isinstance(value, Tensor) else value
    filled = full(shape, value, dtype)
    return filled if out is None else assign(filled, out)


def zeros(shape: Sizes, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor of zeros."""
    return full(shape, 0, dtype)


def ones(shape: Sizes, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor of ones."""
    return full(shape, 1, dtype)


def full_like(
    x: Tensor, fill_value: Number, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`full`, with the shape of `x` and by default its dtype."""
    return numpy_call(np.full_like, x, fill_value, dtype, "C")


def zeros_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """`zeros`, with the shape of `x` and by default its dtype."""
    return full_like(x, 0, dtype)


def ones_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """`ones`, with the shape of `x` and by default its dtype."""
    return full_like(x, 1, dtype)


empty, empty_like = zeros, zeros_like


def arange(
    start: Number = 0,
    end: Number | None = None,
    step: Number = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The numbers from `start` in steps up to `end`, which is left out. One argument is the end."""
    values = numpy_call(np.arange, *as_numbers((0, start, step) if end is None else (start, end, step)))
    return (
        numpy_call(np.array, values, dtype_or_default(dtype)) if dtype or values.dtype.kind == "f" else values
    )


def linspace(
    start: Number, stop: Number, num: IntLike, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`num` evenly spaced numbers, from `start` to `stop` inclusive."""
    return numpy_call(
        np.array, numpy_call(np.linspace, *as_numbers((start, stop, num))), dtype_or_default(dtype)
    )


def eye(
    num_rows: int, num_columns: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""
    return numpy_call(np.eye, *as_numbers((num_rows, num_columns)), dtype=dtype_or_default(dtype))


def clone(x: Tensor, name: str | None = None) -> Tensor:
    """A copy that stays on the tape."""
    return numpy_call(np.array, x)


def assign(x: TensorLike, output: Tensor | None = None) -> Tensor:
    """A copy of `x` that stays on the tape: a new tensor, or else `output`."""
    source = x if isinstance(x, Tensor) else to_tensor(x)
    if output is None:
        return clone(source)
    if source.ndim != output.ndim:
        raise ValueError(f"assign: the output has shape {output.shape}, but the value has {source.shape}")
    if MODE.graph is not None and is_building_program():
        MODE.graph.overwrite(output, with_item(output, ..., source))
    else:
        output[...] = source
    return output


def is_tensor(x: object) -> bool:
    """Whether `x` is a Tensor or a Variable."""
    return isinstance(x, Tensor)


def shape(input: Tensor) -> Tensor:
    """The sizes as a tensor, which in static mode has those of each run."""
    return run_one(lambda x: numpy_rule(np.array)([wrap(size) for size in x.sizes], np.int64), input)


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """A sum of products, in the notation of `np.einsum`."""
    return numpy_call(np.einsum, equation, *operands)


def uniform(
    shape: Sizes, dtype: DTypeLike | None = None, min: float = -1.0, max: float = 1.0, name: str | None = None
) -> Tensor:
    """Random numbers, uniform between `min` and `max`."""
    return _sample("uniform", (min, max), shape, dtype_or_default(dtype))


def rand(shape: Sizes, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Random numbers, uniform between 0 and 1."""
    return uniform(shape, dtype, 0.0, 1.0)


def randn(shape: Sizes, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Random numbers from the standard normal distribution."""
    return _sample("normal", (0.0, 1.0), shape, dtype_or_default(dtype))


def normal(
    mean: float = 0.0, std: float = 1.0, shape: Sizes | None = None, name: str | None = None
) -> Tensor:
    """Random numbers from a normal distribution."""
    return _sample("normal", (mean, std), shape or [], dtype_or_default(None))


def randint(
    low: int = 0,
    high: int | None = None,
    shape: Sizes = (1,),
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Random integers from `low` up to `high`, which is left out. One argument is the upper end."""
    return _sample("integers", (low, high), shape, as_dtype(dtype or np.int64))


def _sample(method: str, parameters: tuple[float | None, float | None], shape: Sizes, dtype: DType) -> Tensor:
    if is_tracing():
        return numpy_call(
            np.array, call(attr(_setting("generator"), method), *parameters, tuple(shape)), dtype
        )

    def sample() -> NDArray:
        return np.asarray(getattr(SETTINGS.generator, method)(*parameters, tuple(map(int, shape))), dtype)

    if MODE.graph is None:
        return constant_tensor(sample())
    tensor: Tensor = MODE.graph.draw(sample, Type(dtype, tuple(map(int, shape))))
    return tensor


def refuse_in_trace(name: str) -> None:
    if is_tracing():
        raise CompileError(f"{name} cannot be called in a compiled function", "Call it before.")

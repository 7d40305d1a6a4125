"""NumPy's broadcasting for any sizes. One that is not known to be 1 or to match is decided at run time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import reduce

from ssagraph.ir import INT, Operand, Shape, Size, Span, Value, current_builder, type_of

from . import sizes
from .checks import ensure, shape_pattern
from .elementwise import logical_and, logical_or, not_equal, where
from .limits import require_size
from .pointwise import cast
from .shapes import broadcast, reshape
from .slicing import slice_

# While a call is traced: whether a size is an input that the program may take to be other than 1.
IS_NOT_ONE: ContextVar[Callable[[Value], bool] | None] = ContextVar("is_not_one", default=None)


def _stretches(size: Size, target: Size) -> Operand:
    return True if size in (1, target) else logical_or(sizes.is_equal(size, target), sizes.is_equal(size, 1))


def _fits(shape: Shape, target: Shape) -> Operand:
    aligned = zip(reversed(shape), reversed(target), strict=False)
    return reduce(logical_and, [_stretches(*pair) for pair in aligned], len(shape) <= len(target))


def _common_size(a: Size, b: Size) -> Size:
    if a == 1 or (isinstance(b, int) and b != 1):
        return b
    if b in (1, a) or isinstance(a, int):
        return a
    # An array that a loop carries then keeps its size, and a gradient need not store that at each step.
    is_not_one = IS_NOT_ONE.get()
    if is_not_one and isinstance(b, Value) and any(s.is_loop for s in current_builder().scope.outward()):
        for size in sorted((a, b), key=lambda size: size.serial):
            if is_not_one(size):
                return size
    common: Size = where(not_equal(a, 1), a, b)
    return common


def common_shape(
    shapes: Sequence[Shape],
    error: type[Exception] = ValueError,
    message: str = "operands could not be broadcast together with shapes",
) -> Shape:
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    common = tuple(reduce(_common_size, column) for column in zip(*padded, strict=True))
    agree = reduce(logical_and, [_fits(shape, common) for shape in shapes])
    every_size = [size for shape in shapes for size in shape]
    ensure(agree, error, " ".join([message, *map(shape_pattern, shapes)]), *every_size)
    if common not in padded and sum(size != 1 for size in common) > 1:
        require_size(common)
    return common


def stretch(x: Operand, target: Shape) -> Operand:
    """`x`, whose shape is known to fit `target`, with every size either 1 or that of `target`."""
    shape = type_of(x).shape
    index = tuple(
        Span(0, size) if size in (1, wanted) else Span(0, wanted, cast(not_equal(size, 1), to=INT))
        for size, wanted in zip(shape, target[len(target) - len(shape) :], strict=True)
    )
    return slice_(x, index)


def broadcast_together(operands: Sequence[Operand]) -> list[Operand]:
    """The operands with one shape, but for scalars, which elementwise ops take as they are."""
    shapes = [type_of(x).shape for x in operands]
    if len(set(shapes) - {()}) <= 1:
        return list(operands)
    shape = common_shape(shapes)
    return [broadcast(stretch(x, shape), shape) if type_of(x).shape else x for x in operands]


def fit_into(value: Operand, target: Shape) -> Operand:
    """A value that is assigned to `target` elements, such that `broadcast` can do the rest."""
    shape = type_of(value).shape
    extra = max(len(shape) - len(target), 0)
    message = f"could not broadcast input array from shape {shape_pattern(shape)} into shape "
    fits = _fits(shape, (1,) * extra + target)
    ensure(fits, ValueError, message + shape_pattern(target), *shape, *target)
    return stretch(reshape(value, shape[extra:]) if extra else value, target)

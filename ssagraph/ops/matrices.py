"""Small compositions on stacks of matrices, which the rules of linear algebra are written in."""

from __future__ import annotations

from functools import partial, reduce

from ssagraph.ir import Operand, Shape, Size, Span, Type, type_of

from . import elementwise as ew
from .broadcasting import broadcast_together
from .pointwise import Pointwise, astype
from .products import matmul, scaled_matmul
from .reductions import all_axes, max_, sum_
from .shapes import broadcast, iota, reshape, transpose, zeros
from .slicing import set_slice, slice_, whole


def shape_of(x: Operand) -> Shape:
    return type_of(x).shape


def each(op: Pointwise, *operands: Operand) -> Operand:
    """An elementwise op on operands that broadcast."""
    return op(*broadcast_together(operands))


def product(*matrices: Operand) -> Operand:
    return reduce(matmul, matrices)


def scaled_product(*matrices: Operand) -> Operand:
    """A product with a cotangent among its factors. A zero beats an infinity or a NaN."""
    return reduce(partial(scaled_matmul, left=True, right=True), matrices)


def transposed(a: Operand) -> Operand:
    *stack, rows, columns = all_axes(a)
    return transpose(a, axes=(*stack, columns, rows))


def adjoint(a: Operand) -> Operand:
    return transposed(ew.conjugate(a))


def as_row(v: Operand) -> Operand:
    *stack, size = shape_of(v)
    return reshape(v, (*stack, 1, size))


def as_column(v: Operand) -> Operand:
    return reshape(v, (*shape_of(v), 1))


def per_matrix(x: Operand) -> Operand:
    """One number for each matrix of a stack, ready to broadcast against it."""
    return as_column(as_column(x)) if shape_of(x) else x


def offsets(shape: Shape) -> Operand:
    """The diagonal that each element is on: 0 for the main one, and negative below it."""
    return broadcast(each(ew.subtract, as_row(iota(shape[-1])), as_column(iota(shape[-2]))), shape)


def identity(type_: Type) -> Operand:
    return astype(ew.equal(offsets(type_.shape), 0), type_.dtype)


def triangle(a: Operand, *, lower: bool, strict: bool = False) -> Operand:
    below, offset = ew.less if strict else ew.less_equal, offsets(shape_of(a))
    return ew.where(below(offset, 0) if lower else below(0, offset), a, 0)


def off_diagonal(a: Operand) -> Operand:
    return ew.where(ew.equal(offsets(shape_of(a)), 0), 0, a)


def diagonal(a: Operand) -> Operand:
    return sum_(ew.where(ew.equal(offsets(shape_of(a)), 0), a, 0), axes=all_axes(a)[-1:])


def diagonal_matrix(v: Operand) -> Operand:
    shape = (*shape_of(v), shape_of(v)[-1])
    return ew.where(ew.equal(offsets(shape), 0), broadcast(as_row(v), shape), 0)


def mirrored(a: Operand, *, lower: bool, hermitian: bool = True) -> Operand:
    """The Hermitian or symmetric matrix that one triangle of `a` stands for. The other is not read."""
    offset = offsets(shape_of(a))
    is_given = ew.less_equal(offset, 0) if lower else ew.less_equal(0, offset)
    if not (hermitian and ew.is_complex(a)):
        return ew.where(is_given, a, transposed(a))
    return ew.where(ew.equal(offset, 0), ew.real(a), ew.where(is_given, a, adjoint(a)))


def block(a: Operand, rows: Span, columns: Span) -> Operand:
    return slice_(a, (*whole(shape_of(a)[:-2]), rows, columns))


def from_blocks(type_: Type, *blocks: tuple[Size, Size, Operand]) -> Operand:
    """Zeros, with each block put at its row and column."""
    result = zeros(type_)
    for row, column, part in blocks:
        *stack, height, width = shape_of(part)
        result = set_slice(result, (*whole(tuple(stack)), Span(row, height), Span(column, width)), part)
    return result


def any_of(mask: Operand) -> Operand:
    return max_(mask, axes=all_axes(mask))


def largest_magnitude(x: Operand) -> Operand:
    return ew.maximum(max_(ew.absolute(x), axes=all_axes(x)), 0)

"""Writes products out in ops that fuse like any other.

    y: f64[n, 1] = matmul(a, x)    ->    y = sum(multiply(a, x), axes=[1]), with the shapes that this needs

Those are the matrix products that gain nothing from BLAS, as sums, and the derivatives of running products
and of determinants.
"""

from __future__ import annotations

import math
from typing import Any

from ssagraph.analysis.costs import bound, volume
from ssagraph.ir import Operand, Operation, Region, current_builder, type_of
from ssagraph.ops.definition import made_by
from ssagraph.ops.matrix_functions import cofactors
from ssagraph.ops.products import Matmul, strong_product
from ssagraph.ops.reductions import sum_
from ssagraph.ops.running_products import ProductDerivative
from ssagraph.ops.shapes import broadcast, reshape

from .rewrite import Rewriter

# Up to this many multiplications, a call of BLAS takes longer than they do.
_FEW_PRODUCTS = 256
# With no more terms than this in an element, storing the result is most of the work.
_FEW_TERMS = 4
# Loops are still quicker than BLAS if no side is longer than this.
_SHORT_SIDE = 16
# Outside any loop, it takes so many multiplications for that to repay the time to compile them.
_MANY_PRODUCTS = 1 << 17


def expand_products(region: Region) -> Region:
    return _Expander().rebuild(region)


class _Expander(Rewriter):
    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if isinstance(operation.kind, Matmul) and _is_better_as_sum(*args):
            return _as_sum(*args, **operation.attrs)
        if isinstance(operation.kind, ProductDerivative):
            return operation.kind.run(*args, **operation.attrs)
        if operation.kind is cofactors and _is_better_by_inverse(*args[0]):
            return cofactors.by_inverse(*args)
        return super().apply(operation, args)


def _is_in_loop() -> bool:
    return any(scope.is_loop for scope in current_builder().scope.outward())


def _is_better_by_inverse(a: Operand, *directions: Operand) -> bool:
    return _is_in_loop() and not directions and not cofactors.has_short_minors(a)


def _is_better_as_sum(a: Operand, b: Operand) -> bool:
    (*stack, rows, terms), columns, dtype = type_of(a).shape, type_of(b).shape[-1], type_of(a).dtype
    if dtype.kind == "b" or dtype.name == "float16":
        return False
    sides = rows, terms, columns
    if dtype.kind in "iu" or volume(sides, math.inf) <= _FEW_PRODUCTS or bound(terms) <= _FEW_TERMS:
        return True
    if dtype.kind == "c":
        return rows == columns == 1
    is_tiny = max(map(bound, sides)) <= _SHORT_SIDE
    # A product with a vector reads each element once, so memory sets its pace.
    return 1 in (rows, columns) or (is_tiny and (_is_in_loop() or volume((*stack, *sides)) >= _MANY_PRODUCTS))


def _as_sum(a: Operand, b: Operand, **strong: bool) -> Operand:
    (*stack, rows, terms), columns = type_of(a).shape, type_of(b).shape[-1]
    # The axes of size 1 that stand for a vector's missing side are left out.
    down, across = ([] if size == 1 else [size] for size in (rows, columns))
    # A stack that was made one tall matrix for BLAS fuses better as it was.
    if not stack and (tall := made_by(a, reshape)) and type_of(tall.array).shape[2:][-1:] == (terms,):
        a, down = tall.array, list(type_of(tall.array).shape[:-1])
    shape = (*stack, *down, terms, *across)
    left = reshape(a, (*stack, *down, terms, *[1] * len(across)))
    right = reshape(b, (*stack, *[1] * len(down), terms, *across))
    products = strong_product(broadcast(left, shape), broadcast(right, shape), **strong)
    return reshape(sum_(products, axes=(len(stack) + len(down),)), (*stack, rows, columns))

"""Writes products out in ops that fuse like any other.

Those are the matrix products that gain nothing from BLAS, as sums, and the derivatives of running products.
"""

from __future__ import annotations

import math
from typing import Any

from ssagraph.analysis.costs import bound, volume
from ssagraph.ir import Operand, Operation, Region, type_of
from ssagraph.ops.products import Matmul, strong_product
from ssagraph.ops.reductions import sum_
from ssagraph.ops.running_products import ProductDerivative
from ssagraph.ops.shapes import broadcast, reshape

from .rewrite import Rewriter

# Up to this many multiplications, a call of BLAS takes longer than they do.
_FEW_PRODUCTS = 256
# With no more terms than this in an element, storing the result is most of the work.
_FEW_TERMS = 4


def expand_products(region: Region) -> Region:
    return _Expander().rebuild(region)


class _Expander(Rewriter):
    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if isinstance(operation.kind, Matmul) and _is_better_as_sum(*args):
            return _as_sum(*args, **operation.attrs)
        if isinstance(operation.kind, ProductDerivative):
            return operation.kind.run(*args, **operation.attrs)
        return super().apply(operation, args)


def _is_better_as_sum(a: Operand, b: Operand) -> bool:
    (*_, rows, terms), columns, dtype = type_of(a).shape, type_of(b).shape[-1], type_of(a).dtype
    if dtype.kind == "b" or dtype.name == "float16":
        return False
    is_small = (
        volume((rows, terms, columns), math.inf) <= _FEW_PRODUCTS or bound(terms, math.inf) <= _FEW_TERMS
    )
    # A product with a vector reads each element once, so memory sets its pace.
    return (
        is_small
        or dtype.kind in "iu"
        or (rows == columns == 1 if dtype.kind == "c" else 1 in (rows, columns))
    )


def _as_sum(a: Operand, b: Operand, **strong: bool) -> Operand:
    (*stack, rows, terms), columns = type_of(a).shape, type_of(b).shape[-1]
    # The axes of size 1 that stand for a vector's missing side are left out.
    down, across = ([] if size == 1 else [size] for size in (rows, columns))
    shape = (*stack, *down, terms, *across)
    left = reshape(a, (*stack, *down, terms, *[1] * len(across)))
    right = reshape(b, (*stack, *[1] * len(down), terms, *across))
    products = strong_product(broadcast(left, shape), broadcast(right, shape), **strong)
    return reshape(sum_(products, axes=(len(stack) + len(down),)), (*stack, rows, columns))

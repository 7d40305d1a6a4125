"""The derivatives of `index_combine`, which is `at` of a ufunc."""

from __future__ import annotations

from ssagraph.ir import Operand, Type, type_of

from . import elementwise as ew
from . import sizes
from .definition import Pullback
from .gathering import POSITION, index_combine, index_get, index_put
from .pointwise import astype
from .running_products import product_gradient
from .scans import scan
from .shapes import iota, reshape, zeros
from .slicing import Index
from .sorting import argsort


def _pull_extreme(back: Pullback, g: Operand, x: Operand, index: Index, value: Operand) -> None:
    """The inputs that equal the result in their place share its cotangent. A NaN counts as equal to a NaN."""

    def is_chosen(given: Operand, result: Operand) -> Operand:
        are_nans = ew.logical_and(ew.not_equal(given, given), ew.not_equal(result, result))
        return ew.logical_or(ew.equal(given, result), are_nans)

    in_x = is_chosen(back.value(x), back.result)
    in_value = is_chosen(back.value(value), index_get(back.result, index))
    counts = index_put(astype(in_x, POSITION), index, in_value, accumulate=True)
    shares = ew.divide(g, astype(counts, type_of(g).dtype))
    back.add(value, ew.where(in_value, index_get(shares, index), 0))
    back.add(x, ew.where(in_x, shares, 0))


def _pull_product(back: Pullback, g: Operand, x: Operand, index: Index, value: Operand) -> None:
    """The products are laid end to end: for each element of `x` itself, its factors, and then a zero."""
    shape, selection = back.shape(x), back.shape(value)
    size, count = sizes.product(shape), sizes.product(selection)
    targets = reshape(index_get(reshape(iota(size), shape), index), (count,))
    counts = index_put(zeros(Type(POSITION, (size,))), (targets,), 1, accumulate=True)
    lasts = ew.subtract(scan(ew.add(counts, 2), of="add", axis=0), 2)
    ranks = index_put(iota(count), (argsort(targets, stable=True),), iota(count), accumulate=False)
    of_x = (reshape(ew.subtract(lasts, counts), shape),)
    of_value = (reshape(ew.add(ranks, ew.add(ew.multiply(targets, 2), 1)), selection),)
    length = sizes.plus(sizes.times(size, 2), count)

    def laid_out(*parts: tuple[Index, Operand]) -> Operand:
        line = zeros(Type(type_of(parts[0][1]).dtype, (length,)))
        for places, part in parts:
            line = index_put(line, places, part, accumulate=False)
        return line

    factors = ew.conjugate(laid_out((of_x, back.value(x)), (of_value, back.value(value))))
    gradient = product_gradient(
        laid_out((of_x, True)), factors, laid_out(((reshape(lasts, shape),), g)), axis=0
    )
    back.add(value, index_get(gradient, of_value))
    back.add(x, index_get(gradient, of_x))


index_combine.pullbacks["multiply"] = _pull_product
index_combine.pullbacks.update(dict.fromkeys(("maximum", "minimum", "fmax", "fmin"), _pull_extreme))

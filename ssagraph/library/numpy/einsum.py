"""`np.einsum`, as products of two operands at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from ssagraph.ir import Operand, Size, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import products, sizes
from ssagraph.ops.broadcasting import common_shape, stretch
from ssagraph.ops.pointwise import astype
from ssagraph.ops.reductions import sum_
from ssagraph.ops.shapes import broadcast, reshape, static_size, transpose
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.objects.typing import Casting, Numeric, Out
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array

from .matrices import diagonal_values, diagonal_view
from .rearranging import moveaxis, rearranged
from .ufuncs import deliver, example, in_unknown_order, output_array, require_shape

_LETTERS = ascii_uppercase + ascii_lowercase
# The axes under an ellipsis get labels that no user can write.
_HIDDEN = "".join(map(chr, range(0x100, 0x140)))
# Stands in for a size known only at run time, when the order of the products is chosen.
_TYPICAL_SIZE = 100


class _Term(NamedTuple):
    """An operand with a different label for each axis."""

    value: Operand
    labels: str

    @property
    def extents(self) -> dict[str, Size]:
        return dict(zip(self.labels, type_of(self.value).shape, strict=True))

    def grouped(self, *groups: str) -> Operand:
        """With one axis for each group of labels. A label that it lacks has size 1."""
        axes = tuple(self.labels.index(label) for label in "".join(groups) if label in self.labels)
        shape = tuple(sizes.product(self.extents.get(label, 1) for label in group) for group in groups)
        return reshape(transpose(self.value, axes=axes), shape)

    def summed_to(self, kept: str) -> _Term:
        axes = tuple(axis for axis, label in enumerate(self.labels) if label not in kept)
        return _Term(sum_(self.value, axes=axes), _among(self.labels, kept))


def _among(labels: str, others: str) -> str:
    return "".join(label for label in dict.fromkeys(labels) if label in others)


def _without(labels: str, others: str) -> str:
    return "".join(label for label in labels if label not in others)


@implements(np.einsum)
def einsum(
    *operands: Any, out: Out = None, dtype: Any = None, casting: Casting = "safe", optimize: object = False
) -> Numeric:
    subscripts, *given = operands if isinstance(operands[0], str) else _from_sublists(operands)
    arrays = [as_array(x) for x in given]
    if dtype is None and out is not None:
        dtype = np.result_type(output_array(out).type.dtype, *[x.type.dtype for x in arrays])
    # NumPy checks the subscripts and the casts.
    working = np.einsum(subscripts, *map(example, arrays), dtype=dtype, casting=casting).dtype
    inputs, output = _parse(subscripts, [len(x.sizes) for x in arrays])
    if len(arrays) == 1 and set(inputs[0]) == set(output) and output and out is None:
        view, labels = _diagonals(arrays[0], inputs[0], diagonal_view)
        return rearranged(view, tuple(map(labels.index, output)))
    plain = [
        _diagonals(*pair, lambda x: Array.new(diagonal_values(x)))
        for pair in zip(arrays, inputs, strict=True)
    ]
    terms = _broadcast([_Term(astype(x.read(), working), labels) for x, labels in plain])
    while len(terms) > 1:
        first, second = min(combinations(range(len(terms)), 2), key=lambda pair: _cost(terms, *pair))
        b, a = terms.pop(second), terms.pop(first)
        terms.append(_contract(a, b, output + "".join(term.labels for term in terms)))
    return deliver(in_unknown_order(terms[0].summed_to(output).grouped(*output)), out, casting)


def _from_sublists(operands: Sequence[Any]) -> tuple[Any, ...]:
    def spelled(sublist: Iterable[object]) -> str:
        return "".join("..." if k is ... else _LETTERS[known(k, "a subscript")] for k in sublist)

    output = f"->{spelled(operands[-1])}" if len(operands) % 2 else ""
    return ",".join(map(spelled, operands[1::2])) + output, *operands[:-1:2]


def _parse(subscripts: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    inputs = [
        text.replace("...", _HIDDEN[: rank - len(text) + 3][::-1])
        for text, rank in zip(left.split(","), ranks, strict=True)
    ]
    hidden = _among(_HIDDEN, "".join(inputs))[::-1]
    single = "".join(letter for letter in _LETTERS if left.count(letter) == 1)
    return inputs, right.replace("...", hidden) if arrow else hidden + single


def _diagonals(x: Array, labels: str, take: Callable[[Array], Array]) -> tuple[Array, str]:
    """`x` with the axes that share a label made one."""
    for label in labels:
        while labels.count(label) > 1:
            x = moveaxis(x, (labels.index(label), labels.rindex(label)), (-2, -1))
            require_shape(
                x.sizes[-1:], x.sizes[-2:-1], f"dimensions for collapsing index '{label}' don't match"
            )
            x, labels = take(x), "".join(labels.replace(label, "", 1).rsplit(label, 1)) + label
    return x, labels


def _broadcast(terms: list[_Term]) -> list[_Term]:
    """The terms with one size for each label."""
    labels = dict.fromkeys("".join(term.labels for term in terms))
    extents = {k: common_shape([(term.extents[k],) for term in terms if k in term.labels])[0] for k in labels}
    shapes = [tuple(extents[label] for label in term.labels) for term in terms]
    return [
        _Term(broadcast(stretch(x, shape), shape), labels)
        for (x, labels), shape in zip(terms, shapes, strict=True)
    ]


def _cost(terms: list[_Term], first: int, second: int) -> tuple[bool, int]:
    """Terms that share a label go first, and of those the pair with the fewest multiplications."""
    a, b = terms[first], terms[second]
    shape = (a.extents | b.extents).values()
    return not _among(a.labels, b.labels), static_size(type_of(a.value).with_shape(shape), _TYPICAL_SIZE)


def _contract(a: _Term, b: _Term, kept: str) -> _Term:
    a, b = a.summed_to(kept + b.labels), b.summed_to(kept + a.labels)
    extents, shared = a.extents | b.extents, _among(a.labels, b.labels)
    stack, inner = _among(shared, kept), _without(shared, kept)
    rows, columns = _without(a.labels, shared), _without(b.labels, shared)
    if inner and ((rows and columns) or ((rows or columns) and not stack)):
        product = products.matmul(a.grouped(*stack, rows, inner), b.grouped(*stack, inner, columns))
        labels = stack + rows + columns
        return _Term(reshape(product, tuple(extents[label] for label in labels)), labels)
    # No element is used often enough for BLAS to pay, and this way fuses with its neighbours.
    # The axes stay in the order of the operand that has more of them, which need not be transposed then.
    labels = "".join(dict.fromkeys(a.labels + b.labels if len(rows) >= len(columns) else b.labels + a.labels))
    shape = tuple(extents[label] for label in labels)
    return _Term(ew.multiply(*[broadcast(x.grouped(*labels), shape) for x in (a, b)]), labels).summed_to(kept)

"""Computes on whole arrays what is selected by a mask, only to be written back through it or reduced.

    p = nonzero(m, n)
    s = sqrt(index_get(x, [p]))      ->    y = where(m, sqrt(x), x)
    y = index_put(x, [p], s)

The result needs no list of positions, fuses, and has a fixed size. The pairs of `np.triu_indices` are
treated as their mask too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ssagraph.analysis.ownership import arrays_in
from ssagraph.ir import Operand, Operation, Region, Shape, Span, Value, same, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.definition import IndexedOperation, Op, applies, bind, made_by
from ssagraph.ops.gathering import index_get, index_put, nonzero, unravel
from ssagraph.ops.pointwise import astype
from ssagraph.ops.reductions import Extreme, ReductionOperation, sum_
from ssagraph.ops.shapes import broadcast, constant, filler, reshape
from ssagraph.ops.slicing import Index, whole

from .pair_tables import PairTable
from .rewrite import Rewriter


class _Selection(NamedTuple):
    """The elements of `full` where `mask`, which has its leading axes, is true."""

    full: Operand
    mask: Operand

    def axes(self, selected: tuple[int, ...]) -> tuple[int, ...]:
        """The axes of `full` that these axes of the selection stand for."""
        count = type_of(self.mask).rank
        return tuple(k for axis in selected for k in ([axis + count - 1] if axis else range(count)))

    def filled(self, otherwise: Operand) -> Operand:
        shape, leading = type_of(self.full).shape, type_of(self.mask).shape
        mask = broadcast(reshape(self.mask, leading + (1,) * (len(shape) - len(leading))), shape)
        return ew.where(mask, self.full, otherwise)


def select_by_masks(
    region: Region, tables: Sequence[PairTable] = (), *, keeps_derivatives: bool = True
) -> Region:
    """A region with the same results. What it no longer needs is left behind, dead."""
    if not tables and not any(operation.kind is nonzero for operation in region.walk()):
        return region
    return _Selector(keeps_derivatives, tables).rebuild(region)


class _Selector(Rewriter):
    def __init__(self, keeps_derivatives: bool, tables: Sequence[PairTable]) -> None:
        super().__init__()
        self._keeps_derivatives, self._tables = keeps_derivatives, tables
        self._selections: dict[Value, _Selection] = {}

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if applies(operation, index_put) and (written := self._write(*args, **operation.attrs)) is not None:
            return written
        if isinstance(operation, ReductionOperation) and (reduced := self._reduce(operation)) is not None:
            return reduced
        result = super().apply(operation, args)
        if isinstance(result, Value) and result.type.shape and result not in self._selections:
            if selection := self._selection(operation, args):
                self._selections[result] = selection
        return result

    def _selection(self, operation: Operation, args: tuple[Any, ...]) -> _Selection | None:
        """The result of an operation, if that is a selection."""
        if applies(operation, index_get):
            return self._gathered(operation, *args)
        if applies(operation, sum_) and 0 not in operation.axes:
            rows = self._selections.get(args[0])
            return rows and _Selection(sum_(rows.full, axes=rows.axes(operation.axes)), rows.mask)
        return self._elementwise(operation, args) if _can_widen(operation) else None

    def _gathered(self, gather: IndexedOperation, x: Operand, index: Index) -> _Selection | None:
        shape = type_of(x).shape
        for table in self._tables:
            if sides := table.sides_for(gather.index, type_of(gather.array).shape):
                rest = shape[1:] if 1 in sides else shape[2:]
                full = broadcast(reshape(x, sides + rest), table.mask.shape + rest)
                return _Selection(full, constant(value=table.mask))
        mask = mask_behind(index, shape)
        return None if mask is None else _Selection(x, mask)

    def _reduce(self, reduction: ReductionOperation) -> Operand | None:
        kind, dtype = reduction.kind, reduction.result.type.dtype
        selection = self._selections.get(self.get(reduction.array))
        if selection is None or 0 not in reduction.axes:
            return None
        # An infinite extreme would tie with the filling, and share its derivative with that.
        if isinstance(kind, Extreme) and self._keeps_derivatives and dtype.kind in "fc":
            return None
        return kind(selection.filled(kind.identity(dtype)), axes=selection.axes(reduction.axes))

    def _elementwise(self, operation: Operation, args: tuple[Any, ...]) -> _Selection | None:
        args = tuple(x if (scalar := filler(x)) is None else astype(scalar, x.type.dtype) for x in args)
        found = {x: self._selections.get(x) for x in arrays_in(args)}
        masks = {selection and selection.mask for selection in found.values()}
        if len(masks) != 1 or None in masks:
            return None
        operands = [self._selections[x].full if isinstance(x, Value) and x in found else x for x in args]
        return _Selection(bind(operation.kind, *operands, **operation.attrs), masks.pop())

    def _write(self, x: Operand, index: Index, value: Operand, *, accumulate: bool) -> Operand | None:
        type_ = type_of(x)
        if (mask := mask_behind(index, type_.shape)) is None:
            return None
        if (scalar := filler(value) if type_of(value).shape else value) is not None:
            full = broadcast(astype(scalar, type_.dtype), type_.shape)
        elif (selection := self._selections.get(value)) and selection.mask is mask:
            full = astype(selection.full, type_.dtype)
        else:
            return None
        if type_of(full).shape != type_.shape:
            return None
        return _Selection(ew.add(x, full) if accumulate else full, mask).filled(x)


def _can_widen(operation: Operation) -> bool:
    """Whether it may also be computed for the elements that the mask leaves out."""
    kind: Op = operation.kind
    return kind.is_elementwise and kind.is_speculatable(*operation.args, **operation.attrs)


def mask_behind(index: Index, shape: Shape) -> Operand | None:
    """The mask for the leading axes of an array of this shape, if that is what `index` comes from."""
    count = sum(not isinstance(entry, Span) for entry in index)
    flat = index[0]
    while division := made_by(flat, ew.floor_divide):
        flat = division.lhs
    found = made_by(flat, nonzero)
    if found is None or index[count:] != whole(shape[count:]):
        return None
    flattened = made_by(found.mask, reshape)
    for mask in (found.mask, *([flattened.array] if flattened else [])):
        if type_of(mask).shape == shape[:count] and same(tuple(unravel(flat, shape[:count])), index[:count]):
            return mask
    return None

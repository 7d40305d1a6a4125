"""Computes on whole arrays what is selected by a mask, only to be written back through it or reduced.

`x[m] = f(x[m])` becomes `where(m, f(x), x)`, which needs no list of positions, fuses, and has a fixed size.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ssagraph.analysis.ownership import arrays_in
from ssagraph.ir import Operand, Operation, Region, Shape, Span, Value, same, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.composite import Formula
from ssagraph.ops.definition import bind, made_by
from ssagraph.ops.gathering import index_get, index_put, nonzero, unravel
from ssagraph.ops.pointwise import Cast, astype, takes_any_elements
from ssagraph.ops.reductions import Extreme, Reduction
from ssagraph.ops.shapes import broadcast, filler, reshape
from ssagraph.ops.slicing import Index, whole

from .rewrite import Rewriter

# Special functions cost too much to compute for elements that nobody wants.
_COMMON = {*ew.UFUNCS.values(), ew.where, ew.real, ew.imag, ew.make_complex, ew.scale}


class _Selection(NamedTuple):
    """The elements of `full` where `mask`, which has its leading axes, is true."""

    full: Operand
    mask: Operand

    def filled(self, otherwise: Operand) -> Operand:
        shape, leading = type_of(self.full).shape, type_of(self.mask).shape
        mask = broadcast(reshape(self.mask, leading + (1,) * (len(shape) - len(leading))), shape)
        return ew.where(mask, self.full, otherwise)


def select_by_masks(region: Region, *, keeps_derivatives: bool = True) -> Region:
    """A region with the same results. What it no longer needs is left behind, dead."""
    if not any(operation.kind is nonzero for operation in region.walk()):
        return region
    return _Selector(keeps_derivatives).rebuild(region)


class _Selector(Rewriter):
    def __init__(self, keeps_derivatives: bool) -> None:
        super().__init__()
        self._keeps_derivatives = keeps_derivatives
        self._selections: dict[Value, _Selection] = {}

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        kind = operation.kind
        if kind is index_put and (written := self._write(*args, **operation.attrs)) is not None:
            return written
        if self._can_fill(operation) and args[0] in self._selections and 0 in operation.attrs["axes"]:
            selection = self._selections[args[0]]
            count = type_of(selection.mask).rank
            axes = (*range(count), *(axis + count - 1 for axis in operation.attrs["axes"][1:]))
            return kind(selection.filled(kind.identity(args[0].type.dtype)), axes=axes)
        result = super().apply(operation, args)
        if isinstance(result, Value) and result.type.shape and result not in self._selections:
            if kind is index_get and (mask := _mask_behind(args[1], type_of(args[0]).shape)) is not None:
                self._selections[result] = _Selection(args[0], mask)
            elif _is_harmless(operation) and (mapped := self._elementwise(operation, args)):
                self._selections[result] = mapped
        return result

    def _can_fill(self, operation: Operation) -> bool:
        """An infinite extreme would tie with the filling, and share its derivative with that."""
        if isinstance(operation.kind, Extreme):
            return not (self._keeps_derivatives and operation.result.type.dtype.kind in "fc")
        return isinstance(operation.kind, Reduction)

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
        if (mask := _mask_behind(index, type_.shape)) is None:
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


def _is_harmless(operation: Operation) -> bool:
    return (operation.kind in _COMMON or isinstance(operation.kind, (Cast, Formula))) and takes_any_elements(
        operation
    )


def _mask_behind(index: Index, shape: Shape) -> Operand | None:
    """The mask for the leading axes of an array of this shape, if that is what `index` comes from."""
    count = sum(not isinstance(entry, Span) for entry in index)
    flat = index[0]
    while division := made_by(flat, ew.floor_divide):
        flat = division.args[0]
    found = made_by(flat, nonzero)
    if found is None or index[count:] != whole(shape[count:]):
        return None
    flattened = made_by(found.args[0], reshape)
    for mask in (found.args[0], *(flattened.args[:1] if flattened else ())):
        if type_of(mask).shape == shape[:count] and same(tuple(unravel(flat, shape[:count])), index[:count]):
            return mask
    return None

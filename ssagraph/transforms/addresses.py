"""Reads the rows of a stack of inputs where those inputs lie, so that the stack need not be made.

    s = stack([a, b, c], [2,3])                start = floor_divide(slice(addresses, [i]), 8)
    w = slice(s, [i, 0:+2, 0:+3])      ->      w = reshape(slice(memory, [start:+6]), [2,3])

`memory` is a vector that starts at address 0, and is only read.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ssagraph.analysis.uses import users
from ssagraph.ir import INT, DType, Operand, Operation, Region, Span, Type, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.definition import Index, applies
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import reshape
from ssagraph.ops.slicing import slice_, whole
from ssagraph.ops.stacking import StackOperation, stack

from .rewrite import Rewriter

_ADDRESS_SPACE = 2**57
_ADDRESS = np.dtype(np.int64)


class Table(NamedTuple):
    """A parameter with a row for each of these inputs, which starts with its address or its number."""

    param: Value
    items: tuple[Value, ...]


class Addressed(NamedTuple):
    body: Region
    # For the new parameters, which follow the old ones.
    tables: list[Table]
    memories: list[Value]


def by_address(body: Region, stacks: list[StackOperation], row_bytes: int) -> Addressed:
    """For those of `stacks`, whose items are all inputs, of which only rows are read."""
    uses = users(body)
    tables: dict[Operation, Table] = {}
    memories: dict[DType, Value] = {}
    for operation in stacks:
        dtype = operation.result.type.dtype
        # A complex number need not lie at a multiple of its size.
        if not operation.row or (dtype.kind != "c" and _is_read_by_row(operation.result, uses)):
            entry = _ADDRESS if operation.row else dtype
            type_ = Type(entry, (len(operation.items), row_bytes // entry.itemsize))
            tables[operation] = Table(Value(type_, "table"), operation.items)
            if operation.row:
                memories.setdefault(dtype, Value(Type(dtype, (_ADDRESS_SPACE // dtype.itemsize,)), "memory"))
    params = [*body.params, *(table.param for table in tables.values()), *memories.values()]
    addressing = _Addressing(tables, memories)
    body = addressing.rebuild(Region(params, body.operations, body.results))
    found = [Table(*addressing.get(tuple(table))) for table in tables.values()]
    return Addressed(body, found, addressing.get(list(memories.values())))


def _is_read_by_row(rows: Value, uses: Mapping[Value, Any]) -> bool:
    def is_row_read(use: object) -> bool:
        if not isinstance(use, Operation) or not applies(use, slice_):
            return False
        is_part = use.index[1:] == whole(rows.type.shape[1:]) and _is_read_by_row(use.result, uses)
        return is_part or not isinstance(use.index[0], Span)

    return all(map(is_row_read, uses.get(rows, ())))


class _Addressing(Rewriter):
    """Each stack of arrays, and each run of its rows, is replaced by the vector of their addresses."""

    def __init__(self, tables: Mapping[Operation, Table], memories: Mapping[DType, Value]) -> None:
        super().__init__()
        self._tables, self._memories = tables, memories
        self._addressed: set[Value] = set()

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if applies(operation, stack) and operation in self._tables:
            self._addressed.update(operation.results if operation.row else ())
            return slice_(self.get(self._tables[operation].param), (Span(0, len(operation.items)), 0))
        if not applies(operation, slice_) or operation.array not in self._addressed:
            return super().apply(operation, args)
        addresses, (first, *rest) = args
        if isinstance(first, Span):
            self._addressed.add(operation.result)
            return slice_(addresses, (first,))
        return self._read(slice_(addresses, (first,)), self.retyped(type_of(operation.array)), tuple(rest))

    def _read(self, address: Operand, rows: Type, index: Index) -> Operand:
        memory, row = self.get(self._memories[rows.dtype]), rows.shape[1:]
        start = ew.floor_divide(cast(address, to=INT), rows.dtype.itemsize)
        if len(row) == 1 and isinstance(index[0], Span):
            # The item may be shorter than its row.
            return slice_(memory, (index[0]._replace(start=sizes.plus(start, index[0].start)),))
        return slice_(reshape(slice_(memory, (Span(start, sizes.product(row)),)), row), index)

"""One LLVM function of a program: where its variables and buffers live, and how it fails.

A buffer lives in a slot, or at a fixed address: an input, a tiny one on the stack, a small one in a pool, or
one that stays where it is for as long as the function runs. Every such function returns a status.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ssagraph.analysis.nests.lanes import Varying
from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir import Operation
from ssagraph.ir.nests import Address, Buffer, Index, Loop, Scalar, Statement, Storage, Var
from ssagraph.loops.machine import Machine

from . import scalar
from .instructions import BIT, INT32, INT64, ZERO, declare, item, stack_slot, trailing_zeros
from .pools import BLOCK_BYTES, Pool
from .scalar.vectors import filled, lane_bits
from .slots import Slots

_STACK_BYTES = 32 << 10
_TOO_MANY_BYTES = 2**61


@dataclass
class Unit:
    """What all the functions of a module share."""

    machine: Machine
    # The storages that trade or grow their memory, and so need a slot.
    moving: set[Storage]
    # Those of them that trade it.
    swapped: set[Storage]
    # Those whose memory goes to the caller.
    returned: set[Storage]
    # Those that lie in the memory of one of two others.
    chosen: set[Storage]
    worth_unrolling: set[Loop]
    worth_optimising: set[Loop]
    # A status above 0 is a place in this list, counted from 1. It holds the operation to blame.
    failures: list[Operation | None] = field(default_factory=list)
    detail_count: int = 1
    callbacks: list[Operation] = field(default_factory=list)
    # Functions by their text, so that equal ones are compiled once.
    functions: dict[str, ir.Function] = field(default_factory=dict)
    # By its last statement: each function that the program calls, and how many slots it takes.
    callees: dict[Statement, tuple[ir.Function, int]] = field(default_factory=dict)


class Context(NamedTuple):
    """The addresses that each function is handed."""

    table: ir.Value
    # Room for the values in the message of a failure.
    details: ir.Value
    watch: ir.Value
    host_cells: ir.Value


class Lanes(NamedTuple):
    """The vector of iterations that is being emitted. At least one of its lanes is on."""

    width: int
    varying: Varying
    # Which lanes are on; None if all are.
    mask: ir.Value | None
    # The address of each total's vector of partial results.
    partials: dict[Storage, ir.Value]
    # The lanes whose counters are within their ranges, though a branch may have turned them off; or None.
    in_range: ir.Value | None = None
    # A bit that says that all are, where that is the usual case.
    is_whole: ir.Value | None = None


class Frame:
    def __init__(self, unit: Unit, builder: ir.IRBuilder, context: Context, slots: Slots) -> None:
        self.unit, self.builder, self.context, self.slots = unit, builder, context, slots
        # The counter of a loop in lanes has that of its first lane here.
        self.values: dict[Var, ir.Value] = {}
        self.addresses: dict[Storage, ir.Value] = {}
        # The storages at addresses that LLVM knows not to alias any other.
        self.distinct: set[Storage] = set()
        self.cells: dict[Storage, Buffer] = {}
        self.lanes: Lanes | None = None
        # The mask under which each private buffer was made. What its other lanes hold is never used.
        self.masks: dict[Storage, ir.Value | None] = {}
        self._indices: dict[Index, ir.Value] = {}
        self._each_lane: dict[tuple[Index, ir.Value | None], list[ir.Value]] = {}
        self._stack_bytes = 0
        self._pool = Pool(builder, unit.machine.line_bytes)
        self._depth = 0

    @contextmanager
    def nested(self, lanes: Lanes | None = None) -> Iterator[None]:
        """For code that what follows cannot rely on having run."""
        outer = self._indices, self._each_lane, self.lanes
        self._indices, self._each_lane = dict(self._indices), dict(self._each_lane)
        self.lanes = lanes or self.lanes
        self._depth += 1
        yield
        self._depth -= 1
        self._indices, self._each_lane, self.lanes = outer

    def may_unroll(self, loop: Loop) -> bool:
        return loop in self.unit.worth_unrolling

    def varies(self, x: Scalar) -> bool:
        return self.lanes is not None and self.lanes.varying.holds(x)

    def scalar(self, x: Scalar) -> ir.Value:
        """Its value in the first lane. Only the counter may vary in it."""
        if not isinstance(x, Index):
            return self.values[x] if isinstance(x, Var) else scalar.constant(x, x.dtype)
        if not x.variables:
            return _wrapped(x.offset)
        moving = x - x.offset
        if moving not in self._indices:
            terms = [
                self._term(c, [self.values[var] for var in factors]) for factors, c in moving.ordered_terms()
            ]
            self._indices[moving] = functools.reduce(self.builder.add, terms)
        return (
            self.builder.add(self._indices[moving], _wrapped(x.offset)) if x.offset else self._indices[moving]
        )

    def vector(self, x: Scalar) -> ir.Value:
        """Its value in each lane."""
        assert self.lanes is not None
        builder, (width, varying, *_) = self.builder, self.lanes
        if not varying.holds(x):
            return scalar.splat(builder, self.scalar(x), width)
        if isinstance(x, Var):
            return self.values[x]
        assert isinstance(x, Index)
        # The terms that are a constant times the counter, and those that do not vary, are added as scalars.
        plain = {
            f: c for f, c in x.terms.items() if f == (varying.counter,) or not any(map(varying.holds, f))
        }
        terms = [
            self._term(
                c, [self.values[var] if var in varying.variables else self.vector(var.index) for var in f]
            )
            for f, c in x.terms.items()
            if f not in plain
        ]
        if plain:
            terms.append(scalar.splat(builder, self.scalar(Index(plain)), width))
        if slope := plain.get((varying.counter,)):
            terms.append(
                ir.VectorType(INT64, width)([_wrapped(slope * lane).constant for lane in range(width)])
            )
        return functools.reduce(builder.add, terms)

    def each_lane(self, x: Index, mask: ir.Value | None) -> list[ir.Value]:
        """Its values as scalars. A lane that is off has that of the first that is on."""
        if (x, mask) not in self._each_lane:
            builder, vector = self.builder, self.vector(x)
            if mask:
                first = builder.extract_element(vector, trailing_zeros(builder, lane_bits(builder, mask)))
                vector = builder.select(mask, vector, scalar.splat(builder, first, vector.type.count))
            lanes = map(INT32, range(vector.type.count))
            self._each_lane[x, mask] = [builder.extract_element(vector, lane) for lane in lanes]
        return self._each_lane[x, mask]

    def _term(self, coefficient: int, factors: list[ir.Value]) -> ir.Value:
        product = functools.reduce(self.builder.mul, factors)
        return (
            product
            if coefficient == 1
            else self.builder.mul(product, filled(product.type, _wrapped(coefficient).constant))
        )

    def base(self, storage: Storage) -> ir.Value:
        if storage in self.addresses:
            return self.addresses[storage]
        block = self.slots.load(self.builder, storage)[0]
        if not (slack := self._slack(storage)):
            return block
        gap = self.builder.and_(self.builder.neg(self.builder.ptrtoint(block, INT64)), INT64(slack))
        return item(self.builder, block, gap, ir.IntType(8))

    def _slack(self, storage: Storage) -> int:
        """The spare bytes that let a buffer start on a line of cache, so that no vector lies across two."""
        is_pinned = storage not in self.unit.moving and storage not in self.unit.returned
        return self.unit.machine.line_bytes - 1 if is_pinned else 0

    def address(self, buffer: Buffer, subscripts: Sequence[Index]) -> ir.Value:
        if not subscripts:
            return self.base(buffer.storage)
        offset = self.scalar(buffer.offset(subscripts))
        return self.builder.gep(
            self.base(buffer.storage), [offset], source_etype=scalar.llvm_type(buffer.dtype)
        )

    def pointer(self, address: Address) -> ir.Value:
        return self.address(address.buffer, address.subscripts)

    def fail_if(self, failed: ir.Value, origin: Operation | None, details: Sequence[ir.Value] = ()) -> None:
        with self.builder.if_then(failed, likely=False):
            self.fail(origin, details)

    def fail(self, origin: Operation | None, details: Sequence[ir.Value]) -> None:
        self.unit.failures.append(origin)
        self.set_details(details)
        self.builder.ret(INT32(len(self.unit.failures)))

    def set_details(self, details: Sequence[ir.Value]) -> None:
        self.unit.detail_count = max(self.unit.detail_count, len(details))
        for position, detail in enumerate(details):
            self.builder.store(detail, item(self.builder, self.context.details, position, INT64))

    def allocate(self, buffer: Buffer, origin: Operation | None) -> None:
        """In lanes, each of its elements is a vector."""
        storage, count, width = buffer.storage, buffer.size.constant or 0, self._copies(buffer)
        size = count * width * buffer.dtype.itemsize
        self.masks[storage] = self.lanes.mask if self.lanes else None
        fits = 0 < count <= self.unit.machine.stack_elements and self._stack_bytes + size <= _STACK_BYTES
        if (fits or not buffer.shape) and storage not in self.unit.moving:
            element = scalar.llvm_type(buffer.dtype, width)
            self._stack_bytes += size if buffer.shape else 0
            self.addresses[storage] = stack_slot(
                self.builder, ir.ArrayType(element, count) if buffer.shape else element
            )
            self.distinct.add(storage)
            self.cells |= {} if buffer.shape else {storage: buffer}
            if width > 1 and not buffer.shape:
                # The lanes that are off keep what they have.
                self.builder.store(scalar.constant(0, buffer.dtype, width), self.addresses[storage])
        elif address := self._pooled(storage, size, origin):
            self.addresses[storage] = address
        else:
            self._give_slot(buffer, origin)

    def _pooled(self, storage: Storage, size: int, origin: Operation | None) -> ir.Value | None:
        def new_block() -> ir.Value:
            block = Buffer(Storage(), np.dtype(np.uint8), (Index.of(BLOCK_BYTES),))
            self._give_slot(block, origin)
            return self.base(block.storage)

        is_fixed = size > 0 and storage not in self.unit.moving and storage not in self.unit.returned
        return self._pool.take(storage, size, new_block) if is_fixed and not self._depth else None

    def _give_slot(self, buffer: Buffer, origin: Operation | None) -> None:
        self.addresses.pop(buffer.storage, None)
        self.slots.claim(buffer.storage, is_swapped=buffer.storage in self.unit.swapped)
        self.reserve(buffer, origin, keep=False)

    def release(self, storage: Storage) -> None:
        """Its memory may go to another."""
        self.slots.of.pop(storage, None)
        self._pool.give_back(storage)

    def _copies(self, buffer: Buffer) -> int:
        return self.lanes.width if self.lanes and buffer.storage in self.lanes.varying.private else 1

    def reserve(self, buffer: Buffer, origin: Operation | None, *, keep: bool) -> None:
        size = self.bytes(buffer)
        room = self.builder.add(size, INT64(self._slack(buffer.storage)))
        with self.builder.if_then(self.slots.lacks(self.builder, buffer.storage, room), likely=False):
            self.fail_if(self.slots.enlarge(self.builder, buffer.storage, room, keep=keep), origin, [size])

    def bytes(self, buffer: Buffer) -> ir.Value:
        """One that overflows comes out as more than any machine has."""
        builder, limit = self.builder, INT64(_TOO_MANY_BYTES)
        fixed = buffer.dtype.itemsize * self._copies(buffer)
        for size in buffer.shape:
            fixed *= 1 if size.variables else max(size.offset, 0)
        total: ir.Value = INT64(min(fixed, _TOO_MANY_BYTES))
        for size in buffer.shape:
            if size.variables:
                pair = ir.LiteralStructType([INT64, BIT])
                multiply = declare(builder.module, "llvm.umul.with.overflow.i64", pair, INT64, INT64)
                product = builder.call(multiply, [total, self.scalar(size)])
                total = builder.extract_value(product, 0)
                too_many = builder.or_(
                    builder.extract_value(product, 1), builder.icmp_unsigned(">", total, limit)
                )
                total = builder.select(too_many, limit, total)
        return total


def _wrapped(number: int) -> ir.Constant:
    """A polynomial that fits in 64 bits comes out right even if its terms wrap."""
    return INT64((number + 2**63) % 2**64 - 2**63) if number else ZERO

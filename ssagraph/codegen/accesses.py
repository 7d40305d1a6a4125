"""Emits loads and stores: of single elements, and of a vector's lanes under a mask."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ssagraph.analysis.nests.bounds import is_in_bounds
from ssagraph.analysis.nests.lanes import LONGEST_GAP
from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir.nests import DType, Index, Load, Store
from ssagraph.loops.building.arithmetic import identity, skips_nans

from . import scalar
from .frames import Frame, Lanes
from .instructions import (
    BIT,
    INT32,
    INT64,
    ONE,
    POINTER,
    ZERO,
    declare,
    is_true,
    item,
    stack_slot,
    trailing_zeros,
)
from .scalar.vectors import filled, insert_lane, lane_bits, lanes_of, masked


def emit_load(frame: Frame, load: Load) -> None:
    buffer, lanes = load.buffer, frame.lanes
    _prefetch(frame, load)
    if lanes and load.result in lanes.varying.variables:
        value = _vector_load(frame, lanes, load)
    else:
        value = frame.builder.load(frame.address(buffer, load.subscripts), typ=scalar.llvm_type(buffer.dtype))
    if buffer.dtype.kind == "b" and buffer.shape:
        # In the caller's memory any byte but 0 is true, and the count of a mask relies on its being 1.
        value = scalar.cast(frame.builder, value, np.dtype(np.uint8), buffer.dtype)
    frame.values[load.result] = value


def emit_store(frame: Frame, store: Store) -> None:
    builder, lanes = frame.builder, frame.lanes
    _prefetch(frame, store)
    if lanes is None or lanes.varying.is_uniform(store.buffer.storage):
        return store_element(
            builder, store, frame.address(store.buffer, store.subscripts), frame.scalar(store.value)
        )
    value = frame.vector(store.value)
    if partial := lanes.partials.get(store.buffer.storage):
        return _blend(builder, store, partial, value, lanes.mask)
    return _emit_arms(frame, lanes, store, lambda access: access.store(store, value))


def _prefetch(frame: Frame, access: Load | Store) -> None:
    """Asks for each line that the lanes have. No address makes that fail."""
    builder, lanes, buffer = frame.builder, frame.lanes, access.buffer
    if access.ahead.constant == 0 or lanes is None:
        return
    start = (buffer.offset(access.subscripts) + access.ahead) * buffer.dtype.itemsize
    if lanes.varying.is_affine(access):
        span = lanes.width * abs(lanes.varying.stride(access) or 1) * buffer.dtype.itemsize
        places = [frame.scalar(start + line) for line in range(0, span, frame.unit.machine.line_bytes)]
    else:
        places = frame.each_lane(start, lanes.mask)
    function = declare(builder.module, "llvm.prefetch.p0", ir.VoidType(), POINTER, INT32, INT32, INT32)
    # For writing or not; into the nearest cache; as data.
    hints = INT32(int(isinstance(access, Store))), INT32(3), INT32(1)
    for place in places:
        address = builder.gep(frame.base(buffer.storage), [place], source_etype=ir.IntType(8))
        builder.call(function, [address, *hints])


def _vector_load(frame: Frame, lanes: Lanes, load: Load) -> ir.Value:
    builder, arms = frame.builder, list[tuple[ir.Value, ir.Block]]()
    if lanes.mask is not lanes.in_range and lanes.varying.is_affine(load):
        if is_in_bounds(load.buffer, load.subscripts):
            lanes = lanes._replace(mask=lanes.in_range)
    _emit_arms(frame, lanes, load, lambda access: arms.append((access.load(), builder.block)))
    if len(arms) == 1:
        return arms[0][0]
    value = builder.phi(arms[0][0].type)
    for arm in arms:
        value.add_incoming(*arm)
    return value


def _emit_arms(
    frame: Frame, lanes: Lanes, access: Load | Store, emit: Callable[[_VectorAccess], None]
) -> None:
    """Whole vectors go without their mask, under which an access can take several times as long."""
    is_shared = access.buffer.storage not in lanes.varying.private
    is_regular = lanes.varying.is_affine(access) or lanes.varying.period(access)
    if not (lanes.is_whole and lanes.mask is lanes.in_range and is_shared and is_regular):
        return emit(_VectorAccess(frame, lanes, access))
    with frame.builder.if_else(lanes.is_whole, likely=True) as arms:
        for arm, mask in zip(arms, (None, lanes.mask), strict=True):
            with arm, frame.nested():
                emit(_VectorAccess(frame, lanes._replace(mask=mask), access))
    return None


def store_element(builder: ir.IRBuilder, store: Store, address: ir.Value, value: ir.Value) -> None:
    if store.combine:
        value = combined(builder, store, builder.load(address, typ=value.type), value)
    builder.store(value, address)


def combined(builder: ir.IRBuilder, store: Store, total: ir.Value, term: ir.Value) -> ir.Value:
    return (
        scalar.apply(builder, store.combine, [total, term], (store.buffer.dtype,) * 3)
        if store.combine
        else term
    )


def across_lanes(builder: ir.IRBuilder, store: Store, vector: ir.Value, *, down_to: int = 1) -> ir.Value:
    """Combine the halves of a vector, again and again."""
    while (width := lanes_of(vector.type)) > down_to:
        if width == 2:
            halves = [scalar.extract_lane(builder, vector, INT32(lane)) for lane in (0, 1)]
        else:
            parts = scalar.split(builder, vector)
            ranges = range(width // 2), range(width // 2, width)
            halves = [
                scalar.join(builder, [_shuffle(builder, part, half) for part in parts]) for half in ranges
            ]
        vector = combined(builder, store, *halves)
    return vector


def _blend(
    builder: ir.IRBuilder, store: Store, address: ir.Value, value: ir.Value, mask: ir.Value | None
) -> None:
    """A store into memory that is the vector's own, so that the lanes that are off may be written back."""
    alignment = _part_type(store.buffer.dtype)[1]
    if store.combine or mask:
        old = builder.load(address, typ=value.type, align=alignment)
        value = combined(builder, store, old, value)
        value = scalar.select(builder, mask, value, old) if mask else value
    builder.store(value, address, align=alignment)


def _part_type(dtype: DType) -> tuple[ir.Type, int]:
    """The type of a real element, or of half a complex one, and its bytes."""
    part = np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype
    return scalar.llvm_type(part), part.itemsize


def _shuffle(
    builder: ir.IRBuilder, vector: ir.Value, picks: Sequence[int], other: ir.Value | None = None
) -> ir.Value:
    if list(picks) == list(range(vector.type.count)):
        return vector
    return builder.shuffle_vector(vector, other or vector, ir.VectorType(INT32, len(picks))(list(picks)))


class _VectorAccess:
    """The elements of one load or store in all lanes. Memory is addressed in parts of elements."""

    def __init__(self, frame: Frame, lanes: Lanes, access: Load | Store) -> None:
        self._frame, self._builder, self._lanes, self._buffer = frame, frame.builder, lanes, access.buffer
        self._offset, self._stride = access.buffer.offset(access.subscripts), lanes.varying.stride(access)
        self._is_private = access.buffer.storage in lanes.varying.private
        self._is_affine = lanes.varying.is_affine(access)
        self._part, self._alignment = _part_type(access.buffer.dtype)
        self._parts = 2 if access.buffer.dtype.kind == "c" else 1
        self._type = scalar.llvm_type(access.buffer.dtype, lanes.width)
        # If each lane has a row, the place in it. The whole rows are then there to be read.
        is_row = self._stride and access.subscripts and access.buffer.shape[-1].constant == self._stride
        column = access.subscripts[-1].constant if is_row else None
        self._column = column if column in range(self._stride or 0) else None

    def load(self) -> ir.Value:
        builder, width, mask = self._builder, self._lanes.width, self._lanes.mask
        if self._is_private and self._stride:
            return builder.load(self._own_address(), typ=self._type, align=self._alignment)
        if self._stride and abs(self._stride) <= LONGEST_GAP:
            start, places, mask = self._run(self._stride, None if mask else self._column)
            type_ = ir.VectorType(self._part, width * abs(self._stride) * self._parts)
            run = (
                masked(builder, "load", type_, [start], mask)
                if mask
                else builder.load(start, typ=type_, align=self._alignment)
            )
            parts = [
                _shuffle(builder, run, [place + part for place in places]) for part in range(self._parts)
            ]
        elif (mask and self._is_affine) or self._is_private:
            type_ = ir.VectorType(self._part, width)
            parts = [masked(builder, "gather", type_, [pointers], mask) for pointers in self._pointers()]
        else:
            # On most processors that is faster than the instruction that gathers.
            value: ir.Value = self._type(ir.Undefined)
            element = scalar.llvm_type(self._buffer.dtype)
            for lane, address in enumerate(self._addresses()):
                value = insert_lane(builder, value, builder.load(address, typ=element), INT32(lane))
            return value
        return scalar.join(builder, parts)

    def store(self, store: Store, value: ir.Value) -> None:
        builder, width, mask = self._builder, self._lanes.width, self._lanes.mask
        if self._is_private and self._stride:
            is_own = mask is self._frame.masks[store.buffer.storage]
            _blend(builder, store, self._own_address(), value, None if is_own else mask)
        elif self._stride and abs(self._stride) <= LONGEST_GAP:
            value = combined(builder, store, self.load(), value) if store.combine else value
            start, places, run_mask = self._run(self._stride)
            sources = {
                place + part: lane + part * width
                for lane, place in enumerate(places)
                for part in range(self._parts)
            }
            first, *second = scalar.split(builder, value)
            run = _shuffle(
                builder,
                first,
                [sources.get(k, 0) for k in range(width * abs(self._stride) * self._parts)],
                *second,
            )
            if run_mask:
                masked(builder, "store", run.type, [run, start], run_mask)
            else:
                builder.store(run, start, align=self._alignment)
        elif store.reduction and (period := self._lanes.varying.period(store)):
            address = self._frame.address(store.buffer, (*store.subscripts[:-1], Index.of(0)))
            terms = across_lanes(builder, store, self._terms(store, value), down_to=period)
            _blend(builder, store, address, terms, None)
        elif self._stride == 0 and store.reduction:
            address = self._frame.address(store.buffer, store.subscripts)
            store_element(builder, store, address, across_lanes(builder, store, self._terms(store, value)))
        elif self._is_private:
            value = combined(builder, store, self.load(), value) if store.combine else value
            for part, pointers in zip(scalar.split(builder, value), self._pointers(), strict=True):
                masked(builder, "scatter", part.type, [part, pointers], mask)
        elif mask and (self._is_affine or not store.reduction or mask is not self._lanes.in_range):
            self._store_in_turn(store, value, mask)
        elif store.reduction and not self._is_affine:
            self._add_scattered(store, self._terms(store, value))
        else:
            self._store_each(store, value)

    def _store_each(self, store: Store, value: ir.Value) -> None:
        builder = self._builder
        for lane, address in enumerate(self._addresses()):
            store_element(builder, store, address, scalar.extract_lane(builder, value, INT32(lane)))

    def _add_scattered(self, store: Store, terms: ir.Value) -> None:
        """Sorted subscripts give all lanes one element, and then each would wait for the one before."""
        builder, (start, moving) = self._builder, self._offsets()
        offsets, first = self._frame.vector(moving), self._frame.each_lane(moving, self._lanes.mask)[0]
        differ = builder.icmp_signed("!=", offsets, scalar.splat(builder, first, self._lanes.width))
        with builder.if_else(scalar.any_lane(builder, differ)) as (apart, together):
            with apart, self._frame.nested():
                self._store_each(store, terms)
            with together, self._frame.nested():
                address = self._at(builder.add(self._frame.scalar(start), first))
                store_element(builder, store, address, across_lanes(builder, store, terms))

    def _terms(self, store: Store, value: ir.Value) -> ir.Value:
        """Terms that may be combined with each other. Those of the lanes that are off change nothing."""
        neutral, mask = self._frame.vector(identity(store)), self._lanes.mask
        value = combined(self._builder, store, neutral, value) if skips_nans(store) else value
        return scalar.select(self._builder, mask, value, neutral) if mask else value

    def _own_address(self) -> ir.Value:
        """In a private buffer, each part of an element is a vector."""
        return self._at(self._frame.scalar(self._offset * (self._parts * self._lanes.width)))

    def _at(self, offset: ir.Value) -> ir.Value:
        base = self._frame.base(self._buffer.storage)
        return base if offset is ZERO else self._builder.gep(base, [offset], source_etype=self._part)

    def _run(self, stride: int, column: int | None = None) -> tuple[ir.Value, list[int], ir.Value | None]:
        """The run of memory that holds all the lanes: its start, where each lane is in it, and its mask."""
        width, mask = self._lanes.width, self._lanes.mask
        lowest = -column if column else min(stride * (width - 1), 0)
        places = [(stride * lane - lowest) * self._parts for lane in range(width)]
        if mask or (abs(stride) > 1 and column is None):
            owners = {place + part: lane for lane, place in enumerate(places) for part in range(self._parts)}
            bits = ir.VectorType(BIT, width)
            picks = [owners.get(k, width) for k in range(width * abs(stride) * self._parts)]
            mask = _shuffle(self._builder, mask or filled(bits, 1), picks, filled(bits, 0))
        return self._at(self._frame.scalar((self._offset + lowest) * self._parts)), places, mask

    def _pointers(self) -> list[ir.Value]:
        """For each part, a vector of addresses."""
        builder, width = self._builder, self._lanes.width
        gap = width if self._is_private else 1
        offsets = self._frame.vector(self._offset * (self._parts * gap))
        if self._is_private:
            offsets = builder.add(offsets, offsets.type(list(range(width))))
        starts = [self._at(INT64(part * gap)) for part in range(self._parts)]
        return [builder.gep(start, [offsets], source_etype=self._part) for start in starts]

    def _offsets(self) -> tuple[Index, Index]:
        """The offset as two terms, of which only the second varies. The accesses to one row share that."""
        offset, varying = self._offset * self._parts, self._lanes.varying
        start = Index({f: c for f, c in offset.terms.items() if not any(map(varying.holds, f))})
        return start, offset - start

    def _addresses(self) -> list[ir.Value]:
        """That of each lane's element. Under a mask they may not be evenly spaced."""
        frame, builder, (width, varying, mask, *_) = self._frame, self._builder, self._lanes
        if self._is_affine:
            start = self._offset * self._parts
            offsets = [frame.scalar(start.slope(varying.counter) * lane) for lane in range(width)]
        else:
            start, moving = self._offsets()
            offsets = frame.each_lane(moving, mask)
        base = self._at(frame.scalar(start))
        return [builder.gep(base, [x], source_etype=self._part) for x in offsets]

    def _store_in_turn(self, store: Store, value: ir.Value, mask: ir.Value) -> None:
        """A loop over the lanes that are on, since two may have the same element."""
        builder = self._builder
        vectors = self._frame.vector(self._offset * self._parts), *scalar.split(builder, value)
        homes = [stack_slot(builder, x.type, x) for x in vectors]
        on = lane_bits(builder, mask)
        before, turn, after = builder.block, *map(builder.append_basic_block, ("turn", "after"))
        builder.branch(turn)
        builder.position_at_end(turn)
        left = builder.phi(INT64)
        lane = trailing_zeros(builder, left)
        offset, *parts = (
            builder.load(item(builder, home, lane, x.type.element), typ=x.type.element)
            for home, x in zip(homes, vectors, strict=True)
        )
        store_element(builder, store, self._at(offset), scalar.join(builder, parts))
        rest = builder.and_(left, builder.sub(left, ONE))
        left.add_incoming(on, before)
        left.add_incoming(rest, builder.block)
        builder.cbranch(is_true(builder, rest), turn, after)
        builder.position_at_end(after)

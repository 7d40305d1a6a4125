"""One LLVM function of a program: where its values live, and how it fails.

An array lives in a slot, or at a fixed address: a read-only input, a tiny array on the stack, or an array
that stays where it is for as long as the function runs. Such a function returns a status.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from llvmlite import ir

from ssagraph.analysis.lineage import Lineage
from ssagraph.ir import Operand, Operation, Type, Value
from ssagraph.memory.buffers import Plan
from ssagraph.ops.shapes import static_size

from . import scalar
from .elements import Elements
from .instructions import INT32, INT64, POINTER, copy_bytes, item, stack_slot
from .slots import Slots

# An array of up to this many elements goes on the stack, from where LLVM can move it into registers.
TINY = 64
_STACK_BYTES = 32 << 10
_TOO_MANY_BYTES = 2**61

# A slot's number, or an address.
Place: TypeAlias = "int | ir.Value"


@dataclass
class Unit:
    """What all the functions of a module share."""

    plan: Plan
    lineage: Lineage
    # A status above 0 is a place in this list, counted from 1.
    failures: list[Operation] = field(default_factory=list)
    callbacks: list[Operation] = field(default_factory=list)
    # The additions that make up a sum in a loop, which may be reordered like any other sum.
    summing: set[Operation] = field(default_factory=set)
    # Kernels by their text, so that equal ones are compiled once.
    kernels: dict[str, ir.Function] = field(default_factory=dict)


class Context(NamedTuple):
    """The addresses that each function is handed."""

    table: ir.Value
    # Room for the values in the message of a failure.
    details: ir.Value
    watch: ir.Value
    host_cells: ir.Value


class Frame:
    def __init__(self, unit: Unit, builder: ir.IRBuilder, context: Context, slots: Slots) -> None:
        self.unit = unit
        self.builder = builder
        self.context = context
        self.slots = slots
        # Scalars, and the arrays at fixed addresses.
        self.values: dict[Value, ir.Value] = {}
        self.scalar = Elements(builder, self.values).scalar
        # Whether the code being emitted is in a loop, and whether it is one thread's part of a loop.
        self.repeats = self.is_chunk = False
        self._stack_bytes = 0

    def fail_if(self, failed: ir.Value, operation: Operation, details: Sequence[ir.Value] = ()) -> None:
        builder = self.builder
        self.unit.failures.append(operation)
        with builder.if_then(failed, likely=False):
            for position, detail in enumerate(details):
                builder.store(detail, item(builder, self.context.details, position, INT64))
            builder.ret(INT32(len(self.unit.failures)))

    def get(self, x: Value) -> ir.Value:
        """A scalar, or the address of an array."""
        return self.slots.load(self.slots.of[x])[0] if x in self.slots.of else self.values[x]

    def place(self, array: Value) -> Place:
        return self.slots.of[array] if array in self.slots.of else self.values[array]

    def put(self, array: Value, place: Place) -> None:
        if isinstance(place, int):
            self.slots.of[array] = place
        else:
            self.values[array] = place

    def on_stack(self, type_: Type) -> ir.Value | None:
        """Room for an array, if it is tiny and the stack can spare that."""
        count = static_size(type_)
        if not 0 < count <= TINY or self._stack_bytes > _STACK_BYTES:
            return None
        self._stack_bytes += count * type_.dtype.itemsize
        return stack_slot(self.builder, ir.ArrayType(scalar.llvm_type(type_.dtype), count))

    def allocate(self, array: Value, operation: Operation) -> None:
        if (address := self.on_stack(array.type)) is not None:
            self.values[array] = address
        else:
            self.slots.claim(array)
            self.reserve(array, operation, keep=False)

    def reserve(self, array: Value, operation: Operation, *, keep: bool) -> None:
        size = self.bytes(array)
        self.fail_if(self.slots.reserve(self.slots.of[array], size, keep=keep), operation, [size])

    def move_to_slot(self, array: Value, operation: Operation) -> int:
        if array not in self.slots.of:
            self.slots.claim(array)
            self.reserve(array, operation, keep=False)
            copy_bytes(self.builder, self.get(array), self.values[array], self.bytes(array))
        return self.slots.of[array]

    def hand_over(self, arrays: Sequence[Value], places: Sequence[Place], operation: Operation) -> None:
        """Move all the arrays to their places at once. They are dead afterwards."""
        in_slots = {x: place for x, place in zip(arrays, places, strict=True) if isinstance(place, int)}
        for array in in_slots:
            self.move_to_slot(array, operation)
        pairs = [
            (x, self.get(x), place) for x, place in zip(arrays, places, strict=True) if x not in in_slots
        ]
        copies = []
        for array, source, target in pairs:
            if source is not target:
                if any(source is other for _, _, other in pairs):
                    spare = ir.ArrayType(scalar.llvm_type(array.type.dtype), TINY)
                    original, source = source, stack_slot(self.builder, spare)
                    copy_bytes(self.builder, source, original, self.bytes(array))
                copies.append((target, source, self.bytes(array)))
        for arguments in copies:
            copy_bytes(self.builder, *arguments)
        self.slots.move(list(in_slots), list(in_slots.values()))
        for array in arrays:
            self.slots.of.pop(array, None)

    def variables(self, values: Sequence[Value]) -> dict[Value, ir.Value]:
        """A local variable for each scalar among `values`."""
        return {x: stack_slot(self.builder, llvm_type(x)) for x in values if not x.type.shape}

    def assign(
        self, variables: dict[Value, ir.Value], values: Sequence[Value], to: Sequence[Operand]
    ) -> None:
        for value, operand in zip(values, to, strict=True):
            if value in variables:
                self.builder.store(self.scalar(operand), variables[value])

    def load(self, variables: dict[Value, ir.Value]) -> None:
        for value, variable in variables.items():
            self.values[value] = self.builder.load(variable, typ=llvm_type(value))

    def bytes(self, array: Value) -> ir.Value:
        """The size of an array in bytes. One that overflows comes out as more than any machine has."""
        builder, limit = self.builder, INT64(_TOO_MANY_BYTES)
        total = INT64(min(static_size(array.type, unknown=1) * array.type.dtype.itemsize, _TOO_MANY_BYTES))
        for size in array.type.shape:
            if isinstance(size, Value):
                product = builder.umul_with_overflow(total, self.values[size])
                total = builder.extract_value(product, 0)
                too_many = builder.or_(
                    builder.extract_value(product, 1), builder.icmp_unsigned(">", total, limit)
                )
                total = builder.select(too_many, limit, total)
        return total


def llvm_type(value: Value) -> ir.Type:
    return POINTER if value.type.shape else scalar.llvm_type(value.type.dtype)

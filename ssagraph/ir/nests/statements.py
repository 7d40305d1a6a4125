"""The statements of the loop IR. None is changed once it is made.

A variable is assigned once, and is in scope to the end of its block. What changes is in memory: a scalar that
a loop carries, or that a branch chooses, lives in a *cell*, which is a buffer with no axes. So one dependence
analysis serves scalars and arrays alike, and a buffer is private to the iteration that allocates it.
"""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from ssagraph.support.graphs import postorder

from ..operations import Operation
from .indices import ONE, ZERO, DType, Index, Scalar, Var, variables_in


@dataclass(eq=False)
class Storage:
    """A piece of memory. No two overlap, unless both are only read."""

    name: str | None = None
    # The caller's own array, which shows what was written even after a failure.
    is_visible: bool = False
    # A loop reshapes it, and only a check or a branch in there shows that it is large enough. So the shape of
    # a buffer does not prove that an element exists.
    may_be_smaller: bool = False
    serial: int = field(init=False, default_factory=itertools.count().__next__)

    @property
    def is_tape(self) -> bool:
        """A hint for the cost model: it is written once, and read much later."""
        return self.name == "tape"


class Buffer(NamedTuple):
    """A storage seen as an array in C order."""

    storage: Storage
    dtype: DType
    shape: tuple[Index, ...] = ()

    @property
    def size(self) -> Index:
        return math.prod(self.shape, start=ONE)

    def without_axis(self, axis: int) -> Buffer:
        return self._replace(shape=self.shape[:axis] + self.shape[axis + 1 :])

    def offset(self, subscripts: Sequence[Index]) -> Index:
        offset = subscripts[0] if subscripts else ZERO
        for size, step in zip(self.shape[1:], subscripts[1:], strict=True):
            offset = offset * size + step
        return offset


def cell(dtype: DType, name: str | None = None) -> Buffer:
    return Buffer(Storage(name), dtype)


class Address(NamedTuple):
    """Where a routine starts to read or write. It stays within the `extents` from there, if there are any."""

    buffer: Buffer
    subscripts: tuple[Index, ...]
    is_written: bool = False
    extents: tuple[Index, ...] | None = None


class Order(enum.Enum):
    """In which order the terms of an accumulation may be combined."""

    KEPT = "in order"
    ANY = "in any order"
    # Any order that is as accurate as a pairwise sum.
    PAIRWISE = "pairwise"


@dataclass(eq=False, slots=True)
class Summary:
    """What some statements do, seen from outside. The buffers that they allocate are left out."""

    reads: set[Storage] = field(default_factory=set)
    writes: set[Storage] = field(default_factory=set)
    uses: set[Var] = field(default_factory=set)
    defines: set[Var] = field(default_factory=set)
    kinds: set[type[Statement]] = field(default_factory=set)
    # Whether something must happen in its turn: a call to Python, or a check that keeps its order.
    has_effect: bool = False
    size: int = 0

    @property
    def touches(self) -> set[Storage]:
        return self.reads | self.writes


class _SummarisedOnce:
    """Like `functools.cached_property`, which in Python 3.11 takes a lock."""

    def __get__(self, statement: Statement, _: type) -> Summary:
        summary = vars(statement)["summary"] = statement.summarise()
        return summary


class Statement:
    summary = _SummarisedOnce()

    @property
    def operands(self) -> Sequence[Scalar]:
        return ()

    @property
    def results(self) -> Sequence[Var]:
        return ()

    @property
    def addresses(self) -> Sequence[Address]:
        """The memory that it touches, outside its blocks."""
        return ()

    @property
    def blocks(self) -> Sequence[Block]:
        return ()

    @property
    def has_effect(self) -> bool:
        return False

    def map_blocks(self, change: Callable[[Block], Block]) -> Statement:
        return self

    def summarise(self) -> Summary:
        found = summarise(*self.blocks)
        found.uses |= variables_in(self.operands)
        for buffer, subscripts, is_written, extents in self.addresses:
            found.uses |= variables_in((*buffer.shape, *subscripts, *(extents or ())))
            (found.writes if is_written else found.reads).add(buffer.storage)
        found.defines.update(self.results)
        found.uses.difference_update(self.results)
        found.kinds.add(type(self))
        found.has_effect |= self.has_effect
        found.size += 1
        return found


Block: TypeAlias = tuple[Statement, ...]


def summarise(*blocks: Iterable[Statement]) -> Summary:
    found, private = Summary(), set()
    for block in blocks:
        for statement in block:
            part = statement.summary
            found.reads |= part.reads
            found.writes |= part.writes
            found.uses |= part.uses
            found.defines |= part.defines
            found.kinds |= part.kinds
            found.has_effect |= part.has_effect
            found.size += part.size
            if isinstance(statement, (Allocate, Choose)):
                private.add(statement.buffer.storage)
    found.reads -= private
    found.writes -= private
    found.uses -= found.defines
    return found


def walk(block: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement, nested ones after the one that holds them."""
    for statement in block:
        yield statement
        for nested in statement.blocks:
            yield from walk(nested)


def _whole(buffer: Buffer, *, is_written: bool) -> Address:
    return Address(buffer, (ZERO,) * len(buffer.shape), is_written)


@dataclass(eq=False)
class Compute(Statement):
    """A ufunc by its name, or `cast`. It cannot fail, so it may run where it is not needed."""

    result: Var
    op: str
    arguments: tuple[Scalar, ...]

    @property
    def operands(self) -> Sequence[Scalar]:
        return self.arguments

    @property
    def results(self) -> Sequence[Var]:
        return (self.result,)

    def summarise(self) -> Summary:
        return Summary(set(), set(), variables_in(self.arguments), {self.result}, {Compute}, False, 1)


@dataclass(eq=False)
class Load(Statement):
    result: Var
    buffer: Buffer
    subscripts: tuple[Index, ...]
    # Unless it is zero, the memory so many elements further on is fetched into the cache. It need not exist.
    ahead: Index = ZERO

    @property
    def operands(self) -> Sequence[Scalar]:
        return (self.ahead,)

    @property
    def results(self) -> Sequence[Var]:
        return (self.result,)

    @property
    def addresses(self) -> Sequence[Address]:
        return (Address(self.buffer, self.subscripts, False, ()),)

    def summarise(self) -> Summary:
        uses = variables_in((*self.buffer.shape, *self.subscripts, self.ahead))
        return Summary({self.buffer.storage}, set(), uses, {self.result}, {Load}, False, 1)


@dataclass(eq=False)
class Store(Statement):
    """Writes an element. With `combine`, it accumulates: the element becomes that ufunc of it and `value`."""

    buffer: Buffer
    subscripts: tuple[Index, ...]
    value: Scalar
    combine: str | None = None
    order: Order = Order.KEPT
    # As for a `Load`.
    ahead: Index = ZERO

    @property
    def reduction(self) -> str | None:
        """The ufunc, if it is an accumulation whose terms may come in any order."""
        return None if self.order is Order.KEPT else self.combine

    @property
    def operands(self) -> Sequence[Scalar]:
        return self.value, self.ahead

    @property
    def addresses(self) -> Sequence[Address]:
        return (Address(self.buffer, self.subscripts, True, ()),)

    def summarise(self) -> Summary:
        uses = variables_in((*self.buffer.shape, *self.subscripts, self.value, self.ahead))
        return Summary(set(), {self.buffer.storage}, uses, set(), {Store}, False, 1)


@dataclass(eq=False)
class If(Statement):
    condition: Scalar
    then: Block
    otherwise: Block = ()

    @property
    def operands(self) -> Sequence[Scalar]:
        return (self.condition,)

    @property
    def blocks(self) -> Sequence[Block]:
        return self.then, self.otherwise

    def map_blocks(self, change: Callable[[Block], Block]) -> If:
        arms = change(self.then), change(self.otherwise)
        return self if arms == self.blocks else If(self.condition, *arms)


class Interior(NamedTuple):
    """A simpler body for the iterations from `start` to `stop`, to be run on whole vectors."""

    start: Index
    stop: Index
    body: Block


@dataclass(eq=False)
class Loop(Statement):
    """Runs `count` times, or not at all if that is negative. It ends early once `proceed` holds false."""

    counter: Var
    count: Index
    body: Block
    proceed: Buffer | None = None
    # So many iterations run at a time, statement by statement, in the lanes of a vector.
    lanes: int = 1
    # The interior takes so many such vectors at a time. With 0 there is no interior.
    interleave: int = 0
    interior: Interior | None = None
    # Whether each iteration is a chunk of work that any thread may take.
    is_parallel: bool = False

    @property
    def granule(self) -> int:
        """How many iterations it takes at a time, where it takes the most."""
        return self.lanes * max(self.interleave, 1)

    @property
    def operands(self) -> Sequence[Scalar]:
        return (self.count, self.interior.start, self.interior.stop) if self.interior else (self.count,)

    @property
    def results(self) -> Sequence[Var]:
        return (self.counter,)

    @property
    def addresses(self) -> Sequence[Address]:
        return (Address(self.proceed, (), False, ()),) if self.proceed else ()

    @property
    def blocks(self) -> Sequence[Block]:
        return (self.body, self.interior.body) if self.interior else (self.body,)

    def map_blocks(self, change: Callable[[Block], Block]) -> Loop:
        body = change(self.body)
        interior = self.interior and self.interior._replace(body=change(self.interior.body))
        return (
            self
            if (body, interior) == (self.body, self.interior)
            else replace(self, body=body, interior=interior)
        )


@dataclass(eq=False)
class Allocate(Statement):
    """Gives a buffer memory, to the end of the block. `origin` is to blame if there is none."""

    buffer: Buffer
    origin: Operation | None = None

    @property
    def addresses(self) -> Sequence[Address]:
        return (_whole(self.buffer, is_written=True),)


@dataclass(eq=False)
class Resize(Statement):
    """Makes room in a storage for a larger buffer, and keeps what is there."""

    buffer: Buffer
    origin: Operation | None = None

    @property
    def addresses(self) -> Sequence[Address]:
        return _whole(self.buffer, is_written=False), _whole(self.buffer, is_written=True)


@dataclass(eq=False)
class Swap(Statement):
    """Two storages trade their memory."""

    first: Buffer
    second: Buffer

    @property
    def addresses(self) -> Sequence[Address]:
        return [_whole(x, is_written=mode) for x in (self.first, self.second) for mode in (False, True)]


@dataclass(eq=False)
class Choose(Statement):
    """To the end of the block, `buffer` is the memory at one of two addresses."""

    buffer: Buffer
    condition: Scalar
    then: Address
    otherwise: Address

    @property
    def operands(self) -> Sequence[Scalar]:
        return (self.condition,)

    @property
    def addresses(self) -> Sequence[Address]:
        return _whole(self.buffer, is_written=True), self.then, self.otherwise


@dataclass(eq=False)
class Check(Statement):
    """Unless the condition holds, the run fails as `origin` does. What follows it may rely on it."""

    condition: Scalar
    details: tuple[Scalar, ...]
    origin: Operation
    # False if nothing is seen of a run that fails, so that any failure is as good as the first.
    is_ordered: bool = True

    @property
    def operands(self) -> Sequence[Scalar]:
        return self.condition, *self.details

    @property
    def has_effect(self) -> bool:
        return self.is_ordered


@dataclass(eq=False)
class Call(Statement):
    """Calls one of the routines in `codegen/routines.py`, on behalf of `origin`."""

    routine: str
    pointers: tuple[Address, ...]
    arguments: tuple[Scalar, ...]
    origin: Operation | None
    outputs: tuple[Var, ...] = ()
    # A rough count of the simple operations that it takes.
    work: Index = ONE
    needs_python: bool = False
    # For the routine `function`. One that starts threads counts as needing Python, so no worker runs it.
    callee: LoopProgram | None = None

    @property
    def operands(self) -> Sequence[Scalar]:
        return *self.arguments, self.work

    @property
    def results(self) -> Sequence[Var]:
        return self.outputs

    @property
    def addresses(self) -> Sequence[Address]:
        return [*self.pointers, *(x._replace(is_written=False) for x in self.pointers if x.is_written)]

    @property
    def has_effect(self) -> bool:
        return self.needs_python or (self.callee is not None and self.callee.has_effect)


@dataclass(eq=False)
class Poll(Statement):
    """Counts work as done, and now and then lets Python handle signals."""

    work: Index

    @property
    def operands(self) -> Sequence[Scalar]:
        return (self.work,)


@dataclass(eq=False)
class Return(Statement):
    values: tuple[Scalar | Buffer, ...]

    @property
    def operands(self) -> Sequence[Scalar]:
        return [x for x in self.values if not isinstance(x, Buffer)]

    @property
    def addresses(self) -> Sequence[Address]:
        return [_whole(x, is_written=False) for x in self.values if isinstance(x, Buffer)]

    @property
    def has_effect(self) -> bool:
        return True


class LoopProgram(NamedTuple):
    """A whole program, or a function. Its constant arrays come after its parameters, as further inputs."""

    name: str
    inputs: tuple[Var | Buffer, ...]
    constants: tuple[Operation, ...]
    body: Block

    @property
    def has_effect(self) -> bool:
        """Before it returns."""
        return any(statement.summary.has_effect for statement in self.body[:-1])

    def with_callees(self) -> list[LoopProgram]:
        """All the functions that it may reach, each after those that it calls, and then itself."""
        return postorder([self], _callees)


def _callees(program: LoopProgram) -> list[LoopProgram]:
    statements = walk(x for x in program.body if Call in x.summary.kinds)
    return [x.callee for x in statements if isinstance(x, Call) and x.callee]

"""Emits statements again, with other values for some variables. Transformations override what they change."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ssagraph.ir.nests import (
    Address,
    Allocate,
    Block,
    Buffer,
    Call,
    Check,
    Choose,
    Compute,
    If,
    Index,
    Load,
    Loop,
    Poll,
    Resize,
    Return,
    Scalar,
    Statement,
    Storage,
    Store,
    Swap,
    Var,
)

from .builder import Builder, Place, Scope


class Cloner(Builder):
    """Every variable and buffer that the statements define is a new one. Loops have no interior yet."""

    def __init__(self, values: Mapping[Var, Scalar] | None = None) -> None:
        super().__init__()
        self.values = dict(values or {})
        self.storages: dict[Storage, Storage] = {}

    def index(self, x: Index) -> Index:
        return x.substitute(self.values)

    def indices(self, xs: Iterable[Index]) -> tuple[Index, ...]:
        return tuple([x.substitute(self.values) for x in xs])

    def scalar(self, x: Scalar) -> Scalar:
        return self.index(x) if isinstance(x, Index) else self.values.get(x, x) if isinstance(x, Var) else x

    def buffer(self, old: Buffer) -> Buffer:
        return Buffer(self.storages.get(old.storage, old.storage), old.dtype, self.indices(old.shape))

    def place(self, buffer: Buffer, subscripts: tuple[Index, ...]) -> Place:
        return self.buffer(buffer), self.indices(subscripts)

    def address(self, old: Address) -> Address:
        extents = None if old.extents is None else self.indices(old.extents)
        return Address(*self.place(old.buffer, old.subscripts), old.is_written, extents)

    def clone(self, block: Iterable[Statement]) -> None:
        for statement in block:
            self.statement(statement)

    def statement(self, old: Statement) -> None:
        match old:
            case Compute(result, op, arguments):
                operands = list(map(self.scalar, arguments))
                self.values[result] = (
                    self.cast(operands[0], result.dtype)
                    if op == "cast"
                    else self.compute(op, *operands, dtype=result.dtype, may_wrap=True)
                )
            case Load(result, buffer, subscripts):
                self.values[result] = self.load(*self.place(buffer, subscripts))
            case Store(buffer, subscripts, value, combine, order):
                if combine:
                    self.accumulate(*self.place(buffer, subscripts), combine, self.scalar(value), order)
                else:
                    self.store(*self.place(buffer, subscripts), self.scalar(value))
            case If():
                self._branch(old)
            case Loop():
                self.clone_loop(old)
            case Check(condition, details):
                if (holds := self.scalar(condition)) is not np.True_:
                    self.emit(replace(old, condition=holds, details=tuple(map(self.scalar, details))))
            case _:
                self.emit(self._renamed(old))

    def clone_loop(self, old: Loop) -> None:
        proceed = old.proceed and self.buffer(old.proceed)
        with self.loop(self.index(old.count), old.counter.name, like=old, proceed=proceed) as counter:
            self.values[old.counter] = counter
            self.clone(old.body)

    def clone_range(self, loop: Loop, start: Index, count: Index) -> None:
        """Emit some of the iterations of a loop."""
        with self.loop(count, loop.counter.name, like=loop) as counter:
            self.values[loop.counter] = start + counter
            self.clone(loop.body)

    def guard_for(self, loops: Iterable[Loop], positions: Iterable[Index]) -> Scalar:
        """Set the counters of a nest. Gives the condition that all of them are in their ranges."""
        tests = []
        for loop, position in zip(loops, positions, strict=True):
            self.values[loop.counter] = position
            tests += [self.less_equal(0, position), self.less_equal(position + 1, loop.count)]
        return self.reduce("logical_and", np.True_, tests)

    def _branch(self, old: If) -> None:
        condition = self.scalar(old.condition)
        if isinstance(condition, np.bool_):
            return self.clone(old.then if condition else old.otherwise)
        arms = Scope(self.scope), Scope(self.scope)
        for arm, block in zip(arms, old.blocks, strict=True):
            with self.inside(arm):
                self.clone(block)
        return self.branch(condition, *arms)

    def _renamed(self, old: Statement) -> Statement:
        if isinstance(old, (Allocate, Choose)):
            self.storages[old.buffer.storage] = replace(old.buffer.storage)
        match old:
            case Allocate(buffer) | Resize(buffer):
                return replace(old, buffer=self.buffer(buffer))
            case Swap(first, second):
                return Swap(self.buffer(first), self.buffer(second))
            case Choose(buffer, condition, then, otherwise):
                return Choose(
                    self.buffer(buffer), self.scalar(condition), *map(self.address, (then, otherwise))
                )
            case Call(_, pointers, arguments, _, outputs, work):
                fresh = tuple(Var(x.dtype) for x in outputs)
                self.values.update({x: new.scalar for x, new in zip(outputs, fresh, strict=True)})
                pointers, arguments = tuple(map(self.address, pointers)), tuple(map(self.scalar, arguments))
                return replace(
                    old, pointers=pointers, arguments=arguments, outputs=fresh, work=self.index(work)
                )
            case Poll(work):
                return Poll(self.index(work))
            case Return(values):
                return Return(
                    tuple(self.buffer(x) if isinstance(x, Buffer) else self.scalar(x) for x in values)
                )
        raise AssertionError(old)


def cloned(block: Iterable[Statement]) -> Block:
    """The same program with new variables, and simplified."""
    cloner = Cloner()
    cloner.clone(block)
    return cloner.finish()


def moved(block: Block, places: Mapping[Place, Place]) -> Block:
    """The same statements and variables, with other places for some loads, stores and calls."""
    storages = {buffer.storage for buffer, _ in places}

    def redirected(old: Address) -> Address:
        """A routine's window can only lose axes at the front."""
        if old.extents is None or not (new := places.get((old.buffer, old.subscripts))):
            return old
        return Address(*new, old.is_written, old.extents[len(old.subscripts) - len(new[1]) :])

    def visit(statement: Statement) -> Statement:
        if isinstance(statement, (Load, Store)) and (
            new := places.get((statement.buffer, statement.subscripts))
        ):
            return replace(statement, buffer=new[0], subscripts=new[1])
        if storages.isdisjoint(statement.summary.touches):
            return statement
        if isinstance(statement, Call):
            return replace(statement, pointers=tuple(map(redirected, statement.pointers)))
        return statement.map_blocks(lambda nested: tuple(map(visit, nested)))

    return tuple(map(visit, block))

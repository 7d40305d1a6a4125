"""LLVM values with Python's operators, so that a formula can be written as a formula.

An operator emits the instruction of that name and has LLVM's meaning, not NumPy's. A Python number on
either side becomes a constant of the other side's type. A value is a scalar or a vector.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NoReturn, Self, TypeVar

import numpy as np

from ssagraph.codegen import llvm_ir as ir

from ..instructions import declare
from .vectors import filled, known_number, lanes_of, vector_type

REAL_TYPES = {32: ir.FloatType(), 64: ir.DoubleType()}
# The last place of this double is worth 1, so the low bits of its sum with an integer are that integer.
ANCHOR, ANCHOR_BITS = 1.5 * 2**52, 0x4338 << 48


@dataclass(frozen=True, eq=False)
class Value:
    builder: ir.IRBuilder
    llvm: ir.Value

    def __bool__(self) -> NoReturn:
        raise TypeError("this value is known only at run time: use select()")

    @property
    def lanes(self) -> int:
        return lanes_of(self.llvm.type)

    def holding(self, llvm: ir.Value) -> Self:
        return type(self)(self.builder, llvm)

    def converted(self, instruction: str, element: ir.Type) -> ir.Value:
        """The result of a cast instruction, with as many lanes."""
        cast: Callable[[ir.Value, ir.Type], ir.Value] = getattr(self.builder, instruction)
        return cast(self.llvm, vector_type(element, self.lanes))

    def like(self, other: Self | float) -> Self:
        """Make a Python number a constant of this value's type."""
        return other if isinstance(other, Value) else self.holding(filled(self.llvm.type, other))

    def intrinsic(self, name: str, *others: Self | float) -> Self:
        operands = [self.llvm, *(self.like(other).llvm for other in others)]
        symbol = f"llvm.{name}.{self.llvm.type.intrinsic_name}"
        function = declare(self.builder.module, symbol, self.llvm.type, *(x.type for x in operands))
        return self.holding(self.builder.call_pure(function, operands))

    def _emit(self, instruction: str, other: Self | float) -> Self:
        return self.holding(getattr(self.builder, instruction)(self.llvm, self.like(other).llvm))

    def __and__(self, other: Self | int) -> Self:
        return self._emit("and_", other)

    def __or__(self, other: Self | int) -> Self:
        return self._emit("or_", other)

    def __xor__(self, other: Self | int) -> Self:
        return self._emit("xor", other)

    def __invert__(self) -> Self:
        return self ^ -1


class Bit(Value):
    """An i1: the result of a comparison."""

    def as_int(self, width: int) -> Int:
        return Int(self.builder, self.converted("zext", ir.IntType(width)), signed=False)


class Ordered(Value):
    """What integers and reals share."""

    def compare(self, relation: str, other: Self | float) -> Bit:
        raise NotImplementedError

    def __eq__(self, other: Self | float) -> Bit:  # type: ignore[override]
        return self.compare("==", other)

    def __ne__(self, other: Self | float) -> Bit:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: Self | float) -> Bit:
        return self.compare("<", other)

    def __le__(self, other: Self | float) -> Bit:
        return self.compare("<=", other)

    def __gt__(self, other: Self | float) -> Bit:
        return self.compare(">", other)

    def __ge__(self, other: Self | float) -> Bit:
        return self.compare(">=", other)


@dataclass(frozen=True, eq=False)
class Int(Ordered):
    """An integer whose arithmetic wraps."""

    signed: bool

    @property
    def width(self) -> int:
        return self.llvm.type.element.width

    @property
    def constant(self) -> int | None:
        """The number, if it is known now."""
        if (number := known_number(self.llvm)) is None:
            return None
        least = -(1 << (self.width - 1)) if self.signed else 0
        return (int(number) - least) % (1 << self.width) + least

    def holding(self, llvm: ir.Value) -> Self:
        return type(self)(self.builder, llvm, self.signed)

    def compare(self, relation: str, other: Self | float) -> Bit:
        emit = self.builder.icmp_signed if self.signed else self.builder.icmp_unsigned
        return Bit(self.builder, emit(relation, self.llvm, self.like(other).llvm))

    def __add__(self, other: Self | int) -> Self:
        return self._emit("add", other)

    def __sub__(self, other: Self | int) -> Self:
        return self._emit("sub", other)

    def __mul__(self, other: Self | int) -> Self:
        return self._emit("mul", other)

    def __neg__(self) -> Self:
        return self.like(0) - self

    def __lshift__(self, other: Self | int) -> Self:
        return self._emit("shl", other)

    def __rshift__(self, other: Self | int) -> Self:
        return self._emit("ashr" if self.signed else "lshr", other)

    def divide(self, other: Self) -> Self:
        """Round towards zero. Traps on a zero divisor and on overflow."""
        return self._emit("sdiv" if self.signed else "udiv", other)

    def unsigned(self) -> Self:
        return replace(self, signed=False)

    def resize(self, width: int) -> Self:
        extend = "sext" if self.signed else "zext"
        return self.holding(self.converted(extend if width > self.width else "trunc", ir.IntType(width)))

    def to_real(self, width: int) -> Real:
        return Real(self.builder, self.converted("sitofp" if self.signed else "uitofp", REAL_TYPES[width]))

    def view_real(self) -> Real:
        return Real(self.builder, self.converted("bitcast", REAL_TYPES[self.width]))


class Real(Ordered):
    """A float or a double."""

    @property
    def width(self) -> int:
        return self.llvm.type.element.width

    @property
    def format(self) -> np.finfo[Any]:
        return np.finfo(f"float{self.width}")

    @property
    def constant(self) -> float | None:
        """The number, if it is known now."""
        return None if (number := known_number(self.llvm)) is None else float(number)

    def compare(self, relation: str, other: Self | float) -> Bit:
        return Bit(self.builder, self.builder.fcmp_ordered(relation, self.llvm, self.like(other).llvm))

    def __add__(self, other: Self | float) -> Self:
        return self._emit("fadd", other)

    def __sub__(self, other: Self | float) -> Self:
        return self._emit("fsub", other)

    def __mul__(self, other: Self | float) -> Self:
        return self._emit("fmul", other)

    def __truediv__(self, other: Self | float) -> Self:
        return self._emit("fdiv", other)

    def __rsub__(self, other: float) -> Self:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Self:
        return self.like(other) / self

    def __neg__(self) -> Self:
        return self.holding(self.builder.fneg(self.llvm))

    def __abs__(self) -> Self:
        return self.intrinsic("fabs")

    def multiply_add(self, factor: Self | float, term: Self | float) -> Self:
        """`self * factor + term`, rounded once on a CPU with FMA and twice on others."""
        return self.intrinsic("fmuladd", factor, term)

    def fused_multiply_add(self, factor: Self | float, term: Self | float) -> Self:
        """`self * factor + term`, rounded once. A CPU without FMA calls the C library for it."""
        return self.intrinsic("fma", factor, term)

    def sqrt(self) -> Self:
        return self.intrinsic("sqrt")

    def copysign(self, other: Self) -> Self:
        return self.intrinsic("copysign", other)

    def isnan(self) -> Bit:
        return self != self

    def resize(self, width: int) -> Self:
        return self.holding(self.converted("fpext" if width > self.width else "fptrunc", REAL_TYPES[width]))

    def to_int(self, width: int) -> Int:
        """Round towards zero. Like x86, give the least integer for NaN and for what is out of range."""
        exact = Int(self.builder, self.converted("fptosi", ir.IntType(width)), signed=True)
        limit = 2 ** (width - 1)
        return select(abs(self) < limit, exact, -limit)

    def view_int(self) -> Int:
        return Int(self.builder, self.converted("bitcast", ir.IntType(self.width)), signed=True)


@dataclass(frozen=True, eq=False)
class Complex:
    real: Real
    imag: Real


F = TypeVar("F", Int, Real, Complex)


@dataclass(frozen=True, eq=False)
class Limited(Generic[F]):
    """The result of a formula that holds for all but rare operands."""

    result: F
    holds: Bit


Number = Int | Real | Complex
V = TypeVar("V", bound=Value)


def select(condition: Bit, chosen: V, otherwise: V | float) -> V:
    """Both sides are computed, but poison in the one not chosen does no harm."""
    return chosen.holding(chosen.builder.select(condition.llvm, chosen.llvm, chosen.like(otherwise).llvm))


def nonzero(x: Number) -> Bit:
    return (x.real != 0) | (x.imag != 0) if isinstance(x, Complex) else x != 0

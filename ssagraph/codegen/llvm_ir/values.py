"""LLVM's types, values and constants, each with the text that stands for it."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import Any

# Any type makes a constant of this, and of None, which is all zeros.
Undefined = object()


class Type:
    """A scalar counts as a sequence of one element. Calling a type makes a constant."""

    text: str
    count = 1
    # The fields of a struct.
    elements: tuple[Type, ...] = ()
    # The bits of a number.
    width = 0

    @property
    def element(self) -> Type:
        return self

    @property
    def intrinsic_name(self) -> str:
        """How the name of an overloaded intrinsic spells it."""
        return self.text

    def spell(self, constant: Any) -> str:
        return str(int(constant))

    def __call__(self, constant: Any) -> Constant:
        return Constant(self, constant)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


class VoidType(Type):
    text = "void"


class PointerType(Type):
    text = "ptr"


class IntType(Type):
    def __init__(self, width: int) -> None:
        self.text, self.width = f"i{width}", width


class DoubleType(Type):
    text, width, intrinsic_name = "double", 64, "f64"

    def spell(self, constant: float) -> str:
        return "0x" + struct.pack(">d", constant).hex()


class FloatType(Type):
    text, width, intrinsic_name = "float", 32, "f32"

    def spell(self, constant: float) -> str:
        """As the double of the same value."""
        return "0x" + struct.pack(">d", *struct.unpack("f", struct.pack("f", constant))).hex()


class ArrayType(Type):
    def __init__(self, element: Type, count: int) -> None:
        self.text, self.count = f"[{count} x {element.text}]", count
        self._element = element

    @property
    def element(self) -> Type:
        return self._element


class VectorType(Type):
    def __init__(self, element: Type, count: int) -> None:
        self.text, self.count = f"<{count} x {element.text}>", count
        self._element = element

    @property
    def element(self) -> Type:
        return self._element

    @property
    def intrinsic_name(self) -> str:
        return f"v{self.count}{self._element.intrinsic_name}"

    def spell(self, constant: Any) -> str:
        """Takes a number for each lane, or one for them all."""
        element = self._element
        if isinstance(constant, list):
            return "<" + ", ".join([f"{element.text} {element.spell(x)}" for x in constant]) + ">"
        return f"splat ({element.text} {element.spell(constant)})"


class LiteralStructType(Type):
    def __init__(self, elements: Iterable[Type]) -> None:
        self.elements = tuple(elements)
        self.text = "{" + ", ".join([x.text for x in self.elements]) + "}"

    def spell(self, constant: list[Constant]) -> str:
        return "{" + ", ".join([x.typed for x in constant]) + "}"


class Value:
    __slots__ = ("depth", "text", "type")

    def __init__(self, type_: Type, text: str, depth: int = 0) -> None:
        """`depth` is the number of loops around its definition."""
        self.type, self.text, self.depth = type_, text, depth

    @property
    def typed(self) -> str:
        return f"{self.type.text} {self.text}"

    def __repr__(self) -> str:
        return self.typed


class Constant(Value):
    __slots__ = ("constant",)

    def __init__(self, type_: Type, constant: Any) -> None:
        self.type, self.constant, self.depth = type_, constant, 0
        self.text = (
            "undef"
            if constant is Undefined
            else "zeroinitializer"
            if constant is None
            else type_.spell(constant)
        )

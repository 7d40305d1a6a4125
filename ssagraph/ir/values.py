"""Types, SSA values and literals. A type may name a value as one of its sizes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .operations import Operation

DType: TypeAlias = np.dtype[Any]
# What a kernel takes and gives. The dtype is known only to the program, not to the type checker.
Array: TypeAlias = NDArray[Any]
Scalar: TypeAlias = bool | int | float | complex | np.generic
Data: TypeAlias = Array | Scalar
# A `Value`, or a literal: a Python or NumPy scalar. Where ops run eagerly, also an ndarray.
Operand: TypeAlias = Any
Size: TypeAlias = "int | Value"
Shape: TypeAlias = "tuple[Size, ...]"

DTYPE_NAMES: dict[DType, str] = {
    np.dtype(bool): "bool",
    **{np.dtype(f"{kind}{size}"): f"{kind}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)},
    **{np.dtype(code): f"{code[0]}{8 * int(code[1:])}" for code in ("f2", "f4", "f8", "c8", "c16")},
}
PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float, "c": complex}


class IRError(Exception):
    """A program breaks a rule of the IR."""


class Type(NamedTuple):
    """A dtype and a size per axis. Rank 0 is a scalar: Python's if `weak`, otherwise NumPy's."""

    dtype: DType
    shape: Shape = ()
    weak: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_static(self) -> bool:
        """Whether every size is known at compile time."""
        return not any(isinstance(size, Value) for size in self.shape)

    @property
    def element(self) -> Type:
        return Type(self.dtype, (), self.weak) if self.shape else self

    def with_shape(self, shape: Iterable[Size]) -> Type:
        return Type(self.dtype, tuple(shape))

    def scalar(self, number: object) -> Operand:
        """`number` as a literal of this type's elements."""
        return PYTHON_TYPES[self.dtype.kind](number) if self.weak else self.dtype.type(number)

    def format(self, format_size: Callable[[Size], str]) -> str:
        if self.weak:
            return PYTHON_TYPES[self.dtype.kind].__name__
        name = DTYPE_NAMES[self.dtype]
        if self.shape:
            return f"{name}[{','.join(map(format_size, self.shape))}]"
        return "bool_" if name == "bool" else name

    def __str__(self) -> str:
        return self.format(lambda size: "?" if isinstance(size, Value) else str(size))


WEAK_TYPES = {python: Type(np.dtype(python), (), True) for python in PYTHON_TYPES.values()}
BOOL, INT = WEAK_TYPES[bool], WEAK_TYPES[int]


class Value:
    """The result of an operation, or a parameter of a region."""

    __slots__ = ("least", "limit", "name", "operation", "serial", "type")
    _serials = itertools.count()

    def __init__(self, type_: Type, name: str | None = None, operation: Operation | None = None) -> None:
        self.type = type_
        self.name = name
        self.operation = operation
        self.serial = next(self._serials)
        # For an integer known to satisfy 0 <= value < limit, such as a loop counter.
        self.limit: Size | None = None
        # For an integer parameter of a program: a lower bound, which takes the place of that 0.
        self.least: int | None = None

    def __repr__(self) -> str:
        return f"<%{self.name or self.serial}: {self.type}>"


# The types of scalars, by how the text form spells them.
NAMED_TYPES = {str(type_): type_ for type_ in (*map(Type, DTYPE_NAMES), *WEAK_TYPES.values())}


def is_supported(dtype: DType) -> bool:
    return dtype in DTYPE_NAMES


def is_literal(x: object) -> bool:
    return type(x) in WEAK_TYPES or (isinstance(x, (np.number, np.bool_)) and x.dtype.kind != "m")


def type_of(x: Operand) -> Type:
    if isinstance(x, Value):
        return x.type
    if type(x) in WEAK_TYPES:
        return WEAK_TYPES[type(x)]
    if isinstance(x, (np.generic, np.ndarray)):
        return Type(x.dtype, x.shape)
    raise IRError(f"{x!r} is not an operand")


_OWN_IDENTITY = frozenset({Value, int, str})


# The bytes of the largest arrays that are told apart by their contents.
_MOST_COMPARED = 1 << 16


def identity(x: object) -> object:
    """A key that is equal only for interchangeable arguments: 0, 0.0 and -0.0 all differ."""
    if type(x) in _OWN_IDENTITY or isinstance(x, Value):
        return x
    if isinstance(x, tuple):
        return tuple([item if type(item) in _OWN_IDENTITY else identity(item) for item in x])
    if isinstance(x, (np.generic, float, complex)):
        return type(x), np.asarray(x).tobytes()
    if isinstance(x, BaseException):
        return type(x), x.args
    if isinstance(x, np.ndarray):
        return (x.dtype, x.shape, x.tobytes()) if x.nbytes <= _MOST_COMPARED else id(x)
    return type(x), x


def same(a: object, b: object) -> bool:
    """Whether two arguments of operations are interchangeable."""
    return a is b or identity(a) == identity(b)

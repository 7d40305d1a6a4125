"""Instances of classes that derive from Python's numbers, such as the members of an `IntEnum`."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from ssagraph.ir import Operand, type_of
from ssagraph.ops.elementwise import equal, where
from ssagraph.ops.pointwise import astype
from ssagraph.trace.arrays.handles import Array, Boxed, Choice, Scalar, wrap
from ssagraph.trace.objects.addresses import Address
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.standins import Instance

_BASES = (int, float, complex)
# The methods that Python tries on the right operand.
_OPERATOR = re.compile(r"__(r(add|sub|mul|truediv|floordiv|mod|pow|and|x?or|[lr]shift)|[lg][te]|eq|ne)__")


def base_of(kind: type) -> type | None:
    """Which of Python's numbers a class of the user's derives from."""
    if kind in _BASES or not issubclass(kind, _BASES) or issubclass(kind, (bool, np.generic)):
        return None
    return next(base for base in _BASES if issubclass(kind, base))


def exact(x: object, _: None = None) -> Operand:
    """The plain number in such an instance. No method that its class overrides is called."""
    if isinstance(x, Address):
        x.refuse()
    base = next(base for base in _BASES if isinstance(x, base))
    return getattr(base, f"__{base.__name__}__")(x)


def base_number(x: object) -> object:
    """The Python number that `x` is, if it is such an instance or a choice among them. Otherwise `x`."""
    if isinstance(x, Instance):
        return x.number if base_of(x.kind) else x
    if isinstance(x, Choice) and not x.value:
        bases = {base_of(type(label)) for label in x.labels.values()}
        if len(bases) == 1 and None not in bases:
            (_, first), *others = x.labels.items()
            number = exact(first)
            for tag, label in others:
                number = where(equal(x.tag, tag), exact(label), number)
            return wrap(number)
    return exact(x) if base_of(type(x)) else x


def numpy_number(x: object) -> object:
    """What NumPy makes of such an instance: a scalar of its own, since only Python's classes are weak."""
    if (number := base_number(x)) is x:
        return x
    value = number.read() if isinstance(number, Scalar) else number
    return wrap(astype(value, type_of(value).dtype))


def as_operands(args: Sequence[object]) -> list[Any]:
    """The arguments of an operator, with such instances as the numbers that Python or NumPy makes of them.

    Python's numbers, unlike NumPy's, leave the operation to a subclass that has operators of its own.
    """
    if any(map(_is_numpys, args)):
        return [numpy_number(x) for x in args]
    return [x if _has_own_operators(x) else base_number(x) for x in args]


def inherited(name: str, instance: Instance, *others: object) -> object:
    """Call a special method that an instance has from its base."""
    number = numpy_number(instance) if any(map(_is_numpys, others)) else instance.number
    if name == "__bool__":
        return number != 0
    if hasattr(operator, name):
        return getattr(operator, name)(number, *others)
    if hasattr(operator, forward := name.replace("__r", "__", 1)):
        return getattr(operator, forward)(*others, number)
    return getattr(number, name)(*others)


def _is_numpys(x: object) -> bool:
    is_strong = isinstance(x, Scalar) and not any(type_.weak for type_ in x.types)
    return is_strong or isinstance(x, (Array, Boxed, np.generic))


def _has_own_operators(x: object) -> bool:
    kinds = [type(label) for label in x.labels.values()] if isinstance(x, Choice) else [_kind_of(x)]
    return Address in kinds or any(
        _OPERATOR.fullmatch(name) and isinstance(member, FunctionType) and not is_library(member)
        for kind in filter(base_of, kinds)
        for owner in kind.__mro__
        for name, member in vars(owner).items()
    )


def _kind_of(x: object) -> type:
    return x.kind if isinstance(x, Instance) else type(x)

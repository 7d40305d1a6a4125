"""Such objects as a `Fraction`, a `Decimal` or a date, where they meet numbers."""

from __future__ import annotations

import contextlib
import operator
import re
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Scalar
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.library_code import name_of
from ssagraph.trace.objects.signatures import is_value
from ssagraph.trace.rules import OVERRIDES

from ..constants import NotConstant, constant, evaluate, required
from ..natures import full_name
from ..numpy.dates import DATES
from ..numpy.objects import on_constants

# What asks a number for its value, by a method that `Decimal` or `Fraction` has too.
_CONVERSIONS = re.compile(r"builtins\.(int|float|complex|bool|round|abs|divmod|len)|c?math\.\w+")


def _convert_value(function: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    if any(map(is_value, args)) and _CONVERSIONS.fullmatch(full_name(function)):
        return evaluate(function, *required(name_of(function), (args, kwargs)))
    return NotImplemented


def operate_on_value(name: str, *args: Any) -> object:
    """An operator, by its name in `operator`, between a handle and such an object as a `Fraction`."""
    function = getattr(operator, f"__{name}__")
    if any(isinstance(x, DATES) for x in args):
        return on_constants(function, *args)
    is_float = any(isinstance(x, Scalar) and all(t.dtype.kind == "f" for t in x.types) for x in args)
    if is_float and any(name_of(type(x)) == "fractions.Fraction" for x in args):
        if name not in ("eq", "ne", "lt", "le", "gt", "ge"):
            # A Fraction takes a float as it is, and NumPy makes one of Python's to hand it over.
            is_kept = is_value(args[0]) and call(isinstance, args[1], float)
            return function(call(float, args[0]), args[1] if is_kept else call(float, args[1]))
        if all(float(x) == x for x in args if is_value(x)):  # A comparison is exact.
            return function(*(call(float, x) for x in args))
    with contextlib.suppress(NotConstant):
        if all(isinstance(x, Scalar) or is_value(x) for x in args):
            return evaluate(function, constant(args, "arithmetic with this object"), {})
    kind = next(type(x) for x in args if is_value(x))
    cause = f"arithmetic of an array with a {name_of(kind)} is not supported"
    raise CompileError(cause, "Convert it first, as by float().")


OVERRIDES.append(_convert_value)

"""Options such as `overwrite_a=True`, which let NumPy or SciPy use an argument as room to work in.

Whether it does depends on layouts and versions. So the call is made without the option, and the program is
refused if it could tell: if it reads that argument again, or writes to a result that may lie in it.
"""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ir.references import name_of
from ssagraph.ops.checks import undefined
from ssagraph.ops.foreign import leaves_of
from ssagraph.trace.arrays.cells import Link
from ssagraph.trace.arrays.handles import Array, base_array
from ssagraph.trace.language.calls import call
from ssagraph.trace.rules import OVERRIDES
from ssagraph.trace.state.known import known

_PREFIX = "overwrite_"


@functools.lru_cache(maxsize=1024)
def _signature(function: Any) -> inspect.Signature | None:
    """That of a public function of NumPy's or SciPy's, if it has such an option."""
    is_public = re.fullmatch(r"(numpy|scipy)(\.[a-z]\w*)+", name_of(function))
    if not is_public or not inspect.isfunction(inspect.unwrap(function)):
        return None
    signature = inspect.signature(function)
    return signature if any(name.startswith(_PREFIX) for name in signature.parameters) else None


def _overwrite(function: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    if not inspect.isroutine(function) or (signature := _signature(function)) is None:
        return NotImplemented
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError:
        return NotImplemented  # A decorator may take more than it says.
    given = bound.arguments
    options = [name for name, x in given.items() if name.startswith(_PREFIX) and known(x, f"`{name}`")]
    if not options:
        return NotImplemented
    given.update(dict.fromkeys(options, False))
    result = call(function, *bound.args, **bound.kwargs)
    for option in options:
        named = given.get("a" if option == "overwrite_input" else option.removeprefix(_PREFIX))
        for x in map(base_array, leaves_of(list(given.values()) if named is None else named)):
            if isinstance(x, Array) and x.writable is not False:
                _spoil(x, option, result)
    return result


def _spoil(x: Array, option: str, result: object) -> None:
    refusal = CompileError(
        f"`{option}` lets this call write to an array that is used afterwards, or is the caller's",
        f"Leave `{option}` out, or pass a copy.",
    )
    x.write(undefined(x.read(), error=refusal))
    for part in leaves_of(result):
        if isinstance(part, Array) and part.cell is not x.cell and part.type.dtype == x.type.dtype:
            for cell in (x.cell, *x.cell.links):
                part.cell.link(cell, Link(overlaps=True))


OVERRIDES.insert(0, _overwrite)

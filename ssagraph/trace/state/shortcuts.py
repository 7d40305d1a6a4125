"""Quick tests that a value still has the signature of an example, as Python expressions.

The signatures remain the definition. A test holds exactly when they are equal.
"""

from __future__ import annotations

from types import FunctionType
from typing import Any, TypeAlias

import numpy as np

from ssagraph.trace.objects.signatures import Identity, signature, signature_for_any_size

# An expression of `{x}`, and the objects for its numbered fields.
Shortcut: TypeAlias = tuple[str, *tuple[object, ...]]

_ARRAY = "type({x}) is {0} and {x}.dtype == {1} and {x}.flags.writeable is {2}"
_ORDERS = {"C": "{x}.flags.c_contiguous", "F": "{x}.flags.fnc", None: "not {x}.flags.forc"}


def shortcut(describe: object, example: object, expected: Any) -> Shortcut | None:
    """`expected` is what `describe` said of the example."""
    kind = type(example)
    if describe is signature_for_any_size and kind is int and expected:
        return ("type({x}) is int and -2**63 <= {x} < 2**63",)
    if describe is signature_for_any_size and kind is np.ndarray:
        dtype, rank, order, writable = expected
        return f"{_ARRAY} and {{x}}.ndim == {{3}} and {_ORDERS[order]}", kind, dtype, writable, rank
    if describe is not signature:
        return None
    if kind is np.ndarray:
        dtype, shape, strides, writable = expected
        return _ARRAY + " and {x}.shape == {3} and {x}.strides == {4}", kind, dtype, writable, shape, strides
    if expected is kind:
        return "type({x}) is {0}", kind
    if type(expected) is Identity or example is None or kind is bool:
        return "{x} is {0}", example
    if type(example) is FunctionType:
        code, scope = expected[0].thing, example.__globals__
        return "type({x}) is {0} and {x}.__code__ is {1} and {x}.__globals__ is {2}", kind, code, scope
    if kind in (int, str):
        return "type({x}) is {0} and {x} == {1}", kind, example
    if isinstance(example, (tuple, list)):
        return "type({x}) is {0} and len({x}) == {1}", kind, expected[1]
    if kind is dict and not expected[1]:
        return ("type({x}) is dict and not {x}",)
    if kind is dict and all(type(key) is str for key in expected[1]):
        return "type({x}) is dict and [*{x}] == {0} and {{*map(type, {x})}} == {1}", expected[1], {str}
    return None

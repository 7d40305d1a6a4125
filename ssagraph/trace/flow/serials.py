"""Tells at run time which lists, dicts and objects are one object.

A junction, a stack or a growing container keeps only the fields of such an object, and makes *copies*. None
of those can change, so only `is` and the caller can tell them from the original. If either may, the trace
starts again, and all of that class carry a *serial*: a hash of where and when the original was made.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Scope, current_builder, same
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import astype, cast
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.trace.values.parts import contents_of, kind_of

# The serial of an object whose making was not seen. It is taken for no other.
UNKNOWN = 0
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def is_numbered(kind: type) -> bool:
    # By name, since a class that the function defines is another in each attempt.
    return kind.__name__ in current_trace().hints.numbered


def require_serials(kinds: set[type]) -> None:
    """Start the trace again, unless the objects of these classes carry theirs."""
    if not all(map(is_numbered, kinds)):
        current_trace().hints.numbered.update(kind.__name__ for kind in kinds)
        raise Retry


def are_one(a: object, b: object) -> Operand:
    """`a is b`, for two of one class. None if the making of either was not seen."""
    require_serials({kind_of(a)})
    first, second = (serial_of(id(contents_of(x))) for x in (a, b))
    if same(first, UNKNOWN) or same(second, UNKNOWN):
        return None
    are_known = ew.logical_and(ew.not_equal(first, UNKNOWN), ew.not_equal(second, UNKNOWN))
    ensure(are_known, CompileError, "`is` between these objects is not supported. Compare with ==.")
    return ew.equal(first, second)


def note_copy(holder: object, sources: Iterable[int], serial: Operand = None) -> None:
    """It is, or it holds, a copy of any of the things with these ids."""
    trace = current_trace()
    trace.sources.setdefault(id(holder), (holder, set()))[1].update(sources)
    if serial is not None:
        trace.serials[id(holder)] = serial


def lineage(holder: object) -> set[int]:
    """Its id, and those of all that it may be a copy of."""
    sources, found, pending = current_trace().sources, set(), {id(holder)}
    while pending:
        found.add(key := pending.pop())
        pending |= sources[key][1] - found if key in sources else set()
    return found


def serial_of(key: int) -> Operand:
    """That of the holder with this id."""
    trace = current_trace()
    if key in trace.serials:
        return trace.serials[key]
    if key not in trace.homes:
        return UNKNOWN
    number, home = trace.homes[key]
    loops = _loops_around(home)
    if not all(loop in current_builder().scope.outward() for loop in loops):
        return UNKNOWN
    return _as_int(_mixed(number, loops)) if loops else number


def call_serial(number: int) -> Operand:
    """What tells the recursive call with this number from all others, as a counter does for iterations."""
    mixed = _mixed(number, _loops_around(current_builder().scope))
    # A linear hash would not depend on the order of the calls that lead here.
    folded = ew.UFUNCS[np.bitwise_xor](mixed, ew.UFUNCS[np.right_shift](mixed, np.uint64(32)))
    return _as_int(ew.multiply(folded, _MULTIPLIER))


def _loops_around(scope: Scope) -> list[Scope]:
    """The body of a recursive function counts as one. The first parameter of each tells its runs apart."""
    return [outer for outer in scope.outward() if outer.is_loop]


def _mixed(number: int, loops: Iterable[Scope]) -> Operand:
    mixed: Operand = np.uint64(number)
    for loop in loops:
        mixed = ew.add(ew.multiply(mixed, _MULTIPLIER), astype(loop.region.params[0], np.uint64))
    return mixed


def _as_int(bits: Operand) -> Operand:
    return cast(ew.UFUNCS[np.bitwise_and](bits, np.uint64(2**63 - 1)), to=INT)

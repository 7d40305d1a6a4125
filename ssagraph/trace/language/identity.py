"""`is` and `id`. A stand-in is one object for each original, which holds for the calls that guards admit."""

from __future__ import annotations

import itertools
import operator
from types import MethodType

from ssagraph.errors import CompileError
from ssagraph.ir import BOOL, Operand, is_literal
from ssagraph.ops.pointwise import cast
from ssagraph.trace.arrays.handles import Array, Choice, Handle, Scalar, unboxed, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.choices import for_each_choice
from ssagraph.trace.flow.mixed import for_each_type
from ssagraph.trace.flow.serials import are_one
from ssagraph.trace.items.objects import AnyOf
from ssagraph.trace.items.replacing import note_use
from ssagraph.trace.items.selection import may_be_picked
from ssagraph.trace.objects.addresses import Address
from ssagraph.trace.objects.containers import TracedContainer
from ssagraph.trace.objects.signatures import is_constant, is_value
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.trace.values.parts import contents_of, is_mutable, kind_of

from .calls import python_type
from .mappings import LazyDict


def identical(a: object, b: object) -> object:
    """`a is b`, unless that is a fact about one call that no guard covers."""
    if isinstance(a, Choice) or isinstance(b, Choice):
        return for_each_choice(identical, [a, b])
    if a is not None and b is not None:
        note_use((a, b))
    if a is b or a is None or b is None:
        return a is b
    for x, other in ((a, b), (b, a)):
        if isinstance(x, TracedContainer) and x.number is not None:
            return x.is_same(other)
    for x, flag in ((a, b), (b, a)):
        if isinstance(x, Scalar) and type(flag) is bool:
            return for_each_type(lambda one, flag: python_type(one) is bool and one == flag, [x, flag])
    if isinstance(a, Function) or isinstance(b, Function):
        return bool(a == b) if isinstance(a, Function) else bool(b == a)
    for x, other in ((a, b), (b, a)):
        if isinstance(x, AnyOf) and isinstance(other, (Instance, x.kind)):
            x.refuse_identity()
        if isinstance(x, Instance) and x.read is not None and type(other) is x.kind:
            return CURRENT_OUTSIDE.get().pin(x.read) is other  # It is a key of a dict from outside.
    outside = CURRENT_OUTSIDE.get()
    first, second = outside.read_for(a), outside.read_for(b)
    if first is not None and second is not None and python_type(a) is python_type(b):
        current_trace().guards.require(first, operator.is_, second)
        examples = current_trace().guards.examples
        if not isinstance(a, (Instance, Array, list, dict)):
            return examples[first] is examples[second]
    if _may_be_one(a, b):
        if is_mutable(a) and kind_of(a) is kind_of(b) and (answer := are_one(a, b)) is not None:
            return wrap(answer)
        if isinstance(a, Array) and isinstance(b, Array) and (answer := are_one_array(a, b)) is not None:
            return wrap(answer)
        raise CompileError(
            "`is` between these objects is not supported yet", "Compare with ==, or pass a flag."
        )
    return False


def are_one_array(a: Array, b: Array) -> Operand:
    """`a is b`, if a junction's note of when they are the same memory decides it. Otherwise None."""
    trace, link = current_trace(), a.cell.peers.get(b.cell)
    is_unclear = any(x.is_twin or not x.is_whole or x.cell.anchors or may_be_picked(x) for x in (a, b))
    if is_unclear or trace.hints.has_twins or link is None or link.overlaps is not False:
        return None

    def confirm() -> None:
        if trace.hints.has_twins:  # The rest of a loop's body may bring one here.
            raise Retry

    trace.final_checks.append(confirm)
    _guard_inputs(a, b)
    return cast(link.same, to=BOOL)


def _may_be_one(a: object, b: object) -> bool:
    """Of two different stand-ins."""
    if isinstance(a, Instance) != isinstance(b, Instance):
        return False
    if isinstance(a, Instance) or (type(a) is type(b) and isinstance(a, (list, dict, set))):
        return any(may_be_picked(x) or not current_trace().is_alive(contents_of(x)) for x in (a, b))
    if isinstance(a := unboxed(a), Array) and isinstance(b := unboxed(b), Array):
        if may_be_picked(a) or may_be_picked(b):
            return True
        return a.cell.is_shared and b.cell.is_shared and not _guard_as_distinct(a, b)
    if isinstance(a, Scalar) or isinstance(b, Scalar):
        return all(isinstance(x, Handle) or is_literal(x) for x in (a, b))
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b)
    return isinstance(a, (LazyDict, MethodType, TracedContainer)) or (
        (type(a) is str or is_value(a)) and a == b
    )


def _guard_as_distinct(a: Array, b: Array) -> bool:
    """Whether two arrays are sure to be different objects, once the inputs that they may be are guarded."""
    if a.cell is b.cell:
        return a.view != b.view
    if not {a.cell, *a.cell.links}.isdisjoint({b.cell, *b.cell.links}):
        return False
    _guard_inputs(a, b)
    return True


def _guard_inputs(a: Array, b: Array) -> None:
    """Guard whether each input that the one may be is each that the other may be."""
    ours, theirs = ({x.cell, *x.cell.links} for x in (a, b))
    outside, guards = CURRENT_OUTSIDE.get(), current_trace().guards
    for first, second in itertools.product(map(outside.read_of, ours), map(outside.read_of, theirs)):
        if first is not None and second is not None and first != second:
            guards.require(first, operator.is_, second)


def identity(x: object) -> object:
    """`id(x)`. For an object that traced code made, a number that no other has during the call."""
    if isinstance(x, AnyOf):
        x.refuse_identity()
    outside, trace = CURRENT_OUTSIDE.get(), current_trace()
    if (read := outside.read_for(x)) is not None:
        return outside.fetch(read, _id, None, "id")
    if x is None or (is_constant(x) and not is_value(x)):
        return id(x)
    reason = CompileError(
        "the identity of this object is not known while compiling", "Use a name or a number."
    )
    if not trace.is_alive(contents_of(x)):
        raise reason
    if loops := trace.loops_around(contents_of(x)):
        trace.unroll(loops, reason)
    return Address.of(contents_of(x))


def _id(x: object, _: None) -> int:
    return id(x)

"""All that the trace of a call can depend on, as a key; and the numbers and arrays that it leaves open.

Arguments count by their structure, so that calls with other arrays have the same key. What a function reaches
in any other way counts by identity, and if it can change, by its contents too.
"""

from __future__ import annotations

import contextvars
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from ssagraph.ir import is_literal, type_of
from ssagraph.ir.values import identity
from ssagraph.trace.arrays.handles import Array, Boxed, Scalar
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.objects.library_code import name_of
from ssagraph.trace.objects.places import MISSING, Nonlocal
from ssagraph.trace.objects.signatures import BY_VALUE, is_constant
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import LOCAL_CLASSES
from ssagraph.trace.rules import Rule
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.parts import contents_of, items_of, kind_of, rebuild
from ssagraph.transpile import holds_helper, is_converted

from .activations import Activation

# Sums and products of two ints below this cannot overflow.
SMALL_INT = 2**31
# How many things a key may describe, and how many items a container from outside may have to be taken apart.
_MOST_PARTS, _MOST_ITEMS = 400, 16


class Unsuitable(Exception):
    """A call has to be traced in line."""


class Signature:
    def __init__(self, activation: Activation) -> None:
        self._activation = activation
        self._origins, self._trace = CURRENT_OUTSIDE.get().origins, current_trace()
        # The arrays, scalars and constant numbers among the arguments.
        self.leaves: list[Any] = []
        # By id: what counts by identity, and when it was met. This also keeps the ids in the key valid.
        self.met: dict[int, tuple[int, object]] = {}
        self._parts: list[Hashable] = [self._trace.in_rule, self._trace.checks_finite, activation.depth[0]]
        for variable, setting in contextvars.copy_context().items():
            self._add(variable)
            (self._reached if isinstance(setting, tuple) else self._by_identity)(setting)
        self._reached(activation.function)
        self._passed((activation.args, activation.kwargs))
        for place in self._trace.open[0].journal:
            self._parts.append(place)
            self._reached(place.get())
        self.key = tuple(self._parts)

    def with_leaves(self, leaves: Sequence[object]) -> tuple[tuple[object, ...], dict[str, object]]:
        """The arguments, with these in the place of its own. Containers are copied, and must not change."""
        args, kwargs = self._replaced((self._activation.args, self._activation.kwargs), iter(leaves))
        return args, kwargs

    def _replaced(self, thing: object, leaves: Iterator[object]) -> Any:
        if self._is_leaf(thing):
            return next(leaves)
        if (items := self._items(thing)) is None:
            return thing
        copy = rebuild(kind_of(thing), {key: self._replaced(item, leaves) for key, item in items.items()})
        self._trace.freeze(contents_of(copy))
        return copy

    def _passed(self, thing: Any) -> None:
        if self._is_leaf(thing):
            self.leaves.append(thing)
            if isinstance(thing, Array):
                self._add((Array, thing.type, thing.layout, thing.writable))
            else:
                self._add(thing.types if isinstance(thing, Scalar) else type_of(thing))
        elif (items := self._items(thing)) is not None:
            self._reached((kind_of(thing), *items))
            for item in items.values():
                self._passed(item)
        else:
            self._reached(thing)

    def _is_leaf(self, thing: object) -> bool:
        if isinstance(thing, Scalar):
            # An integer input may be the size of an array, or be needed as a constant.
            return thing.bound is True and not self._is_integer_input(thing)
        if isinstance(thing, Array):
            return type(thing) is Array and thing.bound is True
        is_number = is_literal(thing) and type_of(thing).dtype.kind != "b"
        return 0 <= thing < SMALL_INT if type(thing) is int else is_number

    def _is_integer_input(self, scalar: Scalar) -> bool:
        is_integer = type_of(scalar.stored).dtype.kind in "iu"
        return is_integer and scalar.stored in self._trace.open[0].scope.region.params

    def _items(self, thing: object) -> dict[Any, Any] | None:
        items = plain_items(thing)
        return None if items and len(items) > _MOST_ITEMS and self._is_from_outside(thing) else items

    def _is_from_outside(self, thing: object) -> bool:
        """If so, the journal has whatever has changed in it."""
        return id(thing.attributes if type(thing) is Instance else thing) in self._origins

    def _reached(self, thing: Any) -> None:
        if is_literal(thing) or (type(thing) in BY_VALUE and type(thing) not in (set, slice)):
            self._add(identity(thing))
        elif isinstance(thing, Scalar):
            self._add((Scalar, identity((thing.stored, thing.tag, thing.bound))))
        elif type(thing) is Array:
            self._by_identity(thing)
            self._add(thing.view)
        elif thing is MISSING or self._is_from_outside(thing):
            self._by_identity(thing)
        elif id(thing) in self.met:
            self._add(("again", self.met[id(thing)][0]))
        elif (parts := self._parts_of(thing)) is not None:
            self.met[id(thing)] = len(self._parts), thing
            self._add((id(type(thing)), len(parts)))
            for part in parts:
                self._reached(part)
        elif _is_stateless(thing):
            self._by_identity(thing)
        else:
            raise Unsuitable

    def _parts_of(self, thing: object) -> list[object] | None:
        """Of something that was made in the trace."""
        if isinstance(thing, FunctionType) and is_converted(thing):
            self._add((id(thing.__code__), id(thing.__globals__)))
            cells = [cell for cell in thing.__closure__ or () if not holds_helper(cell)]
            held = [cell if self._is_from_outside(cell) else Nonlocal(cell).get() for cell in cells]
            return [thing.__defaults__, thing.__kwdefaults__, vars(thing), *held]
        if isinstance(thing, MethodType):
            return [thing.__func__, thing.__self__]
        if type(thing) is partial:
            return [thing.func, thing.args, thing.keywords]
        if type(thing) is slice:
            return [thing.start, thing.stop, thing.step]
        items = plain_items(thing)
        return None if items is None else [kind_of(thing), *items, *items.values()]

    def _by_identity(self, thing: object) -> None:
        self.met.setdefault(id(thing), (len(self._parts), thing))
        self._add(("is", id(thing)))

    def _add(self, part: Hashable) -> None:
        self._parts.append(part)
        if len(self._parts) > _MOST_PARTS:
            raise Unsuitable


def plain_items(thing: object) -> dict[Any, Any] | None:
    """Those of a container or an object. Tensors and the special kinds of stand-in have more to them."""
    if isinstance(thing, Boxed) or (isinstance(thing, Instance) and type(thing) is not Instance):
        raise Unsuitable
    return items_of(thing)


def _is_stateless(thing: object) -> bool:
    """Whether it holds nothing that the trace has made, and may have changed without a record."""
    if isinstance(thing, Function):
        return thing.read is not None
    if isinstance(thing, Rule):
        return thing.original is not None
    if isinstance(thing, type):
        return not any(base in LOCAL_CLASSES for base in thing.__mro__)
    if isinstance(thing, BuiltinFunctionType):
        return isinstance(thing.__self__, (ModuleType, type(None)))
    # Our own closures and objects, such as what `grad` gives in a trace, may hold anything.
    is_ours = not isinstance(thing, ModuleType) and name_of(thing).startswith("ssagraph.")
    return is_constant(thing) and (not is_ours or (isinstance(thing, FunctionType) and not thing.__closure__))

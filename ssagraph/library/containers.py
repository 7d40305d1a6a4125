"""What the rules for lists, dicts and sets share. Each helper takes a plain container or a growing one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ir import Operand
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.promotion import grow
from ssagraph.trace.containers.templates import SHORT
from ssagraph.trace.flow.iteration import Range, indexed, is_indexed
from ssagraph.trace.items.anywhere import can_shuffle, shuffle
from ssagraph.trace.language import operators
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.comprehensions import Each, collect, fold
from ssagraph.trace.language.mutation import prepare_change
from ssagraph.trace.rules import Rule
from ssagraph.trace.values.operands import integer, operand

Method = Callable[..., object]

# What Python's own code would ask of a container, and get no answer to while tracing.
_ASKED_BY_PYTHON = "bool contains delitem index len"


def for_each(iterable: object, action: Callable[[Any], object]) -> None:
    def step(_: None, item: object) -> None:
        action(item)

    fold(step, iterable, None)


def listed(iterable: object, function: Callable[[Any], object] = lambda item: item) -> Any:
    """`[function(item) for item in iterable]`."""
    return collect(Each(iterable, lambda item: (function(item),)))


def send(owner: object, name: str, /, *args: object, **kwargs: object) -> Any:
    return call(attr(owner, name), *args, **kwargs)


def length_of(container: object) -> Operand:
    return integer(call(len, container))


def item_at(sequence: object, position: object) -> object:
    """The position is in range."""
    if isinstance(sequence, (range, Range)):
        return indexed(sequence).item(integer(position))
    return operators.getitem(sequence, wrap(integer(position)))


def permute(sequence: Any, positions: Array) -> None:
    """Put the items at these positions in place of its own."""
    if isinstance(sequence, GrowingList):
        return sequence.permute(positions.read())
    if isinstance(sequence, Array):
        return sequence.write(operand(sequence[positions]))
    if type(sequence) is not list:
        raise CompileError("only a list or an array can be shuffled", "Index with a permutation instead.")
    if can_shuffle(sequence):
        return shuffle(sequence, positions, listed(positions, functools.partial(operators.getitem, sequence)))
    if len(sequence) > SHORT:
        grow(sequence)
    items = [item_at(sequence, position) for position in positions]
    prepare_change(sequence)
    sequence[:] = items


def is_traced(iterable: object) -> bool:
    return is_indexed(iterable) and not isinstance(iterable, range)


def bound_method(container: Any, methods: Mapping[str, Method], name: str) -> Rule:
    kind = container.kind
    getattr(kind, name)  # Raises what Python does.
    if name not in methods:
        container.give_up(f"`.{name}`")
    return Rule(f"{kind.__name__}.{name}", functools.partial(methods[name], container), takes_mixed=True)


def giving_up(operation: str) -> Method:
    return lambda container, *_: container.give_up(operation)


def attach_operators(kind: type, operators: Mapping[str, Method]) -> None:
    """Besides these, the special methods by which Python's own code makes a growing container give up."""
    defaults = dict.fromkeys(
        _ASKED_BY_PYTHON.split(), giving_up("unpacking it, or handing it to Python's own code,")
    )
    defaults["repr"] = giving_up("printing it, or choosing between it and another object,")
    for name, method in {**defaults, **operators}.items():
        setattr(kind, f"__{name}__", method)

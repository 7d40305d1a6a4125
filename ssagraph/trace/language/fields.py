"""What an object holds itself: the entries of its `__dict__`, its slots, and the items of its base."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NoReturn, TypeGuard

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Choice, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.containers.objects import PooledObject, before_linking
from ssagraph.trace.flow.choices import for_each_choice
from ssagraph.trace.objects.library_code import is_library, name_of
from ssagraph.trace.objects.places import MISSING, Entry
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import (
    DELETED,
    ITEMS,
    ORDER,
    container_of,
    defines,
    extends_array,
    holds,
    is_plain,
    is_slot,
    member_of,
    names_in,
    stored,
)
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.values.forms import as_case

from .classes import class_attribute, is_data_descriptor
from .mappings import LazyDict


def has_field(instance: Instance, name: str) -> bool:
    if name in instance.attributes:
        held = instance.attributes[name]
        if may_be_unset(held):
            return bool(known(wrap(held.tag) != current_trace().tag_of(DELETED), f"whether `{name}` is set"))
        return held is not DELETED
    if instance.read is None:
        return False
    guards = current_trace().guards
    return bool(guards.examples[guards.read(instance.read, holds, name, f"whether `{name}` is set")])


def may_be_unset(held: object) -> TypeGuard[Choice]:
    """Whether it is the value of a cached property that only some paths have computed."""
    return isinstance(held, Choice) and any(label is DELETED for label in held.labels.values())


def _may_stay_unset(instance: Instance) -> bool:
    """Peeling the iteration that sets an attribute gives a better program, so this is a last resort."""
    trace = current_trace()
    is_older = len(trace.open) > 1 and trace.birth_of(instance.attributes) is not trace.open[-1]
    return is_older and trace.foresight.is_lenient


def get_field(instance: Instance, name: str) -> object:
    """One that the object is known to have."""
    if instance.read is None or name in instance.attributes:
        held = instance.attributes[name]
        return held.value[0] if may_be_unset(held) and held.value and len(held.labels) == 1 else held
    is_hidden = is_data_descriptor(member_of(instance.kind, name))
    is_direct = not is_hidden and is_library(instance.kind.__getattribute__)
    return CURRENT_OUTSIDE.get().fetch(instance.read, getattr if is_direct else stored, name)


def set_field(instance: Instance, name: str, value: object) -> None:
    if isinstance(instance, PooledObject):
        return instance.assign(name, value)
    before_linking(instance, value)
    kind, trace = instance.kind, current_trace()
    if not has_known_state(kind) or _is_own_dict(instance):
        refuse(instance, f"assigning `.{name}`")
    if instance.read is not None and not is_slot(kind, name):
        _keep_order(instance, name, is_deleted=value is DELETED)
    if name not in instance.attributes:
        before: object = MISSING
        member = member_of(kind, name)
        # `self.x += 1` on an array assigns what is there already.
        is_needed = len(trace.open) > 1 or trace.guards.has_read(instance.read, getattr, name)
        if is_needed and has_field(instance, name):
            before = get_field(instance, name)
            if before is value:
                return
        elif len(trace.open) > 1 and member is not MISSING and not defines(type(member), "__get__"):
            # A path that does not assign leaves the class's default showing, which is as good as a copy.
            before = class_attribute(kind, name)
        elif type(member) is functools.cached_property and _may_stay_unset(instance):
            before = as_case(DELETED)
        if before is not MISSING:
            instance.attributes[name] = before
    trace.record(Entry(instance.attributes, name), "an attribute")
    instance.attributes[name] = value


def _keep_order(instance: Instance, name: str, *, is_deleted: bool) -> None:
    """Call before an object from outside is changed. What was deleted does not get its old place back."""
    held = instance.attributes
    if is_deleted:
        held.setdefault(ORDER, "")
    elif ORDER not in held or has_field(instance, name):
        return

    def changed(order: str) -> str:
        return "\0".join([x for x in order.split("\0") if x != name] + [name] * (not is_deleted))

    current_trace().record(Entry(held, ORDER), "an attribute")
    held[ORDER] = for_each_choice(changed, [held[ORDER]])


def delete_field(instance: Instance, name: str) -> None:
    if not has_field(instance, name):
        raise AttributeError(f"'{instance.kind.__name__}' object has no attribute '{name}'")
    if instance.read is None:
        current_trace().record(Entry(instance.attributes, name), "an attribute")
        del instance.attributes[name]
    else:
        set_field(instance, name, DELETED)


def attribute_names(instance: Instance) -> list[str]:
    """The keys of its `__dict__`."""
    own = []
    if instance.read is not None and defines(instance.kind, "__dict__"):
        guards = current_trace().guards
        own = guards.examples[guards.read(instance.read, names_in, None, "the set of attributes")].split("\0")
    last = str(instance.attributes.get(ORDER, "")).split("\0")
    return [
        name
        for name in [*(x for x in dict.fromkeys([*own, *instance.attributes]) if x not in last), *last]
        if name[:1] not in ("", "<")
        and (name not in instance.attributes or has_field(instance, name))
        and not is_slot(instance.kind, name)
    ]


def plain_items(instance: Instance) -> Any:
    """What an instance of a subclass has from its built-in base: a plain dict, list, tuple or string."""
    if instance.read is None:
        return instance.attributes[ITEMS]
    outside = CURRENT_OUTSIDE.get()
    items = outside.fetch(instance.read, stored, ITEMS, instance.kind.__name__)
    if isinstance(items, (dict, list)):
        # It was read from a copy, and a change must go to the object itself. A growing one's would not.
        outside.origins[id(items)] = instance.read
        current_trace().container_sites.pop(id(items), None)
    if _is_own_dict(instance):
        current_trace().freeze(items)
    return items


def _is_own_dict(instance: Instance) -> bool:
    """Whether the items of an object from outside are its attributes too, which would miss a change."""
    if instance.read is None or not issubclass(instance.kind, dict):
        return False
    guards = current_trace().guards
    return bool(guards.examples[guards.read(instance.read, _holds_itself, None, "the `__dict__`")])


def _holds_itself(thing: object, _: None) -> bool:
    return defines(type(thing), "__dict__") and vars(thing) is thing


def has_known_state(kind: type) -> bool:
    """Whether the tracer can follow all that an instance holds."""
    return is_plain(kind) or extends_array(kind) or container_of(kind) is not None


class Attributes(LazyDict):
    """An object's `__dict__`."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance

    def __contains__(self, name: object) -> bool:
        instance = self._instance
        return type(name) is str and not is_slot(instance.kind, name) and has_field(instance, name)

    def __iter__(self) -> Iterator[str]:
        return iter(attribute_names(self._instance))

    def held(self, name: str) -> object:
        return get_field(self._instance, name)

    def __setitem__(self, name: str, value: object) -> None:
        if type(name) is not str or is_slot(self._instance.kind, name):
            refuse(self._instance, "this key in the `__dict__`")
        set_field(self._instance, name, value)

    def __delitem__(self, name: str) -> None:
        self[name]  # Raises KeyError.
        delete_field(self._instance, name)


def refuse(instance: Instance, what: str) -> NoReturn:
    raise CompileError(
        f"{what} of a {name_of(instance.kind)} is not supported",
        "Do that outside the compiled function, and pass the value in.",
    )

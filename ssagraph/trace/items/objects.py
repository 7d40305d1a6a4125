"""The stand-in for one of several objects of a class."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Protocol

from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import defines, member_of, names_in, stored
from ssagraph.trace.state.context import current_trace


class Picker(Protocol):
    def pick(self, items: Sequence[Any]) -> object: ...
    def picking(self) -> AbstractContextManager[object]: ...
    def require_alike(self, kinds: Sequence[Hashable]) -> None: ...
    def give_up(self, cause: str) -> NoReturn: ...


class AnyOf(Instance):
    """It passes for an object made in the trace, except that it has no identity."""

    def __init__(self, members: Sequence[Instance], picker: Picker) -> None:
        self.picked = PickedAttributes(members, picker)
        super().__init__(members[0].kind, None, self.picked)

    def refuse_identity(self) -> NoReturn:
        self.picked.picker.give_up("it asks which object an item is")

    def __eq__(self, other: object) -> Any:
        return super().__eq__(other) if self._has_own_equality() else self.refuse_identity()

    def __ne__(self, other: object) -> Any:
        return super().__ne__(other) if self._has_own_equality() else self.refuse_identity()

    def _has_own_equality(self) -> bool:
        return member_of(self.kind, "__eq__") is not vars(object)["__eq__"]

    def __hash__(self) -> NoReturn:
        self.refuse_identity()


class PickedAttributes(dict[str, object]):
    """Picks each attribute when it is first asked for, since those that are not used need not be alike."""

    def __init__(self, members: Sequence[Instance], picker: Picker) -> None:
        super().__init__()
        self.members = members
        self.picker = picker
        # What each name gave, which may be MISSING.
        self.originals: dict[str, object] = {}

    def changes(self) -> dict[str, object]:
        """The attributes that have been assigned or deleted since."""
        now = dict.fromkeys(self.originals, MISSING) | dict(dict.items(self))
        return {name: value for name, value in now.items() if value is not self.originals.get(name, MISSING)}

    def of_members(self, name: str) -> list[object]:
        kind = self.members[0].kind
        is_direct = not defines(kind, name) and not defines(kind, "__getattr__")
        return [
            x.held.get(name, MISSING) if name in x.held or x.read is None else _fetch(x, name, is_direct)
            for x in self.members
        ]

    def _load(self, name: Any) -> None:
        if name in self.originals or super().__contains__(name):
            return
        if name.startswith("<"):
            return  # Only the subclasses of containers hold such names.
        with self.picker.picking():
            value = self.originals[name] = self.picker.pick(self.of_members(name))
        if value is not MISSING:
            self[name] = value

    def _load_all(self) -> None:
        if any(vars(base).get("__slots__") for base in self.members[0].kind.__mro__):
            self.picker.give_up("it takes apart an item that has `__slots__`")
        names = list(map(_names, self.members))
        self.picker.require_alike(names)
        for name in names[0]:
            self._load(name)
        for name in dict.fromkeys([*names[0], *dict.keys(self)]):
            if super().__contains__(name):
                self[name] = super().pop(name)

    def __iter__(self) -> Iterator[str]:
        self._load_all()
        return super().__iter__()


def _fetch(member: Instance, name: str, is_direct: bool) -> object:
    """A plain `getattr` makes the quickest guard, where the class cannot answer in the object's place."""
    assert member.read is not None
    guards, outside = current_trace().guards, CURRENT_OUTSIDE.get()
    if is_direct and hasattr(guards.examples[member.read], name):
        return outside.fetch(member.read, getattr, name)
    read = guards.read(member.read, stored, name, f"`{name}`")
    return MISSING if guards.examples[read] is MISSING else outside.bring(read, name)


def _names(member: Instance) -> tuple[str, ...]:
    guards, own = current_trace().guards, ""
    if member.read is not None:
        own = guards.examples[guards.read(member.read, names_in, None, "the set of attributes")]
    return tuple(dict.fromkeys(filter(None, [*own.split("\0"), *member.held])))


def _after_loading(method: Callable[..., object], *, one: bool) -> Callable[..., object]:
    def loaded(self: PickedAttributes, *args: object) -> object:
        self._load(args[0]) if one else self._load_all()
        return method(self, *args)

    return loaded


for _name in ("__contains__", "__getitem__", "get"):
    setattr(PickedAttributes, _name, _after_loading(getattr(dict, _name), one=True))
for _name in ("__len__", "copy", "items", "keys", "values"):
    setattr(PickedAttributes, _name, _after_loading(getattr(dict, _name), one=False))

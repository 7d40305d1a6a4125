"""Nested tuples, lists, dicts and objects, as trees whose leaves are arrays and numbers."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeAlias

from ssagraph.ir import is_literal
from ssagraph.trace.arrays.handles import Array, Boxed, Choice, Handle, unboxed, wrap
from ssagraph.trace.containers.growing import Growing
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.objects.containers import TracedContainer
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ARRAY, ITEMS, container_of
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import as_array, operand
from ssagraph.trace.values.parts import contents_of, items_of, kind_of, rebuild

from .attributes import attr
from .fields import attribute_names, plain_items

# The keys that lead from the root to a place.
Path: TypeAlias = tuple[Hashable, ...]


@dataclasses.dataclass(frozen=True)
class StackKey:
    """Ends the path of the stack of one part of the items of a list."""

    part: int
    items: GrowingList = dataclasses.field(compare=False, repr=False)


def is_stack(path: Path) -> bool:
    return bool(path) and isinstance(path[-1], StackKey)


def is_leaf(thing: object) -> bool:
    return isinstance(thing, Handle) or is_literal(thing)


def parts_of(thing: object) -> dict[Any, object] | None:
    """By key, the branches of a tree; or None if this is none."""
    if isinstance(thing, TracedContainer):
        return None
    items = items_of(thing)
    if items is None and isinstance(thing, Instance) and ARRAY in thing.attributes:
        return {ARRAY: thing.attributes[ARRAY]}
    if items is None and isinstance(thing, Instance) and dataclasses.is_dataclass(thing.kind):
        return {field.name: attr(thing, field.name) for field in dataclasses.fields(thing.kind)}
    if (
        items is None
        and isinstance(thing, Instance)
        and container_of(thing.kind) in (dict, list, OrderedDict, tuple)
    ):
        # An attribute might be another name for an item, as after `self.__dict__ = self`.
        return None if attribute_names(thing) else {ITEMS: plain_items(thing)}
    return items


class Tree:
    """Takes a tree apart, and makes others like it. Whatever `keeps` holds for is left as it is."""

    def __init__(self, root: object, keeps: Callable[[object], bool] = lambda _: False) -> None:
        self.leaves: list[Numeric] = []
        self.paths: list[Path] = []
        # What is neither a leaf nor made of any, such as a string.
        self.others: dict[Path, object] = {}
        # The class of the tensors among the leaves, if there are any.
        self.box: type[Boxed] | None = None
        self._keeps = keeps
        self._trace = current_trace()
        self._make = self._take_apart(root, ())

    def with_leaves(self, leaves: Iterable[object]) -> Any:
        return self._make(iter(leaves))

    def leaves_in(self, other: object, its_name: str, my_name: str, *, partly: bool = False) -> list[object]:
        """What `other` has in place of each leaf. With `partly` it may have more, or None for a branch."""
        theirs = type(self)(other)
        found = {**theirs.others, **dict(zip(theirs.paths, theirs.leaves, strict=True))}
        if partly:
            gaps = {path for path, thing in theirs.others.items() if thing is None}
            found |= {path: None for path in self.paths if any(path[:k] in gaps for k in range(len(path)))}
        missing = [path for path in self.paths if path not in found]
        surplus = [] if partly else [path for path in theirs.paths if path not in set(self.paths)]
        for path in (*missing, *surplus):
            where = f" at {''.join(f'[{key!r}]' for key in path)}" if path else ""
            raise TypeError(f"{its_name} must have the structure of {my_name}, but the two differ{where}")
        return [found[path] for path in self.paths]

    def _take_apart(self, thing: object, path: Path) -> Callable[[Iterator[object]], Any]:
        if self._keeps(thing):
            return lambda _: thing
        if is_leaf(thing) or (isinstance(thing, Boxed) and not self._keeps(thing.handle)):
            self.leaves.append(unboxed(thing))
            self.paths.append(path)
            self.box = type(thing) if isinstance(thing, Boxed) else self.box
            return (lambda leaves: _boxed_like(thing, next(leaves))) if isinstance(thing, Boxed) else next
        if (items := parts_of(thing)) is None:
            return self._other(thing, path)
        kind, makers = (
            kind_of(thing),
            {key: self._take_apart(item, (*path, key)) for key, item in items.items()},
        )
        read = thing.read if isinstance(thing, Instance) and ITEMS not in items else None

        def make(leaves: Iterator[object]) -> object:
            made = {key: make_item(leaves) for key, make_item in makers.items()}
            # An original is known only to the trace that read it.
            has_original = read is not None and current_trace() is self._trace
            container = Instance(kind, read, made) if has_original else rebuild(kind, made)
            current_trace().note_birth(contents_of(container))
            return container

        return make

    def _other(self, thing: object, path: Path) -> Callable[[Iterator[object]], Any]:
        if isinstance(thing, TracedContainer):
            thing.storage.plan.give_up("passing it through a derivative or vmap")
        self.others[path] = thing
        return lambda _: thing


class StackingTree(Tree):
    """One that may hold lists whose length depends on data. Each part of their items is a leaf, stacked."""

    def __init__(self, root: object, *, is_mapped: bool = False) -> None:
        """If it `is_mapped`, the items may gain or lose an axis. Otherwise it is not known where one goes."""
        self._is_mapped = is_mapped
        super().__init__(root)

    def leaves_in(self, other: object, its_name: str, my_name: str, *, partly: bool = False) -> list[object]:
        for path in set(self.paths) ^ set(StackingTree(other).paths):
            if path and isinstance(last := path[-1], StackKey):
                last.items.give_up("pairing it with a list of another kind")
        return super().leaves_in(other, its_name, my_name, partly=partly)

    def _other(self, thing: object, path: Path) -> Callable[[Iterator[object]], Any]:
        if not isinstance(thing, GrowingList):
            return super()._other(thing, path)
        stacks = thing.stacks()
        for number, stack in enumerate(stacks):
            self.leaves.append(stack)
            self.paths.append((*path, StackKey(number, thing)))

        def make(leaves: Iterator[Any]) -> object:
            new = [next(leaves) for _ in stacks]
            for old, stack in zip(stacks, new, strict=True):
                if not isinstance(stack, Array) or not (
                    self._is_mapped or len(stack.sizes) == len(old.sizes)
                ):
                    thing.give_up("a Jacobian")
            return thing.with_stacks(new, path)

        return make


class AuxTree(Tree):
    """One that passes through a transform unchanged, like aux. It may hold choices and growing containers."""

    def _other(self, thing: object, path: Path) -> Callable[[Iterator[object]], Any]:
        if isinstance(thing, Choice):
            tag, value = self._take_apart(wrap(thing.tag), path), self._take_apart(thing.value, path)
            return lambda leaves: Choice(operand(tag(leaves)), thing.labels, *value(leaves))
        if not isinstance(thing, Growing):
            return super()._other(thing, path)
        return thing.copied_state(lambda state: self._take_apart(state, path))


def _boxed_like(boxed: Boxed, leaf: object) -> object:
    """A Tensor stays one, unless a whole tree is put in its place."""
    return type(boxed).box(as_array(leaf)) if is_leaf(leaf) else leaf

"""What traced code holds in place of the user's functions and objects, whose code is rewritten too."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from typing import Any

# Orders the looks at the attributes of objects.
CLOCK = itertools.count(1)


class TracedText:
    """What the tracer's lower layers know of a string that a run formats."""

    # Where it may have been formatted.
    sites: frozenset[Hashable]

    def answer(self, question: Callable[..., bool], *others: object) -> object:
        """What Python says about it."""
        raise NotImplementedError


class Function:
    """A function from outside. `load` gives it rewritten, with what it captures read through guards."""

    def __init__(
        self,
        load: Callable[[], Callable[..., object]],
        pin: Callable[[], object] = object,
        definition: Hashable = None,
        read: int | None = None,
    ) -> None:
        self.read = read
        # Equal for functions that do the same, if that is known.
        self.definition = definition
        self._load = load
        # Gives the original, for which alone the program then serves.
        self.pin = pin
        self._loaded: Callable[..., object] | None = None

    @property
    def loaded(self) -> Callable[..., object]:
        if self._loaded is None:
            self._loaded = self._load()
        return self._loaded

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self.loaded(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return self is other or self.pin() is (other.pin() if isinstance(other, Function) else other)

    def __hash__(self) -> int:
        return hash(self.pin())


class Instance:
    """An object from outside, known by its read, or one made in the trace."""

    # Makes NumPy's scalars leave mixed arithmetic to the special methods that `language` attaches.
    __array_ufunc__ = None

    def __init__(
        self, kind: type, read: int | None = None, attributes: dict[str, object] | None = None
    ) -> None:
        self.kind = kind
        self.read = read
        # What it holds in place of the original's attributes.
        self.held = {} if attributes is None else attributes
        # When traced code last asked for them. A loop that sets those of its items must be alone in that.
        self.last_look = 0

    @property
    def attributes(self) -> dict[str, object]:
        self.last_look = next(CLOCK)
        return self.held

    # If its class derives from int, float or complex: the number that it is. `language` attaches this.
    number: Any
    # If its class has `__array__`: what that gives. `library` attaches this.
    array: Any

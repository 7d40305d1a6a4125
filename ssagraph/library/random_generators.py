"""Random generators at run time. NumPy's own generator runs on every call, in program order."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand
from ssagraph.ops.call_objects import CALL_OBJECTS, add_call_object
from ssagraph.trace.objects.standins import Instance

# The stand-in of a generator, or the one behind a module's functions.
RandomSource: TypeAlias = "Instance | np.random.RandomState"


def global_generator() -> np.random.RandomState:
    """The one behind the functions of `np.random`, which is imported only now."""
    return np.random.mtrand._rand


class Made(Instance):
    """A generator that the function makes. Its place among the call's objects is known only at run time."""

    def __init__(self, kind: type, place: Operand) -> None:
        self.kind, self.place, self.held = kind, place, {}

    @property
    def read(self) -> int:  # type: ignore[override]
        raise CompileError(
            "a random generator that is made inside a compiled function can only be drawn from",
            "Make it outside, and pass it in.",
        )


def place_of(generator: RandomSource) -> Operand:
    """Where a generator is among the call's objects; None for the global one."""
    if isinstance(generator, Instance):
        return generator.place if isinstance(generator, Made) else generator.read
    if generator is not global_generator():
        raise CompileError("this random generator is not supported", "Pass it in as an argument.")
    return None


def draw(place: int | None, method: str, /, *args: object, **kwargs: object) -> object:
    return getattr(global_generator() if place is None else CALL_OBJECTS.get()[place], method)(
        *args, **kwargs
    )


def make(maker: Callable[..., object], source: int | None, seed: object) -> int:
    """Add a generator to the call's objects: one built on the object at `source`, or else seeded."""
    return add_call_object(maker(seed if source is None else CALL_OBJECTS.get()[source]))

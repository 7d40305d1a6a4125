"""Makers: each builds, from the outputs of one call, an object that the caller gets."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ssagraph.ir import Operand
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.flow.serials import UNKNOWN
from ssagraph.trace.objects.storage import blank, store
from ssagraph.trace.values.parts import rebuild


@dataclass
class Run:
    """One call: what the guards read, the program's inputs among that, and its outputs."""

    reads: list[object]
    inputs: list[Operand]
    outputs: list[Operand]
    # For a call with Tensors: a new cell with these strides that holds the output at a position.
    output_cell: Callable[[int, layout.Strides], Cell] | None = None
    # What has been made already, so that what was one object in the trace is one object here.
    made: dict[Hashable, object] = field(default_factory=dict)

    def first_with(self, serial: int, thing: object) -> object:
        """The one object that stands for all those with a serial."""
        return thing if serial == UNKNOWN else self.made.setdefault((Run, serial), thing)


Maker: TypeAlias = Callable[[Run], Any]


@dataclass
class Picked:
    """Makes an item of the run's "reads", "inputs" or "outputs"."""

    source: str
    position: int

    def __call__(self, run: Run) -> object:
        return getattr(run, self.source)[self.position]


@dataclass
class Fixed:
    thing: object

    def __call__(self, run: Run) -> object:
        return self.thing


@dataclass
class Container:
    kind: type
    makers: dict[Hashable, Maker]

    def __call__(self, run: Run) -> object:
        return rebuild(self.kind, {key: make(run) for key, make in self.makers.items()})


@dataclass(eq=False)
class Once:
    """Gives the same object however often one run asks."""

    make: Maker

    def __call__(self, run: Run) -> object:
        if self not in run.made:
            # A tuple in a cycle is made again meanwhile, from inside.
            run.made.setdefault(self, self.make(run))
        return run.made[self]


@dataclass(eq=False)
class InCycle:
    """Makes a list, a dict or an object before its parts, since they lead back to it."""

    kind: type
    makers: dict[Any, Maker]

    def __call__(self, run: Run) -> object:
        if self not in run.made:
            made: Any = self.kind() if self.kind in (list, dict) else blank(self.kind)
            run.made[self] = made
            for key, make in self.makers.items():
                if self.kind is list:
                    made.append(make(run))
                else:
                    (dict.__setitem__ if self.kind is dict else store)(made, key, make(run))
        return run.made[self]

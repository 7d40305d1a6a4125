"""What the two back ends have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

from ssagraph.ir import Program
from ssagraph.memory.buffers import Plan

# A function of the inputs, which must be of exactly their types. If it gives None, it has done nothing.
Direct: TypeAlias = Callable[..., list[Any] | None]


class Executable:
    """A planned program that can be called."""

    plan: Plan
    # If there is one, a quicker way in.
    direct: Direct | None = None

    def __init__(self, program: Program) -> None:
        params = program.body.params
        # Gives the context for any compiling that is left to a call.
        self.compiling: Callable[[], AbstractContextManager[None]] = nullcontext
        self._scalars = [(position, p.type) for position, p in enumerate(params) if not p.type.shape]

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        """The results. An array among them is new, or is the donated input that it was to replace."""
        inputs = list(inputs)
        for position, type_ in self._scalars:
            inputs[position] = type_.scalar(inputs[position])
        return self._run(inputs)

    def prepare(self, inputs: Sequence[Any]) -> None:
        """Compile what a call with these inputs would run first, and make `plan` describe that."""

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        raise NotImplementedError


class Wrapper(Executable):
    """Runs by way of others. What shows how it was compiled is that of one of those."""

    def __getattr__(self, name: str) -> Any:
        if name not in ("plan", "loops", "stages", "code"):
            raise AttributeError(name)
        return getattr(self._shown(), name)

    def _shown(self) -> Executable:
        raise NotImplementedError

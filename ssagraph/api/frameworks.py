"""What compiled functions need from a framework, such as Paddle, whose tensors record their own gradients.

A framework adds itself to `FRAMEWORKS` when it is imported, and so before any of its tensors exists.
In a trace, its tensor is a `Boxed` array.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, TypeAlias, TypeGuard

from ssagraph.ir import Program
from ssagraph.ops.unwinding import Reported
from ssagraph.runtime.executable import Executable
from ssagraph.trace.arrays.handles import Boxed
from ssagraph.trace.boundary.makers import Run
from ssagraph.trace.tracer import Traced

# Runs a program on these inputs, and fills in the outputs of the `Run`.
Runner: TypeAlias = Callable[[Run, list[object]], None]


class Layer(Protocol):
    """An object that holds parameters, and computes in `forward`."""

    @property
    def forward(self) -> Callable[..., object]: ...

    def named_parameters(self) -> Iterable[tuple[str, Boxed]]: ...


class Framework(Protocol):
    @property
    def layer(self) -> type[Layer]:
        """The base class of its layers."""

    def runner(
        self, traced: Traced, inputs: Sequence[object], compile_: Callable[[Program], Executable]
    ) -> Runner | None:
        """How to run a program that takes or gives its tensors, and record the call. None for any other."""

    def recovery(self, traced: Traced, run: Run) -> Callable[[Reported], None]:
        """For a run that raised: a function that gives its tensors the values that a cleanup reported."""

    def detached_copy(self, tensor: Boxed) -> Boxed | None:
        """A copy that passes no gradient, or None if the tensor is not its own."""

    def own_grad(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Callable[..., object] | None:
        """Its own `grad`, if these arguments of `ssagraph.grad` are meant for that."""


FRAMEWORKS: list[Framework] = []


def is_layer(thing: object) -> TypeGuard[Layer]:
    return any(isinstance(thing, framework.layer) for framework in FRAMEWORKS)

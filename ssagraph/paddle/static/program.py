"""`Program`, the default programs, and the switch between dynamic and static mode."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ssagraph import ir
from ssagraph.ir.colours import for_notebook
from ssagraph.trace.objects.typing import NDArray
from ssagraph.transforms.lowering import lower

from ..tensor.core import Tensor
from ..tensor.modes import MODE
from .graph import Graph
from .variable import Variable


class Program:
    """A computation that static mode builds and an `Executor` runs. Its `str()` is the IR text."""

    def __init__(self) -> None:
        self._graph = Graph()
        # After each run: the new values of parameters and of optimizers' state.
        self._updates: dict[Tensor, Variable] = {}
        # For a startup program: what running it sets each of those to.
        self._initial: dict[Tensor, NDArray] = {}

    def all_parameters(self) -> list[Tensor]:
        """The parameters that it uses."""
        return list(self._graph.parameters)

    def list_vars(self) -> list[Variable]:
        """Its Variables."""
        return list(dict.fromkeys(self._graph.variables.values()))

    def __contains__(self, variable: Variable) -> bool:
        return variable in self._graph

    def add_updates(self, updates: Mapping[Tensor, Variable]) -> None:
        """Have each run end by giving these dynamic-mode tensors the values of these variables."""
        if twice := [str(tensor.name) for tensor in updates if tensor in self._updates]:
            raise RuntimeError(
                f"this program updates {', '.join(twice)} already. Add the losses up and call minimize once, "
                "give each optimizer its own parameters, or use a clone of the program for each loss."
            )
        self._updates.update(updates)

    def clone(self, for_test: bool = False) -> Program:
        """A program with the variables that this one has now. One `for_test` leaves the parameters alone."""
        twin = copy.copy(self)
        twin._graph = self._graph.fork()
        twin._updates, twin._initial = {} if for_test else dict(self._updates), dict(self._initial)
        return twin

    def __str__(self) -> str:
        region = self._graph.region
        updates = [variable.value for variable in self._updates.values()]
        return str(ir.Program("main", lower(ir.Region(region.params, region.operations, updates))))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return for_notebook(str(self))


class _Defaults:
    """The programs that operations go to. This is what the functions on tensors see of static mode."""

    def __init__(self) -> None:
        self.main, self.startup = Program(), Program()

    def emit(
        self, rule: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object:
        return self.main._graph.emit(rule, args, kwargs)

    def draw(self, sample: Callable[[], NDArray], type_: ir.Type) -> Variable:
        return self.main._graph.draw(sample, type_)

    def overwrite(self, variable: Tensor, successor: Variable) -> None:
        self.main._graph.overwrite(variable, successor)

    def adopt(self, tensor: Tensor, startup: Program | None = None) -> None:
        self.main._graph.variable_of(tensor)
        (startup or self.startup)._initial[tensor] = tensor.numpy()

    def parameter_named(self, name: str) -> Tensor | None:
        known = (*self.main.all_parameters(), *self.startup._initial)
        return next((tensor for tensor in known if tensor.name == name), None)


_DEFAULTS = _Defaults()


def enable_static() -> None:
    """From now on, operations on tensors add to the default main program instead of running."""
    MODE.graph = _DEFAULTS


def disable_static(place: object = None) -> None:
    """Go back to dynamic mode."""
    MODE.graph = None


def default_main_program() -> Program:
    """The Program that operations are added to."""
    return _DEFAULTS.main


def default_startup_program() -> Program:
    """The Program that, when it is run, resets parameters and optimizers."""
    return _DEFAULTS.startup


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make these the default programs for a while."""
    for program in (main_program, startup_program or _DEFAULTS.startup):
        if not isinstance(program, Program):
            raise TypeError(f"program_guard takes Programs, not a {type(program).__name__}")
    before = _DEFAULTS.main, _DEFAULTS.startup
    _DEFAULTS.main, _DEFAULTS.startup = main_program, startup_program or _DEFAULTS.startup
    try:
        yield
    finally:
        _DEFAULTS.main, _DEFAULTS.startup = before


def require_static(use: str) -> None:
    if MODE.graph is None:
        raise RuntimeError(f"{use} belongs to static mode. Call ssagraph.enable_static() first.")

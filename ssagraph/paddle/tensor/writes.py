"""Writes to tensors. One that only sets a parameter is no part of any loss."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from weakref import WeakValueDictionary

from ssagraph.errors import CompileError
from ssagraph.ir import Value, Variable
from ssagraph.ops.markers import reset
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, TracedSequence
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.state.context import current_trace

from ..dynamic.cells import EagerCell
from .base import ask_input
from .core import Tensor, run
from .modes import no_grad

# By the input that a parameter is in a trace: 1 once a tensor has been written to it, and else 0. For a
# derivative, that number depends on all those tensors.
_written: WeakValueDictionary[Value, Variable] = WeakValueDictionary()


def run_write(target: Tensor, rule: Callable[..., object], /, *args: object, **kwargs: object) -> None:
    """`run`, for a rule that writes `target`."""
    target.require_writable()
    cell, operands = target.handle.cell, [*args, *kwargs.values()]
    if isinstance(cell, EagerCell):
        is_set = cell.is_leaf_parameter and all(x.stop_gradient for x in _others(operands, target))
        with no_grad() if is_set else nullcontext():
            run(rule, *args, **kwargs)
    elif ask_input(cell, "is_leaf_parameter"):
        sources = [x.handle for x in _others(operands, target)]
        _write_parameter(cell, sources, lambda: run(rule, *args, **kwargs))
    elif any(ask_input(other, "is_leaf_parameter") for other in cell.links):
        raise CompileError(
            "this write may or may not reach a parameter", "Write to the parameter by its own name."
        )
    else:
        run(rule, *args, **kwargs)


def _write_parameter(cell: Cell, sources: list[Array], write: Callable[[], object]) -> None:
    """Which sources need a gradient is not known until one is taken, so a marker leaves that open."""
    old, values = cell.read(), [x.read() for x in sources if x.type.dtype.kind in "fc"]
    write()
    if (new := cell.read()) is old:
        return
    param, home = CURRENT_OUTSIDE.get().params[cell], current_trace().open[0].scope
    written = _written[param] = _written.get(param) or Variable(0.0, home=home)
    # Once a gradient has been written to it, it is no leaf, and all later writes count.
    if values:
        written.set(reset(1.0, (1.0, 1.0, written.get(), *values)))
    cell.restate(reset(new, (new, old, written.get())))


def _others(x: object, target: Tensor) -> Iterator[Tensor]:
    if isinstance(x, (list, tuple)):
        for item in x:
            yield from _others(item, target)
    elif isinstance(x, TracedSequence) and x.box:
        yield Tensor.box(x.with_boxes_open().as_array())
    elif isinstance(x, Tensor) and x is not target:
        yield x

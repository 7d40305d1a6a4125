"""Branches and loops as functions. They serve all three modes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ssagraph.trace.flow.branches import choose
from ssagraph.trace.language.calls import call, call_rewritten
from ssagraph.trace.rules import implements, step

from ..tensor.modes import is_building_program
from .control import add_branch, add_loop
from .program import default_main_program

__all__ = ["cond", "while_loop"]


def cond(
    pred: object,
    true_fn: Callable[[], object] | None = None,
    false_fn: Callable[[], object] | None = None,
    name: str | None = None,
    return_names: object = None,
) -> Any:
    """`true_fn()` if the one element of `pred` is true, and otherwise `false_fn()`. Only that one runs."""
    if is_building_program():
        return add_branch(default_main_program()._graph, pred, [true_fn, false_fn])
    function = true_fn if pred else false_fn
    return None if function is None else function()


def while_loop(
    cond: Callable[..., object],
    body: Callable[..., object],
    loop_vars: Sequence[object],
    is_test: bool = False,
    name: str | None = None,
) -> Any:
    """Replace `loop_vars` by `body(*loop_vars)` while `cond(*loop_vars)` holds, and return them."""
    _require_variables(loop_vars)
    if is_building_program():
        graph = default_main_program()._graph
        return add_loop(graph, cond, lambda *given: _like(loop_vars, body(*given)), loop_vars)
    return _repeat(cond, body, loop_vars)


def _require_variables(loop_vars: object) -> None:
    if not isinstance(loop_vars, (list, tuple)):
        raise TypeError("loop_vars must be a list or a tuple")
    if not loop_vars:
        raise ValueError("loop_vars must not be empty")


@step
def _like(loop_vars: Sequence[object], returned: object) -> Sequence[object]:
    """What the body of a loop returned, as its next variables."""
    following = returned if isinstance(returned, (list, tuple)) else [returned]
    if len(following) != len(loop_vars):
        raise ValueError(f"body must return {len(loop_vars)} values, like loop_vars, not {len(following)}")
    return list(following) if isinstance(loop_vars, list) else tuple(following)


def _repeat(
    cond: Callable[..., object], body: Callable[..., object], loop_vars: Sequence[object]
) -> Sequence[object]:
    while cond(*loop_vars):
        loop_vars = _like(loop_vars, body(*loop_vars))
    return loop_vars


@implements(cond, takes_mixed=True)
def _traced_cond(
    pred: object,
    true_fn: Callable[[], object] | None = None,
    false_fn: Callable[[], object] | None = None,
    name: str | None = None,
    return_names: object = None,
) -> object:
    def arm(function: Callable[[], object] | None) -> Callable[[], object]:
        return lambda: None if function is None else call(function)

    return choose(pred, arm(true_fn), arm(false_fn))


@implements(while_loop, takes_mixed=True)
def _traced_while_loop(
    cond: Callable[..., object],
    body: Callable[..., object],
    loop_vars: Sequence[object],
    is_test: bool = False,
    name: str | None = None,
) -> object:
    _require_variables(loop_vars)
    return call_rewritten(_repeat, cond, body, loop_vars)

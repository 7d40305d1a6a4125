"""The rewrites before a derivative. Most keep it right where the chain rule multiplies zero by infinity."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ssagraph.analysis.calls import positions_in, reaches
from ssagraph.analysis.dataflow import dependents
from ssagraph.ir import Builder, Function, Operation, Region, Value, building, once_per_function, values_in
from ssagraph.ops.calls import calls_in, redirect
from ssagraph.ops.control import LoopOperation

from ..carried_ints import resolve_carried_ints
from ..inlining import inline_calls
from ..outlining import build_body
from ..rewrite import Rewriter
from .activity import smooth_dependencies
from .kinks import with_kinks_inlined, with_smooth_squares
from .pinning import leading_values, with_pinned_products
from .probes import with_probes
from .scratch import with_private_scratch


class _Purpose(NamedTuple):
    is_nested: bool
    has_tangents: bool


def prepare(region: Region, *, is_nested: bool = False, may_go_forward: bool = False) -> Region:
    """`region`, ready for a derivative by its parameters. It computes the same values.

    With `is_nested`, another derivative will be taken of that one.
    """
    return _prepare(region, (), _Purpose(is_nested, is_nested or may_go_forward))


def _prepare(region: Region, leading_results: Sequence[int], purpose: _Purpose) -> Region:
    """The results at `leading_results` are those that the caller may take a root of."""
    if has_calls := any(calls_in(region)):
        # The caller could not tell whether the tapes of an open loop fit in memory.
        region = inline_calls(region, lambda operation: reaches(operation, _is_open_loop))
        region = with_kinks_inlined(region, is_nested=purpose.is_nested)
    # Neither an int that follows from a counter, nor an array that each iteration makes anew, needs a tape.
    region = with_private_scratch(resolve_carried_ints(region))
    ends = values_in([region.results[k] for k in leading_results])
    leading = leading_values(region, ends, has_tangents=purpose.has_tangents)
    if has_calls:
        varying = dependents(region.params, smooth_dependencies(region))
        for operation in calls_in(region):
            if operands := positions_in(varying, operation.args):
                results = positions_in(leading, operation.results)
                redirect(operation, _prepared(operation.callee, operands, results, purpose))
    region = with_pinned_products(region, leading)
    return with_probes(with_smooth_squares(region, is_nested=purpose.is_nested))


@once_per_function
def _prepared(
    function: Function, varying: tuple[int, ...], leading_results: tuple[int, ...], purpose: _Purpose
) -> Function:
    body = function.body
    region = Region([body.params[k] for k in varying], body.operations, body.results)
    with building(Builder()):
        prepared = _prepare(region, leading_results, purpose)

    def emit(fresh: dict[Value, Value]) -> list[Value]:
        renamed = {new: fresh[old] for new, old in zip(prepared.params, region.params, strict=True)}
        return Rewriter(fresh | renamed).inline(prepared)

    return function if prepared is region else Function(function.name, build_body(body.params, emit))


def _is_open_loop(operation: Operation) -> bool:
    """Whether it is a loop whose trip count, or the size of whose values, only a run knows."""
    if not isinstance(operation, LoopOperation):
        return False
    values = (x for home in operation.body.tree() for x in home.defined())
    return isinstance(operation.count, Value) or not all(x.type.is_static for x in values)

"""Python values for traced ones, where Python insists: an axis, a list index, a dict key."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Operation, Value, building, current_builder, map_values, values_in
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.pointwise import Pointwise, cast
from ssagraph.ops.sizes import Linear
from ssagraph.ops.warning import library_call, silenced
from ssagraph.trace.arrays.cells import Immediate
from ssagraph.trace.arrays.handles import (
    SCALAR_TYPES,
    Array,
    Boxed,
    Choice,
    Handle,
    Scalar,
    TracedSequence,
    unboxed,
)

from .context import current_trace
from .leniency import value_found
from .previews import is_plain

# Each value that does not step evenly is computed by itself.
_MOST_TABULATED = 10_000
# The operations that are folded for a condition, and the elements of each.
_MOST_FOLDED = 32


def known(x: Any, use: str, *, with_floats: bool = False) -> Any:
    """`x` with each handle in it replaced by its value, which `use` needs while compiling.

    The program then serves only for the present values of the integer inputs behind it, and `with_floats`,
    of those inputs that are floats.
    """
    if type(x) in (tuple, list):
        return type(x)(known(item, use) for item in x)
    if isinstance(x, TracedSequence):
        return known(list(x), use)  # type: ignore[call-overload]
    x = unboxed(x)
    if isinstance(x, Array):
        return np.array(_evaluate(x.read(), use))
    if isinstance(x, Scalar):
        return cast.run(
            _evaluate(x.read(), use, "biufc" if with_floats else "biu"),
            to=SCALAR_TYPES[_evaluate(x.tag, use)],
        )
    return x


def folded(value: Value) -> Operand:
    """`value` itself, unless a few operations on small constant arrays give it."""
    operations: set[Operation] = set()
    pending = [value]
    while pending:
        operation = pending.pop().operation
        if operation is None or len(operations) > _MOST_FOLDED or not _is_foldable(operation):
            return value
        if operation not in operations:
            operations.add(operation)
            pending += operation.operands
    try:
        return _compute(value, operations, {})
    except Exception:
        return value  # A check keeps a run from getting here.


def _is_foldable(operation: Operation) -> bool:
    shapes: list[Any] = [result.type.shape for result in operation.results]
    is_small = not values_in(shapes) and all(math.prod(shape) <= _MOST_FOLDED for shape in shapes)
    return is_small and is_plain(operation) and operation.kind.merges


def holds_handles(x: object) -> bool:
    items = x.values() if isinstance(x, dict) else x if isinstance(x, (tuple, list)) else ()
    return isinstance(x, (Handle, Boxed, TracedSequence, Choice)) or any(map(holds_handles, items))


def loops_behind(value: Value) -> list[Hashable]:
    """The loops that `value` varies with."""
    _, roots = _ancestry(value)
    return [loop.site for loop in current_trace().loops if not roots.isdisjoint(loop.scope.region.params)]


def depends_on_data(value: Value) -> bool:
    """Whether `value` would still be unknown with its loops unrolled and the integer inputs pinned."""
    _, roots = _ancestry(value)
    return not all(root.limit is not None or current_trace().guards.can_pin(root) for root in roots)


def reads_arrays(value: Value) -> bool:
    """Whether `value` comes from an array of floats that is an input, or the result of a loop or a call."""
    return any(root.type.shape and root.type.dtype.kind in "fc" for root in _ancestry(value)[1])


def varies_with(operand: Operand, counter: Value) -> bool:
    return isinstance(operand, Value) and counter in _ancestry(operand)[1]


def tabulated(operand: Operand, counter: Value, count: int) -> Sequence[Operand] | None:
    """Its value in each iteration of a loop, if only the counter and the integer inputs decide that."""
    if not isinstance(operand, Value):
        return [operand] * count
    if operand.type == INT and (line := Linear.of(operand)).atoms == [counter]:
        step = line.terms[counter,]
        return range(line.offset, line.offset + step * count, step)
    guards, (operations, roots) = current_trace().guards, _ancestry(operand)
    if count > _MOST_TABULATED or not all(map(guards.can_pin, roots - {counter})):
        return None
    pinned = {root: guards.pin(root) for root in roots - {counter}}
    try:
        return [_compute(operand, operations, {**pinned, counter: k}) for k in range(count)]
    except (ArithmeticError, IndexError):
        return None  # A check or a branch keeps those iterations from it.


def can_assume(condition: Value) -> bool:
    """Whether plain arithmetic on integer inputs decides it."""
    operations, roots = _ancestry(condition)
    is_arithmetic = all(isinstance(operation.kind, Pointwise) for operation in operations)
    return is_arithmetic and bool(roots) and all(map(current_trace().guards.can_pin, roots))


def assumed(condition: Value) -> bool:
    """Whether such a condition holds for this call. The program serves the calls that agree."""
    operations, roots = _ancestry(condition)
    params = list(roots)

    def holds(*numbers: int) -> bool:
        values = {param: param.type.scalar(number) for param, number in zip(params, numbers, strict=True)}
        return bool(_compute(condition, operations, values))

    return bool(current_trace().guards.assume(holds, params))


def _evaluate(operand: Operand, use: str, kinds: str = "biu") -> Operand:
    """Compute an operand now. If it varies with a loop, the trace starts again with that loop unrolled."""
    if not isinstance(operand, Value):
        return operand
    if isinstance(builder := current_builder(), Immediate):
        return builder.value_of(operand)
    trace = current_trace()
    operations, roots = _ancestry(operand)
    if not all(trace.guards.can_pin(root, kinds) for root in roots):
        reason = CompileError(
            f"{use} needs a value that is known only at run time",
            "Use NumPy operations on the value, or compute it outside the compiled function.",
        )
        is_integer = not operand.type.shape and np.can_cast(operand.type.dtype, np.int64)
        if (loops := loops_behind(operand)) or not is_integer:
            trace.unroll(loops, reason)
        reason.location = trace.builder.location
        return operand.type.scalar(value_found(operand, reason))
    return _compute(operand, operations, {root: trace.guards.pin(root) for root in roots})


def _compute(value: Value, operations: set[Operation], values: dict[Value, Operand]) -> Operand:
    with building(None), np.errstate(all="ignore"):
        for operation in sorted(operations, key=lambda operation: operation.results[0].serial):
            attrs = silenced(operation.attrs) if operation.kind is library_call else operation.attrs
            results = operation.kind.run(*map_values(values.__getitem__, operation.args), **attrs)
            values.update(
                zip(operation.results, results if isinstance(results, list) else [results], strict=True)
            )
    return values[value]


def _ancestry(value: Value) -> tuple[set[Operation], set[Value]]:
    """The backward slice of `value`: the pure operations that it depends on, and their inputs."""
    operations, roots = set(), set()
    seen, pending = {value}, [value]
    while pending:
        value = pending.pop()
        operation = value.operation
        if operation is None:
            roots.add(value)
            continue
        if isinstance(operation, CallOperation) or (
            operation.kind.has_effect and not operation.kind.only_warns
        ):
            roots.add(value)
        elif operation.regions:
            # A loop is known by its counter. What decides a branch may turn constant once a loop is unrolled.
            roots.update([value, *operation.regions[0].params[:1]])
        else:
            operations.add(operation)
        sources = operation.operands if not operation.regions or not operation.regions[0].params else []
        pending += [source for source in sources if source not in seen]
        seen.update(sources)
    return operations, roots

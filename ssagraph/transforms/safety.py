"""Makes a program from a file safe to run.

    y = slice(x, [i])      ->    check(0 <= i and i < len(x))
                                 y = slice(x, [i])

Ops rely on the checks before them, and the verifier cannot tell whether those are still there. So each
premise of each op is proved here, or else checked at run time. By induction every array then has sizes that
`limits` allows, and no sum or product of ints wraps, which is what proofs about sizes take for granted.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from ssagraph.analysis.calls import is_plain
from ssagraph.ir import (
    INT,
    Function,
    Operand,
    Operation,
    Scope,
    Shape,
    Size,
    Span,
    Value,
    current_builder,
    once_per_function,
    type_of,
    values_in,
)
from ssagraph.ops import elementwise as ew
from ssagraph.ops import factorisations, fourier, least_squares, sizes, slicing, solvers, spectra
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.checks import check, ensure, fits, raise_
from ssagraph.ops.definition import Op, applies
from ssagraph.ops.foreign import Foreign
from ssagraph.ops.gathering import POSITION, index_combine, index_get, index_put, index_put_grad, nonzero
from ssagraph.ops.limits import require_size
from ssagraph.ops.markers import custom_vjp
from ssagraph.ops.matrix_functions import Gradient
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.reductions import all_axes, max_, min_, sum_
from ssagraph.ops.routines import Routine
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.ops.tapes import tape

from .outlining import emit_call
from .rewrite import Rewriter


class Checked(Rewriter):
    """Emits a verified region again, each op behind its premises. Its parameters may be given any sizes."""

    def __init__(self) -> None:
        super().__init__()
        self._failed: set[Scope] = set()

    @property
    def has_failed(self) -> bool:
        """Whether every run that gets to the present place has raised."""
        return current_builder().scope in self._failed

    def emit(self, operation: Operation) -> list[Operand]:
        if not self.has_failed:
            try:
                return super().emit(operation)
            except (ValueError, ArithmeticError) as error:
                self._fail(raise_, error=error.with_traceback(None))
        # Past a failure the sizes need not make sense, so only the types are kept.
        for result in operation.results:
            self.define(result, zeros(self.retyped(result.type)))
        return list(self.get(operation.results))

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        kind = operation.kind
        if kind is raise_ or (applies(operation, check) and self.get(operation.condition) is False):
            return self._fail(kind, *args, **operation.attrs)
        if applies(operation, tape):
            return self.get(operation.x)  # Unmarked, it is filled, since nothing proves that it is written.
        if applies(operation, custom_vjp) and operation.rule is not None:
            return kind(*args, rule=_checked(operation.rule))
        if isinstance(operation, CallOperation):
            # A literal int may make a check fail for certain, after which the sizes need not make sense.
            has_literal = any(type_of(x).dtype.kind in "iub" and not isinstance(x, Value) for x in args)
            if has_literal or not is_plain(checked := _checked(operation.callee)):
                return self.inline_call(operation)
            return emit_call(checked, args)
        if kind is not slicing.slice_ and not isinstance(kind, Foreign):
            for result in operation.results:
                require_shape(self.get(result.type.shape), [type_of(x).shape for x in values_in(args)])
        if kind in _INT_ARITHMETIC and operation.result.type == INT:
            _require_no_wrap(_INT_ARITHMETIC[kind], *args)
        elif isinstance(kind, Routine):
            _require_routine(kind, *args, **operation.attrs)
        elif isinstance(kind, fourier.Transform):
            _require_transform(kind, *args)
        elif kind in _PREMISES:
            _PREMISES[kind](*args)
        return super().apply(operation, args)

    def _fail(self, kind: Op, *args: object, **attrs: object) -> Any:
        self._failed.add(current_builder().scope)
        return kind(*args, **attrs)


@once_per_function
def _checked(function: Function) -> Function:
    """It is safe for any operands of its parameters' types."""
    return Function(function.name, Checked().rebuild(function.body))


def require_shape(shape: Shape, existing: Sequence[Shape] = ()) -> None:
    """That an array can have this shape. One whose sizes are among those of an `existing` array can."""
    needed = Counter(size for size in shape if size != 1)
    if needed and not any(needed <= Counter(other) for other in existing):
        _need(_all(*[sizes.is_at_most(0, size) for size in shape]), "a size is negative")
        require_size(shape)


def require_same_count(old: Shape, new: Shape) -> None:
    _need(sizes.is_equal(sizes.product(old), sizes.product(new)), "a reshape changes the number of elements")


def require_inside(shape: Shape, index: slicing.Index) -> None:
    """That a basic or an advanced index selects only what an array of this shape has."""
    spans = [entry for entry in index if isinstance(entry, Span)]
    positions = [entry for entry in index if not isinstance(entry, Span)]
    window = (*max((type_of(x).shape for x in positions), key=len, default=()), *(s.size for s in spans))
    _need(_all(*[sizes.is_at_most(0, span.size) for span in spans]), "a size is negative")
    is_empty = _any(*[sizes.is_at_most(size, 0) for size in window])
    for entry, size in zip(index, shape, strict=True):
        holds = _span_fits(entry, size) if isinstance(entry, Span) else _any(is_empty, _within(entry, size))
        _need(holds, "an index is out of bounds")
    if any(isinstance(span.step, Value) or span.step == 0 for span in spans):
        require_shape(window, [shape])


def _span_fits(span: Span, length: Size) -> Operand:
    start, size, step = span
    if step == 1:
        # The second test cannot wrap where the first holds.
        holds = _all(sizes.is_at_most(0, start), sizes.is_at_most(size, sizes.minus(length, start)))
    else:
        steps = sizes.minus(size, 1)
        distance = sizes.times(steps, step)
        holds = _all(
            _within(start, length),
            fits(steps, step, of="mul"),
            sizes.is_at_most(sizes.times(start, -1), distance),
            sizes.is_at_most(distance, sizes.minus(sizes.minus(length, 1), start)),
        )
    return _any(holds, sizes.is_at_most(size, 0))


def _within(positions: Operand, length: Size) -> Operand:
    lowest, highest = (
        cast(extreme(positions, axes=all_axes(positions)), to=INT) if type_of(positions) != INT else positions
        for extreme in (min_, max_)
    )
    return _all(sizes.is_at_most(0, lowest), sizes.is_at_most(highest, sizes.minus(length, 1)))


def _require_index(x: Operand, index: slicing.Index, *_: object) -> None:
    require_inside(type_of(x).shape, index)


def _require_gather(x: Operand, index: slicing.Index, *_: object) -> None:
    steps = [ew.not_equal(entry.step, 0) for entry in index if isinstance(entry, Span)]
    _need(_all(*steps), "a span beside an array of positions has no step")
    require_inside(type_of(x).shape, index)


def _require_append(x: Operand, value: Operand, size: Size) -> None:
    total = sizes.plus(type_of(x).shape[0], sizes.product(type_of(value).shape))
    _need(sizes.is_equal(size, total), "append gives the wrong size")


def _require_truncate(x: Operand, size: Size) -> None:
    _need(sizes.is_at_most(size, type_of(x).shape[0]), "truncate makes a vector longer")


def _require_count(mask: Operand, count: Size) -> None:
    found = cast(sum_(astype(mask, POSITION), axes=(0,)), to=INT)
    _need(sizes.is_equal(count, found), "nonzero is given the wrong count")


def _require_no_wrap(arithmetic: str | None, *operands: Operand) -> None:
    holds = all(isinstance(x, Value) or -sizes.INT_MAX - 1 <= x <= sizes.INT_MAX for x in operands)
    if holds and arithmetic:
        holds = fits(*[cast(x, to=INT) for x in (0, *operands)[-2:]], of=arithmetic)
    ensure(holds, OverflowError, "a Python int does not fit in 64 bits")


def _require_routine(
    kind: Routine, operands: Sequence[Operand], shapes: Sequence[Shape], length: Size, **attrs: object
) -> None:
    a, *others = (type_of(x).shape for x in operands)
    is_banded = isinstance(kind, solvers.SolveBanded)
    if not (is_banded or kind in _ANY_MATRIX):
        _require_equal(a[-1:], a[-2:-1], f"{kind.name} needs a square matrix")
    if isinstance(kind, solvers.Solver) or kind is least_squares.lstsq:
        rows = a[-1:] if is_banded else a[:-1]
        _require_equal(others[0][:-1], rows, f"the operands of {kind.name} do not match")
    for direction in others if isinstance(kind, Gradient) else ():
        _require_equal(direction, a, f"the operands of {kind.name} do not match")
    cause = f"{kind.name} is given the wrong shapes for its results"
    expected, total = kind.shapes(*operands, **attrs), 1
    _need(len(expected) == len(shapes), cause)
    for shape, wanted in zip(shapes, expected, strict=True):
        require_shape(wanted, [a, *others])
        _require_equal(shape, wanted, cause)
        total = sizes.plus(total, sizes.product(wanted))
    _need(sizes.is_equal(length, total), cause)


def _require_transform(kind: fourier.Transform, x: Operand, n: Size, size: Size) -> None:
    expected = ew.add(ew.floor_divide(n, 2), 1) if kind is fourier.rfft else n
    _need(sizes.is_equal(size, expected), f"{kind.name} is given the wrong size for its result")


def _require_equal(shape: Shape, wanted: Shape, cause: str) -> None:
    _need(len(shape) == len(wanted) and _all(*map(sizes.is_equal, shape, wanted)), cause)


def _need(condition: Operand, cause: str) -> None:
    ensure(condition, ValueError, f"the program is damaged: {cause}")


def _all(*conditions: Operand) -> Operand:
    return reduce(ew.logical_and, conditions, True)


def _any(*conditions: Operand) -> Operand:
    return reduce(ew.logical_or, conditions, False)


# The ops that `sizes.Linear` sees through, each with the arithmetic by which it may wrap.
_INT_ARITHMETIC = {
    **{ew.add: "add", ew.subtract: "sub", ew.negative: "sub", ew.multiply: "mul"},
    **dict.fromkeys((ew.maximum, ew.minimum, ew.remainder)),
}
_PREMISES: dict[Op, Callable[..., None]] = {
    **dict.fromkeys((slicing.slice_, slicing.set_slice, slicing.add_slice), _require_index),
    **dict.fromkeys((index_get, index_put, index_combine, index_put_grad), _require_gather),
    reshape: lambda x, shape: require_same_count(type_of(x).shape, shape),
    slicing.append: _require_append,
    slicing.truncate: _require_truncate,
    nonzero: _require_count,
}
_ANY_MATRIX = (factorisations.qr, spectra.svd, least_squares.pinv, least_squares.lstsq)

"""The builtins that make and consume iterables, and `itertools`."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import reductions, sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.markers import straight_through
from ssagraph.ops.pointwise import conformed
from ssagraph.trace.arrays.handles import Array, Scalar, TracedSequence, wrap
from ssagraph.trace.flow import iteration
from ssagraph.trace.flow.branches import choose, logical_and, logical_not, logical_or, truth
from ssagraph.trace.flow.iteration import Guarded, Once, Range, can_push, indexed, is_indexed, items
from ssagraph.trace.items.sequences import listed
from ssagraph.trace.language.calls import call, python_type
from ssagraph.trace.language.comprehensions import Reducible, fold
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.objects.typing import IntLike, Numeric, RealLike
from ssagraph.trace.rules import implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.values.forms import Absent
from ssagraph.trace.values.operands import condition, integer, is_integer, operand
from ssagraph.trace.values.python_scalars import checked

from ..traced_numpy import xp
from .cursors import Cursor
from .ordering import compare
from .serial_numbers import SerialNumbers
from .stepping import ENDLESS, by_position, can_step, or_by_position

_NO_DEFAULT: object = object()
# The state of a fold that starts from its first item: whether there has been one, and the total.
_NOTHING_YET = (False, Absent.UNSET)

implements(range, takes_mixed=True)(iteration.range_)
implements(zip)(lambda *iterables, strict=False: listed(iteration.zip_, *iterables, strict=strict))
implements(reversed)(lambda sequence: listed(iteration.reversed_, sequence))


def _traced(function: Callable[..., object] | None) -> Any:
    return None if function is None else functools.partial(call, function)


@implements(enumerate, takes_mixed=True)
def enumerate_(iterable: Iterable[object], start: IntLike = 0) -> object:
    if not can_push(iterable) or current_trace().site() in current_trace().hints.unrolled:
        return listed(iteration.enumerate_, iterable, start=start)
    site, first = current_trace().site(), wrap(integer(start))

    def pull() -> Iterator[object]:
        current_trace().unroll(
            [site], CompileError("this use of enumerate is not supported", "Count by hand.")
        )
        yield

    def push(emit: Callable[[object], object]) -> None:
        def step(state: tuple[object, Numeric], item: object) -> tuple[object, Numeric]:
            return emit((state[1], item)), state[1] + 1

        fold(step, iterable, (False, first), until=operator.itemgetter(0))

    numbered = Guarded(pull())
    numbered.kind, numbered.push = enumerate, push
    return numbered


@implements(iter)
def iter_(iterable: Iterable[object], /) -> object:
    if isinstance(iterable, TracedSequence) and isinstance(iterable.length, Value):
        rows = indexed(iterable)
        return Once(type(iter(())), rows.length, rows.item, rows.now)
    if stepped := by_position(type(iter(())), iterable):
        return stepped
    if isinstance(iterable, Array) and Cursor.suits(iterable):
        return Cursor(iterable)
    return iterable if isinstance(iterable, Once) else fresh(iter(iterable))


@implements(map)
def map_(function: Callable[..., object], /, *iterables: Iterable[object]) -> object:
    if not iterables or not all(map(is_indexed, iterables)):
        return Guarded.over(functools.partial(map, _traced(function)), *iterables)
    rows = indexed(iteration.zip_(*iterables))
    return Once(map, rows.length, lambda position: call(function, *rows.item(position)))


@implements(next, takes_mixed=True)
def next_(iterator: Iterator[object] | Reducible, default: object = _NO_DEFAULT, /) -> object:
    if isinstance(iterator, SerialNumbers):
        return iterator.advance()
    if isinstance(iterator, Reducible):
        first = fold(lambda _, x: (True, x), iterator, _NOTHING_YET, until=operator.itemgetter(0))
        return _found(first, default, StopIteration, "")
    if isinstance(iterator, Once) and can_step(iterator):
        exists, position = iterator.step()
        first = choose(wrap(exists), lambda: (True, iterator.item(position)), lambda: _NOTHING_YET)
        return _found(first, default, StopIteration, "")
    with or_by_position(iterator):
        if not isinstance(iterator, (Guarded, Once)):
            current_trace().allow_change(iterator, "an iterator")
        return next(iterator) if default is _NO_DEFAULT else next(iterator, default)


@implements(sum, takes_mixed=True)
def sum_(iterable: Iterable[object], /, start: object = 0) -> object:
    return fold(operator.add, iterable, start)


@implements(math.prod, takes_mixed=True)
def prod(iterable: Iterable[object], /, *, start: object = 1) -> object:
    result = fold(operator.mul, iterable, start)
    if not isinstance(result, Scalar) or (factors := _factors(iterable, start, result)) is None:
        return result
    # The value is that of the steps taken, but the partial products of a derivative must not overflow.
    value, whole = operand(result), reductions.prod(operand(factors), axes=(0,))
    return wrap(straight_through(value, conformed(whole, type_of(value))))


def _factors(iterable: Any, start: object, result: Scalar) -> Numeric | None:
    """The floats of a product of more than two scalars as a vector, if they can be gone through again."""
    is_listed = type(iterable) in (list, tuple) and len(iterable) > 2
    numbers = [start, *iterable] if is_listed else [start]
    if not (is_listed or isinstance(iterable, Array)) or not all(map(_is_number, [result, *numbers])):
        return None
    if (dtype := type_of(operand(result)).dtype).kind not in "fc":
        return None
    return (
        xp.array(numbers, dtype)
        if is_listed
        else xp.append(xp.array(start, dtype), xp.array(iterable, dtype))
    )


def _is_number(x: object) -> bool:
    return isinstance(x, (int, float, complex, np.number)) or (isinstance(x, Scalar) and not x.is_mixed)


@implements(all)
def all_(iterable: Iterable[object], /) -> object:
    return fold(lambda so_far, x: logical_and(so_far, lambda: truth(x)), iterable, True, until=logical_not)


@implements(any)
def any_(iterable: Iterable[object], /) -> object:
    return fold(lambda so_far, x: logical_or(so_far, lambda: truth(x)), iterable, False, until=truth)


@implements(functools.reduce, takes_mixed=True)
def reduce(
    function: Callable[..., object], iterable: Iterable[object], initial: object = _NO_DEFAULT, /
) -> object:
    if initial is not _NO_DEFAULT:
        return fold(_traced(function), iterable, initial)
    outcome = _fold_from_first(_traced(function), iterable, lambda x: x)
    return _found(outcome, _NO_DEFAULT, TypeError, "reduce() of empty iterable with no initial value")


def _is_plain_int(x: object) -> bool:
    if isinstance(x, Scalar):
        return not x.is_mixed and python_type(x) is int
    return type(x) is int and abs(x) <= sizes.INT_MAX


def _register_extreme(
    function: Callable[..., object], relation: Callable[..., object], of_ints: Callable[..., Operand]
) -> None:
    def better(best: tuple[object, ...], x: tuple[object, ...]) -> object:
        if len(x) == 1 and _is_plain_int(x[0]) and _is_plain_int(best[0]):
            # Unlike the result of a branch, this has known bounds.
            return (wrap(of_ints(integer(best[0]), integer(x[0]))),)
        return choose(compare(relation, x[0], best[0]), lambda: x, lambda: best)

    @implements(function, takes_mixed=True)
    def extreme(*args: Any, key: object = None, default: object = _NO_DEFAULT) -> object:
        iterable = args[0] if len(args) == 1 else args
        found, best = _fold_from_first(better, iterable, lambda x: (x,) if key is None else (call(key, x), x))
        outcome = found, best if best is Absent.UNSET else best[-1]
        return _found(outcome, default, ValueError, f"{function.__name__}() arg is an empty sequence")


_register_extreme(max, operator.gt, sizes.larger)
_register_extreme(min, operator.lt, sizes.smaller)


def _fold_from_first(
    step: Callable[..., object], iterable: Iterable[object], prepare: Callable[[object], object]
) -> Any:
    def advance(state: tuple[object, object], item: object) -> tuple[bool, object]:
        has_total, total = state
        item = prepare(item)
        return True, choose(has_total, lambda: step(total, item), lambda: item)

    return fold(advance, iterable, _NOTHING_YET)


def _found(outcome: tuple[object, object], default: object, error: type[Exception], message: str) -> object:
    found, value = outcome
    if default is not _NO_DEFAULT:
        return choose(found, lambda: value, lambda: default)
    ensure(condition(found), error, message)
    return value


@implements(itertools.count)
def count(start: RealLike = 0, step: RealLike = 1) -> object:
    if python_type(start) is not int or python_type(step) is not int:
        return Guarded(itertools.accumulate(itertools.repeat(step), initial=start))
    return Once(
        itertools.count,
        ENDLESS,
        lambda position: start + wrap(position) * step,
    )


@implements(itertools.cycle, takes_mixed=True)
def cycle(iterable: Iterable[object], /) -> object:
    return by_position(itertools.cycle, iterable, is_cyclic=True) or Guarded(itertools.cycle(iterable))


@implements(itertools.product)
def product(*iterables: Iterable[object], repeat: int = 1) -> object:
    if not iterables or not all(isinstance(x, (range, Range)) for x in iterables):
        return Guarded(itertools.product(*iterables, repeat=repeat))
    axes = [indexed(x) for x in iterables] * repeat
    lengths = [sizes.larger(axis.length, 0) for axis in axes]

    def item(position: Operand) -> tuple[object, ...]:
        found = []
        for axis, length in zip(reversed(axes), reversed(lengths), strict=True):
            found.append(axis.item(ew.remainder(position, length)))
            position = ew.floor_divide(position, length)
        return tuple(reversed(found))

    return Once(itertools.product, functools.reduce(functools.partial(checked, "mul"), lengths, 1), item)


@implements(itertools.islice)
def islice(iterable: Iterable[object], /, *bounds: object) -> object:
    if isinstance(iterable, (range, Range)) and len(bounds) == 1 and is_integer(bounds[0]):
        source, stop = indexed(iterable), integer(bounds[0])
        ensure(sizes.is_at_most(0, stop), ValueError, "Stop argument for islice() must not be negative")
        return Once(itertools.islice, sizes.smaller(source.length, stop), source.item)
    return Guarded(itertools.islice(iterable, *known(bounds, "a bound of islice")))


@implements(itertools.accumulate, takes_mixed=True)
def accumulate(
    iterable: Iterable[object], func: Callable[..., object] | None = None, *, initial: object = None
) -> object:
    return Guarded(itertools.accumulate(items(iterable), _traced(func), initial=initial))


implements(itertools.groupby)(lambda x, key=None: Guarded(itertools.groupby(items(x), _traced(key))))
implements(itertools.tee)(lambda x, n=2, /: tuple(map(Guarded, itertools.tee(x, n))))


def _register_unrolled(function: Callable[..., Iterator[object]]) -> None:
    implements(function, takes_mixed=True)(lambda *args, **kwargs: Guarded(function(*args, **kwargs)))


def _register_calling(function: Callable[..., Iterator[object]]) -> None:
    implements(function)(
        lambda callee, iterable, /: Guarded.over(functools.partial(function, _traced(callee)), iterable)
    )


for _function in (filter, itertools.dropwhile, itertools.filterfalse, itertools.starmap, itertools.takewhile):
    _register_calling(_function)
_UNROLLED = "batched chain combinations combinations_with_replacement compress pairwise permutations"
for _name in (*_UNROLLED.split(), "repeat", "zip_longest"):
    if hasattr(itertools, _name):
        _register_unrolled(getattr(itertools, _name))
_register_unrolled(itertools.chain.from_iterable)

"""Operations on a scalar whose type depends on data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from typing import Any, TypeGuard

from ssagraph.ir import Operand, Type, Value, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.pointwise import Pointwise, cast
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, Scalar, wrap
from ssagraph.trace.objects.typing import ArrayLike, Numeric
from ssagraph.trace.values.operands import mixes_signs

from .branches import choose

# On floats, Python and NumPy agree about these.
_ALIKE = {"add", "subtract", "multiply", "negative", "positive", "absolute"}
COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}


def is_mixed(x: object) -> TypeGuard[Scalar]:
    return isinstance(x, Scalar) and x.is_mixed


def for_each_type(function: Callable[..., object], args: Sequence[object]) -> Any:
    """Call `function` in a branch for each type that a mixed argument may have."""
    x = next(filter(is_mixed, args), None)
    if x is None:
        return function(*args)
    first, *others = sorted(x.types, key=SCALAR_TYPES.index)

    def given(types: Sequence[Type]) -> object:
        narrowed = (
            Scalar(x.read(), frozenset(types), x.tag) if types[1:] else wrap(cast(x.read(), to=types[0]))
        )
        return for_each_type(function, [narrowed if arg is x else arg for arg in args])

    return choose(wrap(_has_type(x, first)), lambda: given([first]), lambda: given(others))


def without_branches(
    op: Pointwise, args: Sequence[ArrayLike]
) -> tuple[list[ArrayLike], Callable[[Numeric], Numeric]] | None:
    """Where every type leads to the same arithmetic: plain arguments, and what gives the result its type.

    This keeps `total += x[i]` a single addition.
    """
    if not all(isinstance(x, (Array, Scalar)) or is_literal(x) for x in args):
        return None
    if any(mixes_signs(_types(x)) for x in args):
        return None
    cases = list(product(*map(_types, args)))
    try:
        loops = {op.dtypes(*[Value(type_) for type_ in case]) for case in cases}
    except TypeError:
        return None
    dtypes = loops.pop()
    python_cases = [case for case in cases if all(type_.weak for type_ in case)]
    alike = op.name in COMPARISONS or (op.name in _ALIKE and dtypes[0].kind == "f")
    if loops or (dtypes[0].kind not in "fc" and op.name not in COMPARISONS) or (python_cases and not alike):
        return None
    plain = [
        wrap(cast(x.read(), to=Type(d))) if is_mixed(x) else x for x, d in zip(args, dtypes, strict=False)
    ]
    if not python_cases:
        return plain, lambda result: result
    types = Type(dtypes[-1], (), weak=True), Type(dtypes[-1])
    if len(python_cases) == len(cases):
        return plain, lambda result: wrap(cast(_stored(result), to=types[0]))
    tag = reduce(ew.maximum, [_promoted_tag(x, *types) for x in args if is_mixed(x)])
    return plain, lambda result: Scalar(_stored(result), frozenset(types), tag)


def _promoted_tag(x: Scalar, weak: Type, strong: Type) -> Operand:
    """The tag of the result if `x` alone decides. As a maximum, that of a total does not order its loop."""
    low, high = map(SCALAR_TYPES.index, (weak, strong))
    if x.types <= {weak, strong}:
        return x.tag
    if all(type_ == strong or SCALAR_TYPES.index(type_) <= low for type_ in x.types):
        return ew.maximum(x.tag, low)
    # Python's types come first in the list of tags.
    return ew.where(ew.less(x.tag, sum(type_.weak for type_ in SCALAR_TYPES)), low, high)


def _stored(x: object) -> Operand:
    return x.stored if isinstance(x, Scalar) else x


def _types(x: object) -> frozenset[Type]:
    if isinstance(x, Scalar):
        return x.types
    return frozenset([x.type.element if isinstance(x, Array) else type_of(x)])


def _has_type(x: Scalar, type_: Type) -> Operand:
    return ew.equal(x.tag, SCALAR_TYPES.index(type_))

"""Ufuncs on integers and bools."""

import operator
from collections.abc import Callable
from functools import partial

from ssagraph.codegen import llvm_ir as ir

from . import division
from .casts import truncate
from .common import ARITHMETIC, COMPARISONS, EXTREMES, LOGIC, Rules
from .functions import call_internal
from .values import Bit, Int, select
from .vectors import any_lane


def _compare(relation: Callable[[Int, Int], Bit], x: Int, y: Int) -> Bit:
    if x.signed == y.signed:
        return relation(x, y)
    # An int64 and a uint64: a negative one is the lesser, and otherwise both are valid as unsigned.
    by_sign = relation((y < 0).as_int(8), (x < 0).as_int(8))
    return select((x < 0) | (y < 0), by_sign, relation(x.unsigned(), y.unsigned()))


def _absolute(x: Int) -> Int:
    return select(x < 0, -x, x)


def _maximum(x: Int, y: Int) -> Int:
    return select(x > y, x, y)


def _minimum(x: Int, y: Int) -> Int:
    return select(x < y, x, y)


def _left_shift(x: Int, count: Int) -> Int:
    return select(count.unsigned() < x.width, x << count, 0)


def _right_shift(x: Int, count: Int) -> Int:
    sign_fill = x >> (x.width - 1) if x.signed else 0
    return select(count.unsigned() < x.width, x >> count, sign_fill)


def _power(x: Int, exponent: Int) -> Int:
    """The exponent is read as unsigned: refusing a negative one is the caller's job."""
    if (known := exponent.unsigned().constant) is not None:
        return _constant_power(x, known)
    name = f"ssagraph.power.{x.llvm.type.intrinsic_name}"
    return x.holding(call_internal(x.builder, name, x.llvm.type, [x.llvm, exponent.llvm], _define_power))


def _constant_power(x: Int, exponent: int) -> Int:
    if exponent == 0:
        return x.like(1)
    root = _constant_power(x, exponent // 2)
    return root * root * x if exponent % 2 else root * root


def _define_power(builder: ir.IRBuilder, x: ir.Value, exponent: ir.Value) -> None:
    """Square and multiply, one turn of the loop for each bit of the exponent."""
    entry, loop, done = builder.block, builder.append_basic_block("loop"), builder.append_basic_block("done")
    builder.branch(loop)

    builder.position_at_end(loop)
    carried = [builder.phi(x.type) for _ in range(3)]
    product, square, bits = (Int(builder, phi, signed=False) for phi in carried)
    result = select((bits & 1) != 0, product * square, product)
    following = result, square * square, bits >> 1
    for phi, first, later in zip(carried, (product.like(1).llvm, x, exponent), following, strict=True):
        phi.add_incoming(first, entry)
        phi.add_incoming(later.llvm, loop)
    builder.cbranch(any_lane(builder, (bits > 1).llvm), loop, done)

    builder.position_at_end(done)
    builder.ret(result.llvm)


INLINE: Rules = {
    **ARITHMETIC,
    **LOGIC,
    **EXTREMES,
    **{name: partial(_compare, relation) for name, relation in COMPARISONS.items()},
    "absolute": _absolute,
    "sign": lambda x: (x > 0).as_int(x.width) - (x < 0).as_int(x.width),
    "maximum": _maximum,
    "minimum": _minimum,
    "fmax": _maximum,
    "fmin": _minimum,
    "floor_divide": division.floor_divide,
    "remainder": division.remainder,
    "fmod": division.fmod,
    "reciprocal": lambda x: truncate(1 / x.to_real(64), x.width, x.signed),
    "power": _power,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_count": lambda x: _absolute(x).intrinsic("ctpop"),
    "invert": operator.invert,
    "left_shift": _left_shift,
    "right_shift": _right_shift,
    "floor": lambda x: x,
    "ceil": lambda x: x,
    "trunc": lambda x: x,
    "isnan": lambda x: x.like(0),
    "isinf": lambda x: x.like(0),
    "isfinite": lambda x: x.like(1),
}

# A bool is a uint8, except where that would give something other than 0 or 1.
INLINE_BOOL: Rules = {**INLINE, "add": operator.or_, "invert": lambda x: x ^ 1}

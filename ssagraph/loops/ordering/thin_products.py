"""Takes small products away from BLAS, and cuts one with a long side into small ones for threads to share.

matmul(&a[0], &b[0], &c[0], n, 8, 8)    ->    for s < n / 128:
                                                  small_matmul(&a[1024*s], &b[0], &c[1024*s], 128, 8, 8)

If it is the terms that are many, the products of the strips are added up.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ssagraph.analysis.nests.bounds import highest
from ssagraph.ir.nests import ZERO, Address, Block, Buffer, Call, Index, Loop, Order, Statement, Storage
from ssagraph.loops.building.arithmetic import constant
from ssagraph.loops.building.builder import Builder
from ssagraph.loops.building.strips import strips
from ssagraph.loops.costs import is_small_product
from ssagraph.loops.machine import Machine

# A shorter strip would not repay copying the operand that all strips share, or adding up their products.
_SHORTEST = 128


def cut_thin_products(block: Block, machine: Machine, *, is_repeated: bool = False) -> Block:
    result: list[Statement] = []
    for statement in block:
        if isinstance(statement, Call) and statement.routine == "matmul":
            # One that takes a microsecond, once, does not repay the time to compile the routine.
            is_brief = not is_repeated and 4 * statement.work.typical < machine.lone_product
            result += [statement] if machine.accepts(is_brief) else _without_blas(statement, machine)
        elif Call in statement.summary.kinds:
            repeats = is_repeated or isinstance(statement, Loop)
            inward = partial(cut_thin_products, machine=machine, is_repeated=repeats)
            result.append(statement.map_blocks(inward))
        else:
            result.append(statement)
    return tuple(result)


def _without_blas(call: Call, machine: Machine) -> Block:
    (a, b, result), builder = call.pointers, Builder()
    rows, terms, columns, a_down, a_across, b_down = (x for x in call.arguments[:6] if isinstance(x, Index))
    is_tall = rows.typical >= terms.typical
    area = (terms if is_tall else rows) * columns
    small = replace(call, routine="small_matmul")
    is_thin = is_small_product(area * _SHORTEST, result.buffer.dtype, machine)
    # An open size may be far larger than is typical, and then needs threads.
    if not is_thin or highest(call.work) <= machine.small_product:
        return (small if is_small_product(call.work, result.buffer.dtype, machine) else call,)
    # Even a typical size should make enough strips to share out.
    share = max(rows.typical, terms.typical) / machine.short_loop
    length = _SHORTEST * max(int(min(machine.lone_product / max(area.typical, 1), share)) // _SHORTEST, 1)

    def emit(pointers: tuple[Address, ...], rows: Index, terms: Index) -> None:
        arguments = rows, terms, *call.arguments[2:]
        builder.emit(replace(small, pointers=pointers, arguments=arguments, work=rows * terms * columns))

    if is_tall:
        with strips(builder, rows, length) as (start, count):
            part = _further(result, start * columns)._replace(extents=(count * columns,))
            emit((_further(a, start * a_down), b, part), count, terms)
        return builder.finish()
    flat, (corner,), *_ = _further(result, ZERO)
    with builder.loop(area) as element:
        builder.store(flat, (corner + element,), constant(0, flat.dtype))
    with strips(builder, terms, length) as (start, count):
        product = builder.allocate(Buffer(Storage("product"), flat.dtype, (area,)))
        part = Address(product, (ZERO,), True, (area,))
        emit((_further(a, start * a_across), _further(b, start * b_down), part), rows, count)
        with builder.loop(area) as element:
            builder.accumulate(flat, (corner + element,), "add", builder.load(product, (element,)), Order.ANY)
    return builder.finish()


def _further(address: Address, elements: Index) -> Address:
    """So many elements on, in the buffer seen as a vector."""
    buffer, subscripts, is_written, _ = address
    return Address(buffer._replace(shape=(buffer.size,)), (buffer.offset(subscripts) + elements,), is_written)

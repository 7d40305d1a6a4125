"""Hands the nests that are matrix products to BLAS.

for i < n:                                    left: f64[n, m]
    for j < p:                                for i < n: for k < m: left[i, k] = alpha * a[i, k]
        for k < m:                      ->    product: f64[n, p]
            v = alpha * a[i, k]               matmul(&left[0, 0], &b[0, 0], &product[0, 0], n, m, p, ...)
            c[i, j] += v * b[k, j]            for i < n: for j < p: c[i, j] += product[i, j]

Distribution first gives the product a nest of its own. The outermost loop goes in strips, which keeps the
temporaries small and lets signals in. A scalar total has become an element of an array by then, and its terms
may come in any order as those of an element may.
"""

from __future__ import annotations

from ssagraph.analysis.bounds import highest
from ssagraph.analysis.dependence import Instances, accesses
from ssagraph.analysis.products import Product, products_in, volume
from ssagraph.ir.nests import (
    ONE,
    Block,
    Compute,
    Index,
    Load,
    Loop,
    Order,
    Statement,
    walk,
)

from .builder import Builder
from .costs import weighted_accesses
from .distribution import can_restructure, distribute
from .machine import Machine
from .packing import as_call
from .tiling import strip_mine


def call_blas(block: Block, machine: Machine) -> Block:
    result: list[Statement] = []
    for statement in block:
        parts = _in_strips(statement, machine) if isinstance(statement, Loop) else None
        result += parts or [statement.map_blocks(lambda nested: call_blas(nested, machine))]
    return tuple(result)


def _in_strips(loop: Loop, machine: Machine) -> Block | None:
    if not can_restructure(loop):
        return None
    products = _chosen(loop, machine)
    if not products:
        return None
    builder, width = Builder(), ONE
    for product in products:
        width = builder.integer("maximum", width, _temporaries(product)[0])
    if highest(loop.count * width) <= machine.strip_elements:
        return _with_calls(loop, machine)
    length = builder.integer("maximum", builder.integer("floor_divide", machine.strip_elements, width), 1)
    *before, strips = strip_mine(loop, length)
    assert isinstance(strips, Loop)
    *bounds, strip = strips.body
    parts = _with_calls(strip, machine) if isinstance(strip, Loop) else None
    return parts and (*builder.finish(), *before, strips.map_blocks(lambda _: (*bounds, *parts)))


def _chosen(loop: Loop, machine: Machine) -> list[Product]:
    return [x for x in products_in(loop) if _is_exact(x, machine) and machine.accepts(_pays(x, machine))]


def _is_exact(product: Product, machine: Machine) -> bool:
    """Whether BLAS is as accurate as was promised, and any zeros that fill out a triangle beat a NaN."""
    store, multiplication, axes, rows, terms, columns = product
    if store.order is Order.PAIRWISE and highest(volume(terms)) > 2 * machine.plain_terms:
        return False
    pair = {var for x in axes if x.follows for var in (x.loop.counter, *x.follows)}
    in_rows, in_terms, in_columns = (
        any(x.loop.counter in pair for x in group) for group in (rows, terms, columns)
    )
    return not pair or (in_rows and (in_columns or (in_terms and multiplication.op == "scale")))


def _temporaries(product: Product) -> tuple[Index, Index]:
    """Their elements for each iteration of the outermost loop, and the elements that those share."""
    outermost, groups = product.axes[0], [product.rows, product.terms, product.columns]
    own, first, second = sorted(groups, key=lambda group: outermost not in group)
    return volume(own[1:]) * (volume(first) + volume(second)), volume(first + second)


def _pays(product: Product, machine: Machine) -> bool:
    sides = [volume(group).typical for group in (product.rows, product.terms, product.columns)]
    each, shared = (size.typical for size in _temporaries(product))
    arrays = [x.buffer.size.typical for x, _ in weighted_accesses(product.axes[0].loop.body)]
    # A side of several loops, as the window of a convolution is, takes longer to pack.
    is_plain = len(product.rows + product.terms + product.columns) == 3
    return (
        min(sides) >= machine.thinnest_product * (1 if is_plain else 3)
        and sorted(sides)[1] > 4 * machine.thinnest_product
        and each * min(machine.thinnest_product, product.axes[0].extent.typical) <= machine.strip_elements
        and shared <= max(machine.strip_elements, *arrays, 0)
    )


def _with_calls(loop: Loop, machine: Machine) -> Block | None:
    """None unless some product comes free of the rest."""
    parts = _separated(loop, {x.store for x in _chosen(loop, machine)}, machine)
    calls = [_replaced(part, machine) if isinstance(part, Loop) else None for part in parts]
    if not any(calls):
        return None
    return tuple(
        x
        for part, call in zip(parts, calls, strict=True)
        for x in call or [part.map_blocks(lambda nested: call_blas(nested, machine))]
    )


def _separated(statement: Statement, stores: set[Statement], machine: Machine) -> Block:
    """Distribute the loops around these stores, from the inside out."""
    if not isinstance(statement, Loop) or stores.isdisjoint(walk(statement.body)):
        return (statement,)
    loop = statement.map_blocks(lambda body: tuple(y for x in body for y in _separated(x, stores, machine)))
    return distribute(loop, machine)


def _replaced(loop: Loop, machine: Machine) -> Block | None:
    product = next(iter(_chosen(loop, machine)), None)
    if product is None:
        return None
    values = [x for x in walk(loop.body) if isinstance(x, (Compute, Load))]
    if loop.summary.size != len(product.axes) + len(values) + 1:
        return None
    if any(Instances(loop.summary.defines).conflicts(accesses(values), accesses([product.store]))):
        return None
    return as_call(product, values)

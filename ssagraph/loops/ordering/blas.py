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

from ssagraph.analysis.nests.bounds import at_most, highest
from ssagraph.analysis.nests.dependence import Instances, accesses
from ssagraph.analysis.nests.products import Axes, Product, products_in, volume
from ssagraph.analysis.nests.structure import can_restructure
from ssagraph.ir.nests import (
    ONE,
    Block,
    Compute,
    Index,
    Load,
    Loop,
    Order,
    Statement,
    Store,
    variables_in,
    walk,
)
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.building.strips import strips
from ssagraph.loops.building.walks import outermost_first
from ssagraph.loops.costs import weighted_accesses
from ssagraph.loops.machine import Machine

from .distribution import distribute
from .packing import as_call


def call_blas(block: Block, machine: Machine) -> Block:
    return outermost_first(block, lambda loop: _in_strips(loop, machine) or None)


def _in_strips(loop: Loop, machine: Machine) -> Block | None:
    if not can_restructure(loop):
        return None
    products = _chosen(loop, machine)
    if not products:
        return None
    cloner, width = Cloner(), ONE
    integer = cloner.integer
    for product in products:
        width = integer("maximum", width, _width(product))
    if highest(loop.count * width) <= machine.strip_elements:
        return _with_calls(loop, machine)
    length = integer("maximum", integer("floor_divide", machine.strip_elements, width), 1)
    with strips(cloner, loop.count, length) as (start, _):
        # This changes no value, but proves that no strip is empty. A test of that would keep nests apart.
        start = integer("minimum", start, loop.count - 1)
        cloner.clone_range(loop, start, integer("minimum", loop.count - start, length))
    *before, outer = cloner.finish()
    assert isinstance(outer, Loop)
    *bounds, strip = outer.body
    parts = _with_calls(strip, machine) if isinstance(strip, Loop) else None
    return parts and (*before, outer.map_blocks(lambda _: (*bounds, *parts)))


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


def _sides(product: Product) -> list[Axes]:
    """That of the outermost loop comes first."""
    return sorted(
        [product.rows, product.terms, product.columns], key=lambda side: product.axes[0] not in side
    )


def _width(product: Product) -> Index:
    """The elements of the temporaries for each iteration of the outermost loop."""
    own, first, second = _sides(product)
    return volume(own[1:]) * (volume(first) + volume(second))


def _pays(product: Product, machine: Machine) -> bool:
    shortest, middle, _ = sorted(volume(side).typical for side in _sides(product))
    # A side of several loops, as the window of a convolution is, takes longer to pack.
    is_plain = len(product.rows + product.terms + product.columns) == 3
    least_strip = min(machine.thinnest_product, product.axes[0].extent.typical)
    return (
        shortest >= machine.thinnest_product * (1 if is_plain else 3)
        and middle > 4 * machine.thinnest_product
        and least_strip * _width(product).typical <= machine.strip_elements
        and _is_compact(product, machine)
    )


def _is_compact(product: Product, machine: Machine) -> bool:
    """Whether the matrix that strips do not cut is small, or no larger than an array that the nest walks."""
    _, first, second = _sides(product)
    size, counters = volume(first + second), {axis.loop.counter for axis in first + second}

    def spans(access: Load | Store) -> bool:
        moving = [x for x in access.subscripts if not counters.isdisjoint(x.variables)]
        has_axes = len(moving) >= len(counters) and counters <= variables_in(moving)
        return has_axes or at_most(size, access.buffer.size)

    found = weighted_accesses(product.axes[0].loop.body)
    return highest(size) <= machine.strip_elements or any(spans(access) for access, _ in found)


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

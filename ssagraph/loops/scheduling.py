"""The transformations that schedule a program, in order."""

from __future__ import annotations

from collections.abc import Callable

from ssagraph.ir.nests import Block, Loop, LoopProgram, Statement
from ssagraph.loops.building.cloning import cloned
from ssagraph.loops.building.dead_code import remove_dead_code
from ssagraph.loops.ordering.blas import call_blas
from ssagraph.loops.ordering.collapsing import collapse
from ssagraph.loops.ordering.contraction import contract
from ssagraph.loops.ordering.fusion import fuse
from ssagraph.loops.ordering.hoisting import hoist_members
from ssagraph.loops.ordering.interchange import sink
from ssagraph.loops.ordering.pivots import cut_at_pivots
from ssagraph.loops.ordering.recomputation import recompute
from ssagraph.loops.ordering.recurrences import isolate_recurrences
from ssagraph.loops.ordering.reversal import walk_forward
from ssagraph.loops.ordering.scatters import separate_scatters
from ssagraph.loops.ordering.splitting import split
from ssagraph.loops.ordering.thin_products import cut_thin_products
from ssagraph.loops.ordering.tiling import tile_for_cache, tile_for_registers
from ssagraph.loops.ordering.unrolling import unroll
from ssagraph.loops.parallel.jamming import unroll_and_jam
from ssagraph.loops.parallel.parallelising import parallelise
from ssagraph.loops.parallel.polling import add_polls
from ssagraph.loops.parallel.spreading import spread_sums
from ssagraph.loops.parallel.summation import block_sums
from ssagraph.loops.parallel.time_tiling import tile_in_time
from ssagraph.loops.parallel.vectorising import vectorise
from ssagraph.loops.storage.flags import reduce_flags
from ssagraph.loops.storage.invariants import hoist_loads
from ssagraph.loops.storage.layout import permute_temporaries
from ssagraph.loops.storage.prefetching import prefetch
from ssagraph.loops.storage.privatising import privatise
from ssagraph.loops.storage.promotion import promote
from ssagraph.loops.storage.staging import stage_rows
from ssagraph.loops.storage.transposing import transpose

from .machine import Machine


def arrange(block: Block, machine: Machine) -> Block:
    """Interchange, fusion and contraction, from the inside out, since each opens the way for the next."""
    result: list[Statement] = []
    for statement in block:
        statement = statement.map_blocks(lambda nested: arrange(nested, machine))
        result += sink(statement, machine) if isinstance(statement, Loop) else [statement]
    return contract(fuse(tuple(result), machine))


# By the names that `ssagraph dump --after` takes.
LOWERING = "nests"
TRANSFORMATIONS: dict[str, Callable[[Block, Machine], Block]] = {
    "flags": reduce_flags,
    "privatise": privatise,
    "reverse": walk_forward,
    "separate": separate_scatters,
    "blas": call_blas,
    "arrange": arrange,
    "hoist_members": hoist_members,
    "recompute": recompute,
    "simplify": lambda block, _: cloned(block),
    "cut": cut_at_pivots,
    "permute": permute_temporaries,
    "transpose": transpose,
    "collapse": collapse,
    "unroll": unroll,
    "tile_for_registers": tile_for_registers,
    "tile_for_cache": tile_for_cache,
    "isolate": isolate_recurrences,
    "hoist_loads": hoist_loads,
    "promote": promote,
    "thin_products": cut_thin_products,
    "vectorise": vectorise,
    "stage": stage_rows,
    "jam": unroll_and_jam,
    "tile_in_time": tile_in_time,
    "parallelise": parallelise,
    "block_sums": block_sums,
    "poll": add_polls,
    "split": split,
    "spread": spread_sums,
    "prefetch": prefetch,
}


def schedule(
    program: LoopProgram, machine: Machine, observe: Callable[[str, LoopProgram], None] = lambda *_: None
) -> LoopProgram:
    """`observe` sees the program after each transformation."""
    body = remove_dead_code(program.body)
    observe(LOWERING, program._replace(body=body))
    for name, transform in TRANSFORMATIONS.items():
        if (changed := transform(body, machine)) != body:
            body = remove_dead_code(changed)
        observe(name, program._replace(body=body))
    return program._replace(body=body)

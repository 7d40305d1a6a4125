"""The transformations that schedule a program, in order."""

from __future__ import annotations

from collections.abc import Callable

from ssagraph.ir.nests import Block, Loop, Nests, Statement

from .blas import call_blas
from .blocking import block_for_cache
from .cloning import cloned
from .contraction import contract
from .dead_code import remove_dead_code
from .flattening import collapse, unroll
from .fusion import fuse
from .gathering import separate_scatters
from .hoisting import hoist_members
from .inlining import inline_producers
from .interchange import sink, walk_forward
from .jamming import unroll_and_jam
from .layout import permute_temporaries
from .machine import Machine
from .parallelising import parallelise
from .pivots import cut_at_pivots
from .polling import add_polls
from .privatising import privatise
from .promotion import hoist_loads, promote
from .recurrences import isolate_recurrences
from .splitting import split
from .summation import block_sums
from .tiling import tile_for_registers
from .time_tiling import tile_in_time
from .transposing import transpose
from .vectorising import vectorise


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
    "privatise": privatise,
    "reverse": walk_forward,
    "separate": separate_scatters,
    "blas": call_blas,
    "arrange": arrange,
    "hoist_members": hoist_members,
    "inline": inline_producers,
    "simplify": lambda block, _: cloned(block),
    "cut": cut_at_pivots,
    "permute": permute_temporaries,
    "transpose": transpose,
    "collapse": collapse,
    "unroll": unroll,
    "tile": tile_for_registers,
    "block": block_for_cache,
    "isolate": isolate_recurrences,
    "hoist_loads": hoist_loads,
    "promote": promote,
    "vectorise": vectorise,
    "jam": unroll_and_jam,
    "tile_in_time": tile_in_time,
    "parallelise": parallelise,
    "block_sums": block_sums,
    "poll": add_polls,
    "split": split,
}


def schedule(
    program: Nests, machine: Machine, observe: Callable[[str, Nests], None] = lambda *_: None
) -> Nests:
    """`observe` sees the program after each transformation."""
    body = remove_dead_code(program.body)
    observe(LOWERING, program._replace(body=body))
    for name, transform in TRANSFORMATIONS.items():
        if (changed := transform(body, machine)) != body:
            body = remove_dead_code(changed)
        observe(name, program._replace(body=body))
    return program._replace(body=body)

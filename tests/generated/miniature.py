"""Makes the compiler treat small arrays as it does large ones, so that short tests reach those passes."""

from contextlib import ExitStack, contextmanager
from unittest import mock

# These alone cut small kernels and loops into chunks.
FOR_THREADS = {
    "analysis.costs._CHUNK": 2,
    "transforms.sharing._FEWEST_ITERATIONS": 2,
    "transforms.sharing._WORK_PER_COPY": 0,
    "codegen.frames.TINY": 4,
    "codegen.operations.TINY": 4,
    "codegen.launch._ALIGNMENT": 2,
    "codegen.launch._NARROWEST": 1,
}
THRESHOLDS = FOR_THREADS | {
    "transforms.gathers._SMALLEST_BOX": 2,
    "memory.placement.SMALLEST": 2,
    "memory.stores.SMALLEST": 2,
    "transforms.unrolling.SMALLEST": 2,
    "analysis.windows.SMALLEST": 2,
    "memory.placement._FEWEST_STEPS": 1,
    "analysis.windows._COVER": 0.2,
    "transforms.tile_groups.LARGE": 4,
    "transforms.tiling.LARGE": 4,
    "transforms.tiling._TILE": 3,
    "transforms.tiling._FEWEST_ROWS": 2,
    "transforms.tiling._SUMMED_ROWS": 2,
    "transforms.tiling._SHORTEST": 1,
    "transforms.tiling._LONG_LOOP": 1,
    "codegen.control.BRIEF": 64,
    "codegen.launch._LONG": 64,
    "codegen.loops.STRIP": 5,
    "codegen.loops._FEW_STEPS": 2,
    "codegen.reductions.LEAF": 2,
    "codegen.reductions._WIDE": 4,
    "codegen.sums.LEAF": 2,
    "codegen.sums._BLOCK": 8,
    "codegen.sums.SHORT_BLOCK": 4,
    "ops.reductions.LEAF": 2,
    "ops.summation.LEAF": 2,
    "ops.summation._LARGEST": 16,
    "transforms.totals._FEW_PARTS": 2,
}


@contextmanager
def in_miniature(thresholds=THRESHOLDS):
    with ExitStack() as stack:
        for name, value in thresholds.items():
            stack.enter_context(mock.patch(f"ssagraph.{name}", value))
        yield

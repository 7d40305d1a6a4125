"""Makes the compiler treat small arrays as it does large ones, so that short tests reach those passes."""

from contextlib import ExitStack, contextmanager
from unittest import mock

# These alone cut small kernels and loops into chunks.
FOR_THREADS = {
    "passes.costs._CHUNK": 2,
    "passes.sharing._FEWEST_ITERATIONS": 2,
    "passes.sharing._WORK_PER_COPY": 0,
    "runtime.native.frames.TINY": 4,
    "runtime.native.operations.TINY": 4,
    "runtime.native.launch._ALIGNMENT": 2,
    "runtime.native.launch._NARROWEST": 1,
}
THRESHOLDS = FOR_THREADS | {
    "passes.gathers._SMALLEST_BOX": 2,
    "passes.placement.SMALLEST": 2,
    "passes.stores.SMALLEST": 2,
    "passes.unrolling.SMALLEST": 2,
    "passes.windows.SMALLEST": 2,
    "passes.placement._FEWEST_STEPS": 1,
    "passes.windows._COVER": 0.2,
    "passes.tile_groups.LARGE": 4,
    "passes.tiling.LARGE": 4,
    "passes.tiling._TILE": 3,
    "passes.tiling._FEWEST_ROWS": 2,
    "passes.tiling._SUMMED_ROWS": 2,
    "passes.tiling._SHORTEST": 1,
    "passes.tiling._LONG_LOOP": 1,
    "runtime.native.control.BRIEF": 64,
    "runtime.native.launch._LONG": 64,
    "runtime.native.loops.STRIP": 5,
    "runtime.native.loops._FEW_STEPS": 2,
    "runtime.native.reductions.LEAF": 2,
    "runtime.native.reductions._WIDE": 4,
    "runtime.native.sums.LEAF": 2,
    "runtime.native.sums._BLOCK": 8,
    "runtime.native.sums.SHORT_BLOCK": 4,
    "ops.reductions.LEAF": 2,
    "ops.summation.LEAF": 2,
    "ops.summation._LARGEST": 16,
    "passes.totals._FEW_PARTS": 2,
}


@contextmanager
def in_miniature(thresholds=THRESHOLDS):
    with ExitStack() as stack:
        for name, value in thresholds.items():
            stack.enter_context(mock.patch(f"ssagraph.{name}", value))
        yield

"""Makes the compiler treat small arrays as it does large ones, so that short tests reach every pass."""

import dataclasses
import random
from contextlib import ExitStack, contextmanager
from unittest import mock

from ssagraph.codegen import processor
from ssagraph.loops.machine import Machine

# These alone cut small loops into chunks.
FOR_THREADS = {"chunk_work": 2, "stack_elements": 4, "short_loop": 2, "vector_bytes": 16}
MINIATURE = FOR_THREADS | {
    "long_loop": 2,
    "cache_bytes": 64,
    "shared_cache_bytes": 128,
    "strip": 4,
    "streams": 2,
    "brief_work": 64,
    "plain_terms": 2,
    "jam": 2,
    "jammed_accesses": 1,
    "thinnest_product": 0,
    "tile": 2,
    "strip_elements": 64,
}
# Those of the passes on arrays.
THRESHOLDS = {
    "memory.placement.SMALLEST": 2,
    "memory.stores.SMALLEST": 2,
    "analysis.windows.SMALLEST": 2,
    "memory.placement._FEWEST_STEPS": 1,
    "analysis.windows._COVER": 0.2,
    "loops.lowering.kernels.LEAF": 2,
    "trace.flow.borrowing.SMALL": 0,
    "trace.arrays.views._MARGIN": 1,
    "ops.reductions.LEAF": 2,
    "ops.summation.LEAF": 2,
    "ops.summation._LARGEST": 16,
}


@dataclasses.dataclass(frozen=True)
class Capricious(Machine):
    """Overrules the cost model at random, which may never change a result."""

    rng: random.Random = None
    rate: float = 0.5

    def accepts(self, pays):
        return pays != (self.rng.random() < self.rate)


@contextmanager
def on_machine(machine, thresholds=()):
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(processor, "host_machine", lambda: machine))
        for name in thresholds:
            stack.enter_context(mock.patch(f"ssagraph.{name}", THRESHOLDS[name]))
        yield


def in_miniature():
    return on_machine(Machine(**MINIATURE), THRESHOLDS)


def with_small_chunks():
    return on_machine(dataclasses.replace(processor.host_machine(), **FOR_THREADS))


def at_random(seed):
    """A legal schedule, for a machine that is partly in miniature."""
    rng = random.Random(seed)
    sizes = {name: size for name, size in MINIATURE.items() if rng.random() < 0.6}
    sizes["vector_bytes"] = rng.choice([16, 32, 64])
    machine = Capricious(**sizes, rng=rng, rate=rng.choice([0, 0.1, 0.3, 0.5]))
    return on_machine(machine, THRESHOLDS if rng.random() < 0.6 else ())

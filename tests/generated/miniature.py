"""Makes the compiler treat small arrays as it does large ones, so that short tests reach every pass."""

import dataclasses
import random
from contextlib import ExitStack, contextmanager
from unittest import mock

from ssagraph.codegen import processor
from ssagraph.loops.machine import Machine
from ssagraph.loops.scheduling import TRANSFORMATIONS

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
    "lone_product": 16,
    "lead_bytes": 16,
}
# Those of the passes on arrays.
THRESHOLDS = {
    "memory.placement.SMALLEST": 2,
    "memory.stores.SMALLEST": 2,
    "analysis.windows.SMALLEST": 2,
    "memory.placement._FEWEST_STEPS": 1,
    "analysis.windows._COVER": 0.2,
    "loops.lowering.kernels.LEAF": 2,
    "loops.ordering.thin_products._SHORTEST": 2,
    "trace.flow.borrowing.SMALL": 0,
    "trace.arrays.views._MARGIN": 1,
    "ops.reductions.LEAF": 2,
    "ops.summation.LEAF": 2,
    "ops.summation._LARGEST": 16,
}
# What the zeal of a transformation is drawn from. With None it is left out. Those that are seldom legal are
# made wherever they are, and those that lengthen the code of every program are made in a part of them.
_ZEAL = {
    **dict.fromkeys(
        ["privatise", "blas", "hoist_members", "recompute", "cut", "isolate", "tile_in_time"],
        (0, 0.9, 1, 1, 1),
    ),
    **dict.fromkeys(["thin_products", "stage", "spread"], (0, 0.9, 1, 1)),
    "arrange": (None, 0, 0, 0.5, 0.9),
    "permute": (0, 0.5, 0.9, 1),
    "vectorise": (None, None, 0, 0, 0.5, 0.9),
    "parallelise": (None, None, None, None, 0, 0.5),
    "poll": (None,) * 7 + (0,),
    "split": (0, 0, 0.3),
}


@dataclasses.dataclass(frozen=True)
class Capricious(Machine):
    """Overrules the cost model at random, which may never change a result."""

    rng: random.Random = None
    # How often it makes a change that does not pay. It turns down a few of those that do.
    zeal: float = 0.5

    def accepts(self, pays):
        return self.rng.random() < (1 - self.zeal * (1 - self.zeal) if pays else self.zeal)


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


@contextmanager
def at_random(seed):
    """A legal schedule, mostly for a machine partly in miniature. Gives the transformations that it used."""
    rng, used = random.Random(seed), set()
    if rng.random() < 1 / 16:
        yield used
        return
    sizes = {name: size for name, size in MINIATURE.items() if rng.random() < 0.7}
    sizes["vector_bytes"] = rng.choice([16, 16, 32, 32, 64])
    sizes["small_product"] = rng.choice([0, 200, 1 << 21])

    def capricious(name, transform):
        zeal = rng.choice(_ZEAL.get(name, [None, 0, 0, 0, 0.5, 0.9]))

        def apply(block, _):
            changed = block if zeal is None else transform(block, Capricious(**sizes, rng=rng, zeal=zeal))
            used.update([name] * (changed != block))
            return changed

        return apply

    with (
        on_machine(Machine(**sizes), THRESHOLDS if rng.random() < 0.6 else ()),
        # A version that assumes nothing of open sizes must cope with the smallest.
        mock.patch("ssagraph.runtime.versions._MOST_ALIKE", rng.choice([0, 3])),
        mock.patch.multiple("ssagraph.transforms.unguarded", _FEWEST=0, _CHECKING=0, _LEAST_SHARE=0),
        mock.patch.dict(TRANSFORMATIONS, {name: capricious(name, x) for name, x in TRANSFORMATIONS.items()}),
    ):
        yield used

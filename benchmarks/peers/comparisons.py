"""ssagraph's figures as ratios to its rivals', and the targets that they are held to."""

from __future__ import annotations

from dataclasses import dataclass

from benchmarks.peers.measurement import SIZES, Measurement
from benchmarks.peers.results import MEMORY_FLOOR, Results

PEERS = ("numpy", "numba", "jax")
# These run only when they are named, and do not count towards the fastest peer.
OPTIONAL_PEERS = ("parallel_numba",)


@dataclass(frozen=True)
class Comparison:
    """The best rival's figure over the subject's, so that more is better."""

    title: str
    figure: str
    mode: str
    subject: str
    rivals: tuple[str, ...]
    # The least that the geometric mean may be, and the least for any one kernel.
    mean_target: float | None = None
    worst_target: float | None = None

    @property
    def sizes(self) -> tuple[str, ...]:
        return {"warm": SIZES, "first_call": ("small",), "peak_memory": ("large",)}[self.figure]

    def value(self, measurement: Measurement | None) -> float | None:
        value = getattr(measurement, self.figure, None)
        return max(value, MEMORY_FLOOR) if self.figure == "peak_memory" and value is not None else value

    def ratio(self, results: Results, kernel: str, size: str) -> float | None:
        """None unless the subject and a rival both have the figure."""
        own, *others = (
            self.value(results.find(kernel, name, self.mode, size)) for name in (self.subject, *self.rivals)
        )
        best = min((value for value in others if value is not None), default=None)
        return None if own is None or best is None else best / own


FORWARD = Comparison("forward, against the fastest peer", "warm", "forward", "ssagraph", PEERS, 3.5, 1)
PARALLEL = Comparison(
    "forward, against parallel Numba", "warm", "forward", "ssagraph", ("parallel_numba",), 1
)
GRADIENT = Comparison("gradient, against JAX", "warm", "gradient", "ssagraph", ("jax",), 8, 1.5)
COLD = Comparison("cold first call, against JAX", "first_call", "forward", "ssagraph", ("jax",), 1.5, 0.5)
COLD_GRADIENT = Comparison(
    "first gradient, against JAX", "first_call", "gradient", "ssagraph", ("jax",), 1.5, 0.5
)
CACHED = Comparison(
    "first call from the disk cache, against cold", "first_call", "forward", "cached", ("ssagraph",), 3
)
CACHED_GRADIENT = Comparison(
    "first gradient from the disk cache, against cold", "first_call", "gradient", "cached", ("ssagraph",)
)
MEMORY = Comparison(
    "peak memory, forward, against NumPy", "peak_memory", "forward", "ssagraph", ("numpy",), 1
)
GRADIENT_MEMORY = Comparison(
    "peak memory, gradient, against JAX", "peak_memory", "gradient", "ssagraph", ("jax",)
)
INTERPRETER = Comparison(
    "interpreter on array kernels, against NumPy", "warm", "forward", "interpreter", ("numpy",), 1 / 1.3
)

COMPARISONS = (
    FORWARD,
    PARALLEL,
    GRADIENT,
    COLD,
    COLD_GRADIENT,
    CACHED,
    CACHED_GRADIENT,
    MEMORY,
    GRADIENT_MEMORY,
    INTERPRETER,
)
# Each is held against one peer's cost. Its title, kind, that peer, and the least that the ratio may be.
OVERHEADS = (
    ("`x * 2 + 1` on 8 floats, against NumPy", "call", "numpy", 1),
    ("`x * 2 + 1` on 8 floats, against Numba", "call", "numba", None),
    ("`import ssagraph`, against `import numpy`", "import", "numpy", 0.5),
    ("the same up to the first decorator, against `import numpy`", "start", "numpy", None),
    ("the same up to the first decorator, against `import jax`", "start", "jax", None),
)
# The figures that are shown kernel by kernel: a forward and a gradient comparison under each heading.
SECTIONS = {
    "Warm time": (FORWARD, GRADIENT),
    "First call": (COLD, COLD_GRADIENT),
    "Peak memory": (MEMORY, GRADIENT_MEMORY),
}

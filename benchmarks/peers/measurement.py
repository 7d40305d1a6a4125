"""The figures of one contestant on one kernel, in one mode and at one size."""

from __future__ import annotations

from dataclasses import dataclass, field

MODES = ("forward", "gradient")
SIZES = ("small", "large")


@dataclass
class Measurement:
    kernel: str
    contestant: str
    mode: str
    size: str
    # Why there are no figures: an error, a wrong result, or the time limit.
    failure: str | None = None
    # False where the contestant that gives the expected values did not run.
    checked: bool = False
    # Seconds, at the small size only. Forward, it is the first call that its process makes.
    first_call: float | None = None
    warm_calls: list[float] = field(default_factory=list)
    # Bytes beyond the arguments, at the large size only.
    peak_memory: int | None = None

    @property
    def warm(self) -> float | None:
        return min(self.warm_calls, default=None)

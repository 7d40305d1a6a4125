"""All that a run measured, and its form as JSON."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.peers.measurement import Measurement

# Memory is compared as at least this much. Below it, resident memory shows the compiled code and the
# allocator's habits rather than arrays.
MEMORY_FLOOR = 4_000_000


@dataclass
class Results:
    # The hardware, versions and thread settings, in words.
    setting: str
    measurements: list[Measurement]
    overheads: dict[str, dict[str, float | None]]

    @property
    def kernels(self) -> list[str]:
        return list(dict.fromkeys(x.kernel for x in self.measurements))

    def find(self, kernel: str, contestant: str, mode: str, size: str) -> Measurement | None:
        key = kernel, contestant, mode, size
        return next((x for x in self.measurements if (x.kernel, x.contestant, x.mode, x.size) == key), None)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Results:
        fields = json.loads(path.read_text())
        return cls(fields["setting"], [Measurement(**x) for x in fields["measurements"]], fields["overheads"])

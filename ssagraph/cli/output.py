"""Where `-o` sends what a command makes."""

from __future__ import annotations

import contextlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ssagraph.api.saving.atomic import descriptor_named, replacing


def is_standard_output(name: str) -> bool:
    return name == "-" or descriptor_named(Path(name)) == 1


def open_output(name: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    return _standard_output() if is_standard_output(name) else replacing(name)


@contextlib.contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    yield (draft := io.BytesIO())
    sys.stdout.flush()
    sys.stdout.buffer.write(draft.getvalue())
    sys.stdout.buffer.flush()

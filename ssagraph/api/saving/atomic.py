"""Writes a file so that a failure leaves the old one whole."""

from __future__ import annotations

import contextlib
import io
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO


def replacing(path: str | os.PathLike[str]) -> contextlib.AbstractContextManager[IO[bytes]]:
    """A new file, whose contents reach `path` only once they are complete.

    A regular file is replaced, behind any links. A device, a pipe or an open descriptor is written to.
    """
    target = Path(path)
    if (descriptor := descriptor_named(target)) is not None:
        return _streaming(descriptor)
    if target.is_dir():
        raise IsADirectoryError(f"{path} is not a regular file")
    if target.exists() and not target.is_file():
        return _streaming(target)
    return _renaming(Path(os.path.realpath(target)))


def descriptor_named(path: Path) -> int | None:
    """The descriptor of this process that a path such as `/dev/stdout` leads to, if any."""
    while path.exists():
        if path.parent.resolve() == Path("/dev/fd").resolve() and path.name.isdecimal():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextlib.contextmanager
def _streaming(target: Path | int) -> Iterator[IO[bytes]]:
    """The writer gets a buffer, since a stream cannot go back to mend a header."""
    yield (draft := io.BytesIO())
    with open(target, "wb", closefd=not isinstance(target, int)) as stream:
        stream.write(draft.getvalue())


@contextlib.contextmanager
def _renaming(target: Path) -> Iterator[IO[bytes]]:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)

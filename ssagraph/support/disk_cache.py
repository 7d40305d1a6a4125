"""A folder of checksummed files, which any number of processes may share.

It never fails: what cannot be read is a miss, and what cannot be written is dropped.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import sys
from pathlib import Path

import platformdirs

# Entries fall into groups by the first digit of their key. Each group is kept within its share of the
# bounds, so that a write has few files to look at.
MOST_BYTES = 256 << 20
MOST_ENTRIES = 4096
_GROUPS = 16
_SUFFIX = ".ssagraph"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# platformdirs raises the second for a user who has no home.
_UNAVAILABLE = OSError, RuntimeError


def source_digest(*packages: str) -> str:
    """Of these parts of ssagraph. Take it as they are imported, since their files may be replaced later."""
    folders = [folder for package in packages for folder in os.walk(Path(__file__).parents[1] / package)]
    files = [os.path.join(folder, name) for folder, _, names in folders for name in names]
    sources = sorted(file for file in files if file.endswith((".py", ".ll")))
    digest = hashlib.sha256()
    # Without sources, as in a frozen application, the executable stands for them.
    for source in sources or [sys.executable]:
        digest.update(hashlib.sha256(Path(source).read_bytes()).digest())
    return digest.hexdigest()


def load(key: str) -> bytes | None:
    """What was stored under a key of 64 hexadecimal digits."""
    try:
        path = _folder() / f"{key}{_SUFFIX}"
        # The contents will be run, so another user's file is not trusted.
        if hasattr(os, "geteuid") and path.stat().st_uid not in (os.geteuid(), 0):
            return None
        stored = path.read_bytes()
    except _UNAVAILABLE:
        return None
    checksum, contents = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if checksum != _checksum(key, contents):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # The entry that was used longest ago is the first to go.
    return contents


def store(key: str, contents: bytes) -> None:
    if _CHECKSUM_BYTES + len(contents) > MOST_BYTES // _GROUPS:
        return
    with contextlib.suppress(*_UNAVAILABLE):
        folder = _folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = folder / f"{key}-{os.urandom(8).hex()}{_SUFFIX}"
        try:
            draft.touch(mode=0o644, exist_ok=False)
            draft.write_bytes(_checksum(key, contents) + contents)
            draft.replace(folder / f"{key}{_SUFFIX}")
        finally:
            draft.unlink(missing_ok=True)
        _evict(folder, key[0])


def _evict(folder: Path, group: str) -> None:
    """Remove the oldest entries of a group, and the drafts of killed processes, but no other file."""
    is_ours = re.compile(rf"[0-9a-f]{{64}}(-[0-9a-f]+)?{re.escape(_SUFFIX)}").fullmatch
    entries = []
    for path in [folder / name for name in os.listdir(folder) if name[0] == group and is_ours(name)]:
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for count, (_, size, path) in enumerate(sorted(entries, reverse=True), 1):
        total += size
        if total > MOST_BYTES // _GROUPS or count > MOST_ENTRIES // _GROUPS:
            path.unlink(missing_ok=True)


def _checksum(key: str, contents: bytes) -> bytes:
    return hashlib.sha256(key.encode() + contents).digest()


def _folder() -> Path:
    if chosen := os.environ.get("SSAGRAPH_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    return platformdirs.user_cache_path("ssagraph", appauthor=False)

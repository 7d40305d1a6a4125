"""The zip file: a manifest, the text of each program, and the arrays."""

from __future__ import annotations

import io
import json
import math
import zipfile
import zlib
from dataclasses import dataclass
from typing import IO

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import is_supported
from ssagraph.ir.parser import MOST_CHARACTERS
from ssagraph.trace.objects.typing import NDArray

from .nodes import Node

FORMAT, VERSION = "ssagraph", 2
MANIFEST = "manifest.json"
MOST_MANIFEST_BYTES = 2**24
# What is saved is not compressed. A file that someone has compressed may grow so much, or to so many bytes.
MOST_GROWTH, FREE_BYTES = 100, 2**26


class BadFile(CompileError, ValueError):
    """A file cannot be loaded."""


@dataclass
class Contents:
    manifest: Node
    texts: list[str]
    arrays: list[NDArray]


def program_member(number: int) -> str:
    return f"programs/{number}.ir"


def write_archive(file: IO[bytes], contents: Contents) -> None:
    """The same contents give the same bytes."""
    # Only functions need version 2, so older releases can read the other files.
    version = VERSION if any(text.startswith("function ") for text in contents.texts) else 1
    manifest = json.dumps({"format": FORMAT, "version": version, **contents.manifest}, indent=1).encode()
    if len(manifest) > MOST_MANIFEST_BYTES:
        raise CompileError("the arguments and results have too many parts to be saved", "Use arrays.")
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_entry(MANIFEST), manifest)
        for number, text in enumerate(contents.texts):
            archive.writestr(_entry(program_member(number)), text + "\n")
        for number, array in enumerate(contents.arrays):
            write_array(archive, f"arrays/{number}", array)


def write_array(archive: zipfile.ZipFile, name: str, array: NDArray) -> None:
    with archive.open(_entry(f"{name}.npy"), "w", force_zip64=array.nbytes > 2**30) as member:
        np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(file: IO[bytes]) -> Contents:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if file.read(2) != b"PK":
        raise BadFile("it is not a saved program" if size else "it is empty")
    try:
        with zipfile.ZipFile(file) as archive:
            _require_modest(archive, size)
            manifest = _manifest(archive)
            programs, arrays = (range(len(manifest[key])) for key in ("programs", "arrays"))
            texts = [_text(archive, program_member(number), MOST_CHARACTERS) for number in programs]
            return Contents(manifest, texts, [_array(archive, f"arrays/{number}.npy") for number in arrays])
    except BadFile:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        ValueError,
        RuntimeError,
        OverflowError,
    ) as error:
        raise BadFile(f"it is truncated or damaged ({error})") from None


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o644 << 16
    return entry


def _require_modest(archive: zipfile.ZipFile, size: int) -> None:
    entries = archive.infolist()
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise BadFile("it is damaged, or compressed by a method other than deflate")
    if (total := sum(entry.file_size for entry in entries)) > max(MOST_GROWTH * size, FREE_BYTES):
        raise BadFile(f"it is too large: its {size:,} bytes would unpack to {total:,}")


def _manifest(archive: zipfile.ZipFile) -> Node:
    if MANIFEST not in archive.namelist():
        raise BadFile(f"it is not a saved program: the zip file has no {MANIFEST}")
    match json.loads(_text(archive, MANIFEST, MOST_MANIFEST_BYTES)):
        case {"format": "ssagraph", "version": int(version)} if version > VERSION:
            raise BadFile(
                f"it has the newer format version {version}, and this release reads up to {VERSION}"
            )
        case {"format": "ssagraph", "version": 1 | 2, "programs": [_, *_], "arrays": [*_]} as manifest:
            return dict(manifest)
        case {"format": "ssagraph"}:
            raise BadFile(f"it is damaged: {MANIFEST} lacks a valid version, programs or arrays")
    raise BadFile(f"it is not a saved program: its {MANIFEST} belongs to something else")


def _find(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    try:
        return archive.getinfo(name)
    except KeyError:
        raise BadFile(f"it is damaged: {name} is missing") from None


def _text(archive: zipfile.ZipFile, name: str, most: int) -> str:
    entry = _find(archive, name)
    if entry.file_size > most:
        raise BadFile(f"it is too large: {name} has more than {most:,} bytes")
    with archive.open(entry) as member:
        # Given no size, `read` unpacks all that there is, whatever the entry declares.
        return member.read(entry.file_size + 1).decode("utf-8-sig")


def _array(archive: zipfile.ZipFile, name: str) -> NDArray:
    entry, npy = _find(archive, name), np.lib.format
    with archive.open(entry) as member:
        if npy.read_magic(member) != (1, 0):
            raise BadFile(f"it is damaged: {name} is not in version 1.0 of NumPy's format")
        try:
            shape, _, dtype = npy.read_array_header_1_0(member)
        except Exception:
            # The header is a Python literal, and NumPy lets through whatever reading one raises.
            raise BadFile(f"it is damaged: {name} has no valid header") from None
        if not is_supported(dtype.newbyteorder("=")):
            raise BadFile(f"{name} holds {dtype}, and not plain numbers")
        if math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
            raise BadFile(f"it is damaged: the size of {name} does not match its shape")
        member.seek(0)
        array: NDArray = npy.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), order="C", copy=False)

"""Saving leaves a whole file, and loading any other gives an error that names it and the cause."""

import contextlib
import io
import json
import os
import pickle
import random
import zipfile

import numpy as np
import pytest

import ssagraph as sg
from ssagraph import nn, static

WEIGHTS = np.array([1.0, 2.0, 3.0])
SPEC = [sg.InputSpec([None, 3], "float64")]


def model(x, scale=1.0):
    x[0] *= WEIGHTS
    return {"view": x[::2].T, "either": x if scale > 0 else -x, "sum": np.cumsum(x) * scale}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "model.ssa"
    sg.save(model, path, SPEC)
    return path.read_bytes()


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(contents, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in contents.items():
            if content is not None:
                archive.writestr(name, content)
    return file.getvalue()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def with_member(name, content):
    return lambda data: zipped({**members(data), name: content})


def replacing(name, old, new):
    def change(data):
        assert old in members(data)[name]
        return with_member(name, members(data)[name].replace(old, new))(data)

    return change


IR, MANIFEST, ARRAY = "programs/0.ir", "manifest.json", "arrays/1.npy"
DAMAGE = {
    "it is empty": lambda data: b"",
    "it is not a saved program": lambda data: pickle.dumps(WEIGHTS),
    "truncated or damaged": lambda data: data[:-30],
    "Bad CRC": lambda data: data.replace(WEIGHTS.tobytes(), (WEIGHTS + 1).tobytes()),
    "has no manifest.json": with_member(MANIFEST, None),
    "belongs to something else": with_member(MANIFEST, '{"name": "an extension"}'),
    "newer format version 3": replacing(MANIFEST, b'"version": 1', b'"version": 3'),
    "lacks a valid version": replacing(MANIFEST, b'"version": 1', b'"version": "1"'),
    "recursion": with_member(MANIFEST, "[" * 100_000),
    "would unpack to": lambda data: with_member(ARRAY, bytes(2**26))(data),
    "other than deflate": lambda data: zipped(members(data), zipfile.ZIP_BZIP2),
    "arrays/1.npy is missing": with_member(ARRAY, None),
    "holds object": with_member(ARRAY, npy(np.array([None]))),
    "does not match its shape": replacing(ARRAY, b"(3,), }" + b" " * 11, b"(300000000000,), }"),
    r"array 1 is f64\[2\], not f64\[3\]": with_member(ARRAY, npy(np.ones(2))),
    "programs/0.ir: line 1, column 1: expected program": with_member(IR, "hello"),
    "scan takes": replacing(IR, b'of="add"', b'of="load"'),
    "the op copy is not part": replacing(IR, b"negative(", b"copy("),
    "arguments of check do not go together": replacing(IR, b"{}", b"{0.real}"),
    "found SystemExit": replacing(IR, b"IndexError", b"SystemExit"),
    "which does not fit": replacing(MANIFEST, b'"input": 1', b'"input": 99'),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_bad_file_is_named_with_its_cause(whole, path, cause):
    path.write_bytes(DAMAGE[cause](whole))
    with pytest.raises(sg.CompileError, match=f"cannot load .*saved.ssa: .*{cause}"):
        sg.load(path)


def test_a_file_that_was_unpacked_and_packed_again(whole, path):
    contents = members(whole)
    for name in (IR, MANIFEST):
        contents[name] = b"\xef\xbb\xbf" + contents[name].replace(b"\n", b"\r\n\r\n")
    path.write_bytes(zipped({**contents, ARRAY: npy(WEIGHTS.astype(">f8")), ".DS_Store": b""}))
    loaded = sg.to_static(sg.load(path), backend="interpreter")
    np.testing.assert_equal(loaded(np.ones((3, 3))), model(np.ones((3, 3))))


def test_changed_bytes_never_change_an_answer(whole, path):
    generator, expected = random.Random(0), model(np.ones((3, 3)))
    for _ in range(150):
        data = bytearray(whole)
        # Half of the time among the zip file's own records, which have no checksum.
        data[generator.randrange(generator.choice([0, len(data) - 200]), len(data))] ^= generator.randrange(
            1, 256
        )
        path.write_bytes(data)
        with contextlib.suppress(sg.CompileError):
            loaded = sg.to_static(sg.load(path), backend="interpreter")
            np.testing.assert_equal(loaded(np.ones((3, 3))), expected)


def places(node):
    for key, item in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(item, (dict, list)):
            yield from places(item)


def a_program():
    sg.enable_static()
    with static.program_guard(program := static.Program(), static.Program()):
        sg.optimizer.SGD(0.1).minimize(nn.Linear(3, 1)(static.data("x", [None, 3])).sum())
    sg.disable_static()
    return program, None


@pytest.mark.parametrize(
    "make", [lambda: (model, SPEC), lambda: (nn.Linear(3, 1), [sg.InputSpec([2, 3])]), a_program]
)
def test_a_changed_manifest_gives_only_that_error(path, make):
    thing, input_spec = make()
    sg.save(thing, path, input_spec)
    contents, generator, refused = members(path.read_bytes()), random.Random(0), 0
    for _ in range(120):
        manifest = json.loads(contents[MANIFEST])
        everywhere = list(places(manifest))
        (node, key), (other, other_key) = generator.choices(everywhere, k=2)
        junk = [
            None,
            -1,
            0,
            1,
            2,
            10**30,
            0.5,
            True,
            "",
            "x.y",
            [],
            {},
            [[]],
            json.loads(json.dumps(other[other_key])),
        ]
        node[key] = generator.choice(junk)
        if generator.random() < 0.15:
            del node[key]
        path.write_bytes(zipped({**contents, MANIFEST: json.dumps(manifest)}, zipfile.ZIP_STORED))
        try:
            sg.load(path)
        except sg.CompileError as error:
            assert "saved.ssa" in str(error)
            refused += 1
    assert refused > 70


def test_the_same_function_gives_the_same_bytes(whole, tmp_path):
    sg.save(model, path := tmp_path / "new" / "folder" / "model", SPEC)
    assert path.read_bytes() == whole
    assert sorted(members(whole)) == ["arrays/0.npy", ARRAY, MANIFEST, IR]


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("error", [OSError("no space left"), KeyboardInterrupt()])
def test_a_failure_leaves_the_old_file(path, monkeypatch, step, error):
    def fail(*_):
        raise error

    path.write_bytes(b"old")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(error)):
        sg.save(model, path, SPEC)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])


def test_links_and_permissions_stay(whole, path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    sg.save(model, link, SPEC)
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (True, whole, 0o600)


def test_paths_that_are_no_files(tmp_path):
    with pytest.raises(IsADirectoryError):
        sg.save(model, tmp_path, SPEC)
    with pytest.raises(FileNotFoundError, match="absent"):
        sg.load(tmp_path / "absent")

"""Compiled code is kept on disk, and serves only the program that it was made for."""

import linecache
import os
import runpy
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.runtime.native import cache_keys, executable
from ssagraph.support import disk_cache
from ssagraph.transpile import converted

X = np.arange(1.0, 5.0)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    sg.to_static(lambda x: x, backend="native")(0.0)  # What all programs share is loaded from here on.
    monkeypatch.setenv("SSAGRAPH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def afresh(function, *args):
    """The result of a newly decorated function, and whether it had to be compiled."""
    with mock.patch.object(executable, "compile_plan", wraps=executable.compile_plan) as compile_plan:
        return sg.to_static(function, backend="native")(*args), compile_plan.called


def affine(x):
    return x * 2 + 1


def test_a_program_is_compiled_once_wherever_it_is_written(folder):
    assert afresh(affine, X)[1]
    result, compiled = afresh(lambda y: y * 2 + 1, X + 1)
    np.testing.assert_array_equal(result, affine(X + 1))
    assert not compiled


def test_programs_that_differ_slightly_are_kept_apart(folder):
    def doubles_in_place(x):
        x *= 2
        return x + 1

    functions = [
        affine,
        doubles_in_place,
        lambda x: x * 2 - 1,
        lambda x: x * 0.0,
        lambda x: x * -0.0,
        lambda x: x * np.array([1.0, 2, 3, 4]),
        lambda x: x * np.array([1.0, 2, 3, 5]),
        lambda x: x * np.sum(np.i0(x)),
    ]
    cases = [(f, X) for f in functions] + [(affine, X[:3]), (affine, X.astype(np.float32))]
    for is_new in (True, False):
        for function, x in cases:
            given, expected = x.copy(), x.copy()
            result, compiled = afresh(function, given)
            assert (result.tobytes(), given.tobytes()) == (function(expected).tobytes(), expected.tobytes())
            assert compiled == is_new


def test_stored_code_uses_this_programs_functions_errors_and_lines(folder, capsys):
    def first(x, i):
        print("first", x[i])

    def second(x, i):
        print("second", x[i])

    for function, is_new in ((first, True), (second, False)):
        assert afresh(function, X, np.int64(1))[1] == is_new
        assert capsys.readouterr().out == f"{function.__name__} 2.0\n"
        with pytest.raises(IndexError, match=rf'(?s)index 7 is out.*print\("{function.__name__}"'):
            afresh(function, X, np.int64(7))


def test_a_function_is_rewritten_again_only_if_it_may_mean_something_else(folder, tmp_path):
    def outcome(source, **scope):
        (tmp_path / "module.py").write_text(source)
        linecache.checkcache()
        function = sg.to_static(
            runpy.run_path(str(tmp_path / "module.py"), scope)["f"], backend="interpreter"
        )
        with mock.patch.object(converted, "rewrite", wraps=converted.rewrite) as rewrite:
            return function.code, rewrite.called

    source = "def f(x):\n    x[0:] = len(vars())\n"
    code, _ = outcome(source)
    assert outcome(source) == (code, False)
    for other, is_rewritten in (outcome(source, vars=list), outcome(source.replace("0", "10"))):
        assert is_rewritten and other != code


def test_what_is_stored_refers_to_the_readers_own_objects():
    writers, readers = ([object(), lambda: None, ValueError("text")] for _ in range(2))
    writer, reader = cache_keys.Key(writers), cache_keys.Key(readers)
    assert writer.digest == reader.digest
    assert reader.loads(writer.dumps(writers[::-1])) == readers[::-1]


def test_another_toolchain_has_its_own_entries(folder, monkeypatch):
    toolchains = {cache_keys.TOOLCHAIN}
    for holder, name, value in [
        (np, "__version__", "2.0"),
        (cache_keys.llvmlite, "__version__", "0.1"),
        (cache_keys, "host", lambda: "another processor"),
        (disk_cache.Path, "read_bytes", lambda path: b"another compiler"),
    ]:
        with mock.patch.object(holder, name, value):
            toolchains.add(cache_keys._toolchain())
    assert len(toolchains) == 5
    afresh(affine, X)
    monkeypatch.setattr(cache_keys, "TOOLCHAIN", b"other")
    assert afresh(affine, X)[1]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:900] + b"?" * 8 + data[908:]]
)
def test_a_damaged_entry_is_rebuilt(folder, damage):
    afresh(affine, X)
    for entry in folder.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    for is_new in (True, False):
        result, compiled = afresh(affine, X)
        np.testing.assert_array_equal(result, affine(X))
        assert compiled == is_new


def test_an_entry_under_another_name_is_a_miss(folder):
    disk_cache.store("a" * 64, b"code")
    (entry,) = folder.iterdir()
    entry.rename(entry.with_stem("b" * 64))
    assert disk_cache.load("b" * 64) is None


@pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs owners of files")
def test_another_users_entry_is_a_miss(folder):
    disk_cache.store("a" * 64, b"code")
    with mock.patch.object(disk_cache.Path, "stat", return_value=mock.Mock(st_uid=os.geteuid() + 1)):
        assert disk_cache.load("a" * 64) is None
    assert disk_cache.load("a" * 64) == b"code"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other folders")
@pytest.mark.parametrize(("setting", "base"), [("{}/xdg", "xdg"), ("xdg", ".cache"), ("", ".cache")])
def test_the_default_folder_obeys_only_an_absolute_setting(tmp_path, monkeypatch, setting, base):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SSAGRAPH_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", setting.format(tmp_path))
    disk_cache.store("a" * 64, b"code")
    assert [path.parent for path in tmp_path.rglob("*.ssagraph")] == [tmp_path / base / "ssagraph"]


def test_a_user_without_a_home_has_no_cache(monkeypatch):
    monkeypatch.delenv("SSAGRAPH_CACHE_DIR")
    with mock.patch("platformdirs.user_cache_path", side_effect=RuntimeError):
        disk_cache.store("a" * 64, b"code")
        assert disk_cache.load("a" * 64) is None


@pytest.mark.parametrize("step", ["mkdir", "touch", "write_bytes", "replace"])
def test_a_folder_that_cannot_be_written_only_turns_the_cache_off(folder, step):
    with mock.patch.object(disk_cache.Path, step, side_effect=PermissionError):
        np.testing.assert_array_equal(afresh(affine, X)[0], affine(X))
    assert list(folder.glob("*")) == []


@pytest.mark.parametrize(("bound", "value"), [("MOST_BYTES", 16 * 3500), ("MOST_ENTRIES", 16 * 3)])
def test_the_entries_used_longest_ago_make_way(folder, monkeypatch, bound, value):
    monkeypatch.setattr(disk_cache, bound, value)
    keys = [f"{number:064x}" for number in range(4)]
    for age, key in enumerate(keys[:3]):
        disk_cache.store(key, bytes(1000))
        os.utime(next(folder.glob(f"{key}*")), (age, age))
    (folder / "0 notes.ssagraph").write_bytes(bytes(9000))
    disk_cache.load(keys[0])
    disk_cache.store(keys[3], bytes(1000))
    assert [disk_cache.load(key) is not None for key in keys] == [True, False, True, True]
    assert (folder / "0 notes.ssagraph").exists()


SCRIPT = """
import sys
import numpy as np
import ssagraph as sg
from ssagraph.runtime.native import compilation
from ssagraph.transpile import converted

def model(a, x):
    for _ in range(3):
        x = np.tanh(a @ np.sort(x)) + np.arcsinh(np.linalg.solve(a, x))
    return x.sum()

if sys.argv[1] == "stored":
    compilation._Unit = converted.rewrite = None
a, x = np.eye(3) + 0.5, np.arange(3.0)
value, gradient = sg.value_and_grad(sg.to_static(model, backend="native"), 1)(a, x)
np.testing.assert_allclose(value, model(a, x))
np.testing.assert_allclose(gradient.sum(), (model(a, x + 1e-6) - model(a, x - 1e-6)) / 2e-6, rtol=1e-5)
"""


def test_processes_share_a_folder(folder, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    racers = [subprocess.Popen([sys.executable, script, "cold"]) for _ in range(2)]
    assert [racer.wait() for racer in racers] == [0, 0]
    subprocess.run([sys.executable, script, "stored"], check=True)
    assert not list(folder.glob("*-*")), "a draft was left"

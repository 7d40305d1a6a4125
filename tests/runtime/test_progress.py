"""A slow compilation says so, on a terminal only."""

import io
import time

import numpy as np

import ssagraph as sg
from ssagraph.api.static_function import traced_for
from ssagraph.trace.state import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def by_name(x):
    for name in ("sin", "cos", "tanh"):
        x = getattr(np, name)(x)
    return x


def test_it_names_the_unrolled_loop_once(monkeypatch):
    terminal = Terminal()
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 1000)
    function = sg.to_static(by_name, backend="interpreter")
    traced, _ = traced_for(function, np.ones(2))
    assert terminal.getvalue() == ""

    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    for _ in range(2):
        with traced.progress.stage():
            while not terminal.getvalue():
                time.sleep(0.001)
    line = by_name.__code__.co_firstlineno + 1
    assert terminal.getvalue() == (
        "ssagraph is still compiling by_name. "
        f"It has unrolled 3 iterations of the loop at {__file__}:{line}, "
        "because it goes over Python objects.\n"
    )


def test_a_log_file_gets_nothing(monkeypatch):
    monkeypatch.setattr("sys.stderr", log := io.StringIO())
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    sg.to_static(by_name, backend="interpreter")(np.ones(2))
    assert log.getvalue() == ""

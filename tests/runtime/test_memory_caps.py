"""Memory that is only kept or reserved makes nothing fail under `ulimit -v`, and compiling leaks none."""

import sys
from pathlib import Path

import pytest

from runtime.scripts import run_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and counts")

PRELUDE = """
import gc, re, resource
import numpy as np
import ssagraph as sg

def status(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

def allow(megabytes, cap=resource.RLIMIT_AS, field="VmSize"):
    '''So much more than the process has now.'''
    resource.setrlimit(cap, (status(field) + (megabytes << 20), resource.RLIM_INFINITY))

def relax(u, steps):
    for _ in range(int(steps)):
        u = u + 0.001 * u * u[::-1]  # Independent elements would each need a short tape.
    return u.sum()

def three_tapes(u, steps):
    v, w = u / 2, u / 3
    for _ in range(int(steps)):
        u, v, w = u + 0.001 * v * v[::-1], v + 0.001 * w * w, w + 0.001 * u * u
    return u.sum()

def outer(x):
    return np.outer(x, x)

def compiled(function, *args):
    function(*args)
    return function

u = np.linspace(0, 1, 2**17)  # 1 MiB, which a tape takes for each step.
one, three = (compiled(sg.grad(f), u, np.int64(1)) for f in (relax, three_tapes))
square = sg.to_static(outer, input_spec=[sg.InputSpec([None], float)])
square(u[:2])
"""
# Each thread's arena would reserve address space of its own.
SETTINGS = {"MALLOC_ARENA_MAX": "1", "SSAGRAPH_NUM_THREADS": "2"}


def test_native_tapes_may_take_nearly_all_that_is_allowed(tmp_path):
    body = """
    expected = one(u, np.int64(170))
    # That tape was kept, and is given up for another function's array.
    allow(40)
    assert square(u[:4500]).nbytes > 150 << 20

    for cap in [(resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")]:
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        allow(200, *cap)
        assert (one(u, np.int64(170)) == expected).all()
        three(u, np.int64(55))
        np.empty(170 << 17)
        # This tape does not fit, so the call keeps checkpoints.
        assert (one(u, np.int64(300)) >= expected).all()
        one(u, np.int64(170))
    """
    run_script(tmp_path, PRELUDE, body, SSAGRAPH_BACKEND="native", **SETTINGS)


def test_a_swap_does_not_carry_off_the_tape_of_a_segment(tmp_path):
    body = """
    from benchmarks.memory import LIMIT, medium, wave

    gradient, args = sg.grad(wave, memory_limit=LIMIT), medium()
    gradient._specialise(args, {})[0].executable
    open("/proc/self/clear_refs", "w").write("5")
    before = status("VmRSS")
    gradient(*args)
    assert status("VmHWM") - before < LIMIT
    """
    root = str(Path(__file__).parents[2])
    run_script(tmp_path, PRELUDE, body, SSAGRAPH_BACKEND="native", PYTHONPATH=root, **SETTINGS)


@pytest.mark.parametrize("backend", ["native", "interpreter"])
def test_a_tape_that_cannot_double_grows_by_less_and_then_names_its_line_and_size(tmp_path, backend):
    body = """
    def failure(function, *args):
        try:
            function(*args)
        except MemoryError as error:
            return str(error)

    def relax_while(u, steps):
        while steps > 0:
            u, steps = u + 0.001 * u * u, steps - 1
        return u.sum()

    # Unlike a gradient, a pullback keeps no checkpoints.
    pull = sg.to_static(lambda u, steps: sg.vjp(lambda v: relax_while(v, steps), u)[1](1.0))
    pull(u, np.int64(1))
    allow(170)
    pull(u, np.int64(80))
    told = failure(pull, u, np.int64(300))
    assert re.search(r"allocate \\d+ MiB .* tape.*\\n.*script.py.*\\n +while steps", told), told
    told = failure(square, u[: 2**14])
    assert re.search(r"allocate 2[.0]* GiB .*\\n.*script.py.*\\n +return np.outer", told), told
    """
    run_script(tmp_path, PRELUDE, body, SSAGRAPH_BACKEND=backend, **SETTINGS)


def test_compiling_and_dropping_functions_does_not_leak(tmp_path):
    body = """
    def resident_after(count):
        for _ in range(count):
            sg.to_static(lambda x: np.sin(x).sum())(u[:10])
        gc.collect()
        return status("VmRSS")

    before = resident_after(5)
    growth = resident_after(30) - before
    assert growth < 4 << 20, growth
    """
    run_script(tmp_path, PRELUDE, body, SSAGRAPH_BACKEND="native", **SETTINGS)

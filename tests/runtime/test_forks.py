"""A child can compile and run, whatever other threads were doing when it was forked."""

import os
import threading

import pytest

from runtime.scripts import run_script
from ssagraph.support import forks

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

PRELUDE = """
import faulthandler, functools, os, threading, time
import numpy as np
import ssagraph as sg

def relax(u, steps):
    for _ in range(steps):
        u = u + 0.001 * np.sin(u)
    return u.sum()

def in_child(check):
    if not (child := os.fork()):
        faulthandler.dump_traceback_later(60, exit=True)  # Ends a child that is deadlocked.
        os._exit(not check())
    assert os.waitpid(child, 0)[1] == 0

def started(target):
    thread = threading.Thread(target=target)
    thread.start()
    return thread

def compiles():
    return sg.to_static(lambda x: x + 1)(1.0) == 2
"""


@pytest.mark.parametrize("backend", ["native", "interpreter"])
def test_during_the_first_import_and_endless_compilations(tmp_path, backend):
    body = """
    done = threading.Event()

    def compile_on():
        while not done.is_set():
            sg.grad(relax)(np.ones(3), 50)

    threads = [started(compile_on) for _ in range(2)]
    try:
        for _ in range(6):
            in_child(compiles)
    finally:
        done.set()
    """
    run_script(tmp_path, PRELUDE, body, SSAGRAPH_BACKEND=backend)


def test_during_a_trace_a_call_of_llvm_and_a_run(tmp_path):
    body = """
    from llvmlite import binding

    def fork_inside(hold, check):
        inside.clear()
        thread = started(hold)
        inside.wait()
        in_child(check)
        thread.join()

    def linger(*_):
        inside.set()
        time.sleep(0.2)
        return 2

    inside, slow = threading.Event(), functools.cache(lambda: linger())
    scaled = sg.to_static(lambda x: x * slow())
    fork_inside(lambda: scaled(1.0), lambda: scaled(1.0) == 2)

    def use_llvm():
        with binding.ffi.lib._lock:
            linger()

    fork_inside(use_llvm, compiles)

    compiled, u = sg.to_static(relax), np.ones(400_000)
    expected = compiled(u, 50)
    fork_inside(lambda: (inside.set(), compiled(u, 50)), lambda: compiled(u, 50) == expected)
    """
    run_script(tmp_path, PRELUDE, body, SSAGRAPH_BACKEND="native", SSAGRAPH_NUM_THREADS="2")


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_the_holder_of_a_lock_may_fork_while_another_thread_waits_for_it():
    lock, order = forks.Lock(), []

    def wait():
        with lock:
            order.append("waiter")

    with lock, lock:
        (waiter := threading.Thread(target=wait)).start()
        if not (child := os.fork()):
            with lock:
                os._exit(0)
        order.append(os.waitpid(child, 0)[1])
    waiter.join()
    assert order == [0, "waiter"]

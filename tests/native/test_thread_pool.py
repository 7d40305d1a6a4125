"""Threads inside a run, and signals that arrive during one."""

import multiprocessing
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.runtime.native.executable import NativeExecutable, _enter_with_slots
from ssagraph.runtime.native.thread_pool import shared_pool, thread_count

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")


@pytest.fixture
def resize():
    yield shared_pool().resize
    shared_pool().resize(thread_count())


@sg.to_static
def relax(u):
    for _ in range(5):
        u[1:-1, 1:-1] += 0.1 * np.sin(u[2:, 1:-1] + u[:-2, 1:-1] - u[1:-1, 2:])
    weights = np.exp(u - u.max(axis=1, keepdims=True))
    return (weights / weights.sum(axis=1, keepdims=True)).var() + (u.sum(axis=0) ** 2).sum()


def field():
    return np.random.default_rng(0).random((301, 403))


def relaxed(_=None):
    return relax(field())


def test_results_do_not_depend_on_the_number_of_threads(resize):
    gradient, outcomes = sg.value_and_grad(relax), []
    for count in (1, 2, 3, 7):
        resize(count)
        outcomes.append([np.asarray(x).tobytes() for x in (relaxed(), *gradient(field()))])
    assert all(outcome == outcomes[0] for outcome in outcomes)
    np.testing.assert_allclose(relaxed(), relax.__wrapped__(field()), rtol=1e-12)


def test_callers_may_compete_for_the_team(resize):
    resize(3)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(relaxed, range(40))) == {relaxed()}


def test_a_forked_child_has_a_team_of_its_own(resize):
    resize(2)
    expected = relaxed()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(relaxed, range(4)).get(60) == [expected] * 4


def look_up(out, table, positions):
    for i in range(len(out)):
        out[i] = np.sin(table[positions[i]])


def test_the_first_failing_iteration_raises_and_no_later_write_shows(resize):
    resize(4)
    out, positions = np.zeros(100_000), np.zeros(100_000, int)
    positions[[30_000, 55_000, 99_000]] = 11, 12, 13
    with pytest.raises(IndexError, match="index 11 "):
        sg.to_static(look_up)(out, np.ones(3), positions)
    assert not out[30_000:].any()


def count_for_ever(x):
    while x[0] >= 0:
        x[0] += 1e-9


def long_scalar_loop(x):
    for _ in range(10**15):
        x[0] = x[0] * 0.5 + 1


def long_array_loop(x):
    for _ in range(10**12):
        x[1:] = np.sin(x[:-1])


def one_endless_iteration(x):
    for i in range(len(x)):
        while x[i] >= 0 and i == len(x) - 1:
            x[i] += 1e-9


def one_long_kernel(x):
    x[:] = np.sin(x[:, None] - x).sum(axis=1)


@pytest.mark.parametrize(
    "function", [count_for_ever, long_scalar_loop, long_array_loop, one_endless_iteration, one_long_kernel]
)
def test_a_signal_handler_can_stop_a_run(function, resize):
    resize(2)
    compiled, x = sg.to_static(function), np.zeros(200_000)

    def interrupt(_, frame):
        # Not while compiling: only once the run is the innermost thing that Python knows of.
        if frame.f_code in (NativeExecutable._run.__code__, _enter_with_slots.__code__):
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            compiled(x)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert relaxed() == relaxed()


def test_workers_end_when_there_is_nothing_to_do(resize):
    resize(4)
    relaxed()
    for _ in range(2000):
        if not shared_pool().has_workers:
            break
        time.sleep(0.01)
    assert not shared_pool().has_workers


def test_the_setting(monkeypatch):
    monkeypatch.delenv("SSAGRAPH_NUM_THREADS", raising=False)
    for setting, count in {"3": 3, "1,1": 1, " 7 , 2": 7, "9\n": 9}.items():
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert thread_count() == count
    monkeypatch.setenv("SSAGRAPH_NUM_THREADS", "5")
    assert thread_count() == 5
    monkeypatch.setenv("SSAGRAPH_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="SSAGRAPH_NUM_THREADS"):
        thread_count()

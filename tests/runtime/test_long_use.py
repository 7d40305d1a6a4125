"""Long sums, many calls and many threads."""

import gc
import mmap
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.runtime.native import workspaces

STATM = Path("/proc/self/statm")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_sums_are_as_accurate_as_pairwise_ones(dtype):
    @sg.to_static(backend="native")
    def sums(x):
        square, narrow = x.reshape(2000, 2000), x.reshape(-1, 4)
        halves = x.reshape(2, -1).sum(axis=1)
        return x.sum(), x[::-1].sum(), square.sum(), halves.sum(), x.mean() * x.size, narrow[:, ::-1].sum()

    # Equal terms round the same way, so a running total would be off by thousands of ulps.
    x = np.full(4_000_000, 0.1, dtype)
    exact = float(x[0]) * x.size
    np.testing.assert_allclose(np.array(sums(x), float), exact, rtol=16 * np.finfo(dtype).eps)


def smooth(x, index):
    for _ in range(3):
        x = x * x[::-1] + 0.1
    return x[index].sum()


def resident_bytes():
    gc.collect()
    return int(STATM.read_text().split()[1]) * mmap.PAGESIZE


@pytest.mark.skipif(not STATM.exists(), reason="needs Linux's count of resident pages")
def test_native_calls_leak_nothing_whether_they_return_or_fail():
    gradient, x = sg.grad(sg.to_static(smooth, backend="native")), np.full(100_000, 0.5)

    def call(times):
        for _ in range(times):
            gradient(x, np.array([0]))
            with pytest.raises(IndexError):
                gradient(x, np.array([len(x)]))

    call(10)
    before = resident_bytes()
    call(100)
    assert resident_bytes() - before < 25 * x.nbytes


def test_a_result_outlives_its_function():
    result = sg.to_static(lambda x: x + 1, backend="native")(np.zeros(1000))
    gc.collect()
    assert (result == 1).all()


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_threads_trace_compile_and_run_at_once(backend):
    shared, reference = (sg.value_and_grad(sg.to_static(smooth, backend=backend)) for _ in range(2))
    rng = np.random.default_rng(0)
    # The larger size has a tape whose memory is kept between calls.
    calls = [(rng.random(size), np.array([k, -1])) for k in range(12) for size in (50, 200_000)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda args: shared(*args), calls))
    np.testing.assert_equal(results, [reference(*args) for args in calls])


def pick(x, index, log):
    log["last"] = x[index]
    return x * 2, {"total": x.sum()}


def pick_plainly(x, index, log):
    return x * x[index], x.sum()


def pick_in_a_loop(x, index, log):
    return sg.grad(smooth)(x, index)


def pick_by_callback(x, index, log):
    return np.linalg.cholesky(np.diag(x) * (5 - index))


@pytest.mark.parametrize(
    ("plain", "calls"),
    [(pick_plainly, 100_000), (pick, 10_000), (pick_in_a_loop, 10_000), (pick_by_callback, 3000)],
)
def test_many_small_calls_leak_no_objects_or_references(plain, calls):
    function, x, log = sg.to_static(plain, backend="native"), np.ones(8)[::2], {"last": np.float64(0)}
    good, bad = np.int64(1), np.int64(9)

    def counts_after(times):
        failures = 0
        for call in range(times):
            try:
                function(x, good if call % 10 else bad, log)
            except (IndexError, np.linalg.LinAlgError):
                failures += 1
        assert failures == times // 10
        gc.collect()
        return np.array([sys.getallocatedblocks(), *map(sys.getrefcount, (x, x.dtype, good, bad, log))])

    before = counts_after(100)
    blocks, *references = counts_after(calls) - before
    assert blocks < 200
    assert references == [0] * 5


@pytest.mark.parametrize("plain", [pick_plainly, pick_in_a_loop, pick_by_callback])
def test_eight_threads_make_the_first_call_together(plain):
    function, start = sg.to_static(plain, backend="native"), threading.Barrier(8)
    reference = sg.to_static(plain, backend="interpreter")

    def work(seed):
        inputs = [(x, np.int64(seed % 4), None) for x in np.random.default_rng(seed).random((20, 128))]
        start.wait()
        return [(args, function(*args)) for args in inputs]

    with ThreadPoolExecutor(8) as pool:
        outcomes = [outcome for part in pool.map(work, range(8)) for outcome in part]
    for args, result in outcomes:
        np.testing.assert_allclose(np.hstack(result), np.hstack(reference(*args)))
    assert len(function._programs.specialisations) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere no memory may be kept")
@pytest.mark.parametrize("limit", [None, 6_000_000])
def test_a_tape_is_kept_for_the_next_call_unless_memory_is_limited(limit):
    def relax(rate, u):
        for _ in range(100):
            u[1:-1] += rate[1:-1] * np.sin(u[2:] - u[:-2])
        return u.sum()

    gradient = sg.grad(sg.to_static(relax, backend="native"), memory_limit=limit)
    args = np.full(10_000, 0.1), np.linspace(0, 1, 10_000)
    workspaces._kept.clear()
    np.testing.assert_array_equal(gradient(*args), gradient(*args))
    assert len(workspaces._kept) == (limit is None)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere no memory may be kept")
def test_a_function_that_was_called_often_frees_its_tape_without_a_collection():
    def relax(u):
        for _ in range(40):
            u = u + 0.001 * u * u[::-1]
        return u.sum()

    gradient = sg.grad(sg.to_static(relax, backend="native"))
    workspaces._kept.clear()
    for _ in range(4):
        gradient(np.ones(50_000))
    assert workspaces._kept
    del gradient
    assert not workspaces._kept

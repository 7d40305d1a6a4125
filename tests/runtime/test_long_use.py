"""Long sums, many calls and many threads."""

import gc
import mmap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ssagraph as sg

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

"""A signal stops a single kernel of any shape. Left alone, each of these would run for hours."""

import signal

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.runtime.native.executable import NativeExecutable, _enter_with_slots
from ssagraph.runtime.native.thread_pool import shared_pool, thread_count
from ssagraph.static import InputSpec

HUGE = 10**14


def spread(x, *shape):
    return np.broadcast_to(x, shape)


def waves(x, *shape):
    """An array that is never in memory."""
    return np.sin(spread(x[0], *shape) + np.arange(shape[-1]))


def scatter(x):
    np.add.at(x, spread(np.int64(0), HUGE), 1.0)


def branch_in_a_loop(x):
    for i in range(HUGE):
        x[0] = np.cumsum(x[: int(x[1]) + 1])[-1] if i < 0 else waves(x, 20_000).max()


KERNELS = {
    "one long axis": lambda x: waves(x, HUGE).sum(),
    "two long rows": lambda x: waves(x, 2, HUGE).sum(axis=1),
    "short rows": lambda x: np.sin(spread(x[:3], HUGE, 3) + np.arange(HUGE)[:, None]).max(axis=0),
    "many middling axes": lambda x: waves(x, *[200] * 6).max(),
    "a reduction with a large result": lambda x: np.sin(spread(x, HUGE // 10**4, len(x)) + 1).sum(axis=0),
    "all triples": lambda x: (x[:, None, None] * x[:, None] * x).sum(axis=(1, 2)),
    "scatter": scatter,
    "branch in a loop": branch_in_a_loop,
}


@pytest.mark.parametrize(
    ("name", "threads", "is_open"),
    [*((name, 2, False) for name in KERNELS), ("two long rows", 1, False), ("all triples", 2, True)],
)
def test_a_signal_handler_can_stop_a_kernel(name, threads, is_open):
    compiled = sg.to_static(
        KERNELS[name], backend="native", input_spec=[InputSpec([None], "f8")] if is_open else None
    )

    def interrupt(_, frame):
        # Not while compiling: only once the run is the innermost thing that Python knows of.
        if frame.f_code in (NativeExecutable._run.__code__, _enter_with_slots.__code__):
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    shared_pool().resize(threads)
    try:
        with pytest.raises(KeyboardInterrupt):
            compiled(np.zeros(100_000))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        shared_pool().resize(thread_count())

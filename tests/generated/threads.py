"""Makes the workers of the thread pool take part in every job, however small.

Left alone, the caller finishes all the chunks of a tiny job before a worker has started. Here its first chunk
waits until a worker has finished a later one, so chunks also run out of order.
"""

import ctypes
import threading
from contextlib import contextmanager

from llvmlite import binding

from ssagraph.codegen.threads import RUN_CHUNKS
from ssagraph.runtime.native.thread_pool import shared_pool, thread_count

THREADS = 2
# In seconds.
PATIENCE = 30

_ADDRESS = ctypes.c_void_p
_Task = ctypes.CFUNCTYPE(ctypes.c_int32, _ADDRESS, ctypes.c_int64, _ADDRESS)
_Runner = ctypes.CFUNCTYPE(ctypes.c_int64, _Task, _ADDRESS, ctypes.c_int64, _ADDRESS)


@contextmanager
def with_workers():
    """Holds for the programs that are loaded meanwhile, which may not run afterwards.

    Gives a list that has, for each job of several chunks, whether a worker ran one.
    """
    pool, jobs = shared_pool(), []
    address = binding.address_of_symbol(RUN_CHUNKS)
    run_chunks = _Runner(address)

    @_Runner
    def run_with_workers(task, context, chunks, watch):
        if chunks < 2:
            return run_chunks(task, context, chunks, watch)
        caller, helped = threading.get_ident(), threading.Event()

        @_Task
        def run_in_turn(*args):
            if threading.get_ident() == caller:
                helped.wait(PATIENCE)
                return task(*args)
            status = task(*args)
            helped.set()
            return status

        outcome = run_chunks(run_in_turn, context, chunks, watch)
        jobs.append(helped.is_set())
        return outcome

    pool.resize(THREADS)
    binding.add_symbol(RUN_CHUNKS, ctypes.cast(run_with_workers, _ADDRESS).value)
    try:
        yield jobs
    finally:
        binding.add_symbol(RUN_CHUNKS, address)
        pool.resize(thread_count())
    assert all(jobs), "no worker took part in a job"

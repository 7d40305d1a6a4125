"""Tests compile everything afresh, and leave the user's disk cache alone."""

import compileall
import gc
import os
from pathlib import Path

os.environ["SSAGRAPH_CACHE_DIR"] = os.devnull


def pytest_sessionstart():
    """Where Python writes no bytecode, each process that a test starts would compile the package."""
    compileall.compile_dir(Path(__file__).parents[1] / "ssagraph", quiet=2)


def pytest_collection_finish():
    """The garbage collector would walk all the tests and their modules again and again."""
    gc.collect()
    gc.freeze()

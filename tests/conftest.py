"""Tests compile everything afresh, and leave the user's disk cache alone."""

import os

os.environ["SSAGRAPH_CACHE_DIR"] = os.devnull

"""Random whole programs, checked against NumPy. For a long run: `python -m tests.generated --help`."""

import os

# These programs run once, and most are compiled without optimisation, so they must not be kept.
os.environ["SSAGRAPH_CACHE_DIR"] = os.devnull

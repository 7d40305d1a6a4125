"""Random whole programs, checked against NumPy. For a long run: `python -m tests.generated --help`."""

import os

# Programs that run once would only crowd out the user's own.
os.environ.setdefault("SSAGRAPH_CACHE_DIR", os.devnull)

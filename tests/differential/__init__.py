"""Random calls of every library function that has a rule, checked against the library.

For a long run: `python -m tests.differential --help`.
"""

import os

# These programs run once, so they must not be kept.
os.environ["SSAGRAPH_CACHE_DIR"] = os.devnull

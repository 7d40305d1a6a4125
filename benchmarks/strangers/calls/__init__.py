"""The wrappers, a file for each group of fields. They were chosen and written before ssagraph saw them.

None may be dropped, or bent around a refusal: the shares mean something only while the sample is blind.
"""

from benchmarks.strangers.calls import data, earth, machines, matter, sky, waves  # noqa: F401
from benchmarks.strangers.stranger import STRANGERS

__all__ = ["STRANGERS"]

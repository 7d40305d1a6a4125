"""Functions that only copy, choose or rearrange items."""

from accuracy.cases import reused
from accuracy.points import ordinary

_MOVES = {"order": 1, "at": [ordinary], "bound": 2}

CASES = [
    *reused("reshape ravel transpose swapaxes", **_MOVES),
]

"""The rewrites before a derivative. Most keep it right where the chain rule multiplies zero by infinity."""

from __future__ import annotations

from ssagraph.ir import Region

from ..carried_ints import resolve_carried_ints
from .kinks import with_smooth_squares
from .pinning import with_pinned_products
from .probes import with_probes
from .scratch import with_private_scratch


def prepare(region: Region, *, is_nested: bool = False, may_go_forward: bool = False) -> Region:
    """`region`, ready for a derivative by its parameters. It computes the same values.

    With `is_nested`, another derivative will be taken of that one.
    """
    # Neither an int that follows from a counter, nor an array that each iteration makes anew, needs a tape.
    region = with_private_scratch(resolve_carried_ints(region))
    region = with_pinned_products(region, has_tangents=is_nested or may_go_forward)
    return with_probes(with_smooth_squares(region, is_nested=is_nested))

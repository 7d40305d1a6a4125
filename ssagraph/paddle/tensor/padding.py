"""`nn.functional.pad`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ssagraph.ir import Span
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, Numeric
from ssagraph.trace.values.operands import integers

from .core import Tensor, as_numbers, numpy_rule, run_one
from .typing import Number, Sizes

_NUMPY_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
# By rank. The first is the default.
_FORMATS = {3: ("NCL", "NLC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}


def pad(
    x: Tensor,
    pad: Sizes,
    mode: str = "constant",
    value: Number = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """`x` with borders, in the mode "constant", "reflect", "replicate" or "circular".

    `pad` has a width before and a width after for each spatial axis of `data_format`, from the last on.
    A negative width crops. In the mode "constant", a list of another length is for the axes of `x` from the
    last on; or, with a pair for every axis and `pad_from_left_axis`, from the first on.
    """
    if mode not in _NUMPY_MODES:
        raise ValueError(f"mode must be one of {', '.join(_NUMPY_MODES)}, not {mode!r}")
    count, is_odd = divmod(len(pad), 2)
    if is_odd or count > x.ndim:
        raise ValueError(f"pad must have a pair of widths for at most {x.ndim} axes, not {len(pad)} widths")
    if mode != "constant" or isinstance(pad, Tensor) or 0 < count == x.ndim - 2:
        axes = _spatial_axes(x.ndim, data_format)
        if count != len(axes):
            raise ValueError(f"pad must have {2 * len(axes)} widths for the spatial axes, not {len(pad)}")
    else:
        axes = list(range(x.ndim)) if count == x.ndim and pad_from_left_axis else [*range(x.ndim)][::-1]
    return run_one(_padded, x, axes[:count], as_numbers(pad), mode, as_numbers(value))


def _spatial_axes(rank: int, data_format: str | None) -> list[int]:
    """From the last to the first."""
    if rank not in _FORMATS:
        raise ValueError(f"this kind of padding takes a tensor of 3, 4 or 5 dimensions, not {rank}")
    letters = _FORMATS[rank][0] if data_format is None else data_format.upper()
    if letters not in _FORMATS[rank]:
        raise ValueError(f"data_format must be {' or '.join(_FORMATS[rank])} here, not {data_format!r}")
    return [axis for axis in reversed(range(rank)) if letters[axis] not in "NC"]


def _padded(x: Array, axes: list[int], pad: Sequence[Numeric], mode: str, value: ArrayLike) -> object:
    widths = integers(pad)
    pairs = dict(zip(axes, zip(widths[::2], widths[1::2], strict=True), strict=True))
    added, kept = [], []
    for axis, size in enumerate(x.sizes):
        before, after = pairs.get(axis, (0, 0))
        if mode == "reflect" and axis in pairs:
            fits = ew.less(sizes.larger(before, after), size)
            ensure(fits, ValueError, "a width to reflect must be less than the size of its axis")
        length = sizes.plus(size, sizes.plus(before, after))
        ensure(sizes.is_at_most(0, length), ValueError, "pad crops more than the whole axis")
        start = sizes.larger(sizes.times(before, -1), 0)
        added.append([wrap(sizes.larger(width, 0)) for width in (before, after)])
        kept.append(Span(start, length))
    options = {"constant_values": value} if mode == "constant" else {}
    whole = numpy_rule(np.pad)(x, added, _NUMPY_MODES[mode], **options) if pairs else x
    return Array.new(whole.viewed(whole.view.narrowed(dict(enumerate(kept)))).read())

"""The check that comes before any timing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks.kernels.kernel import Arguments, Kernel


class WrongResultError(Exception):
    pass


def require_agreement(actual: Sequence[Any], expected: Sequence[Any]) -> None:
    """Shapes, dtypes and integers must be equal. Floats may differ by a share of the largest among them."""
    if len(actual) != len(expected):
        raise WrongResultError(f"{len(actual)} outputs instead of {len(expected)}")
    for position, pair in enumerate(zip(actual, expected, strict=True)):
        found, wanted = map(np.asarray, pair)
        if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
            raise WrongResultError(
                f"output {position} is {found.dtype}{found.shape} instead of {wanted.dtype}{wanted.shape}"
            )
        # Half the digits, since sums are reordered.
        share = np.sqrt(np.finfo(wanted.dtype).eps) if wanted.dtype.kind in "fc" else 0
        error, scale = np.abs(found - wanted).max(), np.abs(wanted).max()
        if not error <= share * scale:
            raise WrongResultError(f"output {position} is off by {error:.3g}, in values up to {scale:.3g}")


def require_numpy_outputs(kernel: Kernel, function: Callable[..., Any], arguments: Arguments) -> None:
    """What `function` returns and writes must be what the kernel does in plain NumPy."""
    ours, theirs = kernel.fresh(arguments), kernel.fresh(arguments)
    require_agreement(kernel.outputs(function(*ours), ours), kernel.outputs(kernel.function(*theirs), theirs))


def require_slopes(
    kernel: Kernel, loss: Callable[..., Any], gradients: Sequence[Any], arguments: Arguments
) -> None:
    """Each gradient must give the slope that central differences of `loss` find in a random direction."""
    rng = np.random.default_rng(1)
    precise = [x.astype(float) if np.result_type(x) == np.float32 else x for x in arguments]
    for position, gradient in zip(kernel.wrt, gradients, strict=True):
        point = precise[position]
        direction = rng.normal(size=np.shape(point))
        if np.iscomplexobj(point):
            direction = direction + 1j * rng.normal(size=np.shape(point))
        # Short enough not to cross a branch, even among a million of them.
        step = 1e-8 * np.abs(point).mean()
        ahead, behind = (
            loss(*kernel.fresh((*precise[:position], point + shift * direction, *precise[position + 1 :])))
            for shift in (step, -step)
        )
        slope, expected = np.vdot(gradient, direction).real, (ahead - behind) / (2 * step)
        rounding = 4 * np.spacing(abs(ahead)) / step
        if not abs(slope - expected) <= 1e-3 * abs(expected) + rounding:
            raise WrongResultError(f"the slope along argument {position} is {slope:.6g}, not {expected:.6g}")

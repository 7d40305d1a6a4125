"""Sample arrays, on which to try a library's function while compiling."""

from __future__ import annotations

import numpy as np

from ssagraph.trace.objects.typing import NDArray

# These index with an argument unchecked, so that made-up integers other than 0 could corrupt memory.
UNCHECKED_INDEXING = {"scipy.linalg.lu_solve"}


def sample_array(shape: tuple[int, ...]) -> NDArray:
    """An input that most functions accept: rising numbers between 0 and 1, or positive definite matrices."""
    steps = np.arange(np.prod(shape))
    # The steps are uneven, or the rows of a matrix would depend on one another.
    values = np.reshape(0.1 + 0.8 * (steps + np.sin(steps**2.0) / 3) / max(len(steps), 1), shape)
    if len(shape) >= 2 and shape[-1] == shape[-2]:
        values = values + values.mT + 2 * shape[-1] * np.eye(shape[-1])
    return values

"""The types of the arguments of Paddle's functions. A Tensor with one element may stand for a number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ssagraph.trace.objects.typing import NDArray

from .base import Tensor

IntLike: TypeAlias = int | np.integer | Tensor
Number: TypeAlias = complex | np.generic | Tensor
# One axis, count or shift, or several.
Ints: TypeAlias = IntLike | Sequence[IntLike]
Sizes: TypeAlias = Sequence[IntLike] | Tensor
TensorLike: TypeAlias = Number | NDArray | Sequence["TensorLike"]

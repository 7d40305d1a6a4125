"""Arrays that hold no numbers: structured ones, and those of objects or strings.

A function that only moves elements is applied to their positions instead.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ssagraph.trace.flow.iteration import indexed
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.typing import DType

from .models import Shaped

# These may give a view of their first argument.
VIEWING = {np.reshape, np.ravel, np.transpose, np.squeeze, np.swapaxes, np.moveaxis, np.expand_dims, np.flip}
VIEWING |= {np.flipud, np.fliplr, np.atleast_1d, np.atleast_2d}
# These copy elements of their first argument, and those of each item in it.
COPYING = {np.take, np.repeat, np.tile, np.roll, np.delete, np.resize, np.take_along_axis}
JOINING = {np.concatenate, np.stack, np.vstack, np.hstack, np.column_stack}
CONVERTING = {np.array, np.asarray, np.asanyarray, np.ascontiguousarray}
LIKE = {np.zeros_like: np.zeros, np.empty_like: np.empty, np.ones_like: np.ones, np.full_like: np.full}


class Rearranged(Shaped):
    @property
    def dtype(self) -> DType:
        raise NotImplementedError

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def T(self) -> object:
        return call(np.transpose, self.instance)

    def __iter__(self) -> Any:
        return iter(indexed(self.instance))

    def reshape(self, *shape: object, order: str = "C") -> object:
        return call(np.reshape, self.instance, shape[0] if len(shape) == 1 else shape, order=order)

    def transpose(self, *axes: object) -> object:
        return call(np.transpose, self.instance, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> object:
        return call(np.copy, call(np.ravel, self.instance), subok=True)

    def fill(self, value: object) -> None:
        call(self.attribute("__setitem__"), ..., value)

    def method(self, name: str) -> Callable[..., object]:
        if name in ("copy", "__copy__"):
            return partial(call, np.copy, self.instance, subok=True)
        if name.startswith("_") or not hasattr(np, name) or name in ("sort", "partition", "resize", "put"):
            return super().method(name)
        return partial(call, getattr(np, name), self.instance)

    def __array_function__(self, function: Any, kinds: object, args: Any, kwargs: dict[str, Any]) -> object:
        is_first = bool(args) and args[0] is self.instance
        if is_first and function in (np.shape, np.ndim, np.size) and len(args) + len(kwargs) == 1:
            return self.attribute(function.__name__)
        if is_first and function in LIKE and set(kwargs) <= {"dtype", "fill_value"}:
            count = 1 + (function is np.full_like)
            dtype = args[count] if args[count:] else kwargs.pop("dtype", None)
            return call(
                LIKE[function],
                self.shape,
                *args[1:count],
                dtype=self.dtype if dtype is None else dtype,
                **kwargs,
            )
        if function is np.append and len(args) == 2 and not kwargs:
            return call(np.concatenate, [call(np.ravel, x) for x in args])
        if is_first and function in (*CONVERTING, np.astype, np.copy):
            dtype = None if function is np.copy else args[1] if args[1:] else kwargs.get("dtype")
            if set(kwargs) - {"dtype", "copy", "subok"}:
                self.refuse(f"np.{function.__name__} with these options")
            copy = kwargs.get("copy", function in (np.array, np.astype, np.copy))
            keeps_class = kwargs.get("subok", function in (np.asanyarray, np.astype))
            return self.converted(
                self.dtype if dtype is None else np.dtype(dtype), copy=bool(copy), keeps_class=keeps_class
            )
        return self.apply(function, args, kwargs)

    def converted(self, dtype: DType, *, copy: bool, keeps_class: bool) -> object:
        raise NotImplementedError

    def apply(self, function: Any, args: Any, kwargs: dict[str, Any]) -> object:
        raise NotImplementedError

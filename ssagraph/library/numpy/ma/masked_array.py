"""The attributes and methods of a masked array, and its way in and out of a trace."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakSet

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, Choice, base_array
from ssagraph.trace.boundary.makers import Fixed, Maker
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.flow.branches import choose, truth
from ssagraph.trace.flow.choices import for_each_choice
from ssagraph.trace.flow.iteration import indexed
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.rules import EXPORTS, IMPORTS, OBJECTS, require_default
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import as_array, condition

from ...sources import call_source, source_of
from ...traced_numpy import xp
from ..models import Model, is_assumed
from ..operator_ufuncs import OPERATORS
from ..overrides import CONVERSIONS, call_function, gives_plain_arrays, plain
from .parts import Parts, compare, is_masked_array, masked_operation, parts_of, power, wrapped_ufunc

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_OF_DATA = ("shape", "ndim", "size", "dtype", "itemsize", "nbytes")
# These do the same to the data and to the mask.
_REARRANGING = (
    "reshape",
    "flatten",
    "transpose",
    "squeeze",
    "swapaxes",
    "repeat",
    "diagonal",
    "copy",
    "take",
)
# What stands for a masked element in each reduction.
_NEUTRAL: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("sum", "cumsum", "any"), lambda dtype: 0),
    **dict.fromkeys(("prod", "cumprod", "all"), lambda dtype: 1),
    **dict.fromkeys(("min", "argmin"), np.ma.minimum_fill_value),
    **dict.fromkeys(("max", "argmax"), np.ma.maximum_fill_value),
}
# The flags of arrays that share their masks with views, which they would not do in NumPy if they had none.
_SHARED: WeakSet[Cell] = WeakSet()


class MaskedArray(Model):
    description = "a masked array"
    way_out = "Work on `.filled()` and np.ma.getmaskarray."

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        self.parts = parts_of(instance)

    def attribute(self, name: str) -> object:
        return attr(self.parts.data, name) if name in _OF_DATA else super().attribute(name)

    @property
    def data(self) -> object:
        return self.parts.data[...]

    _data = data

    @property
    def mask(self) -> object:
        return (
            self.parts.mask[...]
            if self._has_mask("the shape of `.mask`", "Use np.ma.getmaskarray.")
            else np.False_
        )

    def _has_mask(self, what: str, way_out: str) -> bool:
        refusal = CompileError(f"data decides whether anything is masked, and so {what}", way_out)
        return is_assumed(self.parts.has_mask, refusal, usually=True)

    @property
    def fill_value(self) -> object:
        filler, attributes, trace = self.parts.filler, self.instance.attributes, current_trace()
        # NumPy now keeps the default. That of integers then passes to the floats that are computed from them.
        is_local = trace.is_alive(attributes) and not trace.is_carried(attributes)
        if is_local and self.parts.data.type.dtype.kind in "biu":
            attributes["fill_value"] = filler
        return filler

    @property
    def T(self) -> object:
        return self._rearranged(xp.transpose)

    def __len__(self) -> object:
        return call(len, self.parts.data)

    def __iter__(self) -> object:
        return iter(indexed(self.instance))

    def __bool__(self) -> object:
        return truth(self.parts.data)

    def _rearranged(self, function: Callable[..., Any]) -> object:
        data, mask, has_mask, fill_value = self.parts
        moved = Parts(function(data), function(mask), has_mask, fill_value)
        if not isinstance(moved.data, Array):
            return moved.result()
        if condition(has_mask) is False:
            return moved._replace(mask=xp.array(moved.mask), has_mask=xp.array(False)).instance()
        if moved.mask.cell is not mask.cell:
            return moved._replace(has_mask=xp.array(has_mask)).instance()
        _SHARED.add(has_mask.cell)
        return moved.instance()

    def __getitem__(self, key: object) -> object:
        return self._rearranged(operator.itemgetter(key))

    def __setitem__(self, key: object, value: Any) -> None:
        if isinstance(value, Choice):
            for_each_choice(partial(self.__setitem__, key), [value])
            return
        given = parts_of(value)
        if value is not np.ma.masked:
            self.parts.data[key] = given.data if is_masked_array(value) else value
        if not is_masked_array(key) or is_masked_array(value) or value is np.ma.masked:
            self._mask(key, given.mask, given.has_mask)

    def _mask(self, key: object, mask: object, has_mask: object = True) -> None:
        flag = self.parts.has_mask
        if flag.cell in _SHARED or not flag.writable:
            cause = "masking an input or a viewed array that has no mask is not supported. Give it one first."
            ensure(condition(flag | xp.logical_not(has_mask)), CompileError, cause)
        else:
            flag[...] = flag | has_mask
        if condition(flag) is not False:
            self.parts.mask[key] = mask

    def assign(self, name: str, value: Any) -> None:
        if name != "mask":
            super().assign(name, value)
        mask = xp.array(value is np.ma.masked or value, bool)
        self._mask(..., xp.resize(mask, xp.shape(self.parts.mask)), value is not np.ma.nomask)

    def filled(self, fill_value: object = None) -> object:
        data, mask = self.parts[:2]
        fill_value = self.fill_value if fill_value is None else fill_value
        return choose(xp.any(mask), lambda: xp.array(self.parts.filled(fill_value)), lambda: data)

    def compressed(self) -> object:
        data = xp.ravel(self.parts.data)
        return choose(self.parts.has_mask, lambda: data[~xp.ravel(self.parts.mask)], lambda: data)

    def astype(self, dtype: Any) -> object:
        data, mask, has_mask, fill = self.parts
        return Parts(
            xp.astype(data, dtype),
            xp.array(mask),
            xp.array(has_mask),
            fill if fill is None else xp.astype(fill, dtype),
        ).instance()

    def ravel(self, order: str = "C") -> object:
        """The layout of the data decides for the mask too."""
        require_default("order", order, *"CFAK")
        if order in "AK":
            order = "F" if call(np.isfortran, self.parts.data) else "C"
        return self._rearranged(lambda x: xp.ravel(x, order))

    def _by_method(self, name: str, /, *args: object, **kwargs: object) -> object:
        if name != "copy" and any(isinstance(x, str) and x in "aAkK" for x in (*args, *kwargs.values())):
            self.refuse(f"`.{name}` in the order of memory")
        return self._rearranged(lambda x: call(attr(x, name), *args, **kwargs))

    def clip(self, min: object = None, max: object = None, out: None = None) -> object:
        require_default("out", out, None)
        if any(isinstance(x, (Instance, Choice)) or x is np.ma.masked for x in (min, max)):
            self.refuse("`.clip` to bounds that may be masked")
        if min is None:
            return wrapped_ufunc(np.minimum, self.instance, max)
        if max is None:
            return wrapped_ufunc(np.maximum, self.instance, min)
        return wrapped_ufunc(np.clip, self.instance, min, max)  # type: ignore[arg-type]

    def argsort(self, axis: Any = -1, kind: Any = None, order: None = None, *, stable: Any = None) -> object:
        """What is masked comes last."""
        dtype = self.parts.data.type.dtype
        return xp.argsort(
            self.parts.filled(np.nan if dtype.kind == "f" else np.ma.minimum_fill_value(dtype)), axis, kind
        )

    def sort(self, axis: Any = -1, kind: Any = None, order: None = None, *, stable: Any = None) -> None:
        positions = self.argsort(axis, kind)
        for part in self.parts[:2]:
            part[...] = xp.take_along_axis(part, positions, axis)

    def count(self, axis: Any = None, keepdims: bool = False) -> Any:
        count = call(np.sum, ~self.parts.mask, axis, keepdims=keepdims)
        if condition(self.parts.has_mask) is not False:
            return count
        is_size = not self.parts.data.sizes or (axis is None and not keepdims)
        return xp.size(self.parts.data) if is_size else xp.array(count)

    def method(self, name: str) -> Callable[..., object]:
        name = "copy" if name == "__copy__" else name
        if name in _REARRANGING:
            return partial(self._by_method, name)
        return partial(self._reduce, name) if name in _NEUTRAL else super().method(name)

    def _reduce(self, name: str, axis: Any = None, *, out: None = None, **options: Any) -> object:
        require_default("out", out, None)
        mask, dtype = self.parts.mask, self.parts.data.type.dtype
        data = call(attr(self.parts.filled(_NEUTRAL[name](dtype)), name), axis, **options)
        if name.startswith("arg"):
            return data
        if name.startswith("cum"):
            return Parts(data, xp.array(xp.reshape(mask, xp.shape(data))), self.parts.has_mask).result()
        result = Parts(data, self._all_masked(axis, options.get("keepdims", False)), self.parts.has_mask)
        if name in ("min", "max") and isinstance(data, Array):
            result = result._replace(data=result.filled())
        return result.result()

    def _all_masked(self, axis: Any, keepdims: bool) -> object:
        return xp.all(self.parts.mask, axis, keepdims=keepdims) & self.parts.has_mask

    def _is_unmasked(self, axis: object, dtype: object, out: object, ddof: Any = 0) -> bool:
        """Whether to take moments as of a plain array. In single precision, that decides their dtype."""
        require_default("out", out, None)
        if condition(self.parts.has_mask) is not True:
            # NumPy's steps then mask the result, or not, by the accidents of how they divide.
            is_usual = ~xp.any(xp.isinf(self.parts.data)) & xp.all(self.count(axis) > ddof)
            cause = "this array without a mask has an infinity or too few elements. Use np.ma.masked_invalid."
            ensure(condition(self.parts.has_mask | is_usual), CompileError, cause)
        if self.parts.data.type.dtype.char in "efF":
            is_unmasked = not self._has_mask("the dtype of this result", "Cast the array to float64.")
        else:
            is_unmasked = condition(self.parts.has_mask) is False
        if not is_unmasked and dtype is not None:
            self.refuse("a mean or a variance with `dtype`")
        return is_unmasked

    def _per_element(self, total: Any, count: Any) -> Parts:
        """`total / count`, which is masked where there is nothing to divide by, or an array has no number."""
        data, has_mask = total / xp.where(count > 0, count, 1), self.parts.has_mask
        mask = ((count <= 0) | (~xp.isfinite(data) if isinstance(data, Array) else False)) & has_mask
        return Parts(xp.where(mask, total, data), mask, has_mask)

    def mean(self, axis: Any = None, dtype: None = None, out: None = None, keepdims: bool = False) -> object:
        if self._is_unmasked(axis, dtype, out):
            return parts_of(xp.mean(self.parts.data, axis, dtype, out, keepdims)).result()
        total = xp.sum(self.parts.filled(0), axis, keepdims=keepdims) * 1.0
        return self._per_element(total, self.count(axis, keepdims)).result()

    def var(
        self, axis: Any = None, dtype: None = None, out: None = None, ddof: Any = 0, keepdims: bool = False
    ) -> object:
        if self._is_unmasked(axis, dtype, out, ddof):
            return parts_of(xp.var(self.parts.data, axis, dtype, out, ddof, keepdims)).result()
        deviations = xp.where(
            self.parts.mask, 0, self.parts.data - parts_of(self.mean(axis, keepdims=True)).data
        )
        total = xp.sum(xp.real(deviations * xp.conjugate(deviations)), axis, keepdims=keepdims)
        result = self._per_element(total, self.count(axis, keepdims) - ddof)
        if not as_array(result.data).sizes:
            return result._replace(mask=result.mask | (~xp.isfinite(result.data) & result.has_mask)).result()
        return result._replace(fill_value=self.parts.fill_value).shrunk().result()

    def std(self, *args: Any, **kwargs: Any) -> object:
        return masked_operation(np.sqrt, call(self.attribute("var"), *args, **kwargs))

    def operate(self, stem: str, *others: object) -> object:
        if any(isinstance(x, Instance) and not hasattr(x.kind, "__array__") for x in others):
            return NotImplemented
        is_plain, forward = stem in OPERATORS, stem if stem in OPERATORS else stem[1:]
        args = (*others, self.instance) if not is_plain and stem[0] == "r" else (self.instance, *others)
        if not is_plain and stem[0] == "i":
            return self._in_place(forward, *others)
        if forward in _ARITHMETIC:
            return masked_operation(OPERATORS[forward], *args)
        if forward in _COMPARISONS:
            return compare(OPERATORS[forward], *args)
        return power(*args) if forward == "pow" else super().operate(stem, *others)

    def _in_place(self, stem: str, other: object) -> object:
        if stem not in ("add", "sub", "mul", "truediv"):
            self.refuse("this augmented assignment")
        given, data = parts_of(other), self.parts.data
        mask = (
            given.mask | (abs(data) * np.finfo(float).tiny >= abs(given.data))
            if stem == "truediv"
            else given.mask
        )
        self._mask(..., self.parts.mask | mask, xp.any(mask))
        neutral = given.data.type.dtype.type(stem in ("mul", "truediv"))
        call(OPERATORS[stem], data, xp.where(self.parts.mask, neutral, given.data), out=data)
        return self.instance

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: object, **kwargs: Any) -> object:
        if method == "__call__" and set(kwargs) == {"out"} and isinstance(kwargs["out"][0], Array):
            return call(ufunc, *map(base_array, args), **kwargs)
        if method != "__call__" or kwargs or ufunc.signature or ufunc.nout > 1:
            self.refuse(f"this use of np.{ufunc.__name__}")
        return wrapped_ufunc(ufunc, *args)

    def _finalized(self, data: object) -> object:
        """What a function that ignores masks gives: NumPy copies this one's, if it has the right size."""
        if not isinstance(data, Array):
            return data
        _, mask, has_mask, fill_value = self.parts
        refusal = CompileError("data decides whether this result has a mask", "Use the function of np.ma.")
        if not is_assumed(xp.size(mask) == xp.size(data), refusal, usually=True):
            mask, has_mask = xp.zeros(xp.shape(data), bool), False
        fill_value = None if fill_value is None else xp.astype(fill_value, data.type.dtype)
        mask = xp.array(xp.reshape(mask, xp.shape(data)))
        return Parts(data, mask, xp.array(has_mask), fill_value).instance()

    def __array_function__(self, function: Any, kinds: object, args: Any, kwargs: dict[str, Any]) -> object:
        if (
            function in CONVERSIONS
            and args[0] is self.instance
            and kwargs.get("subok", function is np.asanyarray)
        ):
            if args[1:] or set(kwargs) - {"copy", "subok"}:
                self.refuse(f"np.{function.__name__} with these options")
            return self._rearranged(xp.array) if kwargs.get("copy", function is np.array) else self.instance
        if function in CONVERSIONS or gives_plain_arrays(function):
            return call_function(function, args, kwargs)
        if function is np.concatenate and kwargs.get("out") is None and not args[2:]:
            return parts_of(call(function, *plain(args), **kwargs)).instance()
        if function is np.dot and not kwargs and len(args) == 2 and all(call(np.ndim, x) for x in args):
            return self._finalized(call(function, *plain(args)))
        if function is np.empty_like and args[0] is self.instance and not args[3:]:
            made = call(function, self.parts.data, *args[1:], **kwargs)
            return self._finalized(made) if kwargs.get("subok", True) else made
        if not source_of(function):
            self.refuse(f"np.{function.__name__}")
        return call_source(function, *args, **kwargs)


def _import(read: int, name: str | None) -> object:
    guards, fetch = current_trace().guards, CURRENT_OUTSIDE.get().fetch
    x = guards.examples[read]
    is_plain = type(x) is np.ma.MaskedArray and fetch(read, getattr, "baseclass") is np.ndarray
    if (
        not is_plain
        or fetch(read, getattr, "hardmask")
        or not isinstance(data := fetch(read, getattr, "data", name), Array)
    ):
        raise CompileError("this kind of masked array is not supported", "Pass its data and its mask.")
    has_mask = fetch(read, _has_mask, None, "mask")
    mask = fetch(read, getattr, "mask") if has_mask else xp.zeros(xp.shape(data), bool)
    return Parts(
        data,
        mask,
        Array(xp.array(has_mask).cell, writable=False),
        fetch(read, _fill_value, None, "fill_value"),
    ).instance()


def _has_mask(x: Any, _: None) -> bool:
    return np.ma.getmask(x) is not np.ma.nomask


def _fill_value(x: Any, _: None) -> object:
    """None if it is the default, which NumPy stores only once it is asked for."""
    return None if x._fill_value is None else x._fill_value[()]


def _export(instance: Any, exporter: Exporter) -> Maker:
    if instance is np.ma.masked:
        return Fixed(instance)
    data, mask, has_mask, fill_value = parts_of(instance)
    make_parts = exporter.maker((data, mask, has_mask[()], fill_value))

    def make(run: Any) -> object:
        data, mask, has_mask, fill_value = make_parts(run)
        return np.ma.MaskedArray(data, mask if has_mask else np.ma.nomask, fill_value=fill_value)

    return make


OBJECTS[np.ma.MaskedArray] = lambda instance, name: MaskedArray(instance).attribute(name)
IMPORTS[np.ma.MaskedArray], EXPORTS[np.ma.MaskedArray] = _import, _export

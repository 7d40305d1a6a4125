"""Arrays of objects, strings or dates, as a list of their items and a constant array of positions in it."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import is_supported
from ssagraph.ops.foreign import leaves_of
from ssagraph.trace.arrays.handles import Array, Scalar
from ssagraph.trace.flow.branches import truth
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.operators import getitem, setitem
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import DType
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import depends_on_data, known

from ..sources import call_source, source_of
from ..traced_numpy import xp
from .categories import categories
from .creation import adopt
from .models import new_instance
from .operator_ufuncs import OPERATORS
from .rearranged import COPYING, JOINING, VIEWING, Rearranged
from .subclasses import view_as

OBJECT = np.dtype(object)
# Of the dtypes of these arrays.
KINDS = "OSUMm"
_USE = "an array of objects, strings or dates"
_ON_ITEMS: dict[object, Callable[..., object]] = {
    ufunc: getattr(operator, f"__{stem}__")
    for stem, ufunc in OPERATORS.items()
    if stem not in ("matmul", "divmod")
}
_ON_ITEMS |= {np.maximum: functools.partial(call, max), np.minimum: functools.partial(call, min)}
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_REDUCTIONS = {np.sum: np.add, np.prod: np.multiply, np.max: np.maximum, np.min: np.minimum}


class Places:
    """The key of the items. It has all that is fixed, so that only like arrays meet after a branch."""

    def __init__(self, dtype: DType, positions: Any) -> None:
        self.dtype, self.positions = dtype, positions

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Places)
            and self.dtype == other.dtype
            and np.array_equal(self.positions, other.positions)
        )

    def __hash__(self) -> int:
        return hash(self.positions.shape)

    def __repr__(self) -> str:
        return "items"


def is_objects(x: object) -> bool:
    return isinstance(x, Instance) and isinstance(next(iter(x.attributes), None), Places)


def objects(items: Iterable[object], shape: tuple[int, ...], dtype: DType = OBJECT) -> Instance:
    held = list(items)
    current_trace().note_birth(held)
    return new_instance(np.ndarray, {Places(dtype, np.arange(len(held)).reshape(shape)): held})


def from_nested(nested: object, dtype: DType | None = OBJECT) -> Any:
    """`np.array(nested, dtype)`. Without a dtype, strings give an array of strings."""
    if dtype is None or dtype != OBJECT:
        return adopted(np.array(real(nested), dtype))
    shape = np.array(skeleton(nested), object).shape
    return objects((_item_at(nested, at) for at in np.ndindex(shape)), shape)


def skeleton(x: object) -> object:
    if isinstance(x, (list, tuple, range)):
        return [skeleton(item) for item in x]
    return np.empty(known(attr(x, "shape"), _USE)) if isinstance(x, Array) or is_objects(x) else None


def _item_at(x: Any, at: tuple[int, ...]) -> object:
    if isinstance(x, Array) and at and len(at) == len(x.sizes):
        return call(attr(x[at], "item"))
    if is_objects(x) and len(at) == Objects(x).ndim:
        return Objects(x).item_as_object(at)
    return _item_at(x[at[0]], at[1:]) if at else x


def real(x: Any) -> Any:
    """What `x` is in plain Python, which must be known while tracing."""
    if type(x) in (tuple, list):
        return type(x)(map(real, x))
    if not is_objects(x):
        return known(x, _USE)
    model = Objects(x)
    result = np.empty(model.shape, model.dtype)
    for at in np.ndindex(model.shape):
        result[at] = known(model.items[model.positions[at]], _USE)
    return result


def adopted(x: Any) -> Any:
    """The inverse of `real`."""
    if type(x) in (tuple, list):
        return type(x)(map(adopted, x))
    if isinstance(x, np.ndarray) and x.dtype.kind in KINDS:
        return objects(x.flat, x.shape, x.dtype)
    return adopt(x)


def on_constants(function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
    """Make a call of NumPy's now. It works on copies, so no write may depend on their being the originals."""
    given = [*args, *kwargs.values()]
    values = real(given)
    arrays = [(x, copy) for x, copy in zip(given, values, strict=True) if isinstance(copy, np.ndarray)]
    for _, copy in arrays:
        copy.flags.writeable = False
    try:
        result = function(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        raise CompileError(f"this write with {_USE} is not supported", "Assign the result instead.") from None
    held = adopted(result)
    for part, view in zip(leaves_of(held), leaves_of(result), strict=True):
        for x, copy in arrays:
            if is_objects(x) and is_objects(part) and np.may_share_memory(view, copy):
                current_trace().freeze(Objects(x).items)  # type: ignore[arg-type]
                current_trace().freeze(Objects(part).items)
    return held


def elementwise(function: Callable[..., object], *args: object) -> Any:
    """`function` of the items at each place. Without any axes, the result is just that of the one call."""
    models = [Objects(x if is_objects(x) else from_nested(x)) for x in args]  # type: ignore[arg-type]
    places = np.broadcast(*[model.positions for model in models])
    results = []
    for positions in places:
        current_trace().spend()
        results.append(function(*[model.items[k] for model, k in zip(models, positions, strict=True)]))
    return objects(results, places.shape) if places.shape else results[0]


class Objects(Rearranged):
    description = "an array of objects, strings or dates"
    way_out = "Use a list, or convert it with .astype(float)."

    def __init__(self, instance: Instance) -> None:
        super().__init__(instance)
        ((self._places, self.items),) = instance.attributes.items()  # type: ignore[assignment]
        self.positions = self._places.positions

    _places: Places
    items: list[Any]

    @property
    def dtype(self) -> DType:
        return self._places.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.positions.shape)

    @property
    def flat(self) -> object:
        return (
            self._at(self.positions.ravel()) if self.positions.flags.c_contiguous else self.refuse("`.flat`")
        )

    def _at(self, positions: Any) -> Any:
        """The item at a position; or an array of those at several, which is a view if `positions` is one."""
        if not isinstance(positions, np.ndarray):
            return self.items[positions]
        if np.may_share_memory(positions, self.positions):
            return new_instance(np.ndarray, {Places(self.dtype, positions): self.items})
        return objects((self.items[k] for k in positions.flat), positions.shape, self.dtype)

    def _run_time_position(self, key: object) -> object:
        """A key that is one number known only at run time, if it serves for the list as well."""
        is_plain = isinstance(key, Scalar) and np.array_equal(self.positions, range(len(self.items)))
        return key if is_plain else None

    def __getitem__(self, key: object) -> object:
        if (position := self._run_time_position(key)) is not None:
            return getitem(self.items, position)
        if self.dtype != OBJECT and _selects_by_data(key):
            return categories(real(self.instance))[key]
        return self._at(self.positions[_known_key(key)])

    def __setitem__(self, key: object, value: object) -> None:
        position = self._run_time_position(key)
        positions: Any = self.positions[_known_key(key)] if position is None else position
        if self.dtype != OBJECT:
            value = from_nested(value, self.dtype)
            value = value if isinstance(positions, np.ndarray) else value[()]
        if not isinstance(positions, np.ndarray):
            setitem(self.items, positions if position is not None else int(positions), value)
            return
        source = Objects(value if is_objects(value) else _down_to(value, positions.ndim))  # type: ignore[arg-type]
        values = [source.items[k] for k in np.broadcast_to(source.positions, positions.shape).flat]
        for at, item in zip(positions.flat, values, strict=True):
            setitem(self.items, int(at), item)

    def __contains__(self, item: object) -> object:
        return call(np.any, self.instance == item)

    def __bool__(self) -> object:
        return truth(self.item())

    def view(self, kind: type = np.ndarray) -> object:
        if not isinstance(kind, type) or not issubclass(kind, np.ndarray):
            self.refuse("a view as another dtype")
        return view_as(kind, self.instance, self.instance)

    def holds(self, x: object) -> bool:
        return any(x is item for item in self.items)

    def item_as_object(self, at: tuple[int, ...]) -> object:
        item = self.items[self.positions[at]]
        return item if self.dtype == OBJECT else item.item()

    def item(self) -> object:
        self.positions.item()
        return self.item_as_object((0,) * self.ndim)

    def fill(self, value: object) -> None:
        for at in np.ndindex(self.shape):
            self[at] = value

    def tolist(self) -> object:
        if not self.shape:
            return self.item()
        return call(list, [Objects(self._at(self.positions[k, ...])).tolist() for k in range(self.shape[0])])

    def converted(self, dtype: DType, *, copy: bool, keeps_class: bool) -> object:
        if dtype == self.dtype:
            return self._at(self.positions.copy()) if copy else self.instance
        if dtype == OBJECT:
            return from_nested(self.instance)
        if self.dtype != OBJECT or not is_supported(dtype):
            return adopted(real(self.instance).astype(dtype))
        items = [self.items[k] for k in self.positions.flat]
        numbers = xp.array([math.nan if x is None and dtype.kind == "f" else x for x in items], dtype)
        if len(numbers.sizes) > 1:
            raise ValueError("setting an array element with a sequence.")
        return xp.reshape(numbers, self.shape)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *args: object, out: Any = None, **kwargs: Any
    ) -> object:
        if not any(is_objects(x) and Objects(x).dtype == OBJECT for x in args):  # type: ignore[arg-type]
            result = on_constants(getattr(ufunc, method), *args, **kwargs)
        elif method != "__call__" or kwargs or ufunc.signature:
            self.refuse(f"this use of np.{ufunc.__name__}")
        else:
            on_items = _ON_ITEMS.get(ufunc, lambda x, *rest: call(attr(x, ufunc.__name__), *rest))
            result = elementwise(on_items, *args)
            if ufunc in _COMPARISONS:
                result = call(np.asarray, elementwise(truth, result), bool)[()]
        if out:
            out[0][...] = result
        return out[0] if out else result

    def apply(self, function: Any, args: Any, kwargs: dict[str, Any]) -> object:
        first, *rest = args
        if function in JOINING and first is self.instance:
            return call(function, call(list, first), *rest, **kwargs)
        if first is self.instance and function in VIEWING | COPYING:
            return self._at(function(self.positions, *real(rest), **{k: real(x) for k, x in kwargs.items()}))
        if self.dtype != OBJECT:
            return on_constants(function, *args, **kwargs)
        if function in JOINING:
            parts = [Objects(from_nested(x)) for x in first]
            starts = np.cumsum([0, *(len(part.items) for part in parts)])
            positions = function(
                [p.positions + k for p, k in zip(parts, starts, strict=False)], *rest, **kwargs
            )
            items = [item for part in parts for item in part.items]
            return objects((items[k] for k in positions.flat), positions.shape)
        if (
            first is self.instance
            and function in (*_REDUCTIONS, np.mean)
            and set(kwargs) <= {"axis"}
            and not rest[1:]
        ):
            return self._reduced(function, *rest, **kwargs)
        if function in (np.dot, np.inner) and not kwargs and all(call(np.ndim, x) == 1 for x in args):
            return call(np.sum, call(np.multiply, *args))
        if function in (np.any, np.all) and first is self.instance:
            return call(function, call(np.asarray, elementwise(truth, first), bool), *rest, **kwargs)
        # The source of a function that is also a method only calls that.
        if not source_of(function) or hasattr(np.ndarray, function.__name__):
            self.refuse(f"np.{function.__name__}")
        return call_source(function, *args, **kwargs)

    def _reduced(self, function: Any, axis: Any = None) -> object:
        lines = (
            self.positions.ravel()
            if axis is None
            else np.moveaxis(self.positions, known(axis, "an axis"), -1)
        )
        step = _ON_ITEMS[_REDUCTIONS.get(function, np.add)]
        if not lines.shape[-1]:
            self.refuse("a reduction with no items")
        totals: list[Any] = [
            functools.reduce(step, [self.items[k] for k in line])
            for line in lines.reshape(-1, lines.shape[-1])
        ]
        if function is np.mean:
            totals = [total / (np.intp if axis is None else int)(lines.shape[-1]) for total in totals]
        return objects(totals, lines.shape[:-1]) if lines.ndim > 1 else totals[0]


def _down_to(value: object, rank: int) -> Instance:
    """`value` as an array of objects with at most `rank` axes. What lies deeper stays whole."""
    shape = np.array(skeleton(value), object).shape
    shape = shape if isinstance(value, Array) else shape[:rank]
    return objects((_item_at(value, at) for at in np.ndindex(shape)), shape)


def _selects_by_data(key: object) -> bool:
    if isinstance(key, tuple):
        return any(map(_selects_by_data, key))
    return isinstance(key, Array) and bool(key.sizes) and depends_on_data(key.read())


def _known_key(key: Any) -> Any:
    if isinstance(key, slice):
        return slice(*known((key.start, key.stop, key.step), _USE))
    return tuple(map(_known_key, key)) if isinstance(key, tuple) else known(key, _USE)

"""`vectorize` and `guvectorize`: one loop over the broadcast arguments, around the user's function."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ssagraph.errors import CompileError
from ssagraph.ir import Shape, Size, Type, type_of
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import common_shape
from ssagraph.ops.checks import ensure
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.iteration import range_
from ssagraph.trace.flow.loops import run_for
from ssagraph.trace.objects.typing import ArrayLike, DType, IntLike
from ssagraph.trace.rules import IMPORTS, Rule
from ssagraph.trace.transforms.staging import Staged, leaf_operand
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import as_array, operand, wrap_shape

from ..traced_numpy import xp
from .arithmetic import as_type
from .dialect import Jitted, Options

_types = importlib.import_module("numba.types")
# For each operand, the names of the axes that the function itself sees.
Cores: TypeAlias = Sequence[Sequence[str]]


def _vectorized(
    ufunc: Any, function: Callable[..., object], /, *args: ArrayLike, out: Array | None = None
) -> object:
    inputs, given = args[: ufunc.nin], args[ufunc.nin :] if out is None else [out]
    dtypes = _declared_dtypes(ufunc.ufunc, inputs) if ufunc._frozen else _inferred_dtypes(function, inputs)

    def kernel(*items: Array) -> None:
        set_item(items[-1], 0, as_type(function(*[item[0] for item in items[:-1]]), dtypes[-1]))

    return _loop(kernel, inputs, given, [()] * len(dtypes), dtypes)


def _generalized(
    gufunc: Any, function: Callable[..., object], /, *args: ArrayLike, out: Array | None = None
) -> object:
    builder = gufunc.gufunc_builder
    count, cores = len(builder.sin), [*builder.sin, *builder.sout]
    inputs, given = args[:count], args[count:] if out is None else [out]
    if builder.writable_args:
        raise CompileError("`writable_args` of guvectorize is not supported", "Make them results.")
    if gufunc._frozen or not gufunc.is_dynamic:
        dtypes = _declared_dtypes(gufunc.ufunc, inputs)
        # A scalar comes as an array of one element where the signatures say so.
        is_array = [isinstance(type_, _types.Array) for type_ in builder._sigs[0].args]
    elif len(given) == len(builder.sout):
        dtypes = [as_array(x).type.dtype for x in (*inputs, *given)]
        is_array = [bool(core) or k >= count for k, core in enumerate(cores)]
    else:
        raise TypeError(f"Too few arguments for function '{gufunc.__name__}'.")

    def kernel(*items: Array) -> None:
        function(*[item if whole else item[0] for item, whole in zip(items, is_array, strict=True)])

    return _loop(kernel, inputs, given, cores, dtypes)


def _declared_dtypes(ufunc: Any, inputs: Sequence[ArrayLike]) -> Sequence[DType]:
    types = [type_of(operand(x)) for x in inputs]
    is_weak = [type_.weak and type_.dtype.kind != "b" and not ufunc.signature for type_ in types]
    asked = [type(t.scalar(0)) if weak else t.dtype for t, weak in zip(types, is_weak, strict=True)]
    dtypes: Sequence[DType] = ufunc.resolve_dtypes((*asked, *[None] * ufunc.nout))
    return dtypes


def _inferred_dtypes(function: Callable[..., object], inputs: Sequence[ArrayLike]) -> Sequence[DType]:
    """The result has the type that holds whatever the function may return. The trial is not emitted."""
    dtypes = [as_array(x).type.dtype for x in inputs]
    trial = Staged(lambda items: (function(*items), None), [dtype.type(0) for dtype in dtypes])
    if len(trial.value.leaves) != 1:
        raise CompileError("a vectorized function must return one number", "Use guvectorize.")
    return [*dtypes, type_of(leaf_operand(trial.value.leaves[0])).dtype]


def _loop(
    kernel: Callable[..., None],
    inputs: Sequence[ArrayLike],
    given: Sequence[ArrayLike],
    cores: Cores,
    dtypes: Sequence[DType],
) -> object:
    """Calls `kernel` with an item of each input and output. One with no axes is an array of one element."""
    arrays = [xp.array(x, dtype) for x, dtype in zip((*inputs, *given), dtypes, strict=False)]
    batch, lengths = _shapes(arrays, cores)
    count = sizes.product(batch)
    stacks: list[Array] = []
    for k, (core, dtype) in enumerate(zip(cores, dtypes, strict=True)):
        item = tuple(lengths[name] for name in core)
        whole = (
            xp.broadcast_to(arrays[k], wrap_shape((*batch, *item))).read()
            if k < len(arrays)
            else zeros(Type(dtype, (*batch, *item)))
        )
        stacks.append(Array.new(reshape(whole, (count, *(item or (1,))))))
        stacks[k].writable = k >= len(inputs)

    def step(position: IntLike) -> None:
        kernel(*[stack[position] for stack in stacks])

    run_for(range_(wrap(count)), step)
    results: list[object] = []
    for k in range(len(inputs), len(cores)):
        value = reshape(stacks[k].read(), (*batch, *[lengths[name] for name in cores[k]]))
        result = Array.new(value) if type_of(value).shape else wrap(value)
        if k < len(arrays):
            set_item(out := as_array(given[k - len(inputs)]), ..., result)
        results.append(out if k < len(arrays) else result)
    return results[0] if len(results) == 1 else tuple(results)


def _shapes(arrays: Sequence[Array], cores: Cores) -> tuple[Shape, dict[str, Size]]:
    """The axes that are looped over, and the length of each that has a name."""
    batches: list[Shape] = []
    lengths: dict[str, Size] = {}
    for array, core in zip(arrays, cores, strict=False):
        if (rank := len(array.sizes) - len(core)) < 0:
            raise ValueError("an operand of a generalized ufunc does not have enough dimensions")
        batches.append(array.sizes[:rank])
        for name, size in zip(core, array.sizes[rank:], strict=True):
            agrees = sizes.is_equal(lengths.setdefault(name, size), size)
            ensure(agrees, ValueError, f"the operands have a mismatch in their core dimension {name}")
    return common_shape(batches), lengths


def _bring(apply: Callable[..., object], read: int, name: str | None) -> Rule:
    outside = CURRENT_OUTSIDE.get()
    ufunc: Any = outside.pin(read)
    function = Jitted(outside.fetch(read, _source, None, name), Options(may_raise=False))
    return Rule(ufunc.__name__, functools.partial(apply, ufunc, function.from_numba))


def _source(ufunc: Any, _: None) -> object:
    return ufunc._dispatcher.py_func


IMPORTS[importlib.import_module("numba.np.ufunc.dufunc").DUFunc] = functools.partial(_bring, _vectorized)
IMPORTS[importlib.import_module("numba.np.ufunc.gufunc").GUFunc] = functools.partial(_bring, _generalized)

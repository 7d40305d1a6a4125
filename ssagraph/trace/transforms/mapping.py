"""`vmap`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ssagraph.analysis.calls import dependencies_through_calls
from ssagraph.analysis.dataflow import dependents
from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Size, Value, type_of, values_in
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.shapes import transpose
from ssagraph.ops.slicing import slice_, span_along
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.arrays.layout import Strides
from ssagraph.trace.flow.failures import Unreachable
from ssagraph.trace.language.calls import call, python_type
from ssagraph.trace.language.trees import Path, StackingTree, StackKey, Tree, is_stack, parts_of
from ssagraph.trace.objects.typing import IntLike, Numeric
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import as_axis, as_shape, is_integer
from ssagraph.transforms.batching import map_region

from .staging import Staged, filled, transform

_tree = partial(StackingTree, is_mapped=True)


@transform
def trace_map(
    function: Callable[..., object],
    in_axes: object,
    out_axes: object,
    axis_size: IntLike | None,
    /,
    *args: object,
    **kwargs: object,
) -> object:
    if isinstance(in_axes, (tuple, list)) and len(in_axes) != len(args):
        raise ValueError(f"in_axes has {len(in_axes)} items, but there are {len(args)} positional arguments")
    spec = in_axes, 0
    mapped = {
        k: arg for k, arg in enumerate(args) if _axis_at(spec, (0, k), "in_axes", whole=False) is not None
    }
    tree = _tree((mapped, kwargs))
    for path, thing in tree.others.items():
        if thing is not None and _axis_at(spec, path, "in_axes") is not None:
            raise TypeError(f"vmap cannot map over a {python_type(thing).__name__}. Give it None in in_axes.")
    axes = {k: _axis_at(spec, path, "in_axes") for k, path in enumerate(tree.paths)}
    arrays = {k: _with_axis(tree, k, axis) for k, axis in axes.items() if axis is not None}
    batches = [_moved(array.read(), axis, 0) for array, axis in arrays.values()]
    count = _common_size([type_of(batch).shape[0] for batch in batches], axis_size)

    def body(stand_ins: list[Numeric]) -> tuple[object, None]:
        items = dict(zip(arrays, stand_ins, strict=True))
        given, keywords = tree.with_leaves(items.get(k, leaf) for k, leaf in enumerate(tree.leaves))
        return call(function, *[given.get(k, arg) for k, arg in enumerate(args)], **keywords), None

    items = [_item(*pair) for pair in arrays.values()]
    leaves = [array for array, _ in arrays.values()]
    staged = Staged(body, leaves, [args, kwargs], items, may_lose_writes=False, tree=_tree)
    if staged.changed:
        raise CompileError(
            "a function under vmap changes a list, an object or a variable outside it",
            "Return the values instead, or write the loop with `for`.",
        )
    staged.region.results = [staged.region.results[position] for position in staged.positions]
    stacks = map_region(staged.region, batches, count)
    if staged.always_raises:
        has_items = sizes.is_at_most(1, count)
        if current_trace().is_provisional:
            cause = "an empty batch cannot show what Python returns. Give custom_vjp a `result_like`."
            ensure(has_items, CompileError, cause)
        ensure(has_items, ValueError, "the function under vmap gives no result")
        raise Unreachable
    return filled(staged.value, [_placed(staged, k, stack, out_axes) for k, stack in enumerate(stacks)])


def _axis_at(spec: object, path: Path, name: str, *, whole: bool = True) -> object:
    """What `in_axes` or `out_axes`, a tree that may stop short of the leaves, says for this place."""
    for key in path:
        if (parts := parts_of(spec)) is None:
            break
        if isinstance(key, StackKey):
            key.items.give_up(f"giving each of its items its own place in {name}")
        if key not in parts:
            raise ValueError(f"{name} has nothing for the item {key!r}")
        spec = parts[key]
    if whole and spec is not None and not is_integer(spec):
        raise TypeError(f"{name} must have an int or None for each array, not a {python_type(spec).__name__}")
    return spec


def _with_axis(tree: Tree, position: int, axis: object) -> tuple[Array, int]:
    leaf = tree.leaves[position]
    if not isinstance(leaf, Array) or len(leaf.sizes) <= is_stack(tree.paths[position]):
        raise ValueError("vmap cannot map over a scalar. Pass an array, or give it None in in_axes.")
    return leaf, _axis_of(tree, position, axis, len(leaf.sizes))


def _axis_of(tree: Tree, position: int, axis: object, rank: int) -> int:
    """The axes of the items of a list come after that of their stack."""
    first = int(is_stack(tree.paths[position]))
    return first + as_axis(axis, rank - first)


def _item(array: Array, axis: int) -> tuple[Value, Strides]:
    """A parameter for one item of the batch, and its strides."""
    shape, strides = array.sizes, array.layout
    item = Value(array.type.with_shape((*shape[:axis], *shape[axis + 1 :])))
    return item, strides and (*strides[:axis], *strides[axis + 1 :])


def _common_size(found: list[Size], axis_size: IntLike | None) -> Size:
    if axis_size is not None:
        found = [*as_shape(axis_size), *found]
    if not found:
        raise ValueError(
            "vmap has nothing to map over: in_axes is None throughout, and there is no axis_size"
        )
    for size in found[1:]:
        message = "the axes that vmap maps over differ in size: {} and {}"
        ensure(sizes.is_equal(found[0], size), ValueError, message, found[0], size)
    return found[0]


def _moved(x: Operand, source: int, target: int) -> Operand:
    axes = [axis for axis in range(type_of(x).rank) if axis != source]
    return transpose(x, axes=(*axes[:target], source, *axes[target:]))


def _placed(staged: Staged, position: int, stack: Operand, out_axes: object) -> Operand:
    shape, region = type_of(stack).shape, staged.region
    if (axis := _axis_at(out_axes, staged.value.paths[position], "out_axes")) is not None:
        return _moved(stack, 0, _axis_of(staged.value, position, axis, len(shape)))
    varying = dependents(region.params, dependencies_through_calls(region))
    if not varying.isdisjoint(values_in(region.results[position])):
        raise ValueError("out_axes is None for a result that depends on the mapped arguments")
    ensure(sizes.is_at_most(1, shape[0]), ValueError, "out_axes cannot be None for an empty batch")
    return slice_(stack, span_along(shape, 0, 0))

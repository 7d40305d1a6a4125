"""Small tools for building regions on the side, and for emitting them where they are needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ssagraph.ir import Operand, Operation, Region, Scope, Type, Value, current_builder, map_values
from ssagraph.ops.foreign import foreign
from ssagraph.ops.warning import library_call, silenced, warn

from .rewrite import Rewriter


def placeholders(values: Iterable[Value]) -> dict[Value, Value]:
    """A new value like each of these. A size among them has to come before the arrays that have it."""
    fresh: dict[Value, Value] = {}
    for value in values:
        fresh[value] = Value(retyped(value.type, fresh), value.name)
    return fresh


def retyped(type_: Type, replacements: Mapping[Value, Operand]) -> Type:
    return type_._replace(shape=map_values(lambda size: replacements.get(size, size), type_.shape))


def captured_by(region: Region) -> list[Value]:
    """What a region uses from outside, with sizes before the arrays that have them."""
    return sorted(region.captures(), key=lambda value: value.serial)


def region_of(params: Iterable[Value], emit: Callable[[], Sequence[Operand]]) -> Region:
    """What `emit` emits and returns, kept apart. It may use the values that are in scope now."""
    builder = current_builder()
    with builder.inside(Scope(builder.scope)) as scope:
        scope.region.params = list(params)
        scope.region.results = list(emit())
    return scope.region


def run_region(region: Region, args: Sequence[Operand]) -> list[Operand]:
    return Rewriter(dict(zip(region.params, args, strict=True))).inline(region)


def shows_repetition(operation: Operation) -> bool:
    """Whether running it twice differs from running it once, but for warnings."""
    nested = [inner for region in operation.regions for inner in region.walk()]
    kinds = [op.kind for op in (operation, *nested)]
    return any(kind.has_effect and not kind.only_warns and not kind.is_idempotent for kind in kinds)


def without_warnings(region: Region) -> Region:
    """For running a region once more than the user's code does."""
    if not any(operation.kind.only_warns for operation in region.walk()):
        return region
    return region_of(region.params, lambda: _Silencer().inline(region))


class _Silencer(Rewriter):
    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if operation.kind is library_call:
            return foreign(*args, **silenced(operation.attrs))
        return [] if operation.kind is warn else super().apply(operation, args)

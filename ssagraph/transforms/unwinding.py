"""Puts each cleanup on the paths of failure that it is for.

if unwinding() { report(n) }             if not ok { report(n) }
check(ok)                           ->   check(ok)
y = foreign(x)                           y, failed = attempt(x, applies=foreign)
                                         if failed { report(n)  reraise() }
"""

from __future__ import annotations

from collections.abc import Callable

from ssagraph.ir import BOOL, Operand, Operation, Region
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.control import when
from ssagraph.ops.definition import applies
from ssagraph.ops.elementwise import logical_not
from ssagraph.ops.pointwise import cast
from ssagraph.ops.unwinding import INPUTS, OBJECTS, attempt, kind_of_cleanup, reraise
from ssagraph.ops.warning import warn

from .rewrite import Rewriter
from .simplify import remove_dead_code


def place_cleanups(region: Region) -> Region:
    return _Placement().rebuild(region) if any(map(kind_of_cleanup, region.walk())) else region


def remove_cleanups(region: Region, kind: str) -> None:
    """In place."""
    for home in region.tree():
        home.operations = [op for op in home.operations if kind_of_cleanup(op) != kind]
    remove_dead_code(region)


def remove_idle_cleanups(region: Region) -> None:
    """Drop those that no failure would run, and with them what only they need. In place."""
    if any(map(kind_of_cleanup, region.walk())):
        _inherited(region)
        remove_dead_code(region)


def _inherited(region: Region) -> set[str]:
    """Drops a region's idle cleanups. Returns the kinds for which it needs one from outside."""
    needed: set[str] = set()
    kept = []
    for operation in reversed(region.operations):
        if kind := kind_of_cleanup(operation):
            if kind not in needed:
                continue
            needed.remove(kind)
        elif operation.kind.may_fail:
            needed |= {OBJECTS, INPUTS}
        else:
            needed.update(*map(_inherited, operation.regions))
        kept.append(operation)
    region.operations = kept[::-1]
    return needed


class _Placement(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self._cleanups: dict[str, Region] = {}

    def inline(self, region: Region) -> list[Operand]:
        outer = dict(self._cleanups)
        results = super().inline(region)
        self._cleanups = outer
        return results

    def emit(self, operation: Operation) -> list[Operand]:
        if kind := kind_of_cleanup(operation):
            self._cleanups[kind] = operation.regions[0]
            return []
        if not self._cleanups or not operation.kind.may_fail:
            return super().emit(operation)
        if isinstance(operation, CallOperation):
            return self.inline_call(operation)
        if operation.kind in (check, raise_):
            when(not applies(operation, check) or logical_not(self.get(operation.condition)), self._clean_up)
            return super().emit(operation)

        def emit_attempt() -> list[Operand]:
            given = attempt(*self.get(operation.args), applies=operation.kind, **operation.attrs)
            *results, failed = given if isinstance(given, list) else [given]
            when(failed, lambda: self._clean_up(reraise))
            return results

        if not applies(operation, warn):
            return emit_attempt()
        when(cast(self.get(operation.count), to=BOOL), emit_attempt)
        return []

    def _clean_up(self, then: Callable[[], object] = lambda: None) -> None:
        cleanups, self._cleanups = self._cleanups, {}
        for region in cleanups.values():
            self.inline(region)
        self._cleanups = cleanups
        then()

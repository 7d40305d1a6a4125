"""Puts the bodies of functions in the place of their calls, where that costs little compile time.

    function f(x) { return sin(x) }
    b = call(a, callee=&f)              ->    b = sin(a)

Inlined code is fused, vectorised and narrowed with what is around it, so only a large program keeps calls.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ssagraph.analysis.calls import expanded_size, is_plain
from ssagraph.analysis.costs import space, volume
from ssagraph.ir import Function, Operand, Operation, Region, current_builder, functions_in, once_per_function
from ssagraph.ops.calls import CallOperation, call, calls_in, kinds_in
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.spectra import eig, eigh, svd

from .rewrite import Rewriter

# In operations: the largest program that is inlined whole, and what it takes to compile one call.
_SMALL, _CALL = 300, 3
# How many operations inlining a function may add: if no loop calls it, if it outweighs its call, and else.
_COLD, _HEAVY, _HOT = 60, 600, 2000
# Steps of work, beside which the time of a call does not show.
_MUCH_WORK = 10_000


class _Sites(NamedTuple):
    """Stands for the calls of a function inside loops, or for the others."""

    callee: Function
    is_in_loop: bool


def inline_calls(region: Region, is_chosen: Callable[[CallOperation], bool] = lambda _: True) -> Region:
    """`is_chosen` also sees the calls in what is inlined. Gives `region` itself only if it has no calls."""
    return _Inliner(is_chosen).rebuild(region) if any(calls_in(region)) else region


def inline_by_cost(region: Region) -> Region:
    """In the region, and in the functions that stay."""
    if not any(calls_in(region)):
        return region
    # The derivative of a matrix function is recognised as a whole.
    if not kinds_in(region).isdisjoint((eig, eigh, svd)):
        return inline_calls(region)
    return _without(region, _chosen(region))


def accepts(is_worth_inlining: bool) -> bool:
    """Every verdict passes through here, so that tests can overrule it."""
    return is_worth_inlining


def _chosen(region: Region) -> frozenset[_Sites]:
    """Callees come first, since what is inlined into a function adds to its size."""
    functions, sites, hot = functions_in(region), Counter[Function](), Counter[Function]()
    for caller in (None, *reversed(functions)):
        for callee, is_in_loop in _sites_in(caller.body if caller else region, caller in hot):
            sites[callee] += 1
            hot.update([callee] * is_in_loop)
    is_small = expanded_size(region) <= _SMALL
    chosen: set[_Sites] = set()
    sizes: dict[Function, int] = {}

    def size_of(body: Region) -> int:
        own = sum(not isinstance(operation, CallOperation) for operation in body.walk())
        return own + sum(sizes[site.callee] if site in chosen else _CALL for site in _sites_in(body, False))

    for function in filter(sites.__contains__, functions):
        sizes[function] = size = size_of(function.body)
        allowance = _HEAVY if _work(function) >= _MUCH_WORK else _HOT
        in_loops = hot[function] > 0 and (hot[function] - 1) * size <= allowance
        # The last call to be inlined takes the place of the function.
        others = sites[function] - (hot[function] if in_loops else 1)
        if not is_plain(function) or accepts(is_small or others * (size - _CALL) <= _COLD):
            chosen |= {_Sites(function, False), _Sites(function, True)}
        elif accepts(in_loops):
            chosen.add(_Sites(function, True))
    return frozenset(chosen)


def _sites_in(region: Region, is_in_loop: bool) -> Iterator[_Sites]:
    for operation in region.operations:
        if isinstance(operation, CallOperation):
            yield _Sites(operation.callee, is_in_loop)
        for nested in operation.regions:
            yield from _sites_in(nested, is_in_loop or isinstance(operation, LoopOperation))


@once_per_function
def _work(function: Function) -> float:
    """Each loop counts for one iteration."""
    steps = (op for op in function.body.walk() if not op.regions and not op.kind.is_view)
    return sum(_work(op.callee) if isinstance(op, CallOperation) else volume(space(op)) for op in steps)


def _without(region: Region, inlined: frozenset[_Sites]) -> Region:
    def is_chosen(operation: CallOperation) -> bool:
        is_in_loop = any(scope.is_loop for scope in current_builder().scope.outward())
        return _Sites(operation.callee, is_in_loop) in inlined

    def reduced(callee: Function) -> Function:
        return _function_without(callee, _reached(callee) & inlined)

    return _Inliner(is_chosen, reduced).rebuild(region)


@once_per_function
def _function_without(function: Function, inlined: frozenset[_Sites]) -> Function:
    return Function(function.name, _without(function.body, inlined)) if inlined else function


@once_per_function
def _reached(function: Function) -> frozenset[_Sites]:
    return frozenset(
        _Sites(x, is_in_loop) for x in functions_in(function.body) for is_in_loop in (False, True)
    )


class _Inliner(Rewriter):
    def __init__(
        self,
        is_chosen: Callable[[CallOperation], bool],
        substitute: Callable[[Function], Function] = lambda callee: callee,
    ) -> None:
        """A call that stays goes to the `substitute` for its callee."""
        super().__init__()
        self._is_chosen, self._substitute = is_chosen, substitute

    def emit(self, operation: Operation) -> list[Operand]:
        if not isinstance(operation, CallOperation):
            return super().emit(operation)
        if self._is_chosen(operation):
            return self.inline_call(operation)
        return call(self._substitute(operation.callee), self.get(operation.args))

"""Makes functions. One that is outlined from a region takes what the region captures as parameters.

    (x: f64[n]) {                     function f(n, w, x: f64[n]) {
      m = subtract(n, 1)        ->      m = subtract(n, 1)
      yield slice(x, [w:+m])            return m, slice(x, [w:+m])
    }                                 }

A size of a result that is computed inside becomes a result too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ssagraph.analysis.calls import is_plain
from ssagraph.ir import Builder, Function, Operand, Region, Value, building, type_of, values_in
from ssagraph.ops.calls import call
from ssagraph.ops.pointwise import conformed

from .regions import captured_by, placeholders, retyped, run_region
from .rewrite import Rewriter


class Closure(NamedTuple):
    """A function, and the values that its first parameters stand for."""

    function: Function
    captured: list[Value]
    # How many of its first results are only the sizes of the others.
    sizes: int

    def __call__(self, args: Sequence[Operand]) -> list[Operand]:
        """Emit what the region does. What it captures must be in scope."""
        return self.given(self.captured, args)

    def given(self, captured: Sequence[Operand], args: Sequence[Operand]) -> list[Operand]:
        """The same, with other operands for what it captures."""
        return emit_call(self.function, [*captured, *args])[self.sizes :]


def outline(name: str, region: Region) -> Closure:
    """The function shares nothing with `region`. Of its parameters it knows only the types."""
    captured = captured_by(region)
    body = build_body([*captured, *region.params], lambda fresh: Rewriter(fresh).inline(region))
    params = set(body.params)
    shapes = [type_of(result).shape for result in body.results]
    sizes = [size for size in dict.fromkeys(values_in(shapes)) if size not in params]
    body.results = [*sizes, *body.results]
    return Closure(Function(name, body), captured, len(sizes))


def build_body(params: Sequence[Value], emit: Callable[[dict[Value, Value]], Sequence[Operand]]) -> Region:
    """A region that captures nothing. `emit` gets its parameters, each by the one that it is modelled on."""
    fresh, builder = placeholders(params), Builder()
    body = builder.scope.region
    body.params = list(fresh.values())
    with building(builder):
        body.results = list(emit(fresh))
    return body


def emit_call(function: Function, args: Sequence[Operand]) -> list[Operand]:
    """A call, or the body of a function that cannot stay one. Sizes need only be equal when it runs."""
    given: dict[Value, Operand] = {}
    for param, arg in zip(function.body.params, args, strict=True):
        given[param] = arg if type_of(arg) == (type_ := retyped(param.type, given)) else conformed(arg, type_)
    operands = list(given.values())
    return call(function, operands) if is_plain(function) else run_region(function.body, operands)

"""Makes a function of a region: what the region captures becomes parameters.

    (x: f64[n]) {                     function f(n, w, x: f64[n]) {
      m = subtract(n, 1)        ->      m = subtract(n, 1)
      yield slice(x, [w:+m])            return m, slice(x, [w:+m])
    }                                 }

A size of a result that is computed inside becomes a result too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ssagraph.ir import Builder, Function, Operand, Region, Value, building, type_of, values_in
from ssagraph.ops.calls import call

from .regions import captured_by, placeholders
from .rewrite import Rewriter


class Closure(NamedTuple):
    """A function, and the values that its first parameters stand for."""

    function: Function
    captured: list[Value]
    # How many of its first results are only the sizes of the others.
    sizes: int

    def __call__(self, args: Sequence[Operand]) -> list[Operand]:
        """Emit a call that does what the region does. What is captured must be in scope."""
        return call(self.function, [*self.captured, *args])[self.sizes :]


def outline(name: str, region: Region) -> Closure:
    """The function shares nothing with `region`. Of its parameters it knows only the types."""
    captured = captured_by(region)
    rewriter = Rewriter(placeholders([*captured, *region.params]))
    builder = Builder()
    body = builder.scope.region
    body.params = list(rewriter.replacements.values())
    with building(builder):
        body.results = rewriter.inline(region)
    params = set(body.params)
    shapes = [type_of(result).shape for result in body.results]
    sizes = [size for size in dict.fromkeys(values_in(shapes)) if size not in params]
    body.results = [*sizes, *body.results]
    return Closure(Function(name, body), captured, len(sizes))

"""Shape and dtype inference: the same program for other input types.

f(x: f64[3], y: f64[3])            f(x: f32[5], y: f64[5])
  z: f64[3] = add(x, y)      ->      w: f64[5] = cast(x, to=f64)
                                     z: f64[5] = add(w, y)
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ssagraph.ir import IRError, Operation, Program, Type

from .inlining import inline_calls
from .rewrite import Rewriter


class _Retyper(Rewriter):
    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        # Unlike `bind`, calling an elementwise op casts operands whose dtypes no longer agree.
        return operation.kind(*args, **operation.attrs)


def infer_types(program: Program, inputs: Sequence[Type]) -> Program:
    """`program` with these parameter types, and every other type derived from them by the ops' rules.

    Sizes and dtypes that are written out as arguments stay; `IRError` says if they no longer fit.
    """
    if len(inputs) != len(program.body.params):
        raise IRError(f"{program.name} takes {len(program.body.params)} inputs, not {len(inputs)}")
    return Program(program.name, _Retyper().rebuild(inline_calls(program.body), inputs))

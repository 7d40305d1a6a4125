"""Integers that are known on entry to a program, as Python expressions over its int inputs, `x`.

Python's ints do not wrap, so an expression is exact even where the program's own arithmetic would overflow.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ssagraph.ir import INT, Operand, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops.definition import made_by

from .polynomials import Polynomial

# The values of a program's int parameters, in order.
Ints: TypeAlias = tuple[int, ...]
# As in NumPy, a division by 0 gives 0.
_TEMPLATES = {
    ew.minimum: "min({0}, {1})",
    ew.maximum: "max({0}, {1})",
    ew.floor_divide: "({1} and {0} // {1})",
    ew.remainder: "({1} and {0} % {1})",
}
# A value that is used twice is written twice, so nesting could double the text at each level.
_LONGEST = 400


def predicate(conditions: Sequence[str]) -> Callable[[Ints], bool]:
    """A function of the int inputs, for whether all these expressions hold."""
    function: Callable[[Ints], bool] = eval(f"lambda x: {' and '.join(conditions) or True}", {})
    return function


def int_params(params: Sequence[Value]) -> list[Value]:
    return [param for param in params if param.type == INT]


class EntryValues:
    def __init__(self, params: Sequence[Value]) -> None:
        self._atoms: dict[Value, str | None] = {p: f"x[{k}]" for k, p in enumerate(int_params(params))}

    def expression(self, x: Polynomial | Operand) -> str | None:
        """None unless it depends on int parameters only."""
        terms = []
        for monomial, coefficient in Polynomial.of(x).terms.items():
            factors = [self._atom(atom) for atom in monomial]
            if None in factors:
                return None
            scale = [] if coefficient == 1 and factors else [coefficient]
            terms.append(" * ".join(map(str, [*scale, *factors])))
        return f"({' + '.join(sorted(terms)) or 0})"

    def _atom(self, atom: Value) -> str | None:
        if atom not in self._atoms:
            self._atoms[atom] = None
            if atom.type == INT and (operation := made_by(atom, *_TEMPLATES)):
                operands = [self.expression(operand) for operand in operation.args]
                text = _TEMPLATES[operation.kind].format(*operands)
                self._atoms[atom] = None if None in operands or len(text) > _LONGEST else text
        return self._atoms[atom]

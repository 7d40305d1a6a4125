"""Integers that are known on entry to a program, as Python expressions over its int inputs, `x`.

Python's ints do not wrap, so an expression is exact even where the program's own arithmetic would overflow.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ssagraph.ir import BOOL, INT, Operand, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.definition import made_by

from .polynomials import Form

# The values of a program's int parameters, in order.
Ints: TypeAlias = tuple[int, ...]
# As in NumPy, a division by 0 gives 0.
_TEMPLATES = {
    ew.minimum: "min({0}, {1})",
    ew.maximum: "max({0}, {1})",
    ew.floor_divide: "({1} and {0} // {1})",
    ew.remainder: "({1} and {0} % {1})",
}
_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
# A value that is used twice is written twice, so nesting could double the text at each level.
_LONGEST = 1000


def predicate(conditions: Sequence[str]) -> Callable[[Ints], bool]:
    """A function of the int inputs, for whether all these expressions hold."""
    function: Callable[[Ints], bool] = eval(f"lambda x: {' and '.join(conditions) or True}", {})
    return function


def int_params(params: Sequence[Value]) -> list[Value]:
    return [param for param in params if param.type == INT]


class EntryValues:
    def __init__(self, params: Sequence[Value]) -> None:
        self._atoms: dict[Value, str | None] = {p: f"x[{k}]" for k, p in enumerate(int_params(params))}

    def expression(self, x: Form | Operand) -> str | None:
        """None unless it depends on int parameters only."""
        terms = []
        for monomial, coefficient in Form.of(x).terms.items():
            factors = [self._atom(atom) for atom in monomial]
            if None in factors:
                return None
            scale = [] if coefficient == 1 and factors else [coefficient]
            terms.append(" * ".join(map(str, [*scale, *factors])))
        return f"({' + '.join(sorted(terms)) or 0})"

    def condition(self, x: Operand) -> str | None:
        """Likewise for a comparison of ints, or of sums and products of them as floats."""
        name = x.operation.kind.name if isinstance(x, Value) and x.operation and x.type == BOOL else ""
        if name not in _COMPARISONS:
            return None
        are_ints = all(type_of(side) == INT for side in x.operation.args)
        lhs, rhs = map(self.expression if are_ints else self._float, x.operation.args)
        return lhs and rhs and f"({lhs} {_COMPARISONS[name]} {rhs})"

    def _float(self, x: Operand) -> str | None:
        if type_of(x) == INT:
            return (text := self.expression(x)) and f"float{text}"
        if (step := made_by(x, ew.add, ew.multiply)) and x.type == type_of(0.0):
            lhs, rhs = map(self._float, step.args)
            symbol = "+" if step.kind is ew.add else "*"
            return lhs and rhs and (f"({lhs} {symbol} {rhs})" if len(lhs + rhs) <= _LONGEST else None)
        return f"float('{x!r}')" if type(x) is float else None

    def _atom(self, atom: Value) -> str | None:
        if atom not in self._atoms:
            self._atoms[atom] = None
            if atom.type == INT and (operation := made_by(atom, *_TEMPLATES)):
                operands = [self.expression(operand) for operand in operation.args]
                text = _TEMPLATES[operation.kind].format(*operands)
                self._atoms[atom] = None if None in operands or len(text) > _LONGEST else text
        return self._atoms[atom]

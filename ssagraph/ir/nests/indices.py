"""The scalars of the loop IR: variables, constants, and polynomials for subscripts and sizes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[np.generic]
BOOL: DType = np.dtype(bool)
INT64: DType = np.dtype(np.int64)
_serial = attrgetter("serial")


class Definition(NamedTuple):
    op: str
    arguments: tuple[Scalar, ...]


class Var:
    """A scalar that is assigned once. What is known of an integer is in terms of older variables."""

    __slots__ = (
        "choices",
        "definition",
        "dtype",
        "is_counter",
        "lower",
        "name",
        "serial",
        "typical",
        "upper",
    )
    _serials = itertools.count()

    def __init__(
        self,
        dtype: DType = INT64,
        name: str | None = None,
        *,
        lower: tuple[Index, ...] = (),
        upper: tuple[Index, ...] = (),
        choices: tuple[Index, ...] = (),
        typical: float = math.nan,
    ) -> None:
        self.dtype, self.name, self.serial = dtype, name, next(self._serials)
        # Each bound holds, and is inclusive. If there are choices, it equals one of them.
        self.lower, self.upper, self.choices = lower, upper, choices
        # A guess for the cost model, or NaN.
        self.typical = typical
        self.is_counter = False
        self.definition: Definition | None = None

    @staticmethod
    def counter(count: Index, name: str | None = None) -> Var:
        """One that runs from 0 to `count - 1`."""
        counter = Var(INT64, name, lower=(ZERO,), upper=(count - 1,), typical=(count.typical - 1) / 2)
        counter.is_counter = True
        return counter

    @property
    def index(self) -> Index:
        return Index({(self,): 1})

    @property
    def scalar(self) -> Scalar:
        """As an operand."""
        return self.index if self.dtype == INT64 else self

    def __repr__(self) -> str:
        return f"{self.name or ''}%{self.serial}"


class Index:
    """A polynomial in int64 variables, with integer coefficients. Every int64 operand is one of these."""

    __slots__ = ("_hash", "terms", "variables")

    def __init__(self, terms: dict[tuple[Var, ...], int]) -> None:
        # No coefficient is zero, and the factors of a term are in order of age.
        self.terms = terms
        self.variables = {var for factors in terms for var in factors}
        self._hash = 0

    @staticmethod
    def of(x: Index | int) -> Index:
        return x if isinstance(x, Index) else Index({(): x} if x else {})

    @property
    def offset(self) -> int:
        """The constant term."""
        return self.terms.get((), 0)

    @property
    def constant(self) -> int | None:
        return None if self.variables else self.offset

    @property
    def variable(self) -> Var | None:
        """The variable that it consists of, if it is no more than that."""
        var = next(iter(self.variables), None)
        return var if var and len(self.terms) == 1 and self.terms.get((var,)) == 1 else None

    @property
    def typical(self) -> float:
        return self.evaluate(attrgetter("typical"))

    def evaluate(self, value_of: Callable[[Var], float]) -> float:
        return sum([c * math.prod(map(value_of, factors)) for factors, c in self.terms.items()])

    def split(self, var: Var) -> tuple[Index, Index]:
        """The `slope` and the `rest` in `slope * var + rest`, where `rest` does not hold `var`."""
        if var not in self.variables:
            return ZERO, self
        slope, rest = {}, {}
        for factors, coefficient in self.terms.items():
            if var in factors:
                place = factors.index(var)
                slope[factors[:place] + factors[place + 1 :]] = coefficient
            else:
                rest[factors] = coefficient
        return Index(slope), Index(rest)

    def slope(self, var: Var) -> Index:
        return self.split(var)[0]

    def substitute(self, values: Mapping[Var, Scalar]) -> Index:
        if values.keys().isdisjoint(self.variables):
            return self
        total = ZERO
        for factors, coefficient in self.terms.items():
            term = Index({tuple([var for var in factors if var not in values]): coefficient})
            for var in factors:
                if isinstance(value := values.get(var), Index):
                    term *= value
            total += term
        return total

    def __add__(self, other: Index | int) -> Index:
        return self._plus(other, 1)

    def __sub__(self, other: Index | int) -> Index:
        return self._plus(other, -1)

    def __neg__(self) -> Index:
        return self * -1

    def __mul__(self, other: Index | int) -> Index:
        if not isinstance(other, Index):
            return Index({factors: c * other for factors, c in self.terms.items()} if other else {})
        if not other.variables or not self.variables:
            return other * self.offset if other.variables else self * other.offset
        terms: dict[tuple[Var, ...], int] = {}
        for (left, a), (right, b) in itertools.product(self.terms.items(), other.terms.items()):
            factors = tuple(sorted(left + right, key=_serial))
            terms[factors] = terms.get(factors, 0) + a * b
        return Index({factors: c for factors, c in terms.items() if c})

    def _plus(self, other: Index | int, sign: int) -> Index:
        terms = dict(self.terms)
        for factors, coefficient in other.terms.items() if isinstance(other, Index) else [((), other)]:
            if total := terms.get(factors, 0) + sign * coefficient:
                terms[factors] = total
            else:
                terms.pop(factors, None)
        return Index(terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Index) and self.terms == other.terms

    def __hash__(self) -> int:
        self._hash = self._hash or hash(frozenset(self.terms.items()))
        return self._hash

    def ordered_terms(self) -> list[tuple[tuple[Var, ...], int]]:
        """Those of the oldest variables first, which belong to the outer loops. The constant is left out."""
        terms = [term for term in self.terms.items() if term[0]]
        return sorted(terms, key=lambda term: [var.serial for var in reversed(term[0])])

    def format(self, name_of: Callable[[Var], str]) -> str:
        text = ""
        for factors, c in self.ordered_terms() + [((), self.offset)] * bool(self.offset):
            words = [str(abs(c))] * (abs(c) != 1 or not factors) + list(map(name_of, factors))
            text += (" - " if c < 0 else " + ") + "*".join(words)
        return text[3:] if text.startswith(" +") else "-" + text[3:] if text else "0"

    def __repr__(self) -> str:
        return self.format(repr)


ZERO, ONE = Index({}), Index({(): 1})
Scalar: TypeAlias = Index | Var | np.generic


def dtype_of(x: Scalar) -> DType:
    return INT64 if isinstance(x, Index) else x.dtype


def variables_in(scalars: Iterable[Scalar]) -> set[Var]:
    found: set[Var] = set()
    for x in scalars:
        if isinstance(x, Index):
            found |= x.variables
        elif isinstance(x, Var):
            found.add(x)
    return found

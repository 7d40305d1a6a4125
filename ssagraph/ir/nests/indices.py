"""The scalars of the loop IR: variables, constants, and polynomials for subscripts and sizes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from ..polynomials import Polynomial

DType: TypeAlias = np.dtype[np.generic]
BOOL: DType = np.dtype(bool)
INT64: DType = np.dtype(np.int64)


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
        "steps",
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
        # The operations in its definition, written out in full.
        self.steps = 0

    @staticmethod
    def counter(count: Index, name: str | None = None) -> Var:
        """One that runs from 0 to `count - 1`."""
        counter = Var(INT64, name, lower=(ZERO,), upper=(count - 1,), typical=(count.typical - 1) / 2)
        counter.is_counter = True
        return counter

    @property
    def index(self) -> Index:
        return Index({(self,): 1}, {self})

    @property
    def scalar(self) -> Scalar:
        """As an operand."""
        return self.index if self.dtype == INT64 else self

    def __repr__(self) -> str:
        return f"{self.name or ''}%{self.serial}"


class Index(Polynomial[Var]):
    """A polynomial in int64 variables. Every int64 operand is one of these."""

    __slots__ = ()

    def bounds(self, var: Var, sign: int) -> tuple[tuple[Index, ...], tuple[Index, ...]]:
        bounds = var.lower if sign > 0 else var.upper if sign < 0 else ()
        # The choices of a maximum are its lower bounds, and would only fail again.
        return bounds, () if bounds else var.choices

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

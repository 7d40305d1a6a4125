"""The rules that read the same for several kinds of dtype."""

import operator
from collections.abc import Callable
from typing import Any

from .values import Bit, Limited, Number, nonzero, select

# For each ufunc's name, a function from its unpacked operands to its result.
Rules = dict[str, Callable[..., Number | Bit | Limited[Any]]]

LOGIC: Rules = {
    "logical_and": lambda x, y: nonzero(x) & nonzero(y),
    "logical_or": lambda x, y: nonzero(x) | nonzero(y),
    "logical_xor": lambda x, y: nonzero(x) ^ nonzero(y),
    "logical_not": lambda x: ~nonzero(x),
}

ARITHMETIC: Rules = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "square": lambda x: x * x,
}

# Python's `max` and `min`, which keep the first operand unless the second beats it.
EXTREMES: Rules = {
    "larger": lambda best, x: select(x > best, x, best),
    "smaller": lambda best, x: select(x < best, x, best),
}

COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}

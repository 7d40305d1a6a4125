"""Whatever has a derivative has a case here, or a row in the table of elementwise functions."""

from accuracy.cases import all_cases
from accuracy.table_elementwise import COVERED, COVERED_OPS
from derivatives.test_rules import LATE, NO_DERIVATIVE, NOT_SMOOTH
from library.rows import installed_rows
from ssagraph.ops import OPS

# These compute nothing. `tests/derivatives` checks how derivatives pass through them.
STRUCTURE = {"if", "for", "while", "append", "truncate", "custom_vjp", "straight_through", "complex_unless"}


def test_every_differentiable_function_has_a_case():
    differentiable = {row.name for row in installed_rows() if row.gradient}
    assert differentiable - COVERED - {case.name for case in all_cases()} == set()


def test_every_differentiable_op_has_a_case():
    differentiable = OPS.keys() - NOT_SMOOTH - NO_DERIVATIVE - LATE - STRUCTURE
    assert differentiable - COVERED_OPS - {op for case in all_cases() for op in case.ops} == set()

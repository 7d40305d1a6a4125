import contextlib
from dataclasses import replace
from unittest import mock

import pytest

import ssagraph as sg
from ssagraph.codegen.scalar import reals

from .campaign import shrink
from .nest_programs import Nest, draw_nest
from .nests import check
from .worker import InconclusiveError, verdict_on


def test_nests_agree_with_the_interpreter():
    checked = 0
    for seed in range(24):
        nest = draw_nest(seed)
        print(nest)
        with contextlib.suppress(sg.CompileError, InconclusiveError):
            checked += bool(check(nest))
    assert checked >= 20


@pytest.mark.parametrize("dtypes", ["dd", "ff"])
def test_a_wrong_schedule_is_found_and_cut_down(dtypes):
    def judge(nest):
        wrong = {"wrong": lambda seed: mock.patch.dict(reals.INLINE, multiply=reals.INLINE["add"])}
        return verdict_on(nest, lambda nest: check(nest, wrong))

    lines = ("for i in range(n):", "    u[i] = s * v[i]", "    v[i] = 2")
    nest = Nest(0, dtypes, ((9, 2),), lines)
    smallest, verdict = shrink(nest, judge(nest), judge)
    assert (smallest, verdict.name) == (replace(nest, lines=lines[:2]), "AssertionError")

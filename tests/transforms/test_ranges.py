"""Random programs on ints give the same results and errors after narrowing, for every small input."""

import itertools
import random

import numpy as np
import pytest

from ssagraph.analysis.entry_values import predicate
from ssagraph.ir import BOOL, INT, Builder, Program, Value, building, current_builder, verify
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import check
from ssagraph.ops.control import Branch, Loop, for_, while_
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.reductions import all_axes, max_, min_, sum_
from ssagraph.ops.shapes import broadcast, iota, reshape
from ssagraph.runtime.backends import BACKENDS
from ssagraph.transforms.carried_ints import resolve_carried_ints
from ssagraph.transforms.early_checks import Declined, with_early_checks
from ssagraph.transforms.narrowing import narrow

ARITHMETIC = [ew.add, ew.add, ew.subtract, ew.subtract, ew.multiply, ew.minimum, ew.maximum]
ARITHMETIC += [ew.floor_divide, ew.remainder]
COMPARISONS = [ew.less, ew.less_equal, ew.UFUNCS[np.greater], ew.equal, ew.not_equal]
INPUTS = list(itertools.product((-2, 0, 1, 2, 3, 5), repeat=2))


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, values):
        if self.random.random() < 0.25:
            return self.random.randint(-2, 3)
        return self.random.choice([*values, *values[-2:] * 2])

    def condition(self, values, depth=1):
        if depth and self.random.random() < 0.3:
            junction = self.random.choice([ew.logical_and, ew.logical_or])
            return junction(ew.logical_not(self.condition(values, 0)), self.condition(values, 0))
        return self.random.choice(COMPARISONS)(self.pick(values), self.pick(values))

    def integer(self, values):
        if self.random.random() < 0.25:
            return ew.where(self.condition(values), self.pick(values), self.pick(values))
        return self.random.choice(ARITHMETIC)(self.pick(values), self.pick(values))

    def from_arrays(self, values):
        size = sizes.larger(sizes.smaller(self.pick(values), 3), 0)
        row = self.random.choice(ARITHMETIC)(iota(size), self.pick(values))
        arrays = [broadcast(row, (size, size)), broadcast(reshape(row, (size, 1)), (size, size))]
        arrays.append(self.random.choice(ARITHMETIC)(*arrays))
        chosen = ew.where(self.condition([*values, *arrays]), arrays[-1], self.pick(values))
        chosen = broadcast(astype(chosen, np.int64), (size, size))
        extreme = cast(self.random.choice([min_, max_, sum_])(chosen, axes=all_axes(chosen)), to=INT)
        return ew.where(ew.less(extreme, self.pick(values)), 1, self.pick(values))

    def block(self, values, digest, depth):
        values = list(values)
        for _ in range(5):
            kind = self.random.random()
            if kind < 0.1:
                condition = ew.logical_or(self.condition(values), self.condition(values))
                check(condition is False or condition, error=IndexError(f"check {kind}"))
            elif kind < 0.3 and depth:
                digest = self.loop(values, digest, depth - 1)
            elif kind < 0.45 and depth:
                digest = self.branch(values, digest, depth - 1)
            else:
                values.append(self.from_arrays(values) if kind > 0.92 else self.integer(values))
                digest = ew.add(ew.multiply(digest, np.int64(31)), astype(values[-1], np.int64))
        return digest

    def branch(self, values, digest, depth):
        condition = self.condition(values)
        if not isinstance(condition, Value):
            return digest
        branch, digests = Branch(condition), []
        for arm in branch.arms:
            with current_builder().inside(arm):
                digests.append(self.block(values, digest, depth))
        return branch.finish([digests])[0]

    def loop(self, values, digest, depth):
        count, start = sizes.smaller(self.integer(values), 4), self.pick(values)
        is_while = self.random.random() < 0.3
        loop = Loop(while_, self.condition(values)) if is_while else Loop(for_, count)
        carried, cursor = loop.scope.carry(digest), loop.scope.carry(start)
        with current_builder().inside(loop.scope):
            updates = {carried: self.block([*values, cursor, loop.counter], carried, depth)}
            advanced = ew.add(self.cursor(cursor, values), self.pick(values))
            updates[cursor] = self.random.choice([advanced, advanced, 2])
            proceed = ew.less(ew.add(loop.counter, 1), count)
            proceed = ew.logical_and(proceed, ew.less(updates[cursor], self.pick(values)))
        finals = loop.finish(updates, cast(proceed, to=BOOL))
        values += [loop.count, finals[cursor]]
        return finals[carried]

    def cursor(self, start, values):
        """`start`, perhaps advanced by a loop."""
        if self.random.random() < 0.6:
            return start
        loop = Loop(for_, sizes.smaller(self.pick(values), 3))
        cursor = loop.scope.carry(start)
        with current_builder().inside(loop.scope):
            update = ew.add(cursor, self.pick(values))
        return loop.finish({cursor: update})[cursor]


def generated(seed):
    builder = Builder()
    body = builder.scope.region
    body.params = [Value(INT, "n"), Value(INT, "m")]
    with building(builder):
        body.results = [Generator(seed).block(body.params, np.int64(0), 2)]
    return body


def outcomes(body, inputs):
    verify(Program("generated", body))
    run = BACKENDS["interpreter"](Program("generated", body), {})
    for ints in inputs:
        try:
            with np.errstate(all="ignore"):
                yield run(ints)[0]
        except (IndexError, Declined) as error:
            yield repr(error)


def compare(seed):
    body = generated(seed)
    expected = dict(zip(INPUTS, outcomes(body, INPUTS), strict=True))
    for example in (None, random.Random(seed).choice(INPUTS)):
        narrowed, assumptions = narrow(resolve_carried_ints(body), example)
        accepted = list(filter(predicate(assumptions), INPUTS))
        assert example is None or example in accepted
        assert list(outcomes(narrowed, accepted)) == [expected[ints] for ints in accepted], seed
    if early := with_early_checks(narrowed):
        for ints, outcome in zip(accepted, outcomes(early, accepted), strict=True):
            assert outcome == expected[ints] or "Declined" in outcome, seed


@pytest.mark.parametrize("seed", range(16))
def test_narrowing_keeps_every_outcome(seed):
    compare(seed)


def test_steps_are_counted_as_in_a_range():
    numbers = [-(2**63) + 1, -7, -6, -1, 0, 1, 2, 6, 7, 2**63 - 1]
    for distance, step in itertools.product([-(2**63), *numbers], filter(None, numbers)):
        if (count := max(-(-distance // step), 0)) < 2**63:
            with building(Builder()):
                assert max(sizes.steps_in(distance, step), 0) == count

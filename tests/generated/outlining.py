"""Makes any program a test of calls: random runs of its operations become functions, and none is inlined."""

from __future__ import annotations

import random
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from ssagraph.ir import Operand, Region, values_in
from ssagraph.trace.functions import reuse
from ssagraph.transforms import inlining, simplify
from ssagraph.transforms.outlining import outline
from ssagraph.transforms.rewrite import Rewriter

_LONGEST_RUN = 12


@contextmanager
def keeping_calls() -> Iterator[None]:
    """A helper becomes a function as soon as it can, and every call that can stay one does."""
    eagerly = mock.patch.multiple(reuse, _FEW_CALLS=1, _FEW_OPERATIONS=1, _LEAST_SIZE=1)
    with eagerly, mock.patch.object(inlining, "accepts", lambda _: False):
        yield


@contextmanager
def outlining_at_random(seed: int) -> Iterator[None]:
    generator = random.Random(seed)

    def outlined(region: Region) -> Region:
        return inlining.inline_by_cost(_Outliner(generator).rebuild(region))

    with keeping_calls(), mock.patch.object(simplify, "inline_by_cost", outlined):
        yield


class _Outliner(Rewriter):
    def __init__(self, generator: random.Random) -> None:
        super().__init__()
        self._generator = generator

    def inline(self, region: Region) -> list[Operand]:
        rest = region.operations
        while rest:
            length = self._generator.randint(1, _LONGEST_RUN)
            run, rest = Region([], rest[:length]), rest[length:]
            needed = set(Region([], rest, region.results).captures())
            run.results = [x for x in run.defined() if x in needed]
            sizes = set(values_in([x.type.shape for x in run.results]))
            # A size has to stay the value that the types name.
            if self._generator.random() < 0.3 or not sizes.isdisjoint(run.defined()):
                super().inline(run)
                continue
            closure = outline("part", run)
            for old, new in zip(run.results, closure.given(self.get(closure.captured), []), strict=True):
                self.define(old, new)
        return list(self.get(region.results))

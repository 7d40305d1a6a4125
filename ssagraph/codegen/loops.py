"""The loops of a kernel. In one that may run long, they count their steps and check for signals.

A long innermost loop is cut into strips, so that the check stays out of the part that is vectorised.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from llvmlite import ir

from . import threads
from .instructions import (
    INT32,
    INT64,
    POINTER,
    ZERO,
    Hints,
    counted_loop,
    define,
    is_true,
    larger,
    smaller,
    stack_slot,
)

STRIP = 1 << 13
# Loops of up to so many steps in all are left whole inside a strip, and are not counted.
_FEW_STEPS = 16


class Range(NamedTuple):
    start: ir.Value
    stop: ir.Value
    # A bound on its length.
    most: float = math.inf


class Loops:
    def __init__(self, builder: ir.IRBuilder, watch: ir.Value | None = None, weight: int = 1) -> None:
        """`weight` is the price of an innermost step. Without a `watch`, these are plain loops."""
        self.builder = builder
        self._watch = watch
        self._weight = weight
        # The steps that the watch has not been told of. Unlike the watch, this can stay in a register.
        self._count = None if watch is None else stack_slot(builder, INT64, ZERO)
        # The most steps that the body being emitted takes without a check.
        self._unchecked = 0.0

    @contextmanager
    def nest(
        self, ranges: Sequence[Range], hints: Hints | None = None, *, in_order: bool = True
    ) -> Iterator[list[ir.Value]]:
        """Nested loops, outermost first. Gives their counters.

        Unless they must go `in_order`, the loop over the strips is outermost, so short rows pay nothing.
        """
        with ExitStack() as stack:
            ranges, counters = list(ranges), []
            cut = next((k for k in range(len(ranges)) if _most(ranges[k + 1 :]) <= _FEW_STEPS), 0)
            for depth in range(len(ranges)):
                if depth == (cut if in_order else 0):
                    ranges[cut] = stack.enter_context(self.strips(ranges[cut]))
                is_single = ranges[depth].start is ZERO and getattr(ranges[depth].stop, "constant", 0) == 1
                counters.append(
                    ZERO if is_single else stack.enter_context(self.loop(ranges[depth], 1, hints))
                )
            yield counters

    @contextmanager
    def strips(self, whole: Range) -> Iterator[Range]:
        """A range in parts that may each run without a check."""
        if self._watch is None:
            yield whole
        else:
            with self.blocks(whole, STRIP, Hints(unrolled=0)) as strip:
                yield strip

    @contextmanager
    def blocks(self, whole: Range, length: int, hints: Hints | None = None) -> Iterator[Range]:
        """A range in parts of this length, but for the last."""
        if whole.most <= length:
            yield whole
            return
        with self._checked(whole, length, hints) as start:
            stop = self.builder.add(start, INT64(length), flags=["nsw"])
            is_even = whole.start is ZERO and getattr(whole.stop, "constant", 1) % length == 0
            yield Range(start, stop if is_even else smaller(self.builder, stop, whole.stop), length)

    @contextmanager
    def loop(self, whole: Range, step: int = 1, hints: Hints | None = None) -> Iterator[ir.Value]:
        with self._checked(whole, step, hints) as counter:
            yield counter
            is_checked = self._must_check(whole, step)
            if is_checked:
                self._add(INT64(step))
        if self._watch is not None and not is_checked and whole.most > _FEW_STEPS:
            self._add(larger(self.builder, self.builder.sub(whole.stop, whole.start), ZERO))

    def count(self, steps: ir.Value) -> None:
        """Count the steps that a library has taken for the kernel, and check."""
        if self._watch is not None:
            self._add(steps)
            self._check()

    @contextmanager
    def _checked(self, whole: Range, step: int, hints: Hints | None) -> Iterator[ir.Value]:
        """A loop that checks in each iteration, unless it has few steps in all."""
        outside, self._unchecked = self._unchecked, 0
        with counted_loop(self.builder, whole.stop, whole.start, step, hints) as counter:
            yield counter
            if self._must_check(whole, step):
                self._check()
                self._unchecked = outside
            else:
                self._unchecked = outside + self._steps(whole, step)

    def _steps(self, whole: Range, step: int) -> float:
        return whole.most and whole.most / step * max(self._unchecked, 1)

    def _must_check(self, whole: Range, step: int) -> bool:
        return self._watch is not None and self._steps(whole, step) > _FEW_STEPS * STRIP

    def _add(self, steps: ir.Value) -> None:
        self.builder.store(self.builder.add(self.builder.load(self._count, typ=INT64), steps), self._count)

    def _check(self) -> None:
        builder, count = self.builder, self.builder.load(self._count, typ=INT64)
        with builder.if_then(builder.icmp_signed(">", count, INT64(STRIP)), likely=False):
            builder.store(ZERO, self._count)
            spend = builder.module.globals.get("spend") or _define_spend(builder.module)
            status = builder.call(spend, [self._watch, builder.mul(count, INT64(self._weight))])
            with builder.if_then(is_true(builder, status), likely=False):
                builder.ret(status)


def _define_spend(module: ir.Module) -> ir.Function:
    """It saves the caller's registers itself, so a kernel pays nothing for a call that it does not make."""
    builder = define(module, "spend", INT32, [POINTER, INT64])
    builder.function.calling_convention = "preserve_mostcc"
    builder.function.attributes.add("noinline")
    builder.function.attributes.add("cold")
    threads.spend(builder, *builder.function.args)
    builder.ret(INT32(0))
    return builder.function


def _most(ranges: Sequence[Range]) -> float:
    return math.prod(max(each.most, 1) for each in ranges)

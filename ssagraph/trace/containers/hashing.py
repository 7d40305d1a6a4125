"""An index from keys to the numbers of entries: open addressing with linear probing, composed from plain ops.

A key is a few *words*, each an int or a float. Only integers come out, so no derivative goes through here.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import BOOL, INT, Operand, current_builder, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.control import Branch, Loop, for_, while_
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.shapes import broadcast
from ssagraph.ops.slicing import set_slice, slice_
from ssagraph.trace.arrays.handles import Scalar

# What a slot holds if it holds no entry.
EMPTY = -1
# 2**64 over the golden ratio, which spreads neighbouring keys.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_XOR, _AND, _SHIFT = (ew.UFUNCS[f] for f in (np.bitwise_xor, np.bitwise_and, np.right_shift))

Words: TypeAlias = Sequence[Operand]


def words_of(numbers: Sequence[object]) -> Words:
    words = []
    for number in numbers:
        value = number.read() if isinstance(number, Scalar) else number
        is_whole = type_of(value).dtype.kind in "biu"
        words.append(astype(value, np.int64) if is_whole else stop_gradient(astype(value, np.float64)))
    return words


def refuse_nans(words: Words) -> None:
    cause = "a NaN is a key that only the very same object finds. Leave it out."
    for word in words:
        if type_of(word).dtype.kind == "f":
            ensure(ew.equal(word, word), CompileError, cause)


def are_equal(a: Words, b: Words) -> Operand:
    return cast(functools.reduce(ew.logical_and, map(ew.equal, a, b), True), to=BOOL)


def probe(
    words: Words, size: Operand, entry_at: Callable[[Operand], Operand], matches: Callable[[Operand], Operand]
) -> tuple[Operand, Operand]:
    """The first slot for a key that is empty or has an entry that `matches`, and what it holds.

    There are `size` slots, a power of two, and some are empty.
    """
    builder, loop = current_builder(), Loop(while_, True)
    first = _hash(words)
    last_slot, last_entry = loop.scope.carry(0), loop.scope.carry(EMPTY)
    with builder.inside(loop.scope):
        slot = _AND(ew.add(first, loop.counter), sizes.minus(size, 1))
        entry = entry_at(slot)
        branch = Branch(sizes.is_at_most(0, entry))
        with builder.inside(branch.arms[0]):
            is_other = ew.logical_not(matches(entry))
        (goes_on,) = branch.finish([(is_other, False)])
    finals = loop.finish({last_slot: slot, last_entry: entry}, goes_on)
    return finals[last_slot], finals[last_entry]


def empty_slots(size: Operand) -> Operand:
    return broadcast(np.int64(EMPTY), (size,))


def slots_for(count: Operand, size: Operand, words_at: Callable[[Operand], Words]) -> Operand:
    """The vector of `size` slots that holds entries 0 to `count`."""
    loop = Loop(for_, count)
    slots = loop.scope.carry(empty_slots(size), (size,))
    with current_builder().inside(loop.scope):
        slot, _ = probe(
            words_at(loop.counter), size, lambda k: cast(slice_(slots, (k,)), to=INT), lambda _: False
        )
        filled = set_slice(slots, (slot,), astype(loop.counter, np.int64))
    return loop.finish({slots: filled})[slots]


def _hash(words: Words) -> Operand:
    """An int of 32 bits."""
    mixed: Operand = np.uint64(0)
    for word in words:
        mixed = ew.multiply(_XOR(mixed, astype(_whole(word), np.uint64)), _MULTIPLIER)
        mixed = _XOR(mixed, _SHIFT(mixed, np.uint64(32)))
    return cast(_AND(mixed, np.uint64(2**32 - 1)), to=INT)


def _whole(word: Operand) -> Operand:
    """An int64 for a word. A float has the same as the int that it equals."""
    if type_of(word).dtype.kind != "f":
        return word
    bounded = ew.minimum(ew.maximum(word, -(2.0**63)), 2.0**63 - 1024)
    whole = ew.UFUNCS[np.trunc](bounded)
    return _XOR(astype(whole, np.int64), astype(ew.multiply(ew.subtract(bounded, whole), 2.0**62), np.int64))

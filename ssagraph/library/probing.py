"""Finds the result types of a library function by trying it on made-up arguments.

That is a guess, which every run checks. A size that differs between trials is left to run time.
"""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ssagraph.ir import Operand, Type, Value, map_values, type_of, values_in
from ssagraph.ops.definition import made_by
from ssagraph.ops.foreign import is_numeric, leaves_of, with_lists
from ssagraph.ops.shapes import constant
from ssagraph.support.interception import intercepted_prints, intercepted_warnings
from ssagraph.trace.objects.typing import NDArray
from ssagraph.trace.state.trials import sample_array

# A result may have all the open sizes as its axes. If there are more than this, the trials keep them tiny.
_MOST_LONG_AXES = 4


class UnsupportedCall(Exception):
    """The function does something other than compute new arrays from its arguments."""


class MakesText(UnsupportedCall):
    """The function returns a string."""


class _Trial(NamedTuple):
    returned: object
    types: list[Type]
    # What stood for each size that is known only at run time.
    sizes: dict[Value, int]


@dataclass
class SideEffects:
    """What a function did beside computing, which a program must do on every run."""

    warns: bool = False
    draws: bool = False


# Each gives the elements of a made-up array.
Filling: TypeAlias = "Callable[[tuple[int, ...], np.random.Generator], NDArray]"
ZEROS: Sequence[Filling] = [lambda shape, random: np.zeros(shape)] * 2
VARIED: Sequence[Filling] = [
    lambda shape, random: sample_array(shape),
    lambda shape, random: 1 + 3 * sample_array(shape),
    lambda shape, random: np.arange(np.prod(shape)).reshape(shape) % 1000,
    lambda shape, random: np.ones(shape),
    lambda shape, random: np.zeros(shape),
    lambda shape, random: random.uniform(0, 9, shape),
    lambda shape, random: random.uniform(-30, 30, shape),
]


@contextlib.contextmanager
def hidden_effects() -> Iterator[SideEffects]:
    """Hide the side effects of the trials in a block, and record them in the value that it yields."""
    effects, state = SideEffects(), np.random.get_state(legacy=False)
    try:
        with intercepted_warnings("ignore") as warned, intercepted_prints() as printed:
            yield effects
    finally:
        effects.draws = pickle.dumps(np.random.get_state(legacy=False)) != pickle.dumps(state)
        if effects.draws:
            np.random.set_state(state)
    if any(printed):
        raise UnsupportedCall("it prints")
    effects.warns = bool(warned)


def probe(
    function: Callable[..., object], args: tuple[object, ...], fillings: Sequence[Filling]
) -> tuple[object, list[Type]]:
    """A sample of what `function(*args)` returns, and the types of its leaves for `call_foreign`."""
    trials: list[_Trial] = []
    errors: list[Exception] = []
    unknown = _open_sizes(args)

    def attempt(number: int, lengths: Sequence[int]) -> None:
        sizes = dict(zip(unknown, lengths, strict=True))
        given = _made_up(args, fillings[number], number, sizes)
        try:
            returned = try_out(function, given)
        except UnsupportedCall:
            raise
        except Exception as error:
            errors.append(error)
        else:
            trials.append(_Trial(returned, [type_of(leaf) for leaf in leaves_of(returned)], sizes))

    # Run-time sizes differ from each other at first, to tell which is which, but some may have to be equal.
    for number in range(len(fillings)):
        attempt(number, _made_up_sizes(len(unknown), number, 3))
    if not trials or len(unknown) > _MOST_LONG_AXES:
        for number in range(len(fillings)):
            attempt(number, _made_up_sizes(len(unknown), number, 0))
        for lengths in _partly_equal_sizes(len(unknown)):
            attempt(0, lengths)
    if not trials:
        raise UnsupportedCall(f"it failed on every trial of arguments of these types ({errors[0]!r})")
    alike = [trial for trial in trials if _outline(trial) == _outline(trials[0])]
    types = [
        type_._replace(shape=tuple(_size(alike, leaf, axis) for axis in range(type_.rank)))
        for leaf, type_ in enumerate(alike[0].types)
    ]
    return alike[0].returned, types


def try_out(function: Callable[..., object], args: tuple[object, ...]) -> object:
    """`function(*args)`, watched for writes and views, which a program could not repeat."""
    arrays = [x for x in leaves_of(args) if isinstance(x, np.ndarray)]
    before = [x.tobytes() for x in arrays]
    returned = function(*with_lists(args))
    if before != [x.tobytes() for x in arrays]:
        raise UnsupportedCall("it writes to an argument")
    if type(returned) is str:
        raise MakesText
    _require_plain(returned)
    results = [x for x in leaves_of(returned) if isinstance(x, np.ndarray)]
    pairs = [*product(results, arrays), *combinations(results, 2)]
    if any(np.shares_memory(*pair) for pair in pairs) or not all(x.flags.writeable for x in results):
        raise UnsupportedCall("it returns a view")
    return returned


def _require_plain(returned: object) -> None:
    is_record = hasattr(returned, "_make") and not getattr(returned, "__dict__", None)
    if type(returned) is list or (isinstance(returned, tuple) and (type(returned) is tuple or is_record)):
        for item in returned:
            _require_plain(item)
    elif not is_numeric(returned):
        raise UnsupportedCall(
            f"it returns a {type(returned).__name__}, which is not a number or an array of numbers"
        )


def _open_sizes(args: tuple[object, ...]) -> list[Value]:
    return list(dict.fromkeys(size for x in values_in(args) for size in values_in(x.type.shape)))


def _made_up_sizes(count: int, number: int, spacing: int) -> list[int]:
    if count <= _MOST_LONG_AXES:
        return [4 + number**2 + spacing * position for position in range(count)]
    # Over the trials, each size spells its position in binary.
    return [2 + ((position + 1 if spacing else 1) >> number & 1) for position in range(count)]


def _partly_equal_sizes(count: int) -> list[tuple[int, ...]]:
    """Each way to put a few sizes in two groups, which tells those that must be equal from the others."""
    splits = product((5, 6), repeat=count) if count <= _MOST_LONG_AXES else ()
    return [lengths for lengths in splits if len(set(lengths)) == 2]


def _made_up(
    args: tuple[object, ...], fill: Filling, number: int, sizes: dict[Value, int]
) -> tuple[object, ...]:
    random = np.random.default_rng(number)

    def sample(x: Value) -> object:
        # Whether a function copies may depend on the order in memory.
        order: Literal["C", "F"] = "F" if number % 2 else "C"
        if known := made_by(x, constant):
            return np.array(known.attrs["value"], order=order)
        if x in sizes:
            return sizes[x]
        values = np.asarray(fill(map_values(sizes.__getitem__, x.type.shape), random))
        if x.type.dtype.kind == "c":
            values = np.multiply(values, 1 + 0.01j)
        if x.type.dtype.kind == "u":
            values = np.abs(values)  # One that wrapped around might be a count of steps.
        values = values.astype(x.type.dtype, order=order)
        return values.item() if x.type.weak else values[()]

    return tuple(map_values(sample, args))


def _outline(trial: _Trial) -> list[tuple[Type, int]]:
    return [(type_.element, type_.rank) for type_ in trial.types]


def _size(trials: list[_Trial], leaf: int, axis: int) -> Operand:
    """A constant, the size of an argument, or else a name for a size that depends on the data."""
    found = [trial.types[leaf].shape[axis] for trial in trials]
    if len(trials) > 1:
        # A search that found nothing in any trial may still find something.
        if len(set(found)) == 1 and found[0] != 0:
            return found[0]
        for size in trials[0].sizes:
            if found == [trial.sizes[size] for trial in trials]:
                return size
    return f"n{leaf}_{axis}"

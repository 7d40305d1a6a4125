"""Finds the result types of a library function by trying it on made-up arguments.

That is a guess, which every run checks. A size that differs between trials is left to run time.
"""

from __future__ import annotations

import contextlib
import io
import warnings
from collections.abc import Callable
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from ssagraph.ir import Operand, Type, Value, map_values, type_of, values_in
from ssagraph.ops.definition import made_by
from ssagraph.ops.foreign import is_numeric, leaves_of
from ssagraph.ops.shapes import constant


class Unfit(Exception):
    """The function does something other than compute new arrays from its arguments."""


class _Trial(NamedTuple):
    returned: Any
    types: list[Type]
    # What stood for each size that is known only at run time.
    sizes: dict[Value, int]


def _tame(shape: tuple[int, ...], random: np.random.Generator) -> Any:
    """What most functions accept: rising numbers between 0 and 1, or positive definite matrices."""
    values = np.sort(random.uniform(0.1, 0.9, shape), axis=None).reshape(shape)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        return values
    return values + values.mT + 2 * shape[-1] * np.eye(shape[-1])


_FILLINGS: list[Callable[[tuple[int, ...], np.random.Generator], Any]] = [
    _tame,
    lambda shape, random: 1 + 3 * _tame(shape, random),
    lambda shape, random: np.arange(np.prod(shape)).reshape(shape) % 1000,
    lambda shape, random: np.ones(shape),
    lambda shape, random: np.zeros(shape),
    lambda shape, random: random.uniform(0, 9, shape),
    lambda shape, random: random.uniform(-30, 30, shape),
]


def probe(
    function: Callable[..., Any], args: tuple[Any, ...], enough: int | None = None
) -> tuple[Any, list[Type]]:
    """A sample of what `function(*args)` returns, and the types of its leaves for `call_foreign`.

    It stops early once `enough` trials have succeeded.
    """
    trials: list[_Trial] = []
    errors = []
    # Run-time sizes differ from each other at first, to tell which is which, but some may have to be equal.
    for spacing, (number, fill) in product((3, 0), enumerate(_FILLINGS)):
        if (number == spacing == 0 and trials) or len(trials) == enough:
            break
        given, sizes = _made_up(args, fill, number, spacing)
        try:
            returned = try_out(function, given)
        except Unfit:
            raise
        except Exception as error:
            errors.append(error)
        else:
            trials.append(_Trial(returned, [type_of(leaf) for leaf in leaves_of(returned)], sizes))
    if not trials:
        raise Unfit(f"it failed on every trial of arguments of these types ({errors[0]!r})")
    alike = [trial for trial in trials if _outline(trial) == _outline(trials[0])]
    types = [
        type_._replace(shape=tuple(_size(alike, leaf, axis) for axis in range(type_.rank)))
        for leaf, type_ in enumerate(alike[0].types)
    ]
    return alike[0].returned, types


def try_out(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """`function(*args)`, watched for all that a program could not repeat."""
    arrays = [x for x in leaves_of(args) if isinstance(x, np.ndarray)]
    before = [x.tobytes() for x in arrays]
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()) as printed:
        with np.errstate(all="ignore"):
            returned = function(*args)
    if printed.getvalue():
        raise Unfit("it prints")
    if before != [x.tobytes() for x in arrays]:
        raise Unfit("it writes to an argument")
    _require_plain(returned)
    results = [x for x in leaves_of(returned) if isinstance(x, np.ndarray)]
    pairs = [*product(results, arrays), *combinations(results, 2)]
    if any(np.shares_memory(*pair) for pair in pairs) or not all(x.flags.writeable for x in results):
        raise Unfit("it returns a view")
    return returned


def _require_plain(returned: Any) -> None:
    is_record = hasattr(returned, "_make") and not getattr(returned, "__dict__", None)
    if type(returned) in (tuple, list) or (isinstance(returned, tuple) and is_record):
        for item in returned:
            _require_plain(item)
    elif not is_numeric(returned):
        raise Unfit(f"it returns a {type(returned).__name__}, which is not a number or an array of numbers")


def _made_up(args: tuple[Any, ...], fill: Any, number: int, spacing: int) -> tuple[Any, dict[Value, int]]:
    random = np.random.default_rng(number)
    unknown = dict.fromkeys(size for x in values_in(args) for size in values_in(x.type.shape))
    sizes = {size: 4 + number**2 + spacing * position for position, size in enumerate(unknown)}

    def sample(x: Value) -> Any:
        # Whether a function copies may depend on the order in memory.
        order: Any = "CF"[number % 2]
        if known := made_by(x, constant):
            return np.array(known.attrs["value"], order=order)
        if x in sizes:
            return sizes[x]
        values = np.asarray(fill(map_values(sizes.__getitem__, x.type.shape), random))
        if x.type.dtype.kind == "c":
            values = values * (1 + 0.01j)
        values = values.astype(x.type.dtype, order=order)
        return values.item() if x.type.weak else values[()]

    return map_values(sample, args), sizes


def _outline(trial: _Trial) -> list[Any]:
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

"""Python objects that data chooses among: a status string, a result that may be None, an item of a list."""

from __future__ import annotations

import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import cast
from ssagraph.ops.slicing import slice_
from ssagraph.trace.arrays.handles import NONE_IS_PASSED, Choice, Scalar, wrap
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import depends_on_data, known
from ssagraph.trace.values.forms import MOST_LABELS, as_choice
from ssagraph.trace.values.operands import assemble, integer, is_integer
from ssagraph.trace.values.parts import DICTS
from ssagraph.trace.values.text import RunTimeText, concatenate

from .branches import choose, truth

# Each case is traced, so a longer list has to be an array.
MOST_CASES = 256
# The length of a long string, and the size of the largest alphabet.
_LONG = 32
_CONTAINERS: tuple[type, ...] = (list, tuple, *DICTS, type({}.keys()), type({}.values()), type({}.items()))


def for_each_choice(function: Callable[..., object], args: Sequence[object]) -> object:
    """Call `function` in a branch for each thing that a `Choice` among `args` may be."""
    choice = next((x for x in args if isinstance(x, Choice)), None)
    if choice is None:
        return function(*args)
    cases = dict(sorted(choice.cases().items()))
    return _by_cases(
        choice.tag,
        list(cases),
        lambda tag: for_each_choice(function, [cases[tag] if x is choice else x for x in args]),
    )


def one_of(number: Operand, things: Mapping[int, object]) -> Choice:
    """The choice among these very objects, where `number` is known to be one of their keys."""
    tags = {key: current_trace().tag_of(thing) for key, thing in things.items()}
    chosen: Operand = 0
    for key, tag in tags.items():
        chosen = ew.where(ew.equal(number, key), tag, chosen)
    return Choice(chosen, {tags[key]: thing for key, thing in things.items()})


def is_of_containers(x: object) -> TypeGuard[Choice]:
    """Whether it is a choice among lists, tuples, dicts or their views."""
    return isinstance(x, Choice) and not x.value and all(type(y) in _CONTAINERS for y in x.labels.values())


def item_at(container: Any, key: object) -> object:
    """`container[key]`. If data picks among containers that no one form covers, it is a choice among them."""
    if not (current_trace().foresight.is_lenient and _is_from_data(key) and _is_ragged(container)):
        return with_key(container, key, lambda known_key: container[known_key])
    keys = list(container if isinstance(container, dict) else range(len(container)))
    position: Any = with_key(container, key, keys.index)
    if not isinstance(position, Scalar):
        return container[keys[position]]
    return one_of(position.read(), {k: container[x] for k, x in enumerate(keys)})


def _is_ragged(container: Any) -> bool:
    if type(container) not in (list, tuple, dict) or len(container) > MOST_CASES:
        return False
    items = list(container.values() if isinstance(container, dict) else container)
    if not all(type(x) in _CONTAINERS for x in items):
        return False
    return len({tuple(x) if isinstance(x, dict) else len(x) for x in items}) > 1


def _is_from_data(key: object) -> bool:
    if not (isinstance(key, Scalar) and is_integer(key)):
        return False
    return isinstance(key.stored, Value) and depends_on_data(key.stored)


def choice_in(key: object) -> Choice | None:
    """The first in a subscript, which may be a slice or a tuple."""
    if isinstance(key, slice):
        key = key.start, key.stop, key.step
    if type(key) is tuple:
        return next((x for x in map(choice_in, key) if x is not None), None)
    return key if isinstance(key, Choice) else None


def without_choices(key: object, action: Callable[[Any], object]) -> object:
    """`action(key)`, in a branch for each thing that the choices in a subscript may be.

    One that is a value or None is taken for its value, until a run has met None.
    """
    if (choice := choice_in(key)) is None:
        return action(key)
    has_met_none = NONE_IS_PASSED in current_trace().foresight.cases
    return for_each_choice(
        lambda case: without_choices(_replaced(key, choice, case), action),
        [choice if has_met_none else choice.unless_none(CompileError)],
    )


def _replaced(key: object, choice: Choice, case: object) -> object:
    if isinstance(key, slice):
        return slice(*[_replaced(x, choice, case) for x in (key.start, key.stop, key.step)])
    if type(key) is tuple:
        return tuple(_replaced(x, choice, case) for x in key)
    return case if key is choice else key


def with_key(
    container: Any, key: object, action: Callable[[Any], object], *, is_write: bool = False
) -> object:
    """`action(key)`, in a branch for each position or key of a Python container if data decides which."""
    if type(container) is str and _stays_run_time(container, key):
        return character_at(container, integer(key))
    if type(container) not in (list, tuple, *DICTS) or not 0 < len(container) <= MOST_CASES:
        return action(key)
    if isinstance(key, Choice):
        return for_each_choice(action, [key])
    if not _is_from_data(key):
        return action(key)
    position, length = integer(key), len(container)
    if isinstance(container, dict):
        keys = sorted(k for k in container if type(k) is int)
        if len(keys) < length or isinstance(container, Counter):  # It has a count for any key.
            return action(key)
        is_there = functools.reduce(ew.logical_or, [ew.equal(position, k) for k in keys])
        if is_write:
            ensure(
                is_there,
                CompileError,
                "adding the key {} that data gives is not supported. Set it before.",
                position,
            )
        ensure(is_there, KeyError, "{}", position)
        return _by_cases(position, keys, action)
    return _by_cases(position_in(container, position), range(length), action)


def _stays_run_time(string: str, key: object) -> bool:
    """A loop over the positions of a short string is better unrolled, since it often builds a name."""
    if not (isinstance(key, Scalar) and is_integer(key) and isinstance(key.stored, Value)):
        return False
    return has_few_letters(string) and (len(string) > _LONG or depends_on_data(key.stored))


def has_few_letters(string: str) -> bool:
    return 0 < len(set(string)) <= _LONG


def character_at(string: str, position: Operand) -> Choice:
    tags = {character: current_trace().tag_of(character) for character in string}
    table = assemble(np.array([tags[character] for character in string]))
    tag = cast(slice_(table, (position_in(string, position),)), to=INT)
    return Choice(tag, {tag: character for character, tag in tags.items()})


def _compared(function: Callable[..., object], by_tags: Callable[..., Operand]) -> Callable[..., object]:
    """Equal strings have equal tags, so comparing them takes no branch."""

    def compare(*args: Any) -> object:
        cases = [case for x in args for case in (x.cases().values() if isinstance(x, Choice) else [x])]
        if all(type(case) is str for case in cases):
            return wrap(by_tags(*[as_choice(x)[0] for x in args]))
        return for_each_choice(function, args)

    return compare


def position_in(sequence: Sequence[object], position: Operand) -> Operand:
    """Counted from the start, and checked."""
    length = len(sequence)
    position = ew.where(sizes.is_at_most(0, position), position, sizes.plus(position, length))
    is_inside = ew.logical_and(sizes.is_at_most(0, position), ew.less(position, length))
    ensure(is_inside, IndexError, f"{type(sequence).__name__} index out of range")
    return position


def _by_cases(number: Value, cases: Sequence[int], action: Callable[[int], object]) -> object:
    """A binary search, where `number` is known to be one of the sorted `cases`."""
    if len(cases) == 1:
        return action(cases[0])
    half = len(cases) // 2
    low, high = cases[:half], cases[half:]
    is_low = wrap(ew.less(number, high[0]))
    return choose(is_low, lambda: _by_cases(number, low, action), lambda: _by_cases(number, high, action))


def _by_case(function: Callable[..., object]) -> Callable[..., object]:
    return lambda *args: for_each_choice(function, args)


def _on_value(function: Callable[..., object]) -> Callable[..., object]:
    """For an operator that None lacks: check that the choice is not None, instead of branching on it."""
    return lambda *args: for_each_choice(
        function, [x.unless_none(TypeError) if isinstance(x, Choice) else x for x in args]
    )


def _added(*args: Any) -> object:
    """Strings that would be too many for a choice are joined by a run."""
    cases = [list(x.cases().values()) if isinstance(x, Choice) else [x] for x in args]
    kinds = {type(case) for group in cases for case in group}
    is_open = RunTimeText in kinds or math.prod(map(len, cases)) > MOST_LABELS
    trace = current_trace()
    if kinds <= {str, RunTimeText} and is_open and trace.site() not in trace.hints.unrolled:
        return concatenate(*args)
    return _on_value(operator.add)(*args)


def _known(choice: Choice) -> Any:
    return choice.cases()[known(wrap(choice.tag), "this use of an object that a branch has chosen")]


def _iterate(choice: Choice) -> Iterator[object]:
    value = choice.unless_none(TypeError)
    items: Iterable[object] = _known(choice) if value is choice else value
    return iter(items)


_METHODS: dict[str, object] = {
    "bool": _by_case(truth),
    "eq": _compared(operator.eq, ew.equal),
    "ne": _compared(operator.ne, ew.not_equal),
    "hash": lambda self: hash(_known(self)),
    "str": lambda self: str(_known(self)),
    "repr": lambda self: repr(_known(self)),
    "format": lambda self, spec: format(_known(self), spec),
    "index": lambda self: operator.index(self.unless_none(TypeError)),
    "iter": _iterate,
}
_OTHERS = "getitem setitem lt le gt ge neg pos abs invert"
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
for _name in _OTHERS.split():
    _METHODS[_name] = _on_value(getattr(operator, f"__{_name}__"))
for _name in _ARITHMETIC.split():
    _forward = _METHODS[_name] = _added if _name == "add" else _on_value(getattr(operator, f"__{_name}__"))
    _METHODS[f"i{_name}"] = _on_value(getattr(operator, f"__i{_name}__"))
    _METHODS[f"r{_name}"] = lambda self, other, forward=_forward: forward(other, self)
for _name, _method in _METHODS.items():
    setattr(Choice, f"__{_name}__", _method)

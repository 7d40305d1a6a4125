"""Lets a loop go over a long list, tuple or dict by position, also through `zip` and its kin."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value, is_literal
from ssagraph.ops import elementwise as ew
from ssagraph.trace.arrays.handles import Array, Choice, Handle
from ssagraph.trace.flow import loops
from ssagraph.trace.flow.bookkeeping import MOST_CONSTANTS, sees_data
from ssagraph.trace.flow.branches import branch_on
from ssagraph.trace.flow.choices import character_at, has_few_letters, is_of_containers
from ssagraph.trace.flow.iteration import Guarded, Indexed, Range
from ssagraph.trace.flow.runs import FEWEST_ITEMS, open_rounds
from ssagraph.trace.flow.variables import Variables
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import tabulated, varies_with
from ssagraph.trace.values.parts import items_of

from .lookups import pick_by_round

_KEYS, _VALUES, _ITEMS = map(type, ({}.keys(), {}.values(), {}.items()))
# More integers than this are positions rather than settings, in a loop that computes on data.
_MOST_SETTINGS = 64
# A shorter string is more often a list of names than a sequence of data.
_FEWEST_LETTERS = 20


def run_for(iterable: Any, body: Callable[[Any], None], *args: Any, **kwargs: Any) -> None:
    """`loops.run_for`, for which a long container is a sequence of like items unless it proves not to be."""
    if is_of_containers(iterable):
        return _run_for_each_case(iterable, body, *args, **kwargs)
    trace = current_trace()
    listing = _listing(iterable) if trace.hints.may_roll else None
    site = listing and trace.site()
    if (
        not listing
        or trace.is_unrolled(site)
        or not (site in trace.hints.rolled or listing.is_worth_rolling(body))
    ):
        return loops.run_for(iterable, body, *args, **kwargs)
    trace.has_rolled = True
    for iterator in listing.iterators:
        trace.allow_change(iterator, "an iterator")
        # Any other use of it needs the iterator itself to have run.
        trace.freeze(iterator, lambda reason: trace.unroll([site], reason))
    loops.run_for(listing.indexed(), body, *args, **kwargs)
    listing.require_unchanged()


def _run_for_each_case(
    choice: Choice,
    body: Callable[[Any], None],
    assigned: Sequence[str] = (),
    live: Sequence[str] = (),
    *args: Any,
    **kwargs: Any,
) -> None:
    """A loop for each container that data may have picked, each in a branch of its own."""
    variables = Variables([body], assigned, live)

    def run(cases: Sequence[tuple[int, object]]) -> None:
        if len(cases) == 1:
            return run_for(cases[0][1], body, assigned, live, *args, **kwargs)
        low, high = cases[: len(cases) // 2], cases[len(cases) // 2 :]
        branch_on(ew.less(choice.tag, high[0][0]), (lambda: run(low), lambda: run(high)), variables)

    run(sorted(choice.cases().items()))


def listed(make: Callable[..., Iterable[object]], *iterables: Any, **options: Any) -> Iterable[object]:
    """`make(*iterables)` for `zip`, `enumerate` or `reversed`, which a loop may go over by position."""
    parts = [x if isinstance(x, (range, Range, Array)) else _listing(x) for x in iterables]
    made = make(*iterables, **options)
    if isinstance(made, Guarded) and not any(part is None for part in parts):
        current_trace().listings[id(made)] = _Combined(made, lambda *xs: make(*xs, **options), parts)
    return made


class _Listing:
    """A list, a tuple, a dict, or a view of a dict."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._mapping = container if isinstance(container, dict) else getattr(container, "mapping", None)
        self._keys: Sequence[object] = range(len(container)) if self._mapping is None else list(self._mapping)
        # Those that a loop over it uses up.
        self.iterators: list[Guarded] = []

    @property
    def is_unused(self) -> bool:
        return len(self._container) == len(self._keys)

    def is_worth_rolling(self, body: Callable[[Any], None]) -> bool:
        length = len(self._keys)
        if length < FEWEST_ITEMS:
            return False
        if length > _MOST_SETTINGS and _is_position(self._at(0)) and sees_data(body):
            return True
        return length > MOST_CONSTANTS or any(map(_holds_data, map(self._at, range(length))))

    def indexed(self) -> Indexed:
        rows = Indexed(len(self._keys), self._item)
        rows.is_constant = not sees_data(self._container if self._mapping is None else dict(self._mapping))
        return rows

    def require_unchanged(self) -> None:
        if len(self._container) != len(self._keys) or (self._mapping and list(self._mapping) != self._keys):
            self._unroll()

    def _item(self, position: Operand) -> object:
        if len(self._container) != len(self._keys):
            self._unroll()
        if not isinstance(position, Value):
            return self._at(position)
        rounds = next(open_rounds(), None)
        if rounds is None or not varies_with(position, rounds.counter):
            self._unroll()
        positions = tabulated(position, rounds.counter, rounds.run.count) or self._unroll()
        return pick_by_round(list(map(self._at, positions)), rounds)

    def _at(self, position: int) -> object:
        key = self._keys[position]
        if self._mapping is None:
            return self._container[key]
        if type(self._container) not in (_VALUES, _ITEMS):
            return key
        if key not in self._mapping:
            self._unroll()
        return self._mapping[key] if type(self._container) is _VALUES else (key, self._mapping[key])

    def _unroll(self) -> NoReturn:
        reason = CompileError(
            "it goes over Python objects", "Keep the items in one array, and loop over that."
        )
        current_trace().unroll([current_trace().site()], reason)


class _Combined(_Listing):
    def __init__(self, iterator: Guarded, make: Callable[..., Any], parts: Sequence[Any]) -> None:
        self._make, self._parts = make, parts
        self._listings = [part for part in parts if isinstance(part, _Listing)]
        self.iterators = [iterator, *(x for part in self._listings for x in part.iterators)]
        self._advances = self._count_advances()

    @property
    def is_unused(self) -> bool:
        are_distinct = len(set(self.iterators)) == len(self.iterators)
        return are_distinct and self._count_advances() == self._advances

    def is_worth_rolling(self, body: Callable[[Any], None]) -> bool:
        return any(part.is_worth_rolling(body) for part in self._listings)

    def indexed(self) -> Indexed:
        try:
            made: Indexed = self._make(*[x.indexed() if isinstance(x, _Listing) else x for x in self._parts])
        except ValueError:
            self._unroll()  # A strict `zip` of unequal lengths raises after its items, not before them.
        if not is_literal(made.length):
            self._unroll()
        return Indexed(made.length, made.item).made_from(made)

    def require_unchanged(self) -> None:
        for part in self._listings:
            part.require_unchanged()

    def _count_advances(self) -> list[int]:
        return [current_trace().changes[id(iterator)] for iterator in self.iterators]


class _Letters(_Listing):
    """A string. Each letter is a choice among those of its alphabet."""

    def is_worth_rolling(self, body: Callable[[Any], None]) -> bool:
        return sees_data(body)

    def _item(self, position: Operand) -> object:
        return character_at(self._container, position) if isinstance(position, Value) else self._at(position)


def _listing(iterable: Any) -> _Listing | None:
    if type(iterable) is str:
        is_long = len(iterable) >= _FEWEST_LETTERS and has_few_letters(iterable)
        return _Letters(iterable) if is_long else None
    if type(iterable) in (list, tuple, dict, _KEYS, _VALUES, _ITEMS):
        return (
            _Listing(iterable)
            if len(iterable) >= (2 if current_trace().hints.rolled else FEWEST_ITEMS)
            else None
        )
    listing: _Listing | None = current_trace().listings.get(id(iterable))
    return listing if listing and listing.is_unused else None


def _is_position(item: object) -> bool:
    return all(map(_is_position, item)) if isinstance(item, (tuple, list)) else type(item) is int


def _holds_data(item: object) -> bool:
    if isinstance(item, (Handle, Instance, float, complex)):
        return True
    return any(map(_holds_data, (items_of(item) or {}).values()))

"""What loops run over. A range or an array gives an item at any position, so its loop stays one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value, same
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, Boxed, wrap
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ITEMS, member_of
from ssagraph.trace.objects.typing import IntLike, Numeric
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.frames import user_frames
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import integer
from ssagraph.trace.values.python_scalars import checked

# How deep a recursive generator is unfolded under branches and loops on data.
_DEEPEST = 16

Now: TypeAlias = Callable[[], Operand] | None


class Indexed:
    """`length` items, where a length below 0 means none."""

    # If a loop over it may change its length: gives the length as it is then.
    now: Now = None
    # Whether the item at a constant position is a constant.
    is_constant = False
    # What a `for` statement over it enters first, and leaves once it has ended.
    brackets: tuple[Callable[[], AbstractContextManager[None]], ...] = ()

    def __init__(self, length: Operand, item: Callable[[Operand], Any], now: Now = None) -> None:
        self.length = length
        self.item = item
        self.now = now

    def made_from(self, *sources: Indexed) -> Indexed:
        self.is_constant = all(source.is_constant for source in sources)
        self.brackets = tuple(bracket for source in sources for bracket in source.brackets)
        return self

    def take(self) -> Indexed:
        """Called when a loop starts over it."""
        return self

    def __iter__(self) -> Iterator[object]:
        return Guarded(self.take().in_python())

    def in_python(self) -> Iterator[object]:
        for position in range(known(wrap(self.length), "unpacking, or a comprehension,")):
            current_trace().spend()
            yield self.item(position)


class Range(Indexed):
    """A `range` with a bound that is known only at run time."""

    def __init__(self, start: Operand, stop: Operand, step: Operand) -> None:
        ensure(ew.not_equal(step, 0), ValueError, "range() arg 3 must not be zero")
        self.start, self.stop, self.step = start, stop, step
        self.is_constant = not isinstance(start, Value) and not isinstance(step, Value)
        length = sizes.steps_in(checked("sub", stop, start), step)
        super().__init__(length, lambda position: wrap(sizes.plus(start, sizes.times(position, step))))

    def __bool__(self) -> bool:
        return bool(known(wrap(self.length), "the truth of a range") > 0)

    def __getitem__(self, key: int | slice) -> object:
        return list(self)[key]

    def __eq__(self, other: object) -> bool:
        raise CompileError("comparing a range with run-time bounds is not supported", "Compare the bounds.")


class Once(Indexed):
    """What `enumerate`, `zip` and `reversed` give: an iterator, which one loop uses up."""

    def __init__(
        self, kind: type, length: Operand, item: Callable[[Operand], object], now: Now = None
    ) -> None:
        super().__init__(length, item, now)
        self.kind = kind
        self._is_taken = False
        # Set once items are taken one by one.
        self.stepper: Iterator[object] | None = None
        # How many items `step` has taken.
        self._position = Entry({"position": 0}, "position")
        current_trace().note_birth(self)
        current_trace().note_birth(self._position.holder)

    def take(self) -> Indexed:
        current_trace().allow_change(self, "an iterator")
        self._require_unused()
        self._is_taken = True
        if not same(start := integer(self._position.get()), 0):
            item, self.length, self.is_constant = self.item, self.remaining, False
            self.item = lambda position: item(sizes.plus(position, start))
            self._position.set(0)
        return self

    @property
    def remaining(self) -> Operand:
        start = integer(self._position.get())
        return self.length if same(start, 0) else sizes.minus(self.length, start)

    def step(self) -> tuple[Operand, Operand]:
        """Move past one item, on this path only. Returns whether there was one, and its position."""
        self._require_unused()
        current_trace().record(self._position, "an iterator")
        current_trace().changes[id(self)] += 1
        position, self.now = integer(self._position.get()), None
        exists = ew.less(position, self.length)
        self._position.set(wrap(ew.where(exists, sizes.plus(position, 1), position)))
        return exists, position

    def _require_unused(self) -> None:
        if self._is_taken:
            raise CompileError("using an iterator a second time is not supported yet", "Make a new one.")

    def __iter__(self) -> Iterator[object]:
        self.stepper = self.stepper or super().__iter__()
        return self.stepper

    def __next__(self) -> object:
        return next(iter(self))


class Guarded(Iterator[object]):
    """A Python iterator, which advances only where the program would advance it too."""

    def __init__(self, iterator: Iterator[object]) -> None:
        self._iterator = iterator
        self.kind = type(iterator)
        # The iterators that draw on this one, and so may have advanced it.
        self._consumers: list[Guarded] = []
        # Until it is started, a generator can instead hand its items to a function, until that returns True.
        self.push: Callable[[Callable[[object], object]], None] | None = None
        # The same, if a `try` around its `yield` is to see what that function raises.
        self.push_with_errors: Callable[[Callable[[object], object]], None] | None = None
        current_trace().note_birth(self)

    @staticmethod
    def over(make: Callable[..., Iterator[object]], *iterables: Any) -> Guarded:
        """`make(*iterables)`, guarded in place of the iterables that it advances."""
        sources = [x.iterator if isinstance(x, Guarded) else items(x) for x in iterables]
        consumer = Guarded(make(*sources))
        for iterable in iterables:
            if isinstance(iterable, Guarded):
                iterable._consumers.append(consumer)
        return consumer

    @property
    def iterator(self) -> Iterator[object]:
        """The bare iterator, if it may advance here."""
        pending = [self]
        for guarded in pending:
            current_trace().allow_change(guarded, "an iterator")
            pending += guarded._consumers
        self.push = None
        return self._iterator

    def __next__(self) -> object:
        return next(self.iterator)


def generator_of(pull: Callable[..., Guarded], push: Callable[..., None], /, *args: object) -> Guarded:
    """A call of a generator function, which the transpiler has given these two forms."""
    if len(current_trace().open) > _DEEPEST:
        if sum(frame.f_code is push.__code__ for frame in user_frames()) > _DEEPEST:
            current_trace().traps.is_refused = True  # Or each branch on the way would go as deep again.
            cause = "a generator whose recursion depends on data is not supported"
            raise CompileError(cause, "Have a recursive function append the items to a list.")
    generator: Guarded = pull(*args)
    generator.push = partial(push, *args)
    return generator


def bracketed(run_for: Callable[..., None]) -> Callable[..., None]:
    """Has a loop run inside the brackets of what it goes over."""

    def run(iterable: object, /, *args: object, **kwargs: object) -> None:
        with ExitStack() as stack:
            for bracket in iterable.brackets if isinstance(iterable, Indexed) else ():
                stack.enter_context(bracket())
            run_for(iterable, *args, **kwargs)

    return run


def can_push(iterable: object) -> bool:
    return isinstance(iterable, Guarded) and iterable.push is not None


def is_indexed(iterable: object) -> bool:
    iterable = _inherited_list(iterable)
    is_started = isinstance(iterable, Once) and iterable.stepper is not None
    return (isinstance(iterable, (Indexed, range, Array, Boxed)) and not is_started) or _has_rows(iterable)


def _inherited_list(x: object) -> Any:
    """The list that an instance of a subclass iterates over, if it was made in the trace. Otherwise `x`."""
    is_list = isinstance(x, Instance) and x.read is None and member_of(x.kind, "__iter__") is list.__iter__
    return x.attributes[ITEMS] if is_list else x  # type: ignore[attr-defined]


def _has_rows(x: object) -> bool:
    """Whether it is another kind of array, whose items are what its subscripts give."""
    return isinstance(x, Instance) and member_of(x.kind, "__iter__") is np.ndarray.__iter__


def items(iterable: Any) -> Iterator[object]:
    """An unguarded iterator over `iterable`, to be consumed by a guarded one."""
    return indexed(iterable).in_python() if is_indexed(iterable) else iter(iterable)


def indexed(iterable: Any) -> Indexed:
    iterable = _inherited_list(iterable)
    if isinstance(iterable, range):
        return Range(iterable.start, iterable.stop, iterable.step)
    if isinstance(iterable, Boxed):
        box, array = iterable.box, iterable.handle
        return Indexed(indexed(array).length, lambda k: box(array.viewed(array.view.narrowed({0: k}))))
    if _has_rows(iterable):
        return Indexed(integer(iterable.__len__()), lambda position: iterable[wrap(position)])
    if not isinstance(iterable, Array):
        taken: Indexed = iterable.take()
        return taken
    if not iterable.sizes:
        raise TypeError("iteration over a 0-d array")

    def item(position: Operand) -> Numeric:
        row = iterable.viewed(iterable.view.narrowed({0: position}))
        return row if row.sizes else wrap(row.read())

    return Indexed(iterable.sizes[0], item)


def range_(*bounds: IntLike) -> range | Range:
    operands = [integer(bound) for bound in bounds]
    if not any(isinstance(bound, Value) for bound in operands) or not 1 <= len(operands) <= 3:
        return range(*operands)
    return Range(*[0, *operands, 1] if len(operands) == 1 else [*operands, 1][:3])


def enumerate_(iterable: Any, start: IntLike = 0) -> Iterable[object]:
    if not is_indexed(iterable):
        return Guarded.over(
            lambda source: enumerate(source, known(start, "the start of enumerate")), iterable
        )
    source, first = indexed(iterable), integer(start)
    return Once(
        enumerate,
        source.length,
        lambda position: (wrap(checked("add", first, position)), source.item(position)),
        source.now,
    ).made_from(source)


def zip_(*iterables: Any, strict: bool = False) -> Iterable[object]:
    iterators = [id(iterable) for iterable in iterables if isinstance(iterable, Once)]
    if len(set(iterators)) < len(iterators):
        return Guarded(zip(*iterables, strict=strict))
    if not iterables or not all(map(is_indexed, iterables)):
        return Guarded.over(partial(zip, strict=strict), *iterables)
    sources = [indexed(iterable) for iterable in iterables]
    if strict:
        first, *others = (sizes.larger(source.length, 0) for source in sources)
        for other in others:
            ensure(sizes.is_equal(first, other), ValueError, "zip() arguments differ in length")
    length = reduce(sizes.smaller, [source.length for source in sources])

    def now() -> Operand:
        return reduce(sizes.smaller, [source.now() if source.now else source.length for source in sources])

    may_change = not strict and any(source.now for source in sources)
    return Once(
        zip, length, lambda k: tuple(source.item(k) for source in sources), now if may_change else None
    ).made_from(*sources)


def reversed_(sequence: Any) -> Iterable[object]:
    if not is_indexed(sequence) or isinstance(sequence, Once):
        return Guarded(reversed(sequence))
    source = indexed(sequence)
    return Once(
        reversed,
        source.length,
        lambda position: source.item(sizes.minus(sizes.minus(source.length, 1), position)),
    ).made_from(source)

"""Everything that a trace read from outside, by access path, so that each call can read it again.

Arrays and floats are the program's inputs. Of anything else, what the trace relied on must be unchanged.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from ssagraph.ir import Region, Value, type_of
from ssagraph.trace.arrays.overlap import overlap
from ssagraph.trace.objects.signatures import Identity, signature

# Takes a value, and the values of all earlier reads.
Describe: TypeAlias = Callable[[Any, list[Any]], Any]


@dataclass(slots=True)
class _Read:
    # It gives `how(value of the read parent, key)`. With no parent it starts from the call itself.
    parent: int | None
    how: Callable[[Any, Any], Any]
    key: Any
    # What must be the same on a later call.
    describe: Describe
    expected: Any
    # Names the same read in another trace.
    path: Hashable
    label: str


class _Input(NamedTuple):
    read: int
    param: Value


class Guards:
    def __init__(self, body: Region) -> None:
        self._body = body
        self._reads: list[_Read] = []
        self._known: dict[Hashable, int] = {}
        self._inputs: list[_Input] = []
        # Pairs of reads that must not turn out to share anything, since the trace changed the first.
        self._apart: list[tuple[int, int]] = []
        # What each read gave while tracing. They are dropped afterwards.
        self.examples: list[Any] = []

    def start(self, call: tuple[Any, ...]) -> int:
        return self._add(None, _same, None, call, _nothing, "call", "the call")

    def root(self, thing: object) -> int:
        """A read of an object that is itself guarded already, or that belongs to the code."""
        path = "root", id(thing)
        if path not in self._known:
            self._known[path] = self._add(None, _key, thing, thing, _nothing, path, "")
        return self._known[path]

    def read(
        self, parent: int, how: Callable[[Any, Any], Any], key: Hashable, label: str | None = None
    ) -> int:
        """Record `how(parent's value, key)`. Returns the number of the read."""
        if (parent, how, key) not in self._known:
            source, example = self._reads[parent], how(self.examples[parent], key)
            path, label = (source.path, how, key), label or source.label
            self._known[parent, how, key] = self._add(parent, how, key, example, signature, path, label)
        return self._known[parent, how, key]

    def has_read(self, parent: int | None, how: Callable[[Any, Any], Any], key: Hashable) -> bool:
        return (parent, how, key) in self._known

    def path(self, read: int) -> Hashable:
        return self._reads[read].path

    def relax(self, read: int, describe: Describe) -> None:
        """Rely only on what `describe` says of a read."""
        self._reads[read].describe = describe
        self._reads[read].expected = describe(self.examples[read], self.examples)

    def require(self, read: int, describe: Describe) -> None:
        """Rely also on what `describe` says of a read."""
        self._add(read, _same, None, self.examples[read], describe, None, self._reads[read].label)

    def keep_apart(self, changed: int, other: int) -> None:
        self._apart.append((changed, other))

    def add_input(self, read: int, param: Value) -> Value:
        self._body.params.append(param)
        self._inputs.append(_Input(read, param))
        return param

    def add_scalar(self, read: int, name: str | None) -> Value:
        return self.add_input(read, Value(type_of(self.examples[read]), name))

    def can_pin(self, value: Value) -> bool:
        return not value.type.shape and value.type.dtype.kind in "biu" and value in self._body.params

    def pin(self, param: Value) -> Any:
        """The present value of an integer input, for which alone the program will then serve."""
        read = self._inputs[self._body.params.index(param)].read
        self.require(read, lambda x, _: int(x))
        return param.type.scalar(self.examples[read])

    def finish(self) -> list[Any]:
        """Close the record, and hand over the examples."""
        examples, self.examples = self.examples, []
        self._known.clear()
        return examples

    def replay(self, call: tuple[Any, ...]) -> list[Any] | None:
        """The value of each read for this call, or None if the program does not serve for it."""
        values: list[Any] = []
        return values if self._replay(call, values) else None

    def why_not(self, call: tuple[Any, ...]) -> str:
        """Why the program does not serve for this call."""
        values: list[Any] = []
        if self._replay(call, values) or len(values) == len(self._reads):
            return "its inputs share memory in another way"
        read = self._reads[len(values)]
        try:
            now = read.describe(
                read.how(call if read.parent is None else values[read.parent], read.key), values
            )
        except (LookupError, AttributeError, ValueError):
            return f"{read.label} is gone"
        return f"{read.label} was {read.expected} and is now {now}"

    def inputs(self, values: list[Any]) -> list[Any]:
        return [values[read] for read, _ in self._inputs]

    def clashes(self, values: list[Any]) -> list[tuple[int, int]]:
        """The pairs of reads that had to be apart, and are not."""
        return [(a, b) for a, b in self._apart if overlap(values[a], values[b], is_one_read=a == b)]

    def _replay(self, call: tuple[Any, ...], values: list[Any]) -> bool:
        for read in self._reads:
            try:
                value = read.how(call if read.parent is None else values[read.parent], read.key)
            except (LookupError, AttributeError, ValueError):
                return False
            # Working out anew that an object is a constant, or is not, takes far longer than this.
            expected = read.expected
            is_known = read.describe is signature and (
                type(value) is expected or (type(expected) is Identity and value is expected.thing)
            )
            if not is_known and read.describe(value, values) != expected:
                return False
            values.append(value)
        return not (self._apart and self.clashes(values))

    def _add(
        self,
        parent: int | None,
        how: Callable[[Any, Any], Any],
        key: Any,
        example: Any,
        describe: Describe,
        path: Hashable,
        label: str,
    ) -> int:
        self._reads.append(_Read(parent, how, key, describe, describe(example, self.examples), path, label))
        self.examples.append(example)
        return len(self._reads) - 1


def _same(x: Any, _: None) -> Any:
    return x


def _key(_: object, key: Any) -> Any:
    return key


def _nothing(x: object, values: object) -> None:
    return None

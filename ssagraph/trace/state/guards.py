"""Everything that a trace read from outside, by access path, so that each call can read it again.

Arrays and floats are the program's inputs. Of anything else, what the trace relied on must be unchanged.
"""

from __future__ import annotations

import keyword
import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ssagraph.ir import Region, Value, type_of
from ssagraph.runtime.script import Script
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.overlap import overlap
from ssagraph.trace.objects.signatures import Identity, signature

from .shortcuts import shortcut

# Takes the value of a read, and those of any earlier reads that it is compared with. None says nothing.
Describe: TypeAlias = Callable[..., Any] | None
# What a read raises if its path leads nowhere.
_GONE = (LookupError, AttributeError, ValueError)


@dataclass(slots=True)
class _Read:
    # It gives `how(value of the read parent, key)`. With no parent it starts from the call itself.
    parent: int | None
    how: Callable[[Any, Any], Any]
    key: Any
    # Names the same read in another trace.
    path: Hashable
    label: str
    # What must be the same on a later call.
    describe: Describe = None
    others: tuple[int, ...] = ()
    expected: Any = None

    def description(self, value: Any, earlier: list[Any]) -> Any:
        return self.describe and self.describe(value, *[earlier[other] for other in self.others])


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
        return self._add(None, _same, None, call, "call", "the call")

    def root(self, thing: object) -> int:
        """A read of an object that is itself guarded already, or that belongs to the code."""
        path = "root", id(thing)
        if path not in self._known:
            self._known[path] = self._add(None, _key, thing, thing, path, "")
        return self._known[path]

    def read(
        self, parent: int, how: Callable[[Any, Any], Any], key: Hashable, label: str | None = None
    ) -> int:
        """Record `how(parent's value, key)`. Returns the number of the read."""
        if (parent, how, key) not in self._known:
            source, example = self._reads[parent], how(self.examples[parent], key)
            path, label = (source.path, how, key), label or source.label
            self._known[parent, how, key] = self._add(parent, how, key, example, path, label)
            self.relax(self._known[parent, how, key], signature)
        return self._known[parent, how, key]

    def has_read(self, parent: int | None, how: Callable[[Any, Any], Any], key: Hashable) -> bool:
        return (parent, how, key) in self._known

    def path(self, read: int) -> Hashable:
        return self._reads[read].path

    def relax(self, read: int, describe: Describe, *others: int) -> None:
        """Rely only on what `describe` says of a read, and of the earlier reads `others`."""
        guard = self._reads[read]
        guard.describe, guard.others = describe, others
        guard.expected = guard.description(self.examples[read], self.examples)

    def require(self, read: int, describe: Describe, *others: int) -> None:
        """Rely also on what `describe` says."""
        again = self._add(read, _same, None, self.examples[read], None, self._reads[read].label)
        self.relax(again, describe, *others)

    def keep_apart(self, changed: int, other: int) -> None:
        self._apart.append((changed, other))

    def add_input(self, read: int, param: Value) -> Value:
        self._body.params.append(param)
        self._inputs.append(_Input(read, param))
        return param

    def add_scalar(self, read: int, name: str | None) -> Value:
        return self.add_input(read, Value(type_of(self.examples[read]), name))

    def can_pin(self, value: Value) -> bool:
        """Whether it is an input that is one integer, as a Tensor with one element is at any rank."""
        if value.type.dtype.kind not in "biu" or value not in self._body.params:
            return False
        is_tensor = isinstance(self.examples[self._read_of(value)], Cell)
        return all(is_tensor and size == 1 for size in value.type.shape)

    def pin(self, param: Value) -> Any:
        """The present value of an integer input, for which alone the program will then serve."""
        read = self._read_of(param)
        self.require(read, _integer)
        number, shape = param.type.scalar(_integer(self.examples[read])), param.type.shape
        return np.full((1,) * len(shape), number) if shape else number

    def assume(self, describe: Callable[..., Any], params: list[Value]) -> Any:
        """What `describe` says of these integer inputs, which the program then relies on."""
        first, *others = map(self._read_of, params)
        self.require(first, lambda *inputs: describe(*map(_integer, inputs)), *others)
        return self._reads[-1].expected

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
            now = read.description(
                read.how(call if read.parent is None else values[read.parent], read.key), values
            )
        except _GONE:
            return f"{read.label} is gone"
        return f"{read.label} was {read.expected} and is now {now}"

    def unroll(self, script: Script, call: str, examples: list[Any], give_up: str) -> list[str]:
        """Write out `replay`, for calls like one that it gave `examples` for. Returns a variable per read.

        The statement `give_up` is reached if the program does not serve, and now and then even if it does.
        """
        names: list[str] = []
        with script.block("try"):
            for read, example in zip(self._reads, examples, strict=True):
                name = script.local(_step(script, read, call if read.parent is None else names[read.parent]))
                if read.describe:
                    script.write(f"if not ({_test(script, read, example, name, names)}): {give_up}")
                names.append(name)
        script.write(f"except {script.name_for(_GONE)}: {give_up}")
        if self._apart:
            apart = f"not {script.name_for(self.clashes)}([{', '.join(names)}])"
            involved = sorted({read for pair in self._apart for read in pair})
            if all(type(examples[k]) is np.ndarray and examples[k].flags.forc for k in involved):
                # Contiguous arrays that each own their memory cannot overlap.
                own = " and ".join(f"{names[k]}.flags.owndata" for k in involved)
                ids = ", ".join(f"id({names[k]})" for k in involved)
                apart = f"{own} and len({{{ids}}}) == {len(involved)} or {apart}"
            script.write(f"if not ({apart}): {give_up}")
        return names

    def inputs(self, values: list[Any]) -> list[Any]:
        return [values[read] for read, _ in self._inputs]

    def clashes(self, values: list[Any]) -> list[tuple[int, int]]:
        """The pairs of reads that had to be apart, and are not."""
        return [(a, b) for a, b in self._apart if overlap(values[a], values[b], is_one_read=a == b)]

    def _replay(self, call: tuple[Any, ...], values: list[Any]) -> bool:
        for read in self._reads:
            try:
                value = read.how(call if read.parent is None else values[read.parent], read.key)
            except _GONE:
                return False
            # Working out anew that an object is a constant, or is not, takes far longer than this.
            expected = read.expected
            is_known = read.describe is signature and (
                type(value) is expected or (type(expected) is Identity and value is expected.thing)
            )
            if not is_known and read.description(value, values) != expected:
                return False
            values.append(value)
        return not (self._apart and self.clashes(values))

    def _read_of(self, param: Value) -> int:
        return self._inputs[self._body.params.index(param)].read

    def _add(
        self,
        parent: int | None,
        how: Callable[[Any, Any], Any],
        key: Any,
        example: Any,
        path: Hashable,
        label: str,
    ) -> int:
        self._reads.append(_Read(parent, how, key, path, label))
        self.examples.append(example)
        return len(self._reads) - 1


def _step(script: Script, read: _Read, parent: str) -> str:
    """An expression for `read.how(parent, read.key)`."""
    how, key = read.how, read.key
    if how is operator.getitem:
        return f"{parent}[{script.name_for(key)}]"
    if how is getattr and key.isascii() and key.isidentifier() and not keyword.iskeyword(key):
        return f"{parent}.{key}"
    if how in (_same, _key):
        return parent if how is _same else script.name_for(key)
    return f"{script.name_for(how)}({parent}, {script.name_for(key)})"


def _test(script: Script, read: _Read, example: Any, name: str, earlier: list[str]) -> str:
    if quick := shortcut(read.describe, example, read.expected):
        template, *objects = quick
        return template.format(*map(script.name_for, objects), x=name)
    values = ", ".join([name, *(earlier[other] for other in read.others)])
    return f"{script.name_for(read.describe)}({values}) == {script.name_for(read.expected)}"


def _integer(x: Any) -> int:
    return int(x.read().data.item() if isinstance(x, Cell) else x)


def _same(x: Any, _: None) -> Any:
    return x


def _key(_: object, key: Any) -> Any:
    return key

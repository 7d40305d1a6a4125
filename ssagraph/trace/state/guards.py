"""Everything that a trace read from outside, by access path, so that each call can read it again.

Arrays and floats are the program's inputs. Of anything else, what the trace relied on must be unchanged.
The checks run as generated Python, since a loop over them would cost more than a small program does.
"""

from __future__ import annotations

import keyword
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ssagraph.ir import Operand, Region, Value, type_of
from ssagraph.runtime.script import Script
from ssagraph.support import forks
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.overlap import Group, clashes
from ssagraph.trace.objects.signatures import signature

from .shortcuts import Shortcut, shortcut

T = TypeVar("T")
# Takes the value of a read, and those of any earlier reads that it is compared with. None says nothing.
Describe: TypeAlias = Callable[..., object] | None
# Takes the value of an earlier read and a key, as `getattr` does.
Getter: TypeAlias = Callable[..., object]
# What a read raises if its path leads nowhere.
_GONE = (LookupError, AttributeError, ValueError)


@dataclass(slots=True)
class _Read:
    # It gives `how(value of the read parent, key)`. With no parent it starts from the call itself.
    parent: int | None
    how: Getter
    key: Any
    # Names the same read in another trace.
    path: Hashable
    label: str
    # What must be the same on a later call.
    describe: Describe = None
    others: tuple[int, ...] = ()
    expected: object = None
    shortcut: Shortcut | None = None

    def description(self, value: object, earlier: list[object]) -> object:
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
        # Groups of reads, each with those that the trace changed, and that must share nothing with the rest.
        self._apart: dict[int, Group] = {}
        # Whether all of those are contiguous arrays.
        self._are_contiguous = False
        # What each read gave while tracing. They are dropped afterwards.
        self.examples: list[Any] = []

    def start(self, call: tuple[object, ...]) -> int:
        return self._add(None, _same, None, call, "call", "the call")

    def root(self, thing: object, label: str = "") -> int:
        """A read of an object that is itself guarded already, or that belongs to the code."""
        path = "root", id(thing)
        if path not in self._known:
            self._known[path] = self._add(None, _key, thing, thing, path, label)
        return self._known[path]

    def read(self, parent: int, how: Getter, key: Hashable, label: str | None = None) -> int:
        """Record `how(parent's value, key)`. Returns the number of the read."""
        if (parent, how, key) not in self._known:
            source, example = self._reads[parent], how(self.examples[parent], key)
            path, label = (source.path, how, key), label or source.label
            self._known[parent, how, key] = self._add(parent, how, key, example, path, label)
            self.relax(self._known[parent, how, key], signature)
        return self._known[parent, how, key]

    def has_read(self, parent: int | None, how: Getter, key: Hashable) -> bool:
        return (parent, how, key) in self._known

    def path(self, read: int) -> Hashable:
        return self._reads[read].path

    def relax(self, read: int, describe: Describe, *others: int, shortcut: Shortcut | None = None) -> None:
        """Rely only on what `describe` says of a read, and of the earlier reads `others`."""
        guard = self._reads[read]
        guard.describe, guard.others, guard.shortcut = describe, others, shortcut
        guard.expected = guard.description(self.examples[read], self.examples)

    def require(self, read: int, describe: Describe, *others: int) -> None:
        """Rely also on what `describe` says."""
        again = self._add(read, _same, None, self.examples[read], None, self._reads[read].label)
        self.relax(again, describe, *others)

    def keep_apart(self, changed: int, others: Sequence[int]) -> None:
        """`others` may still grow. To give the same list for many reads keeps the check linear."""
        self._apart.setdefault(id(others), Group(set(), others)).changed.add(changed)

    def add_input(self, read: int, param: Value) -> Value:
        self._body.params.append(param)
        self._inputs.append(_Input(read, param))
        return param

    def add_scalar(self, read: int, name: str | None) -> Value:
        return self.add_input(read, Value(type_of(self.examples[read]), name))

    def can_pin(self, value: Value, kinds: str = "biu") -> bool:
        """Whether it is an input that is one such number, as a Tensor with one element is at any rank."""
        if value.type.dtype.kind not in kinds or value not in self._body.params:
            return False
        is_tensor = isinstance(self.examples[self._read_of(value)], Cell)
        if value.type.dtype.kind in "fc":
            return not is_tensor and not value.type.shape  # A Tensor may need its gradient.
        return all(is_tensor and size == 1 for size in value.type.shape)

    def pin(self, param: Value) -> Operand:
        """The present value of such an input, for which alone the program will then serve."""
        read = self._read_of(param)
        if param.type.dtype.kind in "fc":
            self.require(read, _bits)
            return param.type.scalar(self.examples[read])
        self.require(read, _integer)
        number, shape = param.type.scalar(_integer(self.examples[read])), param.type.shape
        return np.full((1,) * len(shape), number) if shape else number

    def assume(self, describe: Callable[..., object], params: list[Value]) -> object:
        """What `describe` says of these integer inputs, which the program then relies on."""
        first, *others = map(self._read_of, params)
        self.require(first, lambda *inputs: describe(*map(_integer, inputs)), *others)
        return self._reads[-1].expected

    def finish(self) -> list[Any]:
        """Close the record, and hand over the examples."""
        examples, self.examples = self.examples, []
        self._known.clear()
        for read, example in zip(self._reads, examples, strict=True):
            read.shortcut = read.shortcut or shortcut(read.describe, example, read.expected)
        involved = [examples[read] for read in self._involved()]
        self._are_contiguous = all(type(x) is np.ndarray and x.flags.forc for x in involved)
        return examples

    @forks.cached_property
    def replay(self) -> Callable[[tuple[object, ...]], list[Any] | None]:
        """From a call to the value of each read, or None if the program does not serve for that call."""
        script = Script()
        with script.function(["call"]) as name:
            script.write(f"return [{', '.join(self.write_checks(script, 'call', 'return None'))}]")
        return script.load(name)

    def write_checks(self, script: Script, call: str, give_up: str) -> list[str]:
        """Write the guards as Python, which reaches `give_up` if one fails. Returns a variable per read."""
        names: list[str] = []
        with script.block("try"):
            for read in self._reads:
                name = script.local(_step(script, read, call if read.parent is None else names[read.parent]))
                if read.describe:
                    script.write(f"if not ({_test(script, read, name, names)}): {give_up}")
                names.append(name)
        script.write(f"except {script.name_for(_GONE)}: {give_up}")
        if self._apart:
            groups = script.name_for(list(self._apart.values()))
            apart = f"not {script.name_for(_clashes)}({groups}, [{', '.join(names)}])"
            if self._are_contiguous:
                # Contiguous arrays that each own their memory cannot overlap.
                involved = self._involved()
                own = " and ".join(f"{names[k]}.flags.owndata" for k in involved)
                ids = ", ".join(f"id({names[k]})" for k in involved)
                apart = f"{own} and len({{{ids}}}) == {len(involved)} or {apart}"
            script.write(f"if not ({apart}): {give_up}")
        return names

    def why_not(self, call: tuple[object, ...]) -> str:
        """For a call that `replay` has turned down: the first thing that differs."""
        values: list[object] = []
        for read in self._reads:
            try:
                values.append(read.how(call if read.parent is None else values[read.parent], read.key))
                now = read.description(values[-1], values)
            except _GONE:
                return f"{read.label} is gone"
            if now != read.expected:
                return f"{read.label} was {read.expected} and is now {now}"
        return "its inputs share memory in another way"

    def inputs(self, values: Sequence[T]) -> list[T]:
        return [values[read] for read, _ in self._inputs]

    def clashes(self, values: list[object]) -> list[tuple[int, int]]:
        """The pairs of reads that had to be apart, and are not."""
        return _clashes(self._apart.values(), values)

    def _involved(self) -> list[int]:
        return sorted({read for group in self._apart.values() for read in (*group.changed, *group.others)})

    def _read_of(self, param: Value) -> int:
        return self._inputs[self._body.params.index(param)].read

    def _add(
        self,
        parent: int | None,
        how: Getter,
        key: object,
        example: object,
        path: Hashable,
        label: str,
    ) -> int:
        self._reads.append(_Read(parent, how, key, path, label))
        self.examples.append(example)
        return len(self._reads) - 1


def _clashes(groups: Iterable[Group], values: list[object]) -> list[tuple[int, int]]:
    return [pair for group in groups for pair in clashes(group, values)]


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


def _test(script: Script, read: _Read, name: str, earlier: list[str]) -> str:
    if read.shortcut:
        template, *objects = read.shortcut
        return template.format(*map(script.name_for, objects), x=name)
    values = ", ".join([name, *(earlier[other] for other in read.others)])
    return f"{script.name_for(read.describe)}({values}) == {script.name_for(read.expected)}"


def _integer(x: Cell | int) -> int:
    return int(x.read().data.item() if isinstance(x, Cell) else x)


def _bits(x: float) -> bytes:
    return np.asarray(x).tobytes()


def _same(x: object, _: None) -> object:
    return x


def _key(_: object, key: object) -> object:
    return key

"""Brings arguments, globals, closure cells and attributes into a trace, each through a guarded read."""

from __future__ import annotations

import builtins
import functools
import operator
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, TypeVar

import numpy as np

from ssagraph.errors import Location
from ssagraph.ir import Value, is_supported
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, Boxed, Scalar
from ssagraph.trace.containers.growing import CLASSES, Growing
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.plans import Trait
from ssagraph.trace.containers.tables import KINDS, Table
from ssagraph.trace.flow.choices import MOST_CASES
from ssagraph.trace.objects.signatures import BY_VALUE, Identity, Traceable, is_constant, is_masked_constant
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import is_record
from ssagraph.trace.rules import FUNCTIONS, IMPORTS, for_class
from ssagraph.trace.state.context import Trace
from ssagraph.trace.state.frames import Namespace
from ssagraph.trace.state.guards import Getter
from ssagraph.trace.values.forms import Mismatch
from ssagraph.trace.values.parts import contents_of, rebuild
from ssagraph.transpile import Converted, convert

from .inputs import Inputs
from .packing import Unpacker, holds, packed
from .untraced import Untraced

CURRENT_OUTSIDE: ContextVar[Outside] = ContextVar("outside")
T = TypeVar("T")
# Stands for a global that is not there, or a cell that is empty.
_ABSENT = object()


class Outside:
    def __init__(self, trace: Trace, inputs: Inputs, helpers: dict[str, object]) -> None:
        self._trace = trace
        self._guards = trace.guards
        self._inputs = inputs
        self._helpers = helpers
        self._brought: dict[int, Any] = {}
        # By id: the first read of each object that can change.
        self._first_reads: dict[int, int] = {}
        self._reads_by_class: defaultdict[type, list[int]] = defaultdict(list)
        # By the id of a stand-in, or of the dict of its attributes: the read of the original.
        self.origins: dict[int, int] = {}
        self._untraced = Untraced(trace, self.origins, inputs.cells)
        # By read: the containers that grow. That for a list may hold only what is appended.
        self.growing: dict[int, Growing] = {}
        # The reads of those that have copies of other containers inside.
        self._nested: list[int] = []
        self.functions: dict[Location, Converted] = {}
        # The code of each function that was rewritten.
        self.codes: set[CodeType] = set()
        # By the id of a class or a function: the attributes that traced code has assigned to it.
        self.assigned: dict[int, dict[str, object]] = {}

    @property
    def params(self) -> dict[Cell, Value]:
        """The parameter that each array from outside starts as."""
        return {cell: param for cell, (_, param) in self._inputs.cells.items()}

    def read_of(self, cell: Cell) -> int | None:
        """The read that gave an array from outside."""
        return self._inputs.cells[cell][0] if cell in self._inputs.cells else None

    def read_for(self, stand_in: object) -> int | None:
        """The read of the very object that a stand-in is for, if that is from outside."""
        if isinstance(stand_in, Function):
            return stand_in.read
        if isinstance(stand_in, (Array, Scalar, tuple)):
            return next((read for read, brought in self._brought.items() if brought is stand_in), None)
        return self.origins.get(id(contents_of(stand_in)))

    def assigned_to(self, thing: object) -> dict[str, object]:
        """Where to put an attribute of a class or a function."""
        if id(thing) not in self.assigned:
            self.assigned[id(thing)] = self._changeable({}, self._guards.root(thing))
        return self.assigned[id(thing)]

    def fetch(self, parent: int, how: Getter, key: Hashable, name: str | None = None) -> Any:
        """What traced code sees of `how(value of the read parent, key)`."""
        name = name or (key if isinstance(key, str) else None)
        try:
            read = self._guards.read(parent, how, key, name and f"`{name}`")
        except AttributeError:
            self._guards.read(parent, hasattr, key)  # The failure holds only while the attribute is missing.
            raise
        return self.bring(read, name)

    def bring(self, read: int, name: str | None = None) -> Any:
        if read not in self._brought:
            x = self._guards.examples[read]
            self._untraced.meet(x)
            can_change = not (type(x) in BY_VALUE or isinstance(x, _VALUE_LIKE) or is_constant(x))
            earlier = self._first_reads.setdefault(id(x), read) if can_change else read
            if can_change and earlier == read:
                self._reads_by_class[type(x)].append(read)
            if earlier != read and earlier in self._brought:
                self._guards.relax(read, operator.is_, earlier)
                self._brought[read] = self._brought[earlier]
            else:
                with self._trace.builder.inside(self._trace.open[0].scope):
                    self._brought[read] = self._stand_in(x, read, name)
        return self._brought[read]

    def container(self, read: int, name: str | None) -> object:
        """What stands for a list, a dict or a set; or for the items of a deque, which is a list."""
        x, path = self._guards.examples[read], self._guards.path(read)
        if not (plan := self._trace.hints.growing.get(path)):
            return self._changeable(self._filled(x, read, name), read)
        if Trait.POOLED in plan.traits:
            plan.give_up("putting the caller's in another container, or choosing between it and another,")
        with self._trace.at_top():
            container = self.growing[read] = CLASSES[plan.kind].create(path, plan)
            container.storage.is_outside = True
            self._load(container, x, read, name)
        for thing in (container, *container.states):
            self.origins[id(thing)] = read
            self._trace.note_outside(thing)
        return container

    def rewritten(self, function: Callable[..., object]) -> FunctionType:
        """Rewrite a library's Python function, which would otherwise come in as itself."""
        assert isinstance(function, FunctionType)
        with self._trace.builder.inside(self._trace.open[0].scope):
            return self._function(function, self._guards.root(function))

    def namespace(self, globals_: dict[str, Any]) -> Namespace:
        """What stands for the globals of a module. A name is read when it is first needed."""
        read = self._guards.root(globals_)
        if read not in self._brought:
            namespace = Namespace(functools.partial(self._global, read), globals_.get("__name__", ""))
            namespace["__builtins__"] = builtins
            self._brought[read] = self._changeable(namespace, read)
        brought: Namespace = self._brought[read]
        return brought

    def is_reached_from(self, stand_in: object, other: object) -> bool:
        """Whether the original of `stand_in` is that of `other`, or was read through it."""
        read, start = self.origins.get(id(stand_in)), self.origins.get(id(contents_of(other)))
        if read is None or start is None:
            return False
        path: object = self._guards.path(read)
        while isinstance(path, tuple) and path != self._guards.path(start):
            path = path[0]
        return isinstance(path, tuple)

    def pin(self, read: int) -> object:
        """The very object of a read, for when its identity matters."""
        self._guards.require(read, Identity)
        return self._guards.examples[read]

    def keep_apart(self, read: int) -> None:
        """Guard that no other read aliases this object, which the trace has changed."""
        kind = type(self._guards.examples[read])
        self._guards.keep_apart(read, self._reads_by_class[kind])
        for other in self._nested if kind in (list, *KINDS) else ():
            if holds(self._guards.examples[other], self._guards.examples[read]):
                self.growing[other].give_up("changing a container that is inside the caller's")
            self._guards.require(other, holds, read)

    def _filled(self, x: object, read: int, name: str | None) -> object:
        """A list or a dict is brought before its items are, since it may be among them."""
        if type(x) not in (list, dict):
            return self._plain(x, read, name)
        made: Any = type(x)()
        self._brought[read] = made
        try:
            (made.extend if type(x) is list else made.update)(self._plain(x, read, name))
        finally:
            del self._brought[read]
        return made

    def _plain(self, x: Any, read: int, name: str | None) -> object:
        if type(x) is set:
            return x  # A copy might have another order. A set that changes grows instead.
        keys = list(x) if isinstance(x, dict) else range(len(x))
        items = {key: self.fetch(read, operator.getitem, key, name) for key in keys}
        if type(x) is defaultdict:
            return defaultdict(self.fetch(read, getattr, "default_factory"), items)
        return rebuild(list if type(x) is deque else type(x), items)

    def _load(self, container: Growing, x: Any, read: int, name: str | None) -> None:
        guards = self._guards
        if isinstance(container, GrowingList) and type(x) is list and Trait.READ not in container.plan.traits:
            # A list that is only appended to may have any length, and so causes no new trace.
            container.is_tail = True
            return guards.relax(read, type)
        if isinstance(container, Table) and type(x) is defaultdict:
            container.note_factory(self.fetch(read, getattr, "default_factory"))
        try:
            parts = guards.read(read, packed, None)
        except ValueError:
            # A branch for each of a few keys leaves the values what they are.
            if not isinstance(x, dict) or (len(x) <= MOST_CASES and all(type(key) is int for key in x)):
                container.give_up("holding other than numbers when it comes from outside")
            container.load(self._plain(x, read, name))
            return container.storage.seal()
        guards.relax(read, type)
        outline, *others = [
            guards.read(parts, operator.getitem, k) for k in range(len(guards.examples[parts]))
        ]
        guards.relax(outline, tuple)
        for other in others:
            guards.relax(other, None)  # The outline says all that is relied on.
        unpacker = Unpacker(others, self._inputs.vector)
        try:
            unpacker.fill(container, guards.examples[outline])
        except Mismatch as mismatch:
            container.give_up(str(mismatch) or "holding such containers")
        self._nested += [read] * bool(unpacker.pools)
        if Trait.SEALED in container.plan.traits:
            container.storage.seal()

    def _stand_in(self, x: object, read: int, name: str | None) -> object:
        if type(x) is np.ndarray and is_supported(x.dtype):
            return self._inputs.array(read, name, self.fetch)
        if isinstance(x, Boxed):
            return type(x).box(self._boxed_array(x, read, name))
        if isinstance(x, Cell):
            return self._inputs.cell(read, name)
        if type(x) in (float, complex) or (isinstance(x, np.generic) and is_supported(x.dtype)):
            return Scalar(self._guards.add_scalar(read, name))
        if type(x) is int:
            return self._inputs.integer(read, name)
        if type(x) is list or (type(x) in KINDS and not getattr(x, "__dict__", None)):
            return self.container(read, name)
        if type(x) in BY_VALUE:
            return x
        if not is_masked_constant(x) and (bring := for_class(IMPORTS, type(x))):
            stand_in = bring(read, name)
            if isinstance(stand_in, Instance):
                self._changeable(stand_in.attributes, read)
            return stand_in
        if is_constant(x) or (isinstance(x, FunctionType) and x in FUNCTIONS):
            return x
        if type(x) is tuple or (is_record(type(x)) and not getattr(x, "__dict__", None)):
            return self._plain(x, read, name)
        if isinstance(x, FunctionType):
            is_closed = not (x.__closure__ or x.__defaults__ or x.__kwdefaults__)
            definition = (id(x.__code__), id(x.__globals__)) if is_closed else None
            return Function(
                lambda: self._function(x, read), functools.cache(lambda: self.pin(read)), definition, read
            )
        if isinstance(x, CellType):
            contents = self.fetch(read, _contents, None, name)
            return self._changeable(CellType() if contents is _ABSENT else CellType(contents), read)
        if isinstance(x, Traceable):
            return self.fetch(read, getattr, "callee", name)
        if isinstance(x, MethodType):
            return MethodType(
                self.fetch(read, getattr, "__func__", name), self.fetch(read, getattr, "__self__", "self")
            )
        if type(x) is functools.partial:
            function, args, keywords = (
                self.fetch(read, getattr, part) for part in ("func", "args", "keywords")
            )
            return functools.partial(function, *args, **keywords)
        instance = Instance(type(x), read)
        self._changeable(instance.held, read)
        return instance

    def _boxed_array(self, x: Boxed, read: int, name: str | None) -> Array:
        cell = self.fetch(read, cell_of, None, name)
        return Array(cell, None if x.handle.is_whole else x.handle.view, writable=x.handle.writable)

    def _changeable(self, stand_in: T, read: int) -> T:
        self.origins[id(stand_in)] = read
        self._trace.note_outside(stand_in)
        self._trace.container_sites[id(stand_in)] = self._guards.path(read)
        return stand_in

    def _function(self, function: FunctionType, read: int) -> FunctionType:
        code = function.__code__
        converted = self.functions[Location(code.co_filename, code.co_firstlineno)] = convert(function)
        self.codes.add(code)
        names = code.co_freevars
        cells = {name: self.fetch(read, _closure_cell, position, name) for position, name in enumerate(names)}
        rewritten = converted.instantiate(self._helpers, self.namespace(function.__globals__), cells)
        if function.__defaults__:
            rewritten.__defaults__ = self.fetch(read, getattr, "__defaults__", "default")
        if function.__kwdefaults__:
            rewritten.__kwdefaults__ = self.fetch(read, getattr, "__kwdefaults__", "default")
        return rewritten

    def _global(self, read: int, name: str) -> object:
        value = self.fetch(read, _lookup, name)
        if value is _ABSENT:
            raise KeyError(name)  # Python then looks among the builtins.
        return value


# Which of these is which makes no difference, so they are not told apart by identity.
_VALUE_LIKE = (
    tuple,
    float,
    complex,
    np.generic,
    FunctionType,
    MethodType,
    Traceable,
    Boxed,
)


def _lookup(namespace: dict[str, object], name: str) -> object:
    return namespace.get(name, _ABSENT)


def _closure_cell(function: Any, position: int) -> object:
    return function.__closure__[position]


def _contents(cell: CellType, _: None) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def cell_of(boxed: Boxed, _: None) -> Cell:
    return boxed.handle.cell

"""Runs a program as one of several versions, each compiled for the calls that meet its assumptions.

A call takes the first version that accepts its inputs and completes. If there is none, another is made, with
the call's own ints as the example. Versions are only ever appended, so the same inputs get the same one.

The assumptions are tested before native code is entered, since that copies and allocates from the start, by
sizes that it trusts.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from ssagraph.analysis.entry_values import EntryValues, Ints, predicate
from ssagraph.analysis.int_sources import size_params
from ssagraph.ir import INT, Program, Region, type_of
from ssagraph.support import forks
from ssagraph.support.collector import collector_paused
from ssagraph.transforms.carried_ints import resolve_carried_ints
from ssagraph.transforms.early_checks import Declined, checked_work, with_early_checks
from ssagraph.transforms.lowering import lower
from ssagraph.transforms.narrowing import narrow

from .executable import Executable, Wrapper

_Errors: TypeAlias = tuple[type[Exception], ...]

# A small size is assumed to be within the first of these that it meets, which guides the cost model.
_BOUNDS = 16, 64
# After this many examples with the same small ints, a version assumes only that those are small.
# Bounds only ever widen, so in the end there is a version that assumes nothing.
_MOST_ALIKE = 3
# The price of copying an element of an argument and writing it back, in the units of `analysis/costs.py`.
_COPYING = 24
# Making a copy costs as much as copying this many elements.
_ALLOCATING = 64
# Looking up a verdict is quicker than testing the assumptions again.
_REMEMBERED = 32


class Compiler(Protocol):
    def __call__(
        self, program: Program, written: Mapping[int, int], *, checks_in_order: bool
    ) -> Executable: ...


class _Version:
    def __init__(self, assumptions: list[str], compile_: Callable[[], Executable], declines: _Errors) -> None:
        self.accepts = functools.lru_cache(_REMEMBERED)(predicate(assumptions))
        self.is_general = not assumptions and not declines
        # The errors upon which the next version decides.
        self.declines = declines
        self.compile = compile_
        self.executable: Executable | None = None


class Versioned(Wrapper):
    """`plan`, `loops`, `stages` and `code` are those of the version that was last prepared or compiled."""

    def __init__(self, program: Program, written: Mapping[int, int], compile_: Compiler) -> None:
        super().__init__(program)
        self._program = Program(program.name, resolve_carried_ints(lower(program.body)))
        self._written, self._compile = written, compile_
        self._is_int = [param.type == INT for param in program.body.params]
        self._versions: list[_Version] = []
        # For each example so far, the bounds of the ints that were taken to be small, by their numbers.
        self._small: list[dict[int, int]] = []
        self._latest: Executable | None = None
        self._lock = forks.Lock()
        # A method would make a cycle, and so delay the freeing of kept memory until a collection.
        self.direct = functools.partial(_dispatch, self._versions, self._is_int)
        if not any(self._is_int):
            self.prepare([])

    def _shown(self) -> Executable:
        if self._latest is None:
            with self._lock:
                general = self._version(narrow(self._program.body).body, [], checks_in_order=True)
                self._latest = general.compile()
        return self._latest

    def prepare(self, inputs: Sequence[Any]) -> None:
        _, self._latest = next(self._accepting(inputs))

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        candidates = self._accepting(inputs)
        while True:
            version, executable = next(candidates)
            with contextlib.suppress(*version.declines):
                return executable._run(inputs)

    def _accepting(self, inputs: Sequence[Any]) -> Iterator[tuple[_Version, Executable]]:
        """The versions that accept these inputs, in order. Each is made and compiled when its turn comes."""
        ints = tuple(itertools.compress(inputs, self._is_int))
        for position in itertools.count():
            if position == len(self._versions):
                with self._lock, self.compiling(), collector_paused():
                    if position == len(self._versions):
                        self._versions += self._made_for(ints)
            version = self._versions[position]
            if version.accepts(ints):
                yield version, version.executable or self._compiled(version)

    def _compiled(self, version: _Version) -> Executable:
        with self._lock, self.compiling(), collector_paused():
            self._latest = version.executable = version.executable or version.compile()
            if version.is_general and version is self._versions[0]:
                self.direct = version.executable.direct
            return version.executable

    def _made_for(self, ints: Ints) -> list[_Version]:
        """The last of them accepts these ints, and never declines."""
        body = self._program.body
        before = self._small[-1] if self._small else dict.fromkeys(size_params(body) if ints else [], 0)
        small = {
            k: min(bound for bound in _BOUNDS if bound >= max(most, ints[k]))
            for k, most in before.items()
            if 0 <= ints[k] <= _BOUNDS[-1]
        }
        speculates = ints and self._small.count(small) < _MOST_ALIKE
        body, assumptions = narrow(body, ints if speculates else None, small)
        versions = [self._version(body, assumptions, checks_in_order=True)]
        if hopeful := with_early_checks(body):
            entry = EntryValues(body.params)
            shapes = [shape for k in self._written if (shape := body.params[k].type.shape)]
            copied = " + ".join(" * ".join(str(entry.expression(n)) for n in shape) for shape in shapes)
            pays = [f"{checked_work(body)} > {_COPYING} * ({copied} + {_ALLOCATING})"] if shapes else []
            if ints or predicate(pays)(ints):
                pays = pays if ints else []
                versions.insert(0, self._version(hopeful, assumptions + pays, checks_in_order=False))
        self._small.append(small)
        return versions

    def _version(self, body: Region, assumptions: list[str], *, checks_in_order: bool) -> _Version:
        program = Program(self._program.name, body)
        compile_ = functools.partial(self._compile, program, self._written, checks_in_order=checks_in_order)
        # Memory for a new array among the results may be asked for after the arguments are written back.
        arrays = {k for k, result in enumerate(body.results) if type_of(result).shape}
        may_fail_late = self._written and not arrays.issubset(self._written.values())
        failures: _Errors = (Declined,) if may_fail_late else (Declined, MemoryError)
        return _Version(assumptions, compile_, () if checks_in_order else failures)


def _dispatch(versions: list[_Version], is_int: list[bool], *inputs: Any) -> list[Any] | None:
    ints = tuple(itertools.compress(inputs, is_int))
    for version in versions:
        if version.accepts(ints):
            direct = version.executable and version.executable.direct
            try:
                return direct(*inputs) if direct else None
            except version.declines:
                pass
    return None

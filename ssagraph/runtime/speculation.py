"""Runs a derivative without the guards of its products, for as long as that gives no NaN."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ssagraph.ir import Program, Region
from ssagraph.support import forks
from ssagraph.support.collector import collector_paused
from ssagraph.transforms.unguarded import FoundNaN, without_guards

from .executable import Executable, Wrapper
from .versions import Compiler, Versioned


def speculative(program: Program, written: Mapping[int, int], compile_: Compiler) -> Executable:
    """A program that writes its arguments keeps its guards, since it cannot be run again."""
    unguarded = None if written else without_guards(program.body)
    return Unguarded(program, unguarded, compile_) if unguarded else Versioned(program, written, compile_)


class Unguarded(Wrapper):
    """Runs a program without the guards of its products until a NaN shows, and from then on with them."""

    def __init__(self, program: Program, unguarded: Region, compile_: Compiler) -> None:
        super().__init__(program)
        self._guarded = functools.partial(Versioned, program, {}, compile_)
        # The last of them serves.
        self._forms = [Versioned(Program(program.name, unguarded), {}, compile_)]
        self._lock = forks.Lock()
        self.direct = functools.partial(_enter_last, self._forms)

    def _shown(self) -> Executable:
        return self._current()

    def prepare(self, inputs: Sequence[Any]) -> None:
        self._current().prepare(inputs)

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        with contextlib.suppress(FoundNaN):
            return self._current()._run(inputs)
        with self._lock, self.compiling(), collector_paused():
            if len(self._forms) == 1:
                self._forms.append(self._guarded())
        return self._current()._run(inputs)

    def _current(self) -> Versioned:
        form = self._forms[-1]
        form.compiling = self.compiling
        return form


def _enter_last(forms: list[Versioned], *inputs: Any) -> list[Any] | None:
    direct = forms[-1].direct
    try:
        return direct(*inputs) if direct else None
    except FoundNaN:
        return None

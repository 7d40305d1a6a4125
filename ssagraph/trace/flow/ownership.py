"""Which of the objects, lists and dicts that cross a junction may be changed after it.

A junction carries the fields of a container, and puts them in a new one. If the container was made inside
the branch or the loop, and one variable alone holds it, the new one simply takes its place. Otherwise the two
are *twins*: one could miss a change to the other, so both are frozen. A change to a twin has the trace start
again, with the older containers carried by identity, as the cases of a `Choice`. If that is not enough, the
places that made them get a pool, in which each is a number.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, current_builder
from ssagraph.trace.objects.containers import Site
from ssagraph.trace.state.context import Construct, current_trace
from ssagraph.trace.state.hints import Identities
from ssagraph.trace.values.parts import contents_of, is_mutable

from .borrowing import Path
from .serials import note_copy

# By id: the containers that a twin may be, each with where it was made.
Origins = dict[int, Construct | None]


class Ownership:
    def __init__(self, otherwise: Callable[[CompileError], object] = lambda _: None) -> None:
        """`otherwise` is the last resort, if a twin is changed."""
        self._trace, self._outside = current_trace(), current_builder().scope
        self._otherwise = otherwise
        # For the places that hold a twin on some path, and on the latest one.
        self._twins: dict[Path, Origins] = {}
        self._latest: dict[Path, Origins] = {}

    def note(self, containers: Mapping[Path, object]) -> bool:
        """Take in one path, from inside its scope. Returns whether any of it is news."""
        trace, scope, before = self._trace, current_builder().scope, len(self._twins)
        origins = {
            path: trace.twins.setdefault(id(holder), {id(holder): trace.birth_of(holder)})
            for path, holder in containers.items()
        }
        holders = Counter(origin for found in origins.values() for origin in found)

        def is_own(origin: int, birth: Construct | None) -> bool:
            is_inside = birth is not None and scope is not self._outside and scope in birth.scope.outward()
            return is_inside and holders[origin] == 1 and origin not in trace.copied_elsewhere

        self._latest = {
            p: found for p, found in origins.items() if not all(map(is_own, found, found.values()))
        }
        for path, found in origins.items():
            self._freeze(containers[path])
            if path in self._latest:
                self._twins.setdefault(path, {}).update(found)
        return len(self._twins) > before

    def forget_earlier_paths(self) -> None:
        """For a loop that is sure to run: it ends as its body does."""
        self._twins = self._latest

    def adopt(self, path: Path, holder: object, serial: Operand) -> None:
        """Take in a container that the junction has put together."""
        if path in self._twins:
            self._trace.twins[id(holder)] = dict(self._twins[path])
            note_copy(holder, self._twins[path], serial)
            self._freeze(holder)
        else:
            self._trace.note_birth(holder)

    def keeps_identity(self, thing: object) -> bool:
        trace, level = self._trace, self._trace.hints.identities
        if level <= Identities.NONE or not is_mutable(thing) or not trace.is_alive(contents_of(thing)):
            return False
        birth = trace.birth_of(contents_of(thing))
        assert birth is not None
        is_lasting = birth.is_call or birth.scope.parent is None
        return is_lasting or (level == Identities.OLDER and birth.scope in self._outside.outward())

    def _freeze(self, holder: object) -> None:
        def remedy(reason: CompileError) -> None:
            trace = self._trace
            trace.keep_identities()
            for origin in trace.twins[id(holder)]:
                if isinstance(site := trace.container_sites.get(origin), Site):
                    trace.hints.last_resorts[site] = site.kind
            self._otherwise(reason)

        self._trace.freeze(holder, remedy, is_twin=True)

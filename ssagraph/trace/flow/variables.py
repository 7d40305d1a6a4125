"""Reads and sets the user's local variables, which the bodies of branches and loops reach through cells."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Hashable, Mapping, Sequence

from ssagraph.trace.objects.places import Place
from ssagraph.trace.values.forms import Absent


class Local(Place):
    """A variable in its cell. The branches and loops of a generator know it only as a place."""

    def get(self) -> object:
        try:
            return self.holder.cell_contents
        except ValueError:
            return Absent.UNBOUND

    def set(self, contents: object) -> None:
        if contents is not Absent.UNBOUND:
            self.holder.cell_contents = contents
        else:
            with contextlib.suppress(ValueError):
                del self.holder.cell_contents


class Variables:
    """The variables that a statement assigns. Only the `live` ones are looked at afterwards."""

    def __init__(
        self, bodies: Sequence[Callable[..., object]], assigned: Sequence[str], live: Sequence[str]
    ) -> None:
        cells = {
            name: cell
            for body in bodies
            for name, cell in zip(body.__code__.co_freevars, body.__closure__ or (), strict=True)
        }
        self.places = {name: Local(cells[name], name) for name in assigned}
        self.live = live

    def __getitem__(self, name: str) -> object:
        return self.places[name].get()

    def without(self, dead: Sequence[str]) -> Variables:
        """The same variables, of which fewer are live."""
        fewer = copy.copy(self)
        fewer.live = [name for name in self.live if name not in dead]
        return fewer

    def snapshot(self) -> dict[Hashable, object]:
        return {name: self[name] for name in self.places}

    def live_state(self) -> dict[Hashable, object]:
        return {name: self[name] for name in self.live}

    def restore(self, state: Mapping[Hashable, object]) -> None:
        """Set the variables in `state`, and unbind the others."""
        for name, place in self.places.items():
            place.set(state.get(name, Absent.UNBOUND))

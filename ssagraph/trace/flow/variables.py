"""Reads and sets the user's local variables, which the bodies of branches and loops reach through cells."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from ssagraph.trace.values.forms import Absent


class Variables:
    """The variables that a statement assigns. Only the `live` ones are looked at afterwards."""

    def __init__(self, bodies: Sequence[Any], assigned: Sequence[str], live: Sequence[str]) -> None:
        cells = {
            name: cell
            for body in bodies
            for name, cell in zip(body.__code__.co_freevars, body.__closure__ or (), strict=True)
        }
        self._cells = {name: cells[name] for name in assigned}
        self.live = live

    def __getitem__(self, name: str) -> Any:
        try:
            return self._cells[name].cell_contents
        except ValueError:
            return Absent.UNBOUND

    def snapshot(self) -> dict[str, Any]:
        return {name: self[name] for name in self._cells}

    def live_state(self) -> dict[str, Any]:
        return {name: self[name] for name in self.live}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Set the variables in `state`, and unbind the others."""
        for name, cell in self._cells.items():
            if state.get(name, Absent.UNBOUND) is not Absent.UNBOUND:
                cell.cell_contents = state[name]
            else:
                with contextlib.suppress(ValueError):
                    del cell.cell_contents

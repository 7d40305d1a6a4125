"""A whole program."""

from __future__ import annotations

from dataclasses import dataclass

from .colours import for_notebook
from .operations import Region
from .printer import format_program


@dataclass(eq=False, repr=False)
class Program:
    """A named region that captures nothing. Its `str()` is the IR text."""

    name: str
    body: Region

    def text(self, *, source: bool = False) -> str:
        """The IR text; with `source`, under comments that show the user's lines."""
        return format_program(self.name, self.body, source=source)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return for_notebook(self.text(source=True))

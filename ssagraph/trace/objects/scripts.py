"""Writes straight-line Python, for work that is the same on every call."""

from __future__ import annotations

from typing import Any


class Script:
    """The body of a function. Objects come in by generated names, so no text of the user's becomes code."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._objects: dict[str, Any] = {}

    def name(self, thing: object) -> str:
        name = f"_{len(self._objects)}"
        self._objects[name] = thing
        return name

    def assign(self, expression: str) -> str:
        """A new variable that holds the value of `expression`."""
        variable = f"local{len(self.lines)}"
        self.lines.append(f"{variable} = {expression}")
        return variable

    def function(self, parameter: str) -> Any:
        source = "\n    ".join([f"def compiled_call({parameter}):", *self.lines])
        exec(compile(source, "<ssagraph>", "exec"), self._objects)
        return self._objects.pop("compiled_call")

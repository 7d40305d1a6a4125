"""IR text in colour, for a terminal and for HTML."""

from __future__ import annotations

import html
from collections.abc import Iterator

from .tokens import tokens
from .values import NAMED_TYPES

_KEYWORDS = {"program", "return", "yield", "if", "for", "while", "fused"}
# By role: the terminal's code, and a colour that can be read on white and on black.
_COLOURS = {
    "keyword": ("35", "#b05cc6"),
    "type": ("36", "#1794a0"),
    "value": ("34", "#3d85e0"),
    "number": ("33", "#b97a12"),
    "string": ("32", "#3f9b45"),
    "comment": ("2", "#858585"),
}


def for_terminal(text: str) -> str:
    return "".join(f"\x1b[{_COLOURS[role][0]}m{part}\x1b[0m" if role else part for role, part in _roles(text))


def as_html(text: str) -> str:
    """For the inside of an element that keeps white space."""
    return "".join(
        f'<span style="color:{_COLOURS[role][1]}">{html.escape(part)}</span>' if role else html.escape(part)
        for role, part in _roles(text)
    )


def for_notebook(text: str) -> str:
    return f'<pre style="max-height:40em;overflow:auto;white-space:pre">{as_html(text)}</pre>'


def _roles(text: str) -> Iterator[tuple[str | None, str]]:
    for kind, part, _ in tokens(text):
        role = "keyword" if part in _KEYWORDS else "type" if part in NAMED_TYPES else kind
        yield role if role in _COLOURS else None, part

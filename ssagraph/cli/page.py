"""One HTML page with the source, the rewritten source and the IR side by side, linked by line."""

from __future__ import annotations

import html
import importlib.resources
import inspect
import linecache
import string
from collections.abc import Iterator, Mapping, Sequence

from ssagraph.errors import Location
from ssagraph.ir.colours import as_html
from ssagraph.ir.printer import Line, printable
from ssagraph.transpile import Converted

# A constant can fill a line with megabytes.
_LONGEST = 400


def as_page(
    title: str, functions: Mapping[Location, Converted], listings: Sequence[tuple[str, Sequence[Line]]]
) -> str:
    """`listings` has the lines of the IR after each pass that is to be shown."""
    rows = _Rows()
    source, rewritten, ir = [], [], []
    for start, converted in functions.items():
        source += [_heading(str(start)), *(rows.plain(at, text, at.line) for at, text in _source(start))]
        rewritten.append(_heading(str(start)))
        rewritten += [rows.plain(start._replace(line=line), text, line) for line, text in converted.lines()]
    for step, lines in listings:
        ir.append(_heading(f"after {step}"))
        for text, operation in lines:
            location = operation.location if operation else None
            shown = as_html(text[:_LONGEST]) + " ..." * (len(text) > _LONGEST)
            ir.append(rows.row(location, shown, location.line if location else None))
    missing = [_heading("A saved program, or IR text, has no source.")]
    template = importlib.resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = string.Template(template).substitute(
        title=_escaped(title),
        source="\n".join(source or missing),
        rewritten="\n".join(rewritten or missing),
        ir="\n".join(ir),
    )
    # The page says that it is in UTF-8, which a terminal or a pipe may not be.
    return page.encode("ascii", "xmlcharrefreplace").decode()


class _Rows:
    """Rows that belong to one source line get one number."""

    def __init__(self) -> None:
        self._numbers: dict[Location, int] = {}

    def plain(self, location: Location, text: str, label: int) -> str:
        return self.row(location, _escaped(text.expandtabs()), label)

    def row(self, location: Location | None, markup: str, label: int | None) -> str:
        link = f' data-line="{self._numbers.setdefault(location, len(self._numbers))}"' if location else ""
        return f'<div class="row"{link}><i>{label or ""}</i>{markup}</div>'


def _source(start: Location) -> Iterator[tuple[Location, str]]:
    lines = inspect.getblock(linecache.getlines(start.file)[start.line - 1 :])
    return ((start._replace(line=number), text.rstrip()) for number, text in enumerate(lines, start.line))


def _heading(text: str) -> str:
    return f"<h3>{_escaped(text)}</h3>"


def _escaped(text: str) -> str:
    return html.escape(printable(text))

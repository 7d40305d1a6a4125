"""Adds the helpers for syntax whose meaning these rules give: `with`, list operators and formatting."""

from ssagraph.trace.helpers import HELPERS

from .contextlib import run_with
from .lists import combine, spliced, starred
from .printing import formatted, modulo, text_method
from .spreading import spread

HELPERS.update(
    combine=combine,
    formatted=formatted,
    modulo=modulo,
    run_with=run_with,
    text_method=text_method,
    spliced=spliced,
    spread=spread,
    starred=starred,
)

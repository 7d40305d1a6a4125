"""The tokens of the text form, for the parser and for colouring."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<space>[\s\ufeff]+)
      | (?P<comment>\#[^\r\n]*)
      | (?P<value>%[^\s,:()\[\]{}=\#]+)
      | (?P<number>-?(?:[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?|(?:inf|nan)\b))
      | (?P<string>"(?:[^"\\\n]|\\.)*+")
      | (?P<name>[^\s,:()\[\]{}=\#%"]+)
      | (?P<mark>:\+|.)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    offset: int


def tokens(text: str) -> Iterator[Token]:
    """Together they are the whole text."""
    return (Token(str(match.lastgroup), match.group(), match.start()) for match in _TOKEN.finditer(text))

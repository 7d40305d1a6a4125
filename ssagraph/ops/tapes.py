"""The op that starts a tape."""

from __future__ import annotations

from .markers import Marker

# Marks an array of zeros of which only the elements that get written are ever used. It need not be filled.
tape = Marker("tape")

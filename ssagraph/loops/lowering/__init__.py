"""From a planned program to the loop IR. Array operations and the user's own loops end up alike."""

from .control import calls_back, lower_to_loops

__all__ = ["calls_back", "lower_to_loops"]

"""Rewrites a Python function so that its writes, calls and control flow go through helpers.

`rewrite.py` lists the converters in order, and each converter's module shows what it produces.
"""

from ssagraph.transpile.converted import Converted, convert, holds_helper, is_converted
from ssagraph.transpile.names import HELPERS

__all__ = ["HELPERS", "Converted", "convert", "holds_helper", "is_converted"]

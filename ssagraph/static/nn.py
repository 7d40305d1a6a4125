"""Branches and loops for all three modes."""

from ssagraph.paddle.static.nn import cond, while_loop

__all__ = ["cond", "while_loop"]

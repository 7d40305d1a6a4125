"""Looks at the loops that a compiled function runs."""

from ssagraph.ir.nests import Loop, walk


def scheduled(compiled, *args):
    """All the statements of the native code for these arguments."""
    return list(walk(compiled._specialise(args, {})[0].executable.loops.body))


def has_threads(statements):
    return any(isinstance(x, Loop) and x.is_parallel for x in statements)

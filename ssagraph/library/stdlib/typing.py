"""`typing`, whose functions do nothing at run time."""

import typing

from ssagraph.trace.rules import implements

implements(typing.cast, takes_mixed=True)(lambda typ, val: val)

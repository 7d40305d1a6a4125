"""The helpers that rewritten code calls, under the names that the transpiler gives them.

`library.stdlib.syntax` adds those that rest on its rules.
"""

from __future__ import annotations

from .flow import branches, handlers, iteration, loops
from .items import sequences
from .language import (  # noqa: F401 - it completes `Instance`
    attributes,
    calls,
    comprehensions,
    definitions,
    identity,
    mutation,
    operators,
    patterns,
    special_methods,
    statements,
)
from .values import text
from .values.forms import Absent

HELPERS: dict[str, object] = {
    "UNSET": Absent.UNSET,
    "attr": attributes.attr,
    "call": calls.call,
    "catching_generator_of": handlers.catching_generator_of,
    "choose": branches.choose,
    "class_maker": definitions.ClassMaker,
    "collect": comprehensions.collect,
    "concatenate": text.concatenate,
    "decided": comprehensions.decided,
    "del_attr": attributes.del_attr,
    "delitem": operators.delitem,
    "dict_of": lambda source: comprehensions.gather(source, dict),
    "each": comprehensions.Each,
    "field": patterns.field,
    "fresh": mutation.fresh,
    "generator": comprehensions.generator,
    "generator_of": iteration.generator_of,
    "getitem": operators.getitem,
    "has_fields": patterns.has_fields,
    "has_keys": patterns.has_keys,
    "identical": identity.identical,
    "import_from": statements.import_from,
    "inplace": operators.inplace,
    "is_in": patterns.is_in,
    "is_sequence": patterns.is_sequence,
    "logical_and": branches.logical_and,
    "logical_not": branches.logical_not,
    "logical_or": branches.logical_or,
    "only_if": comprehensions.OnlyIf,
    "rebind_global": mutation.rebind_global,
    "rebind_nonlocal": mutation.rebind_nonlocal,
    "run_finally": handlers.run_finally,
    "run_for": iteration.bracketed(sequences.run_for),
    "run_if": branches.run_if,
    "run_try": handlers.run_try,
    "run_while": loops.run_while,
    "set_attr": attributes.set_attr,
    "set_of": lambda source: comprehensions.gather(source, set),
    "setitem": operators.setitem,
    "slice": slice,
    "truth": branches.truth,
    "unrolled": statements.unrolled,
    "unsupported": statements.unsupported,
    "variables": statements.variables,
    "without_keys": patterns.without_keys,
}

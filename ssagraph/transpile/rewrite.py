"""The converters, in the order in which they run."""

from collections.abc import Iterable

import gast

from ssagraph.transpile.asserts import Asserts
from ssagraph.transpile.assignments import Assignments
from ssagraph.transpile.attributes import Attributes
from ssagraph.transpile.calls import Calls
from ssagraph.transpile.chains import Chains
from ssagraph.transpile.classes import Classes
from ssagraph.transpile.comprehensions import Comprehensions
from ssagraph.transpile.contexts import Contexts
from ssagraph.transpile.control_flow import ControlFlow
from ssagraph.transpile.converter import Converter, Function
from ssagraph.transpile.displays import Displays, Lists
from ssagraph.transpile.formatting import Formatting
from ssagraph.transpile.frames import Frames
from ssagraph.transpile.generators import add_pushing_form
from ssagraph.transpile.imports import Imports
from ssagraph.transpile.jumps import Jumps, LoopExits
from ssagraph.transpile.logic import Logic
from ssagraph.transpile.matches import Matches
from ssagraph.transpile.names import Names
from ssagraph.transpile.scopes import Node, bound_names, parameters, walk
from ssagraph.transpile.subscripts import Subscripts
from ssagraph.transpile.templates import Templates
from ssagraph.transpile.unsupported import Unsupported

CONVERTERS: tuple[type[Converter], ...] = (
    Unsupported,  # First, so that the others meet only what they know.
    Classes,
    Frames,  # Before any variable is added.
    Contexts,
    Matches,  # Produces most kinds of expression.
    Chains,
    Imports,
    Comprehensions,
    Asserts,  # Produces `if` and `not`.
    Calls,  # Before any call is generated but that of a helper, and before `super()` moves into a lambda.
    Formatting,  # Takes some attributes for itself.
    Lists,  # While methods are still attributes.
    Attributes,
    Displays,
    Logic,  # Needs to see which expressions are the tests of statements.
    Assignments,  # Binds `x` in `x[i] = v`, which liveness must see.
    Subscripts,  # After augmented assignments have made their reads.
    LoopExits,  # Leaves loops without `else`.
    Jumps,  # Leaves blocks with one way out, so that they can become functions.
    ControlFlow,
)


def rewrite(definition: Node, names: Names, *, is_split: bool = False, enclosing: Iterable[str] = ()) -> None:
    """Rewrite the body of a `def` in place, and those of the defs nested in it."""
    docstring = [] if gast.get_docstring(definition) is None else [definition.body.pop(0)]
    definition.body = definition.body or [gast.copy_location(gast.Pass(), definition)]
    yielding = None if is_split else add_pushing_form(definition, names)
    function = Function(definition, names, {*names.free, *enclosing})
    own = list(walk(definition.body))
    methods = [part for node in own if isinstance(node, gast.ClassDef) for part in node.body]
    nested = [node for node in (*own, *methods) if isinstance(node, gast.FunctionDef)]
    for converter in CONVERTERS:
        converter(function).run()
    definition.body = docstring + _declarations(function) + definition.body
    for node in nested:
        rewrite(node, names, is_split=node is yielding, enclosing=function.enclosing | function.locals)


def _declarations(function: Function) -> list[Node]:
    """`x: object` for each local whose bindings have moved or gone: it keeps `x` local, and unbound."""
    node, templates = function.node, Templates(function.names)
    missing = function.locals - bound_names(parameters(node) + node.body)
    return [
        declaration
        for name in sorted(missing)
        for declaration in templates.statements("NAME: TYPE", node, NAME=name, TYPE="object")
    ]

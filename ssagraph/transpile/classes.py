"""A `class` statement stays one. Its methods are rewritten like nested functions.

class C(B): ...     class C(B, metaclass=class_maker()): ...
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.names import mangle
from ssagraph.transpile.scopes import COMPREHENSIONS, Node, bound_names, read_names, walk

# Rewriting moves parts of these into lambdas, which cannot see the variables of a class.
_DEFERRING = (gast.BoolOp, gast.IfExp, gast.Compare, *COMPREHENSIONS)


class Classes(Converter):
    def visit_ClassDef(self, node: Node) -> Node:
        for statement in node.body:
            mangle(statement, node.name)
        self.names.free.add("__class__")
        given = [keyword for keyword in node.keywords if keyword.arg == "metaclass"]
        maker = self.expression("class_maker(GIVEN)", node, GIVEN=[keyword.value for keyword in given])
        node.keywords = [keyword for keyword in node.keywords if keyword not in given]
        node.keywords.append(gast.copy_location(gast.keyword("metaclass", maker), node))
        return node


def is_simple(definition: Node) -> bool:
    """Whether the body of a class only defines methods and assigns names."""
    own = bound_names(definition.body)
    deferred = [node for node in walk(definition.body) if isinstance(node, _DEFERRING)]
    return all(map(_only_binds, definition.body)) and own.isdisjoint(read_names(deferred))


def _only_binds(statement: Node) -> bool:
    match statement:
        case gast.Assign():
            return all(isinstance(target, gast.Name) for target in statement.targets)
        case gast.AnnAssign():
            return isinstance(statement.target, gast.Name)
    return isinstance(statement, gast.FunctionDef | gast.Pass | gast.Expr)

"""Python's scoping rules: which names a piece of code binds, reads and captures."""

import functools
from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import gast

Node: TypeAlias = Any  # gast makes its classes at run time, so they have no static types.

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda)
COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)
# Most nodes are these, and no code is in them.
LEAVES = frozenset((gast.Name, gast.Constant))
_SCOPING = frozenset((*FUNCTIONS, *COMPREHENSIONS, gast.ClassDef, gast.arguments))
# The fields that only say which kind of node it is, or hold text.
_LABELS = ("attr", "ctx", "id", "kind", "op", "ops", "type_comment")


class Parts(NamedTuple):
    """The children of a node, by the scope in which they run."""

    outer: list[Node]
    inner: list[Node]  # Empty unless the node opens a scope.


class Mention(NamedTuple):
    """A use of a dotted name, such as `np.linalg.solve`."""

    line: int
    path: list[str]
    is_called: bool


@functools.cache
def child_fields(kind: Node) -> tuple[str, ...]:
    return tuple(field for field in kind._fields if field not in _LABELS)


def children_of(node: Node) -> list[Node]:
    """Unlike gast's, these leave out operators and contexts, which are a third of a tree."""
    found = []
    for field in child_fields(node.__class__):
        child = getattr(node, field, None)
        if isinstance(child, gast.AST):
            found.append(child)
        elif type(child) is list:
            found += [item for item in child if isinstance(item, gast.AST)]
    return found


def whole_tree(node: Node) -> list[Node]:
    """`node` and all its descendants, in whatever scope, breadth first."""
    nodes = [node]
    for parent in nodes:
        nodes += children_of(parent)
    return nodes


def split(node: Node) -> Parts:
    children = children_of(node)
    if isinstance(node, COMPREHENSIONS):
        first, *others = node.generators
        elements = [child for child in children if child not in node.generators]
        conditions = [test for generator in node.generators for test in generator.ifs]
        return Parts([first.iter], [*elements, *conditions, *(other.iter for other in others)])
    if isinstance(node, (*FUNCTIONS, gast.ClassDef)):
        body = [node.body] if isinstance(node, gast.Lambda) else node.body
        return Parts([child for child in children if child not in body], body)
    if isinstance(node, gast.arguments):
        annotations = [child.annotation for child in children if _is_parameter(child) and child.annotation]
        return Parts([child for child in children if not _is_parameter(child)] + annotations, [])
    return Parts(children, [])


def walk(nodes: Iterable[Node], comprehensions: bool = True) -> Iterator[Node]:
    """`nodes` and their descendants, without nested bodies or the variables of comprehensions."""
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if type(node) in _SCOPING:
            outer, inner = split(node)
            pending += reversed(
                outer + inner if comprehensions and isinstance(node, COMPREHENSIONS) else outer
            )
        elif type(node) not in LEAVES:
            pending += reversed(children_of(node))


def parameters(function: Node) -> list[Node]:
    return [child for child in children_of(function.args) if _is_parameter(child)]


def names_bound_by(node: Node) -> set[str]:
    """The names that `node` binds itself, leaving aside its children."""
    match node:
        case gast.Name():
            return set() if isinstance(node.ctx, gast.Load) else {node.id}
        case gast.expr():
            return set()
        case gast.FunctionDef() | gast.AsyncFunctionDef() | gast.ClassDef():
            return {node.name}
        case gast.alias():
            return {node.asname or node.name.partition(".")[0]}
        case (
            gast.MatchAs(name=str(name)) | gast.MatchStar(name=str(name)) | gast.MatchMapping(rest=str(name))
        ):
            return {name}
    return set()


def bound_names(nodes: Iterable[Node], comprehensions: bool = True) -> set[str]:
    """The names that `nodes` may bind in their function; a walrus in a comprehension binds one too."""
    return {name for node in walk(nodes, comprehensions) for name in names_bound_by(node)}


def local_names(node: Node) -> set[str]:
    """The variables of the function or comprehension `node`. Other nodes have none."""
    if isinstance(node, COMPREHENSIONS):
        return bound_names(generator.target for generator in node.generators)
    if isinstance(node, FUNCTIONS):
        body = split(node).inner
        return bound_names(parameters(node) + body) - declared_names(walk(body), gast.Global | gast.Nonlocal)
    return set()


def declared_names(nodes: Iterable[Node], kind: type[Node]) -> set[str]:
    """The names in the `global` or `nonlocal` statements among `nodes`."""
    return {name for node in nodes if isinstance(node, kind) for name in node.names}


def suspends(nodes: Iterable[Node]) -> bool:
    """Whether `nodes` may yield from their function."""
    return any(isinstance(node, gast.Yield | gast.YieldFrom) for node in walk(nodes))


def read_names(nodes: Iterable[Node]) -> set[str]:
    """The names that `nodes` may read from their function, now or through a closure."""
    names = set()
    for node in walk(nodes, comprehensions=False):
        if isinstance(node, gast.Name) and isinstance(node.ctx, gast.Load | gast.Del):
            names.add(node.id)
        elif isinstance(node, gast.Nonlocal):
            names.update(node.names)
        elif type(node) in _SCOPING and (inner := split(node).inner):
            names |= read_names(inner) - local_names(node)
    return names


def captured_names(nodes: Iterable[Node], consumed: Container[Node]) -> set[str]:
    """The names that closures made by `nodes` may read at any later time, unless `consumed` at once."""
    names = set()
    for node in walk(nodes, comprehensions=False):
        if type(node) in _SCOPING and (inner := split(node).inner):
            escapes = isinstance(node, (*FUNCTIONS, gast.GeneratorExp)) and node not in consumed
            names |= (read_names(inner) if escapes else captured_names(inner, consumed)) - local_names(node)
    return names


def mentions(function: Node) -> Iterator[Mention]:
    """The dotted names in `function` that start at a global or a closure variable."""
    nodes = whole_tree(function)
    bound = {name for node in nodes if node is not function for name in names_bound_by(node)}
    callees = {node.func for node in nodes if isinstance(node, gast.Call)}
    for node in nodes:
        root = node
        path: list[str] = []
        while isinstance(root, gast.Attribute):
            root, path = root.value, [root.attr, *path]
        if isinstance(root, gast.Name) and root.id not in bound:
            yield Mention(node.lineno, [root.id, *path], node in callees)


def _is_parameter(node: Node) -> bool:
    return isinstance(node, gast.Name) and isinstance(node.ctx, gast.Param)

"""Python's scoping rules: which names a piece of code binds, reads and captures."""

from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import gast

Node: TypeAlias = Any  # gast makes its classes at run time, so they have no static types.

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda)
COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)


class Parts(NamedTuple):
    """The children of a node, by the scope in which they run."""

    outer: list[Node]
    inner: list[Node]  # Empty unless the node opens a scope.


class Mention(NamedTuple):
    """A use of a dotted name, such as `np.linalg.solve`."""

    line: int
    path: list[str]
    is_called: bool


def split(node: Node) -> Parts:
    children = list(gast.iter_child_nodes(node))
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
        if isinstance(node, (gast.Name, gast.Constant)):  # Most nodes are these, and nothing is in them.
            continue
        outer, inner = split(node)
        pending += reversed(outer + inner if comprehensions and isinstance(node, COMPREHENSIONS) else outer)


def parameters(function: Node) -> list[Node]:
    return [child for child in gast.iter_child_nodes(function.args) if _is_parameter(child)]


def names_bound_by(node: Node) -> set[str]:
    """The names that `node` binds itself, leaving aside its children."""
    match node:
        case gast.Name(ctx=gast.Store() | gast.Del() | gast.Param()):
            return {node.id}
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
        elif inner := split(node).inner:
            names |= read_names(inner) - local_names(node)
    return names


def captured_names(nodes: Iterable[Node], consumed: Container[Node]) -> set[str]:
    """The names that closures made by `nodes` may read at any later time, unless `consumed` at once."""
    names = set()
    for node in walk(nodes, comprehensions=False):
        if inner := split(node).inner:
            escapes = isinstance(node, (*FUNCTIONS, gast.GeneratorExp)) and node not in consumed
            names |= (read_names(inner) if escapes else captured_names(inner, consumed)) - local_names(node)
    return names


def mentions(function: Node) -> Iterator[Mention]:
    """The dotted names in `function` that start at a global or a closure variable."""
    nodes = list(gast.walk(function))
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

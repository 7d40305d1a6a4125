"""A program as a Graphviz graph: a node for each operation, and a box around each region and function."""

from __future__ import annotations

import itertools
import textwrap

from ssagraph.ir import Function, Operation, Program, Region, Value, functions_in, values_in
from ssagraph.ir.printer import Listing, printable
from ssagraph.ops.control import IfOperation, LoopOperation

_STYLE = """  graph [fontname=monospace, fontsize=10, labeljust=l, labelloc=t, style=rounded, color=gray60];
  node [shape=box, style="rounded,filled", fillcolor=white, fontname=monospace, fontsize=10];
  edge [color=gray35, arrowsize=0.7];"""
_EDGE_OF_REGION, _CONTROL, _EFFECT = "#ddf4ff", "#fbefff", "#fff8c5"
_WIDTH, _MOST_LINES = 56, 4


def as_dot(program: Program) -> str:
    drawing = _Drawing(Listing(program.name, program.body))
    for function in functions_in(program.body):
        drawing.function(function)
    drawing.region(program.body, "return", "  ")
    title = f"  label={_quoted(program.name)};"
    return "\n".join(["digraph program {", _STYLE, title, *drawing.lines, *drawing.edges, "}"])


class _Drawing:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._numbers = itertools.count()
        self._nodes: dict[Value, str] = {}
        self.lines: list[str] = []
        # They come last, since a node belongs to the box in which it is first named.
        self.edges: dict[str, None] = {}

    def function(self, function: Function) -> None:
        self._box(f"function {self._listing.items([function])}", function.body, "return", "  ")

    def region(self, region: Region, end: str, indent: str) -> str:
        """Returns the node of its results."""
        for param in region.params:
            self._nodes[param] = self._node(self._listing.definitions([param]), [], _EDGE_OF_REGION, indent)
        for operation in region.operations:
            self._operation(operation, indent)
        text = f"{end} {self._listing.items(region.results)}"
        return self._node(text, values_in(region.results), _EDGE_OF_REGION, indent)

    def _box(self, title: str, region: Region, end: str, indent: str) -> str:
        self.lines += [
            f"{indent}subgraph cluster{next(self._numbers)} {{",
            f"{indent}  label={_quoted(title)};",
        ]
        node = self.region(region, end, indent + "  ")
        self.lines.append(f"{indent}}}")
        return node

    def _operation(self, operation: Operation, indent: str) -> None:
        titles = ("then", "else") if isinstance(operation, IfOperation) else [operation.kind.name]
        boxes = zip(titles, operation.regions, strict=False)
        ends = [self._box(title, region, "yield", indent) for title, region in boxes]
        colour = _CONTROL if ends else _EFFECT if operation.kind.has_effect else None
        node = self._node(self._listing.heading(operation), operation.operands, colour, indent)
        self.edges.update({f"  {end} -> {node} [style=dashed];": None for end in ends})
        self._nodes.update(dict.fromkeys(operation.results, node))
        if isinstance(operation, LoopOperation):
            for init, param in zip(operation.inits, operation.params, strict=True):
                self.edges.update(
                    {
                        f"  {self._nodes[x]} -> {self._nodes[param]} [style=dashed];": None
                        for x in values_in(init)
                    }
                )

    def _node(self, text: str, sources: list[Value], colour: str | None, indent: str) -> str:
        node, fill = f"n{next(self._numbers)}", f', fillcolor="{colour}"' if colour else ""
        self.lines.append(f"{indent}{node} [label={_quoted(text)}{fill}];")
        self.edges.update({f"  {self._nodes[source]} -> {node};": None for source in sources})
        return node


def _quoted(text: str) -> str:
    """A label that Graphviz shows as it is, for all its escapes and entities."""
    lines = textwrap.wrap(
        printable(text[: 2 * _WIDTH * _MOST_LINES]), _WIDTH, max_lines=_MOST_LINES, placeholder=" ..."
    )
    escaped = [line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines]
    return '"' + "".join(f"{line}\\l" for line in escaped) + '"'

"""A long chain of `elif` becomes several short ones, since each link nests the trace one level deeper.

if a: ...               undecided = False
elif b: ...             if a: ...
else: ...               else: undecided = True
                        if undecided:
                            if b: ...
                            else: ...
"""

import gast

from ssagraph.transpile.converter import Converter
from ssagraph.transpile.scopes import Node

# The flag costs a little at run time, so a chain that fits in Python's recursion limit stays whole.
_LONGEST, _PIECE = 80, 24


class Chains(Converter):
    def visit_If(self, node: Node) -> list[Node]:
        links = [node]
        while len(orelse := links[-1].orelse) == 1 and isinstance(orelse[0], gast.If):
            links += orelse
        for link in links:
            link.body = self.block(link.body)
        links[-1].orelse = self.block(links[-1].orelse)
        if len(links) <= _LONGEST:
            return [node]
        flag = self.function.new_local("undecided")
        pieces = [*self.statements("FLAG = False", node, FLAG=flag), node]
        for start in range(_PIECE, len(links), _PIECE):
            link = links[start]
            links[start - 1].orelse = self.statements("FLAG = True", link, FLAG=flag)
            pieces += self.statements("if FLAG:\n FLAG = False\n REST", link, FLAG=flag, REST=[link])
        return pieces

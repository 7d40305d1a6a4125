"""Makes a bare program, read from IR text, callable in the way that a saved one is."""

from __future__ import annotations

import keyword

from ssagraph.ir import Program, Type, type_of, values_in

from .archive import Contents
from .manifest import Saved
from .nodes import Node


def as_function(program: Program) -> Saved:
    """It takes the parameters that are not the sizes of others, and gives one result or else a tuple."""
    params = program.body.params
    sizes = values_in([param.type.shape for param in params])
    arguments: dict[str, Node] = {}
    for position, param in enumerate(params):
        if param not in sizes:
            name = param.name if param.name and param.name.isidentifier() else f"arg{len(arguments)}"
            while name in arguments or keyword.iskeyword(name):
                name += "_"
            arguments[name] = {"input" if param.type.shape else "number": position}
    results = [_result(position, type_of(x)) for position, x in enumerate(program.body.results)]
    result = results[0] if len(results) == 1 else {"tuple": results}
    entry = {"arguments": arguments, "layouts": [], "result": result, "written": [], "stored": []}
    signature = [{"name": name, "kind": "positional_or_keyword"} for name in arguments]
    manifest = {"kind": "function", "signature": signature, "programs": [entry], "arrays": []}
    return Saved(Contents(manifest, [str(program)], []), [program])


def _result(position: int, type_: Type) -> Node:
    if type_.shape:
        return {"array": position, "order": list(range(type_.rank))}
    return {"number": position, "type": str(type_)}

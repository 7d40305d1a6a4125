"""The loop nest of `write_back`."""

from __future__ import annotations

from llvmlite import ir

from ssagraph.ir import Operation

from .elements import Elements
from .instructions import INT64, counted_loop, item, product


def emit_write_back(elements: Elements, root: Operation) -> None:
    """Elements are compared by their bits, and the parts of a complex number one by one."""
    builder, (dtype, shape, _) = elements.builder, root.args[0].type
    parts = 2 if dtype.kind == "c" else 1
    word = ir.IntType(8 * dtype.itemsize // parts)
    with counted_loop(builder, product(builder, [INT64(parts), *elements.sizes(shape)])) as offset:
        target, source, *record = (item(builder, elements.known[x], offset, word) for x in root.args)
        new = builder.load(source, typ=word)
        if not record:
            builder.store(new, target)
        else:
            with builder.if_then(builder.icmp_unsigned("!=", new, builder.load(record[0], typ=word))):
                builder.store(new, target)

"""The loop nest of `write_back`."""

from __future__ import annotations

from llvmlite import ir

from ssagraph.ir import Operation

from .elements import Elements
from .instructions import INT64, copy_bytes, counted_loop, item, product


def emit_write_back(elements: Elements, root: Operation) -> None:
    """Elements are compared by their bits, and the parts of a complex number one by one."""
    builder, (dtype, shape, _) = elements.builder, root.args[0].type
    target, source, *record = (elements.known[x] for x in root.args)
    count = product(builder, elements.sizes(shape))
    if not record:
        copy_bytes(builder, target, source, builder.mul(count, INT64(dtype.itemsize)))
        return
    parts = 2 if dtype.kind == "c" else 1
    word = ir.IntType(8 * dtype.itemsize // parts)
    with counted_loop(builder, builder.mul(count, INT64(parts))) as offset:
        new, old = (builder.load(item(builder, x, offset, word), typ=word) for x in (source, *record))
        with builder.if_then(builder.icmp_unsigned("!=", new, old)):
            builder.store(new, item(builder, target, offset, word))

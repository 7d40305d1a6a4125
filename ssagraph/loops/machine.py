"""What the scheduler takes the processor to be like. Work is counted in simple operations on one element."""

from __future__ import annotations

from dataclasses import dataclass

# Of a loop on threads.
MOST_CHUNKS = 64


@dataclass(frozen=True)
class Machine:
    """It leaves out the number of threads, which results may not depend on."""

    vector_bytes: int = 32
    registers: int = 16
    line_bytes: int = 64
    # What stays in the cache of one core, and in that which the cores share.
    cache_bytes: int = 1 << 19
    shared_cache_bytes: int = 1 << 23
    # So much of an array must be on its way from memory, for a loop not to wait for it.
    lead_bytes: int = 1 << 12
    # The temporaries of so many iterations stay in the nearest cache.
    strip: int = 256
    # An array of up to so many elements goes on the stack, from where LLVM can move it into registers.
    stack_elements: int = 64
    # A loop of up to so many iterations is written out.
    short_loop: int = 4
    # A loop of so many iterations fills its lanes well enough to be worth a transformation.
    long_loop: int = 16
    # Past so many statements a loop body only runs out of registers, and takes long to compile.
    largest_body: int = 300
    # So many rows of an array can be read side by side at the speed of one.
    streams: int = 8
    # The width of a tile, in a nest that walks arrays both ways. It is four times as high.
    tile: int = 16
    # So many iterations of an outer loop are jammed, if they share enough accesses to repay the compile time.
    jam: int = 4
    jammed_accesses: int = 1 << 17
    # The least work worth handing to another thread in a loop. Outside one, that thread must first start.
    chunk_work: int = 40_000
    # Every thread has its own temporaries. A loop with larger ones has its parts run on threads one by one.
    largest_private: int = 1 << 18
    # BLAS has threads of its own for a product with more multiplications than this.
    lone_product: int = 1 << 18
    # Up to so many multiplications, `codegen/small_products.py` is quicker than BLAS. It needs cheap masks.
    small_product: int = 0
    # Loops are quicker than BLAS for a product with a shorter side, or with two of up to four times this.
    thinnest_product: int = 8
    # The temporaries for one strip of a product have about so many elements.
    strip_elements: int = 1 << 21
    # Work that ends too soon for anyone to interrupt it.
    brief_work: int = 1 << 20
    # So many terms lose no more in a running total than in a pairwise sum.
    plain_terms: int = 32

    def accepts(self, pays: bool) -> bool:
        """Whether to make a legal change, given the cost model's verdict. Tests decide at random."""
        return pays

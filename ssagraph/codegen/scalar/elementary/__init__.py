"""Elementary functions as straight-line formulas with no tables, so that they fuse into vector loops.

Each reduces its argument to a short interval and sums a polynomial there. One that returns a `Limited`
leaves rare arguments to the C library.
"""

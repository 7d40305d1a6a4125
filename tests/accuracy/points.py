"""Where derivatives are taken. A point is a function from a program's float and complex inputs to others."""

import numpy as np


def ordinary(inputs):
    return inputs


def _named(name, point):
    point.__name__ = name
    return point


def _power(x, share):
    """The power of two whose exponent is this share of the largest that the dtype of `x` has."""
    info = np.finfo(x.dtype)
    return np.ldexp(info.dtype.type(1), np.rint(np.multiply(share, info.maxexp)).astype(int))


def scaled(share):
    """All inputs times the largest number of their dtype to this power."""
    return _named(f"scaled({share})", lambda inputs: [x * _power(x, share) for x in inputs])


def shifted(offset):
    return _named(f"shifted({offset})", lambda inputs: [x + offset for x in inputs])


def spread(*shares):
    """The like for each item, with these powers in turn. None makes a zero."""
    powers, is_kept = [share or 0 for share in shares], [share is not None for share in shares]
    return _named(
        f"spread{shares}",
        lambda inputs: [
            x * _power(x, np.resize(powers, x.shape)) * np.resize(is_kept, x.shape) for x in inputs
        ],
    )


def holding(number, position):
    """With this number in place of the second item of one input."""

    def point(inputs):
        changed = [np.array(x) for x in inputs]
        changed[position].flat[1 % changed[position].size] = number
        return [x[()] for x in changed]

    return _named(f"holding({number}, {position})", point)


SCALES = tuple(map(scaled, (-0.9, -0.45, -0.2, 0.2, 0.45, 0.9)))
ZEROS = (spread(0, None, 0, None, 0), spread(None))
NOT_FINITE = (holding(np.nan, 0), holding(np.inf, -1))
EVERYWHERE = (ordinary, *SCALES, *NOT_FINITE)

"""Functions that only copy, choose or rearrange items. Their derivatives do the same, and at most add up."""

import numpy as np

from accuracy.cases import Case, each, reused
from accuracy.points import NOT_FINITE, ordinary

_MOVES = {"order": 1, "at": [ordinary], "bound": 2}
_CHOICES = _MOVES | {"at": [ordinary, *NOT_FINITE]}

EXACT = {"np.sort_complex": np.sort, "np.asarray_chkfinite": np.asarray}

CASES = [
    *reused(
        """empty_like full full_like array asarray asanyarray ascontiguousarray asfortranarray copy
        ndarray.tolist meshgrid ix_ r_ c_ s_ index_exp fromfunction asarray_chkfinite ndarray.flat take
        take_along_axis put_along_axis put place putmask compress extract choose diagonal diag diagflat
        trace fill_diagonal tril triu ravel matrix_transpose swapaxes moveaxis rollaxis expand_dims squeeze
        atleast_1d atleast_2d atleast_3d flip flipud fliplr rot90 broadcast_arrays ndarray.view concatenate
        stack vstack row_stack hstack dstack column_stack block append split array_split hsplit vsplit
        dsplit unstack roll tile repeat resize delete insert trim_zeros
        lib.stride_tricks.sliding_window_view fft.fftshift fft.ifftshift sort_complex unique unique_all
        unique_counts unique_inverse union1d setdiff1d setxor1d intersect1d
        ndarray.setflags ndarray.resize""",
        **_MOVES,
    ),
    *reused("reshape", ops="reshape", **_MOVES),
    *reused("transpose", ops="transpose", **_MOVES),
    *reused("broadcast_to", ops="broadcast", **_MOVES),
    *reused("copyto select", **_CHOICES),
    Case(("np.require(f, None, 'C')", "f"), **_MOVES),
    Case(("np.astype(u, complex)", "u"), ops="cast", **_MOVES),
    *each("np.float64 np.complex128", ("$(s)", "s"), **_MOVES),
    Case(("np.fromiter((x for x in u), float)", "u"), **_MOVES),
    Case(("x = np.recarray(3, [('a', u.dtype)]); x.a = u; x.a", "u"), name="np.recarray", **_MOVES),
    Case(("[+a for a in np.nditer(u)]", "list(u)"), **_MOVES),
    Case(
        "x = v\nfor y in (v, w, rising) * 5:\n    x = x / 2 + y\nx",
        name="a loop over a list",
        ops="stack unstack",
        **_MOVES,
    ),
    Case(("m.item(1, 2)", "m[1, 2]"), name="np.ndarray.item", **_MOVES),
    Case(
        ("np.lib.stride_tricks.as_strided(v, (2, 3), v.strides * 2).copy()", "v[[[0, 1, 2], [1, 2, 3]]]"),
        **_MOVES,
    ),
    Case(
        "m[i, 1:], m[::-1, 1]",
        "m[1:, ::2] = u[:2]; m[i, 1] = v; m",
        name="np.ndarray.__getitem__",
        ops="slice set_slice add_slice index_get index_put index_put_grad",
        **_CHOICES,
    ),
    Case("np.pad(u, 4, 'reflect')", "np.pad(u, 1, constant_values=s), np.pad(u, 2, 'maximum')", **_MOVES),
    # The sum over equal items is all that has a derivative.
    Case("np.sort(u[i])", "np.sort(m, 0)", ops="sort", **_MOVES),
    Case(
        ("np.sort(np.partition(u[i], 2)), np.partition(v, 2)[2]", "np.sort(u[i]), np.sort(v)[2]"),
        name="np.partition",
        ops="partition",
        **_MOVES,
    ),
]

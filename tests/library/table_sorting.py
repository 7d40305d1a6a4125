"""Sorting, searching and sets."""

from library.rows import Row, each

ROWS = [
    Row(
        "np.sort(m, 0)",
        "np.sort(holes, None)",
        "np.sort(z)",
        "np.sort(small, kind='stable')",
        "np.sort(b)",
        "np.sort(empty, 0)",
        "m[1:].sort(); m",
        "np.sort(f)",
        "np.sort(m.astype(np.float16))",
        raises=["np.sort(s)", "np.sort(m, kind='x')"],
    ),
    Row(
        "np.argsort(j, 0)",
        "j.argsort(None, kind='stable')",
        "np.argsort(holes)",
        "np.argsort(np.tile(i, 20), stable=True)",
        gradient=None,
    ),
    Row("np.partition(m, 1)", "v.partition([1, 3]); v", raises=["np.partition(v, 6)"]),
    Row("np.argpartition(m, k)", "v.argpartition(2)", gradient=None),
    Row("np.sort_complex(v)"),
    Row("np.lexsort((v, i))", "np.lexsort(j)", gradient=None),
    Row(
        "np.searchsorted(rising, holes)",
        "np.sort(i).searchsorted(i, 'right')",
        "np.searchsorted(v, s, sorter=np.argsort(v))",
        "np.searchsorted(v[:0], m)",
        "np.searchsorted(np.sort(holes, None), holes, 'right')",
        "np.searchsorted(rising, z)",
        gradient=None,
        raises=["np.searchsorted(m, 1)"],
    ),
    Row(
        "np.unique(v[i])",
        "np.unique(j, True, True, True)",
        "np.unique(holes, return_counts=True)",
        "np.unique(m[i], True, True, True, axis=0)",
        "np.unique(empty, return_counts=True)",
        "np.unique(b, axis=1)",
    ),
    *each("unique_all unique_counts unique_inverse", "np.$(v[i])"),
    Row(
        "np.isin(j, i)",
        "np.isin(holes, holes[0], invert=True)",
        "np.isin(k, [1, 2])",
        "np.isin(j, [])",
        gradient=None,
    ),
    *each("union1d setdiff1d setxor1d intersect1d", "np.$(v[:4], v[2:])", "np.$(j, i)"),
    Row("np.intersect1d(j, i, return_indices=True)", gradient=None),
]

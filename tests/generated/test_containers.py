"""A few of the random programs over containers and objects, chosen for being quick to trace."""

from .containers import check


def test_they_agree_with_python():
    assert all(map(check, [1, 2, 3, 4, 6, 7, 9, 10, 11]))

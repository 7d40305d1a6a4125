"""Elements that a function does not write are never stored to, since another thread may be using them."""

import ctypes
import io
import mmap
import threading

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ops.write_back import write_back

ROWS = 600


class Neighbour(io.StringIO):
    """Writes the last element of a grid in the middle of a run, as another thread might."""

    def __init__(self, grid):
        super().__init__()
        self.grid = grid

    def flush(self):
        self.grid[-1, -1] += 100


def column(grid, mask):
    grid[:, 0] += 1


def masked(grid, mask):
    grid[mask] += 1


def where(grid, mask):
    np.add(grid, 1, out=grid, where=mask)


def through_a_transpose(grid, mask):
    grid.T[0].reshape(-1, 2)[:, 0] = 7


def old_value_read_later(grid, mask):
    old = grid.copy()
    grid[0] = 5
    return old[mask].sum()


def stencil(grid, mask):
    for _ in range(5):
        grid[1:-1, 1:-1] = (grid[2:, 1:-1] + grid[:-2, 1:-1]) / 2 + 1


def branch_not_taken(grid, mask):
    if mask[-1, -1]:
        grid += 1


def chosen_view(grid, mask):
    row = grid[-1] if mask[0, 0] else grid[0]
    row[0] = 3


def rows_in_a_loop(grid, mask):
    for _ in range(9):
        grid[mask] = np.sin(grid[mask]) + 1


def two_masks(grid, mask):
    grid[mask] = 1
    grid[mask & mask[:, ::-1]] = 2


def masked_window(grid, mask):
    grid[1:, 2:][mask[1:, 2:]] *= 2


WRITERS = [column, masked, where, through_a_transpose, old_value_read_later, stencil, branch_not_taken]
LAYOUTS = {
    "packed": lambda x: x,
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "unaligned": lambda x: np.frombuffer(bytearray(b"0" + x.tobytes()), offset=1).reshape(x.shape),
}


def arguments(layout="packed"):
    grid = np.arange(ROWS * 40.0).reshape(ROWS, 40)
    return LAYOUTS[layout](grid), grid % 40 < 20


@pytest.mark.parametrize(
    ("write", "layout", "backend"),
    [
        *(
            (write, "packed", backend)
            for write in (*WRITERS, chosen_view)
            for backend in ("interpreter", "native")
        ),
        *((column, layout, backend) for layout in list(LAYOUTS)[1:] for backend in ("interpreter", "native")),
    ],
)
def test_a_write_from_elsewhere_survives(write, layout, backend):
    def function(grid, mask, out):
        result = write(grid, mask)
        print(grid[0].sum(), file=out, flush=True)
        return result

    grids = []
    for call in (function, sg.to_static(function, backend=backend)):
        grid, mask = arguments(layout)
        for _ in range(3):
            call(grid, mask, Neighbour(grid))
        grids.append(grid)
    np.testing.assert_allclose(*grids)


def test_a_stencil_in_two_buffers_is_not_stored_whole():
    plan = sg.to_static(stencil, backend="native")._specialise(arguments(), {})[0].executable.plan
    body = plan.program.body
    users = [op for op in body.walk() if body.params[0] in op.operands]
    assert [(op.kind.name, len(op.args)) for op in users] == [("copy", 1), ("write_back", 3)]


@pytest.mark.parametrize("write", [masked, where, rows_in_a_loop, two_masks, masked_window])
def test_a_masked_write_needs_no_copy_and_never_stores_beside_the_mask(write):
    """The second half of the grid lies in pages to which a store would end the process."""
    memory = mmap.mmap(-1, 12 * mmap.PAGESIZE)
    grid = np.frombuffer(memory).reshape(4, -1)
    grid[:] = np.arange(grid.size).reshape(grid.shape)
    mask, expected = (grid % 3 == 0) & (grid < grid.size // 2), grid.copy()
    mprotect = ctypes.CDLL(None).mprotect
    assert mprotect(ctypes.c_void_p(grid[2:].ctypes.data), grid[2:].nbytes, mmap.PROT_READ) == 0
    compiled = sg.to_static(write, backend="native")
    write(expected, mask)
    compiled(grid, mask)
    np.testing.assert_allclose(grid, expected)
    assert not compiled._specialise((grid, mask), {})[0].executable.plan.copies


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_threads_that_write_different_columns(backend):
    @sg.to_static(backend=backend)
    def count(grid, k):
        grid[:, k] += 1

    def work(k):
        for _ in range(100):
            count(grid, np.int64(k))

    grid = np.zeros((20_000, 4))[:, ::2]
    threads = [threading.Thread(target=work, args=(k,)) for k in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (grid == 100).all()


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.float64, np.complex64])
def test_changes_are_told_by_their_bits(dtype):
    old, new = np.array([0.0, np.nan, 1.0], dtype), np.array([-0.0, np.nan, 0.0], dtype)
    target = np.array([0.0, 0.0, 1.0], dtype)
    write_back.run(target, new, old)
    assert target.tobytes() == np.array([-0.0, 0.0, 0.0], dtype).tobytes()

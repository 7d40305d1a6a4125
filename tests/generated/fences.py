"""Arrays with fences around them, so that an access out of bounds shows."""

import ctypes
import mmap

import numpy as np

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
# As a float or an int of any width, such bytes make a number far beyond those of the programs.
_PAINT = 0x5A


class Fenced:
    """A copy of an array. One end touches a page that may not be read, and the other some painted bytes."""

    def __init__(self, array, *, at_end):
        page, size = mmap.PAGESIZE, array.nbytes
        memory = np.frombuffer(mmap.mmap(-1, (size // page + 4) * page), np.uint8)
        for fence in memory[:page], memory[-page:]:
            assert _protect(fence.ctypes.data, page, 0) == 0
        room = memory[page:-page]
        edge = len(room) - size if at_end else size
        own, self._painted = (room[edge:], room[:edge]) if at_end else (room[:edge], room[edge:])
        self._painted[:] = _PAINT
        self.array = own.view(array.dtype).reshape(array.shape)
        self.array[...] = array

    @property
    def is_intact(self):
        return (self._painted == _PAINT).all()

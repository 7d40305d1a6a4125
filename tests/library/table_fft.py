"""`numpy.fft`."""

from library.rows import each

_ANY = (
    "$(m)",
    "$(t, 5, 1, 'ortho')",
    "$(m, 3, norm='forward')",
    "$(v, k + 2)",
    "$(single), $(j), $(m.astype('f2'))",
)
_WRONG = ("$(m, 0)", "$(m, norm='other')", "$(m, axis=2)", "$(s)")
_SEVERAL = ("$(t)", "$(t, (5, 3), (2, 0), 'ortho')", "$(m, (-1, 6), (0, 1))", "$(single)")

ROWS = [
    *each("np.fft.fft np.fft.ifft", *_ANY, "$(z, axis=0)", "$(m, out=z)", raises=_WRONG),
    *each("np.fft.irfft np.fft.hfft", *_ANY, "$(z, axis=0)", "$(z, 7), $(z, 4), $(z, 10)", raises=_WRONG),
    *each("np.fft.rfft np.fft.ihfft", *_ANY, raises=[*_WRONG, "$(z)"]),
    *each("np.fft.rfft2 np.fft.rfftn", *_SEVERAL),
    *each(
        "np.fft.fft2 np.fft.ifft2 np.fft.irfft2 np.fft.fftn np.fft.ifftn np.fft.irfftn",
        *_SEVERAL,
        "$(z)",
        raises=["$(m, (2,), (0, 1))"],
    ),
    *each("np.fft.fftshift np.fft.ifftshift", "$(t)", "$(z, 0)", "$(t, (1, 2))"),
    *each("np.fft.fftfreq np.fft.rfftfreq", "$(5, s)", "$(len(v))", "$(k, 0.5)", raises=["$(2.0)", "$(0)"]),
]

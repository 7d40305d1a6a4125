"""ssagraph against NumPy, Numba and JAX, on the programs of `benchmarks.kernels`."""

"""All the Python functions and classes that IR text may name. Saved files rely on these, so none may go.

A function belongs here only if it does nothing but compute numbers from numbers, whatever it is given.
"""

from __future__ import annotations

import builtins

import numpy as np

from ssagraph.errors import CompileError

_FUNCTIONS = {
    "math": """comb erf erfc factorial fma frexp fsum gamma gcd isqrt lcm ldexp lgamma nextafter perm
        remainder sumprod ulp""",
    "numpy": """argpartition array_equiv histogram_bin_edges i0 isin packbits roots searchsorted unique
        unique_values unpackbits""",
    "numpy.lib.scimath": "arccos arcsin arctanh log log10 log2 logn power sqrt",
    "numpy.polynomial.chebyshev": "chebder chebfit chebint chebmul chebroots chebval chebval2d chebvander",
    "numpy.polynomial.hermite": "hermder hermfit hermval hermvander",
    "numpy.polynomial.laguerre": "lagder lagfit lagval lagvander",
    "numpy.polynomial.legendre": "legder legfit legint legval legvander",
    "numpy.polynomial.polynomial": """polyadd polyder polydiv polyfit polyfromroots polyint polymul polypow
        polyroots polysub polyval2d polyval3d polyvander""",
    "numpy.polynomial.polyutils": "mapdomain trimcoef",
    "scipy.fft": """dct dctn dst dstn fft fft2 fftfreq fftn fftshift hfft idct idctn idst idstn ifft ifft2
        ifftn ifftshift ihfft irfft irfft2 irfftn rfft rfft2 rfftfreq rfftn""",
    "scipy.fftpack": "dct dst idct idst",
    "scipy.integrate": "cumulative_simpson cumulative_trapezoid romb simpson trapezoid",
    "scipy.interpolate": "interpn pchip_interpolate",
    "scipy.linalg": """cho_solve_banded cholesky_banded companion coshm cosm eigh_tridiagonal
        eigvalsh_tridiagonal hessenberg inv khatri_rao ldl logm lstsq matmul_toeplitz null_space orth
        orthogonal_procrustes pinvh polar rq schur signm sinhm sinm solve solve_circulant solve_continuous_are
        solve_continuous_lyapunov solve_discrete_are solve_discrete_lyapunov solve_sylvester solve_toeplitz
        solveh_banded sqrtm subspace_angles tanhm tanm""",
    "scipy.ndimage": """binary_closing binary_dilation binary_erosion binary_fill_holes binary_opening
        center_of_mass convolve convolve1d correlate correlate1d distance_transform_edt gaussian_filter
        gaussian_filter1d gaussian_gradient_magnitude gaussian_laplace label laplace map_coordinates
        maximum_filter median_filter minimum_filter prewitt rotate shift sobel uniform_filter
        uniform_filter1d zoom""",
    "scipy.optimize": "linear_sum_assignment nnls rosen rosen_der rosen_hess",
    "scipy.signal": """argrelmax argrelmin butter convolve convolve2d correlate correlate2d decimate detrend
        fftconvolve filtfilt firwin hilbert lfilter medfilt oaconvolve periodogram resample resample_poly
        savgol_filter sawtooth sosfilt sosfiltfilt square welch wiener""",
    "scipy.spatial.distance": """cdist chebyshev cityblock correlation cosine euclidean jensenshannon
        mahalanobis minkowski pdist sqeuclidean squareform""",
    "scipy.special": """agm airy airye bdtr bdtrc bei ber betaincc betaincinv binom boxcox boxcox1p cbrt chdtr
        chdtrc chdtri comb cosm1 ellipe ellipeinc ellipj ellipk ellipkinc ellipkm1 eval_chebyt eval_chebyu
        eval_gegenbauer eval_genlaguerre eval_hermite eval_hermitenorm eval_jacobi eval_laguerre
        eval_legendre exp10 exp2 expm1 expn exprel factorial fdtr fdtrc fdtri fresnel gammainccinv
        gammaincinv gammasgn hankel1 hankel2 huber hyp0f1 hyp1f1 hyp2f1 hyperu inv_boxcox jve kei ker kn
        lambertw log1p lpmv modstruve ndtri_exp owens_t pdtr pdtrc perm poch pseudo_huber rgamma shichi sici
        spence spherical_in spherical_jn spherical_kn spherical_yn stdtr stdtrit struve voigt_profile wofz
        wrightomega yn yve zeta zetac""",
    "scipy.stats": """circmean circstd circvar energy_distance entropy gmean gstd hmean iqr kurtosis
        median_abs_deviation moment rankdata sem skew trim_mean variation wasserstein_distance zmap zscore""",
    "ssagraph.ops.factorisations": "order_after",
}
FUNCTIONS = frozenset(f"{module}.{name}" for module, names in _FUNCTIONS.items() for name in names.split())

# What a function may be given as a dtype.
_NUMPY_TYPES = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64
    complex64 complex128"""
NUMBER_TYPES: dict[str, type] = {
    **{f"builtins.{kind.__name__}": kind for kind in (bool, int, float, complex)},
    **{f"numpy.{name}": getattr(np, name) for name in _NUMPY_TYPES.split()},
}

# The categories of warnings, which are named as functions are.
_WARNINGS = {
    "builtins": "DeprecationWarning FutureWarning RuntimeWarning UserWarning Warning",
    "numpy.exceptions": "ComplexWarning RankWarning VisibleDeprecationWarning",
    "scipy.linalg": "LinAlgWarning",
}
WARNINGS = frozenset(f"{module}.{name}" for module, names in _WARNINGS.items() for name in names.split())

_BUILTIN_EXCEPTIONS = """ArithmeticError AssertionError AttributeError Exception FloatingPointError IndexError
    KeyError LookupError MemoryError NameError NotImplementedError OverflowError RecursionError RuntimeError
    StopIteration TimeoutError TypeError UnboundLocalError ValueError ZeroDivisionError"""
EXCEPTIONS: dict[str, type[Exception]] = {
    **{name: getattr(builtins, name) for name in _BUILTIN_EXCEPTIONS.split()},
    "AxisError": np.exceptions.AxisError,
    "CompileError": CompileError,
    "LinAlgError": np.linalg.LinAlgError,
}

"""What to pass for a parameter, by its name.

An entry lists expressions with `|` between them. Those after `!` are wrong, or at least odd, and are drawn
rarely. `$name` stands for what the method of that name in `calls.Draw` gives. A required parameter without an
entry gets `$array`. An optional one must have an entry.
"""

import re

FLAG = "True | True | False ! 1 | 0 | None | np.True_"
AXIS = "0 | -1 | $axis | $axis | None ! 5 | -4 | 1.0 | (0,) | np.int8(0) | True"
AXES = "$axis | $axis | 0 | None | (0, -1) | (-1,) | () ! 5 | (0, 0) | 1.0 | [0] | np.int64(0) | True"
COUNT = "$count ! -1 | 2.0 | 1.5 | None | True"
OFFSET = "$count | -1 | -2 | 7 ! 1.0 | None | True"
SHAPE = "$shape | $count | (2, $count) | [3, 2] | () ! -1 | (2, -1) | 2.0 | None | (True, 2)"
DTYPE = "$dtype | $dtype | $dtype | float | int | bool | complex | None ! 'nonsense' | 3"
INDICES = (
    "$indices | $indices | $count | -1 | [0, -1] | [[0], [1]] | [] ! 9 | [-9] | [1.0] | 1.5 | $mask | True"
)
ARRAYS = "[$array, $array] | ($same, $same) | [$same, $same, $same] | [$array] | $array ! [] | 1"
TOLERANCE = "0.0 | 1e-3 | 0.5 ! -1.0 | None | np.nan"
# Some distributions never return from an infinite parameter.
POSITIVE = "0.5 | 2 | 3.0 | $positive | [0.25, 0.5, 0.75] ! 0 | -1.0 | np.nan | 1j | []"
PAIRS = "$number | ($number, $number) | [($number, $number)] ! (1, 2, 3) | None"

BY_NAME = {
    """align assume_unique bias compute_uv copy deg density eigvals_only endpoint equal_nan full full_matrices
    hermitian homogeneous_eigvals include_initial increasing invert keepdims lower overwrite_input
    p_indices permute_l pivoting replace retstep return_counts return_index
    return_indices return_inverse return_rank return_sign returned rowvar shuffle sorted sparse stable subok
    tensor transposed unit_diagonal upper wrap writeable""": FLAG,
    "axis axis1 axis2 axisa axisb axisc source destination start": AXIS,
    "axes": "None | (0, 1) | (1, 0) | (-1,) | (2, 0, 1) | [-1, 0] ! (0, 0) | 0 | (0, 5) | ()",
    "n N M num minlength ndmin ndim count ind repeats": COUNT,
    "k offset shift decimals": OFFSET,
    "shape new_shape newshape size dimensions reps": SHAPE,
    "dtype type1 type2 from_ to arg1 arg2": DTYPE,
    "indices obj kth": INDICES,
    "arrays tup keys choices choicelist": ARRAYS,
    "atol rtol rcond tol rel_tol abs_tol": TOLERANCE,
    "initial fill_value default nan posinf neginf left right": "$number ! $array | None",
    "val value real imag lbnd scl": "$number ! $array | None",
    "a_min a_max min max to_begin to_end": "$number | $number | $array | None",
    "prepend append": "$number | $array",
    "constant_values end_values": PAIRS,
    "where mask condition": "$mask | $mask | $mask | True | False ! $array | None",
    "weights aweights w": "$weights | $weights | $same | None ! $array | [1, -1, 0]",
    "x y b r": "$array",
    "out": "$out | $out | $out | None ! $array",
    "order": "'C' | 'F' | 'A' | 'K' ! 'c' | 'X' | None | 1",
    "casting": "'no' | 'equiv' | 'safe' | 'same_kind' | 'unsafe' ! 'any' | None",
    "mode": "'raise' | 'wrap' | 'clip' ! 'other' | None",
    "kind": "None | 'stable' | 'quicksort' | 'mergesort' | 'heapsort' ! 'other' | 1",
    "side": "'left' | 'right' ! 'middle' | None",
    "sorter": "None ! $indices",
    "device": "None | 'cpu' ! 'gpu'",
    "ndmax": "3",
    # Without the check, LAPACK may never return.
    "check_finite": "True",
    # SciPy may crash if it is allowed to.
    "overwrite_a overwrite_ab overwrite_b": "False",
    "ddof correction": "0 | 1 | 1 | 2 | 7 | $count ! 0.5 | -1 | None",
    "mean": "1.5 | $same ! [1, 2]",
    "q": "0.5 | 0 | 1 | [0.25, 1.0] | [[0.3], [0.6]] | $positive ! -0.1 | 101 | np.nan | [] | True",
    "method": "'linear' | 'lower' | 'higher' | 'nearest' | 'midpoint' | 'hazen' | 'inverted_cdf' ! 'other'",
    "interpolation": "None",
    "fweights": "[1, 2, 3] | $counts | None ! [0.5, 1, 1] | [1, -1, 2] | [[1, 2, 3]]",
    "pad_width": "$count | (1, 2) | ((2, 0),) | (0, $count) | 7 ! -1 | 1.0 | (1, 2, 3) | ((1, 2), (3,))",
    "stat_length": "1 | 2 | (1, 9) | None ! 0 | -1 | 1.5",
    "reflect_type": "'even' | 'odd' ! 'other'",
    "indices_or_sections": "1 | 2 | 3 | [1] | [1, 2] | [2, 1] | [-1, 9] | [] ! 0 | -1 | 1.5 | [1.0]",
    "bins": "3 | 1 | [-1, 0, 2, 5] | $rising | 'auto' ! 0 | -1 | [2, 1] | 1.5 | [] | [1] | 'other'",
    "range": "None | (0, 3) | (-1.5, 1.5) | (1, 1) ! (3, 0) | (0, np.inf) | (np.nan, 1) | 1",
    "indexing": "'xy' | 'ij' ! 'other'",
    "trim": "'f' | 'b' | 'fb' | 'BF' ! 'x' | ''",
    "edge_order": "1 | 2 ! 0 | 3",
    "dx d base period discont beta": "2 | 0.5 | 3.0 | $positive ! 0 | -1.5 | None | $number",
    "norm": "None | 'ortho' | 'forward' | 'backward' ! 'other'",
    "s": "None | (2, 3) | (4,) | (1, 5) ! (0, 2) | (-1, 2) | 3",
    "ord p": "None | 1 | 2 | -1 | -2 | 0 | 3 | 0.5 | np.inf | -np.inf | 'fro' | 'nuc' ! 'other'",
    "UPLO": "'L' | 'U' ! 'l' | 'X'",
    "trans": "0 | 1 | 2 | 'N' | 'T' | 'C' ! 3 | 'X'",
    "assume_a": "None | 'gen' | 'sym' | 'her' | 'pos' | 'diagonal' | 'upper triangular' ! 'other'",
    "type": "1 | 2 | 3 ! 0",
    "subset_by_index": "None | (0, 1) ! (2, 1)",
    "subset_by_value driver lwork": "None",
    "lapack_driver": "'gesdd' | 'gesvd' ! 'other'",
    "optimize": "False | True | 'greedy' ! 'other'",
    "requirements": "None | 'C' | 'F' | ['A', 'W'] | 'O' ! 'X' | ['C', 'F']",
    "check_valid": "'warn' | 'raise' | 'ignore' ! 'other'",
    "steps": "1 | 2",
}

# These come first. The key is a pattern for the name of the function. A `*` marks `*args`.
BY_FUNCTION = {
    r"c?math\.(comb|perm|factorial|isqrt|gcd|lcm)": {"n k x": COUNT, "*": "$count, $count | $count"},
    r"math\.ldexp": {"i": OFFSET},
    r"math\.(fsum|prod|dist)": {"seq iterable p q": "$vector", "start": "$number"},
    r"c?math\..*|builtins\..*": {"a b x y z r phi base": "$number", "*": "$number, $number | $number"},
    r"operator\..etitem": {
        "a": "$same",
        "key": "$indices | $mask | $count | (..., $indices) | ($counts, $counts) | slice($count, None, -2)"
        " | (None, slice(-9, $count)) | ($count, ...) | [] ! $array | (..., ...) | slice(0, 1, 0) | 2**63",
    },
    r"np\.random\.(.*\.)?seed": {"self": "$legacy_generator", "seed": "0 | $count ! -1 | 1.5"},
    r"np\.random\.Generator\..*": {"self": "$generator"},
    r"np\.random\.RandomState\..*": {"self": "$legacy_generator"},
    r"np\.random\..*\.(shuffle|permuted)": {"x": "$same"},
    r"np\.random\..*\.permutation": {"x": "$same | $count"},
    r"np\.random\..*\.choice": {"a": "$same | $count | 3", "p": "None | [0.25, 0.25, 0.5] ! [1, 1, 1]"},
    r"np\.random\..*\.(integers|randint)": {"low": OFFSET, "high": "9 | [8, 9] | None ! 0 | 2**40"},
    r"np\.random\..*\.triangular": {"left": "-1 | 0.0", "mode": "0.25 | [0, 1]", "right": "2 | 3.0 ! -5"},
    r"np\.random\..*\.multivariate_normal": {"mean": "[0, 1.0] ! $array", "cov": "np.eye(2) ! $square"},
    r"np\.random\..*": {
        "a b df dfnum dfden kappa lam loc low high mean mu nonc scale shape sigma": POSITIVE,
        "p": "0.5 | [0.25, 0.75] ! 2 | $number",
        "alpha pvals": "[0.25, 0.25, 0.5] | $weights ! 0.5 | []",
        "ngood nbad": "4 | [3, 5] ! -1",
        "n": "1 | 3 | [1, 2] ! -1 | 1.5",
        "nsample": "1 | 3 ! -1 | 1.5",
        "size": "$shape | 3 | (2, $count) | () ! -1 | 2.0",
        "colors": "[2, 3, 4] | $counts",
        "method": "'zig' | 'inv' | 'svd' | 'cholesky' | 'count' ! 'other'",
        "dtype": "np.float32 | np.float64 | np.int8 | int | bool ! $dtype",
        "*": "$count | $count, 2 |  ! -1 | 1.5",
    },
    r"np\.(count_nonzero|(ndarray\.)?(sum|prod|a?max|a?min|any|all|mean|var|std|squeeze)|.*\.reduce)"
    r"|np\.(nan(sum|prod|max|min|mean|var|std)|ptp|average|(nan)?(median|quantile|percentile)|flip|expand_dims)"
    r"|np\.gradient|.*\.(vector_)?norm|scipy\.special\..*": {"axis": AXES},
    r".*\.reduceat": {"indices": "[0] | [0, 2] | [1, 0, 1] | $counts | [] ! [9] | [-1] | [[0]] | [0.5]"},
    # NumPy ignores their `out`.
    r"np\.fft\.(ifft2|irfft2|hfft)": {"out": "None"},
    r"np\.fft\..*": {
        "n": "1 | 2 | 5 | np.int32(4) ! 0 | 2.0 | None",
        "axes": "None | (0, 1) | (-1,) ! (0, 5)",
    },
    r"np\.ma\..*": {
        "data": "$array",
        "hard_mask hardmask keep_mask shrink strict": FLAG,
        "third": "None ! 2",
        "value v1 v2": "$number",
    },
    r"np\.(load|genfrom)txt": {
        "fname": "['1 2', '# 3 4', '5 6'] ! ['1 2', '3']",
        "comments": "'#' | '5'",
        "skiprows skip_header skip_footer max_rows usecols": "0 | 1 ! -1",
        "autostrip case_sensitive invalid_raise loose unpack usemask": "True | False",
        """converters defaultfmt deletechars delimiter encoding excludelist filling_values missing_values
        names quotechar replace_space""": "None",
    },
    r"np\.(may_share|shares)_memory": {"max_work": "None | -1"},
    r"np\.ndarray\.byteswap": {"inplace": FLAG},
    r"np\.ndarray\.resize": {"*": "$shape", "refcheck": "False"},
    r"np\.ndarray\.setflags": {"write align uic": "None | True | False"},
    r"np\.polynomial\..*fit": {"x y w": "$vector ! $array"},
    r"np\.polynomial\..*pow": {"pow": COUNT, "maxpower": "None | 2"},
    r"np\.polynomial\..*vander2d": {"x y": "$same", "deg": "(1, 2) | [0, 1] ! 1 | (-1, 1)"},
    r"np\.polynomial\..*vander3d": {"x y z": "$same", "deg": "(1, 2, 0) ! (1, 1)"},
    r"np\.polynomial\..*(pts[12]|interpolate)": {
        "npts": "2 | 3 | $count ! 1.5",
        "func": "np.sin",
        "args": "()",
    },
    r"np\.promote_types": {"*": "$dtype, $dtype"},
    r"np\.unwrap": {"p": "$array"},
    r"np\.roll": {"shift": "$count | -1 | 7 | (1, 2) | $indices ! 1.5 | ()", "axis": AXES},
    r"np\.(ndarray\.|ma\.core\.)?reshape": {
        "shape newshape new_shape *": "-1 | $shape | (3, -1) | (-1, 1) | () ! (-1, -1) | 7 | -2 | 2.0"
    },
    r"np\.ndarray\.transpose": {"*": " | 1, 0 | (2, 0, 1) | None ! 0, 0"},
    r"np\.ndarray\.item": {"*": " | 0 | -1 | 0, 1 | (0, 1) ! 99 | 1.0"},
    r"np\.ndarray\.view": {"*": " | $dtype"},
    r"np\.ndarray\.choose": {"self": "np.array($indices)", "*": "$same, $same | [$same, $array]"},
    r"np\.ndarray\..*": {"self a": "$same"},
    r"np\.(ndarray\.)?(arg)?partition": {"kind": "'introselect' ! 'other'", "order": "None ! 'x'"},
    r"np\.(ndarray\.)?(arg)?sort": {"order": "None ! 'x'"},
    r"np\.(ndarray\.)?repeat": {"repeats": "$count | $count | $counts | [2] ! -1 | 1.5 | [1, -1, 1] | [[1]]"},
    r"np\.(ndarray\.)?put": {"ind": INDICES},
    # NumPy writes beyond an `out` that is not in C order.
    r"np\.(ndarray\.)?choose": {"a": "$indices ! $same", "out": "None | np.zeros(3) | np.zeros((2, 3))"},
    r"np\.(ndarray\.)?searchsorted": {"a": "$rising"},
    r"np\.(ndarray\.)?compress": {"condition": "[True, False] | [0, 2, 1] | $vector | [] ! $mask"},
    r"np\.(take|put)_along_axis": {"indices": "$positions ! $indices | $same"},
    r"np\.digitize": {"bins": "$rising | $rising[::-1] | [] ! $array", "right": FLAG},
    r"np\.interp": {"xp": "$rising", "fp": "$vector"},
    r"np\.bincount": {"x": "$counts | [] | [True, False] ! $indices | [0.5]", "weights": "$vector | None"},
    r"np\.histogram2d": {"x y weights": "$vector", "range": "None | [(0, 3), (-1, 1)] ! (0, 1)"},
    r"np\.histogramdd": {"range": "None | [(0, 3)] * 3 ! (0, 1)"},
    # With repeated values, that would be a false promise.
    r"np\.(isin|setdiff1d)": {"assume_unique": "False"},
    r"np\.isin": {"kind": "None | 'sort' | 'table' ! 'other'"},
    r"np\.isdtype": {"dtype": "np.dtype($dtype)", "kind": "'integral' | 'real floating' ! 'other'"},
    r"np\.pad": {
        "mode": "'constant' | 'edge' | 'linear_ramp' | 'maximum' | 'mean' | 'median' | 'minimum'"
        " | 'reflect' | 'symmetric' | 'wrap' ! 'other'"
    },
    r"np\.(convolve|correlate)": {
        "a v": "$vector ! $array",
        "mode": "'full' | 'same' | 'valid' ! 'other' | 1",
    },
    r"np\.(ma\.core\.)?arange": {
        "start start_or_stop stop": "$count | -2 | 2.5 | np.float32(3) | np.uint8(4) ! None | np.nan | 1j",
        "step": "1 | 2 | -1 | 0.75 | $count ! None | np.nan",
        "*": "$count | 1, 5 | 0.5, 3, 0.75",
    },
    r"np\.(lin|log|geom)space": {"start stop": "$number | $number | $positive | $array"},
    r"np\.(tri[lu]_indices|eye|tri)": {"m": COUNT},
    r"np\.(.*_indices_from|fill_diagonal)": {"arr a": "$square | $same"},
    r"np\.(block)": {
        "arrays": "[[$same, $same], [$same, $same]] | [$array, $array] | $array ! [] | ($same,)"
    },
    r"np\.broadcast_shapes": {"*": "$shape, $shape | (3, 1), $count |  ! -1"},
    r"np\.ix_": {"*": "$counts, [0, 1] | $vector | [True, False], [] ! $array"},
    r"np\.gradient": {"*": " | $positive | $rising | np.arange(3.0) | 2, 0.5 ! $array"},
    r"np\.einsum": {
        "*": "'...i,...i', $same, $array | 'ii', $square | 'ij,jk->ki', $square, $square | '...->...', $array"
        " | 'i,j', $vector, $vector | 'i...->', $array ! 'i->j', $vector | 'i->ii', $vector | 'i,i', $vector"
    },
    r"np\.(linalg\.)?tensordot": {
        "axes": "0 | 1 | 2 | (0, 0) | ([0], [-1]) | ([0, 1], [0, 1]) ! -1 | ([0], [0, 1])"
    },
    r"np\.select": {"condlist": "[$mask, $mask] | [$mask] ! [] | [$same, $same]"},
    r"np\.piecewise": {
        "condlist": "[$mask, $mask] | [$mask] | $mask ! []",
        "funclist": "[lambda t: t - t.max(), np.square] | [$number, np.negative] | [1, 2, 3] | [np.abs]",
        "*": "",
    },
    r"np\.apply_(along_axis|over_axes)": {
        "func1d": "np.sum | np.sort | lambda t: t[:1] * 0.5 | lambda t: np.outer(t, t)",
        "func": "np.sum | np.cumsum",
        "a": "np.atleast_1d($same)",
        "axes": AXES,
        "*": "",
    },
    r"np\.fromfunction": {"function": "lambda *k: k[0] * 2 | lambda i, j: i - j"},
    r"np\.fromiter": {"iter": "$vector | range(3) ! $array"},
    r"np\.(un)?ravel_(multi_)?index": {
        "multi_index": "($indices, $indices) | (1, 2) | $counts ! ([0.5], [1])",
        "dims shape": "(3, 4) | (3, 4) | (2, 2, 3) | 9 ! (0, 3) | () | (-1, 2)",
    },
    r".*\.sliding_window_view": {"window_shape": "$count | (2, 2) | (1,) ! -1 | 9", "axis": AXES},
    # Any other view might reach beyond the array.
    r".*\.as_strided": {"x": "np.arange(6.0)", "shape": "(2,) | (3,)", "strides": "(0,) | (8,)"},
    r".*\.normalize_axis_index": {"ndim": "2 | 3", "msg_prefix": "None", "*": "$axis, 3"},
    r"np\.poly(der|int)|np\.polynomial\..*": {
        "m deg": COUNT,
        "p": "$vector ! $array",
        "c": "$vector | $array",
        "k": "$number | [1, 2] | [] ! None",
    },
    r"np\.polyfit": {"x y w": "$vector ! $array", "deg": "0 | 1 | 2 ! -1 | 1.5", "cov": FLAG},
    r"np\.poly.*": {"p a1 a2 u v": "$vector | $vector | $array"},
    r"np\.linalg\.matrix_power": {"n": OFFSET},
    r"np\.linalg\.multi_dot": {"arrays": "[$square, $square] | [$vector, $square, $array] ! [$square]"},
    r"np\.linalg\.qr": {"mode": "'reduced' | 'complete' | 'r' | 'raw' ! 'other'"},
    r"scipy\.linalg\.qr": {"mode": "'full' | 'economic' | 'r' ! 'other'"},
    r"scipy\.linalg\.eig": {"left right": FLAG},
    r"scipy\.linalg\.eig.*": {"b": "None | $square"},
    r"scipy\.linalg\.solve_banded": {"l_and_u": "(1, 1) | (0, 2) | (1, 0) ! (-1, 1)", "ab": "$square"},
    r"scipy\.linalg\.cho_solve": {"c_and_lower": "($square, True) | ($square, False)"},
    r"scipy\.linalg\.lu_solve": {"lu_and_piv": "scipy.linalg.lu_factor($square)"},
    r"(np|scipy)\.linalg\..*": {
        "a A": "$square | $square | $square | $array",
        "b": "$vector | $square | $array",
    },
    r"scipy\.special\.(polygamma|multigammaln)": {"n d": COUNT},
}
MANY = "$array | $array, $array | $same, $same | $vector, $vector | "


def _find(table, name):
    return next((entry for names, entry in table.items() if name in names.split()), None)


def choices(function, parameter):
    """The usual expressions for a parameter of the function that has this name, and the odd ones."""
    name = "*" if parameter.kind is parameter.VAR_POSITIONAL else parameter.name
    tables = [table for pattern, table in BY_FUNCTION.items() if re.fullmatch(pattern, function)]
    entries = [_find(table, name) for table in [*tables, BY_NAME, {"*": MANY}]]
    entry = next((entry for entry in entries if entry is not None), None)
    if entry is None and parameter.default is not parameter.empty:
        raise LookupError(f"{__file__} has no values for `{name}` of {function}")
    usual, _, odd = ("$array" if entry is None else entry).partition("!")
    return [[text.strip() for text in part.split("|")] for part in (usual, odd or usual)]

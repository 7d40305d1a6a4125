"""What random loop nests are made of.

Axes have the length `n` or `m`, or else `h`, which is 3. A rule with `$` in its name exists for both `n` and
`m`: `$` stands for that one, and `?` for the other. These rules depend on the loops around the text, and so
are not here: `element`, `target`, `counter`, `i_$` (a position on the axis) and `at_$` (any subscript).
"""

from .writing import rules

# The shapes of the arrays of numbers, as letters. `f` is flat, with n * m elements.
ARGUMENTS = {"a": "nm", "b": "nm", "c": "mn", "q": "nn", "g": "nmh", "u": "n", "v": "n", "x": "m", "y": "m"}
SCRATCH = {"e": "nm", "d": "mn", "w": "n", "z": "m"}
# Arrays that hold positions along their own axis.
POSITIONS = {"p": "n", "r": "m"}
# How each variable starts. `a`, the number `s` and the small int `k` are arguments.
LOCALS = {
    "e": "np.zeros_like(a)",
    "d": "a.T.copy()",
    "w": "np.zeros(n, a.dtype)",
    "z": "np.ones(m, a.dtype)",
    "t": "s * 2",
    "total": "s",
    "best": "s.real",
    "j": "0",
}

# In these, I is a counter and N the length of its axis. O is the counter of a loop further out.
# Ranges go by how far they stay from the start and from the end of the axis.
RANGES = {
    (
        0,
        0,
    ): """N | N | N | N | N | N | N | N - 1, -1, -1 | 0, N, 2 | k, N | N // 2 | min(k + 2, N) | N - 1, -1, -2
        | N - 6 * k""",
    (1, 1): "1, N - 1 | 1, N - 1 | 1, N - 1 | N - 2, 0, -1 | 1, N - 1, 2",
    (1, 0): "1, N | 1, N | N - 1, 0, -1 | 1, N, 3",
    (0, 1): "N - 1 | N - 1 | N - 2, -1, -1 | 0, N - 1, 2",
    (2, 2): "2, N - 2 | 4 * k + 2, N - 2",
}
STEPS = "5 | 6 | 7 | 9 | k + 4 | 4 * k - 1"
# Inside a loop over the same axis, and inside any loop.
TRIANGLES = {
    (0, 0): "O + 1 | O, N | max(O - 2, 0), min(O + 3, N) | N - O | N - 1, O - 1, -1",
    (0, 1): "O | O | O - 1, -1, -1",
    (1, 0): "O + 1, N | O + 1, N",
}
RAGGED = {(0, 0): "min(O, N) | O % 2, N, 2 | O, min(O + 4, N)", (1, 1): "1 + O % 2, N - 1, 2"}
GUARDS = {
    (1, 0): "I > 0 | I >= 1 | I != 0",
    (0, 1): "I < N - 1 | I + 1 < N | I != N - 1",
    (1, 1): "0 < I < N - 1 | I > 0 and I < N - 1 | not (I == 0 or I == N - 1)",
    (2, 2): "2 <= I < N - 2",
}
# Valid wherever I is. P is an array of positions.
SUBSCRIPTS = """I - 1 | N - 1 - I | -1 - I | (I + 1) % N | (I - 1) % N | (I + k) % N | (I + N - 2) % N
    | 2 * I % N | min(I + 1, N - 1) | max(I - 1, 0) | min(max(I - k, 0), N - 1) | I // 2 | abs(I - 1) % N
    | P[I] | P[I] | P[I] | P[P[I]] | P[I] - N | (P[I] + I) % N | 0 | -1 | (I + 1 if I + 1 < N else 0)
    | j % N | (I + O) % N"""
OUT_OF_RANGE = "I + 1 | I + k | 2 * I | I - N - k | P[I] + 1 | I + O | j"
# Where no loop goes along the axis.
FIXED_SUBSCRIPTS = "0 | -1 | N // 2 | k % N | O % N | min(O, N - 1)"

ELEMENTS = rules(
    value="""{element} | {element} | {element} | {element} {op} {element} | {element} {op} {value} | t | s
        | ({value}) {op} ({value}) | {number} * {element} | {element} + {element} - {element} | {unary}
        | {element} * s | {element} + {counter} | ({value} if {test} else {element}) | {extreme}""",
    real="{element}{re}",
    extreme="max({real}, {real}) | min({real}, {real}) | np.maximum({real}, 0) | abs({element})",
    op="+ | + | - | *",
    put="= | = | = | += | += | -=",
    test="""{real} > 0.37 | {real} < 1.37 | {real} > {real} | t{re} > 0.37 | {counter} % 2 == 0 | k > 1
        | {counter} > k | {counter} != {counter} | {counter} < {counter} | {counter} == 0 | j < 5
        | ({test} and {test}) | ({test} or {test}) | not {test} | {counter} + {counter} < n""",
    write="""{target} {put} {value} | {target} {put} {value} | {target} {put} {value}
        | {target1} = {target1} {op} {element} | {target1}, {target2} = {target2}, {target1}
        | {target1} = max({target1}{re}, {real}) | {target} = {number} | {target} *= -1
        | {target1} += {element1}; {target} -= {element1} | t = {value}; {target} {put} t {op} t""",
    accumulate="""total += {value} | total += {element} * {element} | total = {value} - total | t = {value}
        | t += {value} | total -= {element} | best = max(best, {real}) | best = min({real}, best) | j += 1
        | j = {counter} | j += int({real} > 0.37) | {target} = t; t = {element} | t += {element}; {target} = t
        | best = np.maximum(best, {real}) | t, total = total, t + {element} | t *= 1 - 2 * ({counter} % 2)""",
    fold="""t += {value} | t += {element} * {element} | t -= {value}
        | t = t if t{re} > {element1}{re} else {element1}""",
    # L and R are the two factors, and H is an element that goes with the target.
    contraction="L * R | L * R | s * L * R | L * R * s | (L - 1) * (R + s) | H * (L * R) | abs(L - R)",
    # J is the counter along the row, and i0 that of the row.
    sweep="""z[J] = {value} | z[J] = {value} | z[J] = {element} - z[J - 1] | z[J] += {element}
        | {target} {put} z[J] | {target} {put} z[{at_m}] | a[i0, J] {put} z[J] | a[i0, J] += z[J]; z[J] = 0
        | e[i0, J] = e[i0, J - 1] + {value} | a[i0, J] -= e[i0, J] | a[i0, J] {put} a[i0, {pivot}] + {element}
        | t = a[i0, J]; a[i0, J] = {element}; a[i0, {pivot}] += t
        | t = {element} - t; {target} = {unary} + t""",
    pivot="0 | m // 2 | m - 1 | min(i0, m - 1)",
    before_sweep="z[:] = {scalar} | z[0] = {element} | z[:i0] = 0 | z[:] = a[i0]",
    swap="""a, b = b, a | u, v = v, u | x, y = y, x | a, e = e, a | u, v, w = v, w, u | a[:] = e
        | u = w.copy()""",
)

ARRAYS = rules(
    v_n="u | v | w",
    v_m="x | y | z",
    m_n="a | b | e",
    m_m="c | d",
    p_n="p",
    p_m="r",
    shift="1:-1 | :-2 | 2:",
    **{
        "span_$": "1: | :-1 | ::2 | 1::2 | ::-1 | k: | :{i_$} | {i_$} + 1: | {i_$}:",
        "vector_$": """{v_$} | {v_$} | {v_$}[::-1] | {m_$}[:, {at_?}] | {m_?}[{at_?}] | {v_$}[{p_$}]
            | ({vector_$} {op} {vector_$}) | ({vector_$} * {scalar}) | np.roll({vector_$}, {turn})
            | {matrix_$}.sum(axis=1, dtype=a.dtype) | {matrix_?}.sum(axis=0, dtype=a.dtype)
            | ({matrix_$} @ {v_?}) | ({v_?} @ {matrix_?}) | {matrix_$}{re}.max(axis=1)
            | np.cumsum({v_$}, dtype=a.dtype) | np.where({v_$}{re} > 0.37, {vector_$}, s)
            | np.pad({v_$}, 1{mode})[{shift}] | np.arange($).astype(a.dtype)
            | np.concatenate(({v_$}[k:], {v_$}[:k])) | np.abs({vector_$})""",
        "matrix_$": """{m_$} | {m_$} | {m_?}.T | ({matrix_$} {op} {matrix_$}) | ({matrix_$} {op} {v_?})
            | ({matrix_$} - {vector_$}[:, None]) | ({matrix_$} * {scalar}) | {m_$}[::-1] | {m_$}[:, ::-1]
            | np.roll({m_$}, {turn}, axis=0) | np.roll({matrix_$}, {turn}, axis=1) | {m_$}[{p_$}]
            | {m_$}[:, {p_?}] | np.outer({v_$}, {v_?}) | np.pad({m_$}, 1{mode})[{shift}, {shift}]
            | np.where({m_$}{re} > 0.37, {matrix_$}, {m_$}) | np.maximum({matrix_$}{re}, 0)
            | f.reshape($, ?) | {m_?}.reshape($, ?)""",
        "stencil_$": """{m_$}[{shift}, {shift}] | {m_$1}[{shift}, {shift}] {op} {m_$1}[{shift}, {shift}]
            | {m_$1}[2:, 1:-1] + {m_$1}[:-2, 1:-1] - {m_$1}[1:-1, 2:] - {m_$1}[1:-1, :-2]
            | {stencil_$} + {number} * {matrix_$}[{shift}, {shift}]""",
        # What a loop along the other axis might do.
        "row_$": """{m_$}[:, {at_?}] {put} {vector_$} | {m_?}[{at_?}] {put} {vector_$} | {v_$} += {vector_$}
            | {m_?}[{at_?}, {span_$1}] {put} {vector_$}[{span_$1}] | {v_?}[{at_?}] {put} {v_$} @ {vector_$}
            | {m_?1}[{at_?}, 1:-1] {put} {m_?1}[{at_?}, {shift}] {op} {m_?}[{at_?}, {shift}]
            | {v_?}[{at_?}] = {vector_$}[{span_$}].sum(dtype=a.dtype) | {v_$} = {vector_$} - {vector_$}""",
        "whole_$": """{m_$}[:] = {matrix_$} | {m_$}[1:-1, 1:-1] {put} {stencil_$} | {m_$} += {matrix_$}
            | {m_$}[{shift}, {shift}] {put} {stencil_$} | {m_$} = ({matrix_$} {op} {matrix_$}).copy()
            | {v_$}[:] {put} {vector_$} | {v_$}[{shift}] {put} {v_$1}[{shift}] {op} {v_$1}[{shift}]
            | {v_$} = {vector_$} {op} {vector_$} | {v_$}[{p_$}] {put} {vector_$} | total += {scalar}
            | np.add.at({v_$}, {p_$}, {vector_$}) | {m_$}[{m_$}{re} > 0.37] = s | {row_$}
            | {m_$}[{span_$1}, {span_?1}] {put} {matrix_$}[{span_$1}, {span_?1}] | {product}
            | total += {matrix_$}.sum(dtype=a.dtype) | best = max(best, {matrix_$}{re}.max())""",
    },
    scalar="s | {number} | t | {vector_n}.sum(dtype=a.dtype) | ({v_m} @ {vector_m})",
    product="""q += {matrix_n} @ {matrix_m} | {m_n}[:] = q @ {matrix_n} | {v_n}[:] = q.T @ {v_n}
        | {m_n} += g.sum(axis=2, dtype=a.dtype) | g -= {matrix_n}[:, :, None] | q[:] = q.T
        | {v_n} += ({v_n1}[:, None] - {v_n1}).sum(axis=1, dtype=a.dtype)""",
    turn="1 | -1 | 2 | k",
    mode=''' | , mode="edge" | , mode="wrap"''',
)

# What the rarer transformations act on. Each `>` indents a line. `@n` is a loop along that axis, which may
# be followed by its range, `@t` is one in time, and `@` is a sum of products. A counter is `i` and the number
# of loops around its own. `~name` is expanded last, when the loops around it are known.
IDIOMS = rules(
    product="""@ | @ | @ | if k > 0:; >@
        | @n; >@n {triangle}; >>q[i0, i1] *= s; >>@m; >>>q[i0, i1] += {m_n}[i0, i2] * {m_n}[i1, i2]
        | @n; >@m; >>@n {triangle}; >>>q[i0, i2] += s * {m_n}[i0, i1] * {m_m}[i1, i2]
        | @n; >@n {triangle}; >>@m; >>>q[i1, i0] -= ({m_n}[i1, i2] + x[i2]) * {m_m}[i2, i0] * u[i0]
        | @n; >@m; >>@n {triangle}; >>>e[i0, i1] += q[i2, i0] * b[i2, i1]
        | @h; >@n; >>@n; >>>@m; >>>>q[i1, i2] += g[i1, i3, i0] * {m_n}[i2, i3]
        | @n; >@n; >>@m; >>>@h; >>>>q[i0, i1] -= g[i0, i2, i3] * g[i1, i2, i3]""",
    stencil="""@t; >{there_v}; >{back_v} | @t; >{there_v}; >{step_v}; >{back_v} | @t; >{there_m}; >{back_m}
        | @t; >{there_m}; >{back_m}; >{step_m} | @m; >{there_v}; >{back_v}; >{m_m}[i0] = u
        | u = u + 1; @t; >{there_v}; >{step_v}; >u, w = w, u | a = a + 1; @t; >{there_m}; >a, e = e, a
        | @n n - 2; >part = np.zeros(n - 2, a.dtype); >part += u[2:] * (i0 % 2); >u[1:-1] = part - u[1:-1]
        | @t; >{there_v}; >{tally}; >{back_v}; >{tally} | @t; >{there_m}; >{back_m}; >{tally}
        | @t; >{there_m}; >e[0] = e[{inner}]; >e[-1] = e[{inner}]; >{back_m}
        | u, v = u + 1, v + 1; @t; >{there_v}; >w -= v; >u, v, w = w, u, v""",
    checkerboard="""@n 1, n - 1; >@m 1, m - 1; >>if {colour}:; >>>{relax}
        | @n 1, n - 1; >@m 1, m - 1; >>if {colour}:; >>>{relax}; >>else:; >>>{relax}
        | @n 1, n - 1; >@m 1 + {phase} % 2, m - 1, 2; >>{relax}
        | @n; >@m; >>a[{beside}, (i1 + {near}) % m] {put} b[i0, i1] - a[{beside}, i1]
        | @n {laps}; >u[(i0 + {near}) % n] = v[i0 % n] + i0""",
    ensemble="""@t; >{member}; >{member} | @t; >{member}; >{member}; >{member}
        | @t; >w = u - w; >{member}; >u -= w; >{member}
        | @m m; >w = u - w; >{member}; >d[i0] = w; @m; >v = d[i0] - v; >{member}; d = s
        | @m; >@n n; >>{v_n1}[i1] = ~value - {v_n1}[i1]; >{member}; >{member}""",
    pivot="""@n; >@n; >>q[{pivot_n}, i1] = min(q[{pivot_n}, i1]{re}, q[i0, i0]{re} + ~real)
        | @n; >@n; >>{v_n1}[i1] {put} {v_n1}[{pivot_n}] - ~element
        | @n; >@n; >>{v_n1}[i1] = ~element; >>{v_n1}[{pivot_n}] += ~element
        | @n; >@n; >>if ~test:; >>>{v_n1}[i1] {put} {v_n1}[{pivot_n}] - ~element
        | @n; >@n; >>{v_n1}[i1] -= {v_n1}[i0] * (q[i0, i1]{re} > 2); >>{v_n1}[i0] += ~element
        | @n; >@n; >>@n; >>>q[i1, i2] = min(q[i1, i2]{re}, abs(q[i1, i0] + q[i0, i2]))""",
    scratch="""@n; >{fill}; >@m; >>~target {put} z[~at_m] | @n; >{fill}; >{fill}; >{m_n}[i0] {put} z; z = s
        | @n; >@m m; >>z[i1] = ~value; >@m; >>{m_n}[i0, i1] {put} z[~at_m]; z = s
        | @n; >z[0] = ~element; >@m 1, m; >>z[i1] = ~element - z[i1 - 1]; >{m_n}[i0] {put} z[::-1]
        | @t; >@n; >>@m; >>>z[i2] = ~element; >>@m; >>>{m_n}[i1, i2] -= z[~at_m]; z = s
        | z[:] = 0; @n; >z[r] += {m_n}[i0]; >@m m; >>{m_n}[i0, i1] += z[i1]; >>z[i1] = 0; z = s""",
    triangle="""@n {way}; >{diagonal}; >@n {triangle}; >>{column}
        | @n {way}; >@n {triangle}; >>{column}; >{diagonal} | @n; >@n {triangle}; >>{column}""",
    stages="""e = {matrix_n} * 2; {m_n}[1:-1, 1:-1] {put} e[{shift}, {shift}] - e[{shift}, {shift}]; e = s
        | w = {vector_n} + 1; {v_n}[1:] {put} w[1:] * w[:-1]; @n; >~target {put} w[~at_n]; w = s
        | @n n; >w[i0] = ~value; >if ~test:; >>w[i0] += ~element; @n; >~target -= w[~at_n]; w = s""",
    scatter="""@n 1, n - 1; >{v_n1}[i0 + {near}] += ~value; >{v_n1}[i0 + {near}] -= ~element
        | @n; >t = ~element; >{v_n1}[{beside}] += t; >if ~test:; >>{v_n1}[{beside}] -= t
        | @n 1, n - 1; >@m 1, m - 1; >>e[i0 + {near}, i1] += ~element; >>e[i0, i1 + {near}] += ~element
        | @n; >@m; >>{m_n1}[{beside}, i1] += ~element; >>{m_n1}[{beside}, i1 - 1] -= ~element
        | @n n - 2; >@h; >>{v_n}[{window}] += ~value | @h; >@n n - 2; >>{v_n}[i0 + i1] += ~value
        | @n n - 2; >@h; >>@m m - 2; >>>@h; >>>>{m_n}[{window}, i2 + i3] += ~element""",
    recurrence="""@n; >t = ~element - t; >~target {put} {costly} | @n; >t = ~value - t; >total += {costly}
        | @n; >t, total = total, np.sin(~element) - t; >~target {put} {costly}
        | @n; >total += {costly}; >t = np.sin(~element) - t; >~accumulate
        | @m; >@n; >>e[i1, i0] = t = e[i1 - 1, i0] + ~element; >>~target {put} {costly}
        | @t; >@m; >>@n; >>>{m_n1}[i2, i1] = ~element - {m_n1}[i2 - 1, i1]
        | @m; >e[:, i0] = {vector_n} - e[:, i0 - 1]; {v_n} += e.sum(axis=1, dtype=a.dtype); e = s""",
    sum="""@n; >if ~test:; >>@m; >>>{gather} | @n; >@m; >>if ~test:; >>>{gather}
        | @n; >@m; >>{gather}; >>{gather}
        | @n; >if ~test:; >>{v_m} += {m_n}[i0]; >>total += {vector_m}.sum(dtype=a.dtype)
        | @n; >if k > 1:; >>{v_n}[i0] += f.reshape(n, m)[i0, ~span_m].sum(dtype=a.dtype)""",
    matrices="""@n; >tiny = g[i0, :3] / 4 + 4 * np.eye(3); >{small}
        | tiny = g[:, :3] / 4 + 4 * np.eye(3); {v_n} += np.linalg.det(tiny)
        | g[:, :3] = np.linalg.solve(g[:, :3] / 4 + 4 * np.eye(3), g[:, -3:])""",
    rows="""@n; >@m 1, m; >>e[i0, i1] = ~element - e[i0, i1 - 1]; >@m; >>{m_n}[i0, i1] {put} e[i0, ~at_m]
        | @n; >@m m; >>e[i0, i1] = ~value; >@m; >>e[i0, i1] -= e[i0, ~at_m]
        | @n; >t = s; >@m; >>t = {m_n1}[i0, i1] - t; >>z[i1] += t; >{v_n}[i0] = t
        | @n; >@m; >>if ~test:; >>>z[~at_m] += ~element | @n; >w[i0 % 2] += ~value; >z[i0 % 4] -= ~element
        | @n; >@m; >>if ~test:; >>>{flag} | @t; >j = 0; >@n; >>if ~test:; >>>{flag}; >>~write; >total += j""",
    edge="""@n n; >@n i0 + 1, n; >>~target {put} {v_n}[i0 + 1]
        | @n n; >@n i0; >>~target {put} {v_n}[i0 - 1]
        | @n n; >@n i0 + 1, n; >>{v_n}[i0 + 1] {put} ~element
        | @n n; >if i0 + 3 < n:; >>~target {put} {v_n}[i0 + 3]
        | @n n; >if ~test and i0 + k < n:; >>~target {put} {v_n}[i0 + k]
        | @m m; >@n; >>if i0 + 1 < m and ~test:; >>>{v_m}[i0 + 1] {put} ~element
        | @m m; >@n; >>if i0 > 0:; >>>~target {put} {v_m}[i0 - 1]
        | @m m - 8 * k; >~target {put} {v_m}[8 * k]""",
    extreme="""@n; >@m; >>{v_m1}[i1] = {max}({v_m1}[i1]{re}, {m_n}[i0, i1]{re})
        | @n; >@m; >>{v_n1}[i0] = {max}({v_n1}[i0]{re}, ~real) | @n; >@m; >>best = {max}(best, ~real)
        | @m; >x[r[i0]] = {max}(x[r[i0]]{re}, ~real)
        | @n; >@m; >>if ~test:; >>>x[i1] = {max}(x[i1]{re}, ~real) | @n; >best = {max}(~real, best)""",
    matmul="""q[:] {put} {matrix_n} @ {matrix_m} | {m_n}[:] = q @ {matrix_n} | {m_m}[:] = {m_m} @ q.T
        | q[:, :3] += {m_n}[:, k:] @ g[0, k:] | g[0] += {m_m} @ g[:, 0]
        | @n; >g[i0, :3] -= g[i0].T @ g[i0 - 1] | @h; >q += g[:, :, i0] @ {m_m} | g[:] = g @ g[0, :3]""",
    shapes="""@n; >part = {m_n}[i0, ~span_m] * 2; >{v_n}[i0] += {summary}
        | @n; >part = {v_n}[~span_n]; >t -= {summary}
        | @n; >part = {m_n}[:i0].sum(axis=0, dtype=a.dtype); >{m_n}[i0] {put} part - {summary}
        | @m 1, m; >if n * m % i0 == 0:; >>grid = f.reshape(i0, -1); >>grid[{corner}] += ~element
        | @t; >if ~test:; >>grid = f.reshape(m, n); >>@n; >>>@m; >>>>grid[i2, i1] -= grid[~at_m, i1]
        | kept = [s]; @n; >if ~test:; >>kept.append(~element + s); part = np.array(kept); total += {summary}
        | @m m - 2; >part = np.zeros(m - 2, a.dtype); >@m m - 2; >>part[i1] = ~element; >x[i0] += {summary}
        | part = u.copy(); @t; >part = part[1:] - part[:-1]; >total += {summary}
        | part = u[:1]; @t; >part = np.concatenate((part, v[:k] + i0)); >total += {summary}""",
    narrow="""low = a{re}.astype({narrow}); @n; >@m; >>{narrowed}; b += low
        | low = a{re}.astype({narrow}); @m; >@n; >>low[i1, i0] += low[~at_n, ~at_m]; b += low
        | low = a{re} > 0.37; @n; >@m; >>{flagged}; b += low
        | @n; >low = a[i0]{re} > ~real; >j += int(low.sum()); >if low.{quantifier}():; >>~write""",
    failure="""@n; >~write; >{failure}; >~write | @n; >@m; >>~write; >>{failure}
        | @m; >@n; >>{failure}; >>~write | @n; >~row_m; >{failure} | @t; >{there_v}; >{failure}; >{back_v}
        | @n; >{fill}; >{failure}; >{m_n}[i0] {put} z | @n; >@m; >>{gather}; >{failure}
        | @n; >~write; >if ~real > 3 and i0 > 4:; >>raise ValueError("too large"); >~write""",
)
# The rules that only idioms use.
PARTS = rules(
    near="-1 | 0 | 1",
    triangle="i0 | i0 + 1 | i0, n | i0 + 1, n | n - i0 | i0 - 1, -1, -1 | i0 - 2 | i0 + 2, n",
    there_v="""w[1:-1] = u[2:] - u[:-2] | w[2:-2] = u[4:] - u[1:-3] | w[1:] = u[:-1] + i0
        | @n 1, n - 1; >>w[i1] = u[i1 + {near}] - u[i1 + {near}] + v[~at_n]""",
    back_v="u[1:] -= w[:-1] | u[{shift}] = w[{shift}] - v[{shift}] | u[:] = w | u[1:-1] = w[2:] - w[:-2]",
    step_v="{v_n}[{shift}] -= {v_n}[{shift}] | {v_n}[0] = {v_n}[1] | {v_n}[-1] = i0 | {v_n}[-2:] *= -1",
    tally="""total += {v_n}.sum(dtype=a.dtype) | total -= {m_n}.sum(dtype=a.dtype) * i0 | t += s | t += u[1]
        | x[i0 % m] = u @ w | t = w[1:].sum(dtype=a.dtype) - t | best = max(best, {v_n}{re}.max())""",
    inner="1 | 2 | -2",
    phase="i0 | (i0 + k) | k | (i0 + 1)",
    colour="(i1 + {phase}) % 2 == 0 | (i1 + {phase}) % 2 != k | (i0 + i1) % 2 == k % 2 | (i1 - i0) % 2",
    relax="""a[i0, i1] = a[i0 - 1, i1] + a[i0 + 1, i1] - a[i0, i1 - 1] - a[i0, i1 + 1]
        | a[i0, i1] {put} a[i0 + {near}, i1 + {near}] - b[i0, i1]
        | a[i0 + {near}, i1] -= a[i0, i1 + {near}]""",
    laps="n | n + 1 | n - 1 | 2 * n",
    there_m="e[1:-1] = a[2:] - a[:-2] | e[1:-1, 1:-1] = a[{shift}, {shift}] - a[{shift}, {shift}]",
    back_m="a[:-1, 1:] -= e[1:, :-1] | a[{shift}] = e[{shift}] + b[{shift}] | a[:] = e",
    step_m="{m_n}[-1] = {m_n}[-2] | {m_n}[:, 0] = {v_n} | {m_n}[:, 0] = {m_n}[:, -1] | {m_n} -= {m_n}",
    member="""{v_n1} -= {v_n} | {v_n1} = {v_n} - {v_n1} * {number} | {v_n}[:] = {v_n} + t | t += s
        | u, v = v, u - v | total += {v_n}.sum(dtype=a.dtype) | {v_n} += i0 | w = np.where(u{re} > 0.37, w, v)
        | best = max(best, {v_n}{re}.max()) | t = {v_n}.sum(dtype=a.dtype)""",
    pivot_n="i0 | i0 | i0 | 0 | n - 1 | n // 2",
    fill="z[:] = {m_n}[i0] | z[1:] = {m_n}[i0, 1:] | z[:i0] = s | z[::2] = ~element | z += {v_m}",
    way="n | n | n - 1, -1, -1 | 1, n",
    diagonal="u[i0] *= -1 | u[i0] = v[i0] - u[i0] | u[i0] += q[i0, i0] | v[i0] = u[~at_n] | ~write",
    column="""u[i1] -= q[i1, i0] * v[i0] | u[i1] = q[i1, i0] - u[i0] | u[i0] += q[i1, i0] * v[i1]
        | u[i1] += q[i1, i0] * (u[i0]{re} > 0.37) | q[i1, i0] {put} ~element""",
    beside="i0 | i0 - 1 | (i0 + 1) % n | (i0 - 1) % n | min(i0 + 1, n - 1) | max(i0 - 1, 0)",
    window="i0 + i1 | i0 + 2 - i1 | n - 1 - i0 - i1",
    costly="np.sin(t) | np.exp(-abs(t)) | np.tanh(~element) + t",
    gather="""total += ~element | {v_n}[i0] += ~value | {v_m}[i1] += ~value | best = max(best, ~real)
        | {v_m1}[i1] = max({v_m1}[i1]{re}, ~real) | {v_n1}[i0] = min({v_n1}[i0]{re}, ~real)
        | {v_m1}[r[i1]] = max({v_m1}[r[i1]]{re}, ~real) | {v_m}[0] += ~element""",
    summary="""part.sum(dtype=a.dtype) | part @ part | np.cumsum(part, dtype=a.dtype).sum(dtype=a.dtype)
        | (part - part[::-1] * 2).sum(dtype=a.dtype) | np.sort(part{re})[:2].sum(dtype=a.dtype)
        | np.searchsorted(np.sort(part{re}), 0.37) | part[part{re} > 0.37].sum(dtype=a.dtype)""",
    flag="j = 1 | t = s | best = s.real + 1 | j = k",
    max="max | min | max | min | np.maximum",
    corner="0, 0 | -1, -1 | :, 0 | 0",
    narrow="np.int8 | np.int16 | np.uint8 | np.float16",
    narrowed="""low[i0, i1] *= low[~at_n, ~at_m] | low[i0, 0] += low[i0, i1] | low[0, i1] -= low[i0, i1]
        | low[~at_n, ~at_m] = max(low[i0, i1], low[~at_n, ~at_m]) | low[i0, i1] = -low[~at_n, ~at_m]""",
    flagged="""low[i0, i1] = ~test | low[0, i1] |= ~test | low[i0, 0] &= ~test | low[~at_n, ~at_m] ^= ~test
        | j += int(low[~at_n, ~at_m])""",
    quantifier="any | all",
    failure="""t += {v_n}[p[~at_n] + 1] | {v_n}[p[~at_n] + k] += ~element | j += 5 // (i0 - 7 * k)
        | t += {v_m}[i0 + k] | t += f.reshape(n, m + k // 3)[0, 0]""",
    small="""{v_n}[i0] = np.linalg.det(tiny) | g[i0, 0] = np.linalg.solve(tiny, g[i0, -1])
        | g[i0, :3] = np.linalg.cholesky(tiny @ tiny.T) | g[i0, 1] = tiny @ g[i0, 0]""",
)

_FLOATS = rules(
    re="",
    number="2 | -1 | 0.5 | 0.25 | 3",
    unary="""-{element} | ({value}) / 2 | {element} ** 2 | np.sin({value}) | np.sqrt(abs({element}) + 1)
        | {element} / (1 + abs({element})) | np.exp(-abs({element})) | np.tanh({element})""",
)
# By the kind of the dtype.
NUMBERS = {
    "f": _FLOATS,
    "c": _FLOATS
    | rules(
        re=".real",
        number="2 | 1j | 0.5 | (1 - 1j)",
        unary="-{element} | np.conj({value}) | {element} ** 2 | {element} / (1 + 1j) | np.exp(1j * {real})",
        extreme="{element} * {element}.imag | {element} * abs({element})",
    ),
    "i": rules(
        re="",
        number="2 | -1 | 3",
        unary="""-{element} | ({value}) // 2 | ({value}) % 5 | ({value}) % (k + 2) | ({element} & 6)
            | {element} // (abs({element}) + 1) | ({element} >> 1) | ({element} ^ {element})""",
    ),
}


def _on_axis(text, axis, other):
    return text.replace("$", axis).replace("?", other)


GRAMMAR = ELEMENTS | {
    _on_axis(name, *axes): [_on_axis(production, *axes) for production in rule]
    for name, rule in ARRAYS.items()
    for axes in ("nm", "mn")
}

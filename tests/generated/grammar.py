"""What random programs are made of.

Every axis has length N, so most programs are valid.
"""

from .writing import rules

NAMES = rules(m="a | b | c", v="u | v | w", s="s | t", number="0.5 | 2 | -1.5 | 0.25 | 1 | -0.75")

INDICES = rules(
    # From 0 to N - 1.
    i="""{counter} | {counter} | {counter} | k | j | 0 | 1 | 2 | (N - 1 - {counter}) | ({i} + 1) % N | p[{i}]
        | {i} // 2 | min({i}, {i}) | max({i} - 1, 0) | ({i} if {test} else {i})
        | int(({v}.real > 0.37).sum()) % N""",
    at="{i} | {i} | {i} | -1 | -2 | {i} - 1 | -1 - {i}",
    # N positions, N - 2 positions, and any number of them.
    all=": | : | ::-1 | p | p[::-1] | p - N | (p + {i}) % N | np.arange(N)",
    inner="1:-1 | :-2 | 2: | 1:-1 | :-2 | 2: | -2:0:-1 | k % 3:k % 3 + N - 2 | p[2:]",
    span="""{i}: | :{i} | {i} + 1: | :{i} + 1 | {i}:{i} | {i}::2 | ::2 | 1::3 | {i}::-1 | :{i}:-2 | -{i}:
        | {i}:N + 3 | ::{i} + 1 | {i1}:{i1} + 2 | {i1} - 1:{i1} + 1""",
    some="{span} | {span} | {span} | {mask} | p[{span}] | [0, 2, 0] | np.nonzero({mask})[0]",
    mask="{v}.real > 0.37 | {vector}.real < 0.13 | p > {i} | (p % 2 == 0) & ({v}.real < 0.61)",
    shift="1:-1 | :-2 | 2:",
)

EXPRESSIONS = rules(
    unary="np.sin | np.cos | np.tanh | np.sin | - | np.abs | squash",
    op="+ | - | * | + | *",
    test="""{s}.real > 0.37 | {scalar}.real > 0.13 | {scalar}.real < 0.61 | {i} < {i} | {i} % 2 == 0 | k > 1
        | not {test} | ({test} and {test}) | ({test} or {test}) | ({mask}).any() | r.size > 2
        | -0.43 < {scalar}.real < 0.71""",
    scalar="""{s} | {v}[{at}] | {v}[{at}] | {m}[{at}, {at}] | {m}[{at}][{at}] | {unary}({scalar})
        | ({scalar} {op} {scalar}) | ({scalar} {op} {number}) | ({scalar} * {i}) | {vector}.mean()
        | {matrix}.mean() | {ragged}.sum() | ({vector} @ {vector} / N) | {vector}.real.max()
        | ({m}[{at}, {span1}] @ {v}[{span1}]) | ({scalar} if {test} else {scalar}) | float({scalar}.real)
        | ({scalar} / (2 + abs({scalar}))) | max({scalar}.real, 0.21) | {m}.reshape(-1)[{i} * 2]
        | (np.tanh({scalar}) ** 2) | np.sin({v}[:3]).prod() | first_above({v}, 0.37)""",
    # These can be written through.
    vector_view="""{v} | {v} | {v}[::-1] | {m}[{at}] | {m}[:, {at}] | {matrix_view}[{at}] | {m}[..., {at}]
        | {vector_view}[:] | {v}[None][0] | {m}.reshape(-1)[1:N + 1] | {m}.ravel()[::N + 1]
        | row({m}, {i})""",
    matrix_view="""{m} | {m} | {m} | {m}.T | {m}[::-1] | {matrix_view}[:, ::-1] | {m}[...]
        | {m}.reshape(2, -1).reshape(N, N) | {m}[:, None].transpose(2, 1, 0)[:, 0]""",
    vector="""{v} | {vector_view} | {vector_view} | {unary}({vector}) | ({vector} {op} {vector})
        | ({vector} {op} {scalar}) | ({number} {op} {vector}) | {vector}[{all}] | {m}[{all}, {at}]
        | {m}[p, p[::-1]] | {matrix}.mean(axis=0) | {matrix}.sum(axis=-1) | {matrix}.real.min(axis=1)
        | ({matrix} @ {vector} / N) | ({vector} @ {matrix} / N) | np.where({mask}, {vector}, {scalar})
        | {vector}.copy() | np.full(N, {scalar}) | np.concatenate(({v}[{i1}:], {v}[:{i1}]))
        | np.maximum({vector}.real, 0.21) | {m}[{some}].sum(axis=0)
        | ({vector} if {test} else {vector}).copy() | np.exp(-abs({vector})) | np.zeros_like({v})""",
    matrix="""{m} | {matrix_view} | {matrix_view} | {unary}({matrix}) | ({matrix} {op} {matrix})
        | ({matrix} {op} {vector}) | ({matrix} {op} {scalar}) | ({vector}[:, None] {op} {vector})
        | ({matrix} @ {matrix} / N) | {matrix}[{all}] | {m}[p[:, None], p] | {matrix}.copy() | {m}[:, {all}]
        | np.where({m}.real > 0.37, {matrix}, {vector}) | ({matrix} - {m}.mean(axis=1, keepdims=True))
        | ({m}[:, :, None] * {m}).mean(axis=1) | np.outer({vector}, {vector})""",
    ragged="""r | {vector}[{some}] | {m}[{at}, {some}] | {m}[{some}, {at}] | {unary}({ragged})
        | ({ragged} {op} {scalar}) | {ragged}[1:] | {ragged}[::-1] | r[r.real > -0.43] | {m}[{m}.real > 0.61]
        | ({v}[{some1}] {op} {v}[{some1}]) | {m}[{span}, {span}].flatten()
        | np.concatenate((r[:3], {v}[{span}])) | ({v}[:{i}] * {v}[:1]) | (r * {v}[{i}:][:1])
        | ({m}[{span1}, {span2}] @ {v}[{span2}]) | ({v}[{some}, None] * r[:3]).ravel()
        | {m}[:, {some}].sum(axis=0)""",
    stencil="""{m}[{shift}, {shift}] | {m1}[{shift}, {shift}] {op} {m1}[{shift}, {shift}] * {number}
        | ({m1}[2:, 1:-1] + {m1}[:-2, 1:-1] + {m1}[1:-1, 2:] + {m1}[1:-1, :-2]) / 4
        | {unary}({stencil}) {op} {m}[{inner}, {shift}]""",
)

STATEMENTS = rules(
    put="= | = | = | += | -= | *=",
    statement="{write} | {write} | {write} | {assignment} | {assignment}",
    write="""{v}[{at}] {put} {scalar} | {m}[{at}, {at}] {put} {scalar} | {vector_view}[{at}] {put} {scalar}
        | {vector_view}[{all}] {put} {vector} | {matrix_view}[{at}] {put} {vector}
        | {m}[{all}, {at}] {put} {vector} | {vector_view}[{inner}] {put} {vector}[{inner}]
        | {v1}[{inner}] {put} {v1}[{inner}] {op} {v1}[{inner}] | {vector_view}[{some}] {put} {scalar}
        | {vector_view}[{some1}] {put} {vector}[{some1}] | {m}[{at}, {some1}] {put} {vector}[{some1}]
        | {matrix_view}[{some}] {put} {vector} | {m}[{span1}, {span2}] {put} {matrix}[{span1}, {span2}]
        | {m}[{span}, {some}] {put} {scalar}
        | {m}[{span1}, {span2}] -= {m}[{span1}, {at}, None] * {m}[{at}, {span2}]
        | {matrix_view}[{shift}, {shift}] {put} {stencil} | {m}[1:-1, 1:-1] {put} {stencil}
        | {matrix_view}[...] {put} {matrix} | {m}[{m}.real > 0.37] {put} {scalar}
        | {m}[p, p[::-1]] {put} {vector} | {v} += {vector} | {v} *= {scalar} | {m} -= {matrix}
        | {m} *= {vector} | r *= {number} | r[:1] = {scalar} | {m1}[[0, 1]] = {m1}[[1, 0]]
        | {v1}[{i1}], {v1}[{i2}] = {v1}[{i2}], {v1}[{i1}] | p[{at}] = {i} | np.add.at({v}, p, {vector})
        | np.multiply({vector}, {vector}, out={vector_view}) | relax({vector_view}, {vector})
        | {vector_view}.fill({scalar}) | {m}[{at}] = {number} | {matrix_view}.ravel()[{at}] {put} {scalar}
        | {matrix_view}.reshape(2, -1)[1, :N] {put} {vector} | {v}[{at}, ...][()] = {scalar}
        | {m}[{span}, {span}].reshape(-1)[:1] {put} {scalar}
        | {v}[{span}] {put} {v}[{span}][:1].sum(keepdims=True) | r[r.real > 0.13] {put} {scalar}
        | r[1:] {put} r[:-1] | {v}[:r.size] {put} r[:N] | {m}[{some1}, {some1}] {put} {scalar}""",
    assignment="""{s} = {scalar} | {s} += {scalar} | {s} = {s} * 0.5 + {scalar} | {s} = {number} | j = {i}
        | {v} = {vector} | {m} = {matrix} | {v} = np.tanh({vector}) | {m} = np.sin({matrix}) | r = {ragged}
        | r = {ragged} * 1 | u, v = v, u | a, b = b, a | u, v, w = v, w, u | a, c = c, a | s, t = t, s
        | {v} = {v} | {v} = {v} if {test} else {v} | {v} = relax({v}, {vector}) | {v}, {v} = {v} * 0.5, {v}
        | {v} = {v}.copy() | {m} = {m}.copy() | {s} = {v}[{at}] | r = r[r.real > -0.43] | j = (j + 1) % N""",
    range="""range(N) | range(3) | range(1, N - 1) | range({i}) | range({i}, N) | range(N - 1, -1, -1)
        | range(0, N, 2) | range({i}, {i}) | range({i}, 0, -2) | range(2) | p[:3]""",
    result="{scalar}, {vector}, {matrix}, r | s + t, {v}, {m}, r | {s}, u + v * w, a + b * c, {ragged}",
)

GRAMMAR = NAMES | INDICES | EXPRESSIONS | STATEMENTS

# Added for programs whose arguments are not all float64.
CASTS = rules(
    scalar="np.float32({scalar}.real) | ({i}) | (({test}) * 2)",
    vector="""{vector}.real.astype(np.float32) | (p * {i}) | (({mask}) * {v}) | p.astype(np.int8)
        | (p // 2 - p % 3)""",
    matrix="({matrix} * np.float32(0.5)) | {matrix}.conj() | {matrix_view}.real",
)

# These replace rules of the grammar, to reach passes that few programs would.
# The gradients of stencils on large arrays are gathered.
STENCILS = rules(
    write="""{m}[1:-1, 1:-1] {put} {stencil} | {matrix_view}[{shift}, {shift}] {put} np.sin({stencil})
        | {m}[{shift}, {shift}] += {stencil} | {m}[{shift}, {shift}] -= {scalar} | {m}[{at}] {put} {vector}
        | {m1}[1:] += {m}[:-1] * 0.5; {m1}[:-1] -= {matrix}[1:]
        | {m1}[1:, 1:] += {s}; {m1}[:-1, 1:] += {m}[1:, :-1]; {m1}[1:, :-1] -= {m}[1:, 1:]
        | {m}[k % 2:k % 2 + 18, 1:-1] += {m1}[k % 2 + 1:k % 2 + 19, 2:] * {m1}[k % 2:k % 2 + 18, :-2]""",
    assignment="a, b = b, a | a, c = c, a | {m} = np.tanh({matrix}) | {s} = np.mean({stencil})",
)
# Loops that read more than they write are reversed by undoing their writes.
SWEEPS = rules(
    wide="""np.sin({m} * {m}).mean() | np.tanh({v} @ {m} @ {v} / N) | np.cos({v} * {v}[::-1]).mean()
        | np.sin({m}[{span}] * {v}).sum() / N | np.sin({m}[{at}] @ {m}[:, {at}])""",
    write="""{m}[{at}, {at}] {put} {wide} | {v}[{at}] {put} {wide} | {m}[p[:2], {at}] {put} {wide}
        | {m}[{at}] {put} np.sin({m} @ {v}) | {v}[{i1}:{i1} + 2] {put} {wide}
        | {m}.ravel()[{i}] {put} {wide} | np.add.at({v}, p[:3], {wide}) | {m}.T[{at}, :{i}] {put} {wide}""",
    assignment="""{s} = {s} * 0.5 + {wide} | a, b = b, a | u, v = v, u | u, v, w = v, w, u | j = {i}
        | c = {m} * 0.5 | w = {v}.copy() | {s} = {wide}""",
)
# Rows that are independent are tiled and shared among threads. These mostly are, and now and then not.
ROWS = rules(
    window=": | : | 1:-1 | 2: | :-2 | {counter} % 3:{counter} % 3 + 4 | ::-1 | ::2 | k % 2:k % 2 + 4",
    scalar="{number} | {s} | {v}[{counter}] | {m}[{counter}, 0] | {v}[-1] | {vector}.mean() | {counter}",
    vector="""{v} | {v} | np.sin({vector}) | ({vector} * {scalar}) | ({vector} + {vector}) | {m}[:, {counter}]
        | {m}[{counter}] | {matrix}.mean(axis=1) | {matrix}.mean(axis=0) | ({matrix} @ {v} / N) | {v}[::-1]
        | np.roll({v}, 1) | {v}[p] | np.tanh({vector}) | {matrix}.real.max(axis=1)""",
    matrix="""{m} | {m} | np.sin({matrix}) | ({matrix} * {vector}) | ({matrix} - {vector}[:, None]) | {m}.T
        | ({matrix} * {scalar}) | ({matrix} + {matrix}) | np.roll({m}, -1, axis=0) | np.tanh({matrix})
        | np.sin({m}[:, None] - {m}).mean(axis=1) | np.pad({m}[1:-1, 1:-1], 1)""",
    write="""{v1}[{window1}] = {v1}[{window1}] * 0.5 + {scalar} | {v}[{window1}] {put} {vector}[{window1}]
        | {m}[{window1}] {put} {matrix}[{window1}] | {m}[:, {window1}] {put} {matrix}[:, {window1}]
        | {m1}[{window1}, {counter}] = {m1}[{window1}, {counter} - 1] * {vector}[{window1}]
        | {m1}[{counter}, {window1}] += np.sin({m1}[{counter} - 1, {window1}]) | {v} += {vector}
        | {m}[{counter}] {put} {vector} | {m}[:, {counter}] {put} {vector} | {v}[{counter}] {put} {scalar}
        | {m} -= {matrix} | np.add.at({v}, p, {vector}) | {v}[1:-1] {put} {vector}[2:] - {vector}[:-2]
        | {v1}[{v2}.real > 0.37] += {vector}[{v2}.real > 0.37] | {m}[{counter}, {counter}] {put} {scalar}""",
    assignment="""{v1} = {v1} * 0.5 + {vector} | {m1} = {m1} * 0.5 + {matrix} | {v} = np.sin({vector})
        | {m} = np.sin({matrix}) | {s} += {scalar} | {v} = {v}.copy() | {m} = {m}.copy() | u, v = v, u""",
    range="range(N) | range(N) | range(1, N - 1) | range(3) | range(N - 1, -1, -1)",
    test="k > 1",
)

HEADER = """\
def program(a, b, u, v, s, k, p):
    N, c, w, r, t, j = len(u), a * b, u + v, v[1:] * 2, 0.0, 1
"""

"""Reading and writing chosen elements."""

from library.rows import Row, each

ROWS = [
    Row(
        "m[i, 1:]",
        "m[b]",
        "m[True]",
        "m[s > 1, 0]",
        "m[:, True, i]",
        "m[s > 0] = n; m",
        "s[True]",
        name="np.ndarray.__getitem__",
        raises=["m[3]", "m[v]"],
    ),
    Row(
        "m.flat[::5] = u; m",
        "f.flat[i]",
        "f.flat[k] = s; f",
        "m.T.flat[1:8] = u; m",
        "m.flat[j] += 1; m",
        "sum(x * x for x in f.flat)",
        "m.flat[b.ravel()] = 0; m",
        "m.flat[:] = f.flat; m",
        "m.flat[1:3]",
        "m.flat = u; m",
        name="np.ndarray.flat",
        raises=["m.flat[12]"],
    ),
    Row("sum(m[at] * at[1] for at in np.ndindex(m.shape))", "list(np.ndindex(2, k))", "list(np.ndindex())"),
    Row("sum(x * at[0] for at, x in np.ndenumerate(f))"),
    Row(
        "np.take(m, i, 1)",
        "m.take(j)",
        "np.take(v, j, mode='wrap')",
        "np.take(v, j - 3, mode='clip')",
        "np.take(v, k)",
        "np.take(m, 1, 0)",
        "np.take(u, i, out=v)",
        raises=["np.take(u, j)", "np.take(u, v)"],
    ),
    Row(
        "np.take_along_axis(m, np.argsort(n), 1)",
        "np.take_along_axis(m, i[:, None], 0)",
        "np.take_along_axis(m, i, None)",
        raises=["np.take_along_axis(m, i, 0)"],
    ),
    Row("np.put_along_axis(m, np.argmax(n, 1, keepdims=True), u[:, None], 1); m"),
    Row(
        "np.put(f, j, u); f", "v.put(9, s, mode='clip'); v", "np.put(v, i, []); v", raises=["np.put(v, 6, 0)"]
    ),
    Row("np.place(f, b, u); f", "np.place(j, b, [0])", raises=["np.place(m, b, [])", "np.place(j, b, u)"]),
    Row("np.putmask(m, b, v); m", "np.putmask(f, b, 0); f", raises=["np.putmask(m, i, 0)"]),
    Row("np.copyto(m, n[0], where=b); m", "np.copyto(j, m, 'unsafe')", raises=["np.copyto(j, m)"]),
    Row("np.compress(b[0], m, 1)", "m.compress([0, 1, 1])"),
    Row("np.extract(b, m)"),
    Row(
        "np.choose(j % 3, [m, n[0], s])", "j.choose([small, 1], mode='clip')", raises=["np.choose(j, [m, n])"]
    ),
    Row("np.select([m > 1, b], [m, n[0]], s)", "np.select([b], [small])", raises=["np.select([m], [m])"]),
    Row("np.where(b, m, 0)", "np.where(b)", "np.where(s > 0, 1, 2)"),
    *each("nonzero flatnonzero argwhere", "np.$(b)", "np.$(i)", "i.nonzero()", gradient=None),
    Row(
        "np.ravel_multi_index((i, i), (3, 4))",
        "np.ravel_multi_index((k, 5), (3, 4), 'wrap', 'F')",
        gradient=None,
        raises=["np.ravel_multi_index((i, i), (2, 4))"],
    ),
    Row(
        "np.unravel_index(np.argmax(m), m.shape)",
        "np.unravel_index(j, (3, 4), 'F')",
        gradient=None,
        raises=["np.unravel_index(j, (2, 2))"],
    ),
    Row(
        "np.diagonal(m, 1)",
        "f.diagonal(-1)",
        "np.diagonal(t, k, 1, 2)",
        "np.diagonal(t, 0, 2, 0) * 1",
        "d = q.diagonal(); q *= 2; d + 0",
        "np.diagonal(m, 9)",
        "np.diagonal(q[1:, ::-1], 1), np.diagonal(f[::2, 1:]), np.diagonal(t[1, ::-1, 1:], -1)",
        "d = np.diagonal(t[::-1, 1:, ::2], 0, 2, 1); t += 1; d",
        "np.diagonal(t[:, 1]) * 1, np.diagonal(m[None, 0]) * 1, np.diagonal(np.broadcast_to(u, (3, 3))) * 1",
        "np.diagonal(m[::-1, :1]) * 1, np.diagonal(z[1:].imag)",
        raises=["np.diagonal(v)", "q.diagonal()[0] = 1; q"],
    ),
    Row(
        "np.diag(u, -1)", "np.diag(m)", "np.diag(u, k)", "np.diag(np.diag(q[1:, 1:]))", raises=["np.diag(t)"]
    ),
    Row("np.diagflat(m, 1)"),
    Row("np.trace(q)", "t.trace(1, 1, 2)", "np.trace(small)"),
    Row(
        "np.fill_diagonal(m, u); m",
        "np.fill_diagonal(q[1:, :2], s); q",
        "np.fill_diagonal(v.reshape(6, 1), 0, wrap=True); v",
        "np.fill_diagonal(t[:, :2, :2], [1, 2]); t",
        "np.fill_diagonal(q, u); q",
        raises=["np.fill_diagonal(t, 0)"],
    ),
    *each("tril triu", "np.$(m)", "np.$(t, k - 3)", "np.$(u)", "np.$(b, 1)"),
]

"""Bars, timers, streams and loggers around the numerical work."""

import datetime
import io
import logging
import time

import numpy as np
import pytest
from tqdm import tqdm, trange

import ssagraph as sg
from python.comparing import agree

X = np.array([0.5, -1.5, 2.0])


def fit(x, file):
    bar = trange(200, file=file, mininterval=0, desc="fit", bar_format="{desc} {n}/{total}{postfix}")
    for step in bar:
        x = x + 0.01 * np.sin(x)
        if step == 150:
            bar.set_postfix(first=f"{x[0]:.3f}")
    with tqdm(total=2, file=file, bar_format="by hand {n}/{total}") as counter:
        for scale in tqdm([2.0, "half"], file=file, bar_format="list {n}/{total}"):
            x = x * (0.5 if scale == "half" else scale)
            counter.update()
    tqdm.write(f"sum {x.sum():.2f}", file=file)
    return x.sum()


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_bar_shows_and_its_loop_stays_one(backend):
    compiled = sg.value_and_grad(sg.to_static(fit, backend=backend))
    for _ in range(2):
        plain, shown = io.StringIO(), io.StringIO()
        assert compiled(X, shown)[0] == pytest.approx(fit(X, plain))
        for frame in (
            "fit 0/200",
            "fit 77/200",
            "fit 200/200, first=1.712",
            "by hand 2/2",
            "list 2/2",
            "sum ",
        ):
            assert frame in plain.getvalue() and frame in shown.getvalue()
    assert "stays a loop, of 200" in compiled.explain(X, shown)


def test_timers(capsys):
    def timed(x):
        started = datetime.datetime.now()
        time.sleep(0.01)
        taken = datetime.datetime.now() - started
        print(f"{started:%Y}", time.strftime("%Y"), taken)
        return 2 * x, taken.total_seconds(), taken

    _, seconds, taken = sg.to_static(timed, backend="interpreter")(X)
    assert seconds == taken.total_seconds() >= 0.01
    year, again, shown = capsys.readouterr().out.split()
    assert year.isdigit() and again.isdigit() and shown == str(taken)


def test_a_logger_is_asked_its_level_on_every_call(caplog):
    logger = logging.getLogger("solver")

    def solve(x):
        if logger.isEnabledFor(logging.DEBUG):
            logger.debug("norm %.1f", np.linalg.norm(x), extra={"size": len(x)})
        return x

    compiled = sg.to_static(solve, backend="interpreter")
    for level in (logging.INFO, logging.DEBUG):
        caplog.set_level(level, "solver")
        compiled(X)
    assert [(record.getMessage(), record.size) for record in caplog.records] == [("norm 2.5", 3)]


def test_writing_to_a_stream():
    agree("for v in x:\n n = sys.stdout.write(f'\\r{v:.1f}'.rjust(9))\n sys.stdout.flush()\nreturn n")


@pytest.mark.parametrize(
    "body",
    [
        "return {'message': f'ended at {x.sum():.2f} after {k} steps'.upper(), 'x': x}",
        "return 'CDEFGH'[k], 'CDEFGH'[-k] >= 'G', {'C': 1.0, 'D': 2.0, 'F': 3.0}.get('CDEFGH'[k], 0.0)",
        """
a, b = 'GATTACA' * 20, 'ACGT' * 30
score = 0.0
for i in range(len(a)):
    for j in range(len(b)):
        score += x[0] if a[i] == b[j] else x[1] * (b[j] in 'GC')
return score""",
    ],
)
def test_text_that_data_decides(body):
    agree(body)


def stops(x, file):
    options = {"file": file, "mininterval": 1000, "bar_format": "{desc}{n}/{total}"}
    bar = trange(3000, **options)
    for k, _ in enumerate(bar):
        x = x + 1
        if k == 1234:
            bar.set_description_str("seen ")
        if x[0] > 2000:
            break
    bar.close()
    for _ in trange(2):
        for _ in trange(500, **options):
            x = x * 0.999
    return x


def test_a_bar_that_is_seldom_called_has_the_right_counts(monkeypatch):
    steps, update, shown = [], tqdm.update, io.StringIO()
    monkeypatch.setattr(tqdm, "update", lambda bar, n=1: steps.append(n) or update(bar, n))
    np.testing.assert_allclose(sg.to_static(stops, backend="interpreter")(X, shown), (X + 2000) * 0.999**1000)
    assert sum(steps) == 2000 + 2 + 1000 and len(steps) < 60
    assert [shown.getvalue().count(x) for x in ("seen 1235/3000", "seen 2000/3000", "500/500")] == [1, 1, 2]

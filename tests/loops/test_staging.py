from loops.nest_runs import Run
from loops.nest_text import assert_gives, parse
from ssagraph.ir.nests.printer import format_nests
from ssagraph.loops.machine import Machine
from ssagraph.loops.storage.staging import stage_rows

SWEEPS = """
    def f(a: f64[9, 20], y: f64[9, 20]):
        t: f64[9, 20]
        for i < 9:
            for j < 20:
                v = a[i, j]
                t[i, j] = v
        for i < 8 in 8 lanes:
            for j < 19:
                v = t[{row}, j]
                t[i, j + 1] += v in order
            for j < 19:
                v = t[i, 19 - j]
                t[i, 18 - j] += v in order
        for i < 9:
            for j < 20:
                v = t[i, j]
                y[i, j] = v
    """


def test_a_row_that_is_swept_twice_is_copied_in_and_out():
    program = parse(SWEEPS.format(row="i"))
    staged = program._replace(body=stage_rows(program.body, Machine()))
    assert "row: f64[20]" in format_nests(staged)
    assert Run(staged).results == Run(program).results


def test_rows_that_iterations_share_stay():
    assert_gives(stage_rows, SWEEPS.format(row="i + 1"))

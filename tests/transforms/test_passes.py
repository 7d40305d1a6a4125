"""The passes that come before planning, as IR text in and IR text out."""

import pytest

from ssagraph.ir import Builder, Program, Value, building, parse_type
from ssagraph.transforms.batching import map_region
from ssagraph.transforms.finite import with_finite_checks
from ssagraph.transforms.hoisting import hoist_invariants
from ssagraph.transforms.lowering import lower
from ssagraph.transforms.masks import select_by_masks
from ssagraph.transforms.safety import Checked
from ssagraph.transforms.simplify import remove_dead_code
from ssagraph.transforms.unused_calls import keep_unused_calls
from ssagraph.transforms.unwinding import place_cleanups
from transforms.test_text_to_text import assert_becomes


def by(transform):
    """A pass gives a new region or changes its own. What it leaves dead is dropped."""

    def run(program):
        body = transform(program.body) or program.body
        remove_dead_code(body)
        return Program(program.name, body)

    return run


def test_an_invariant_leaves_every_loop_around_it():
    loops = """for(%n, [%x]) (%i: int, %y: f64[3]) {{
      %inner = for(%n, [%y]) (%j: int, %z: f64[3]) {{ {} %t = add(%z, %s) yield %t }}
      yield %inner
    }}"""
    assert_becomes(
        by(hoist_invariants),
        f"(%n: int, %x: f64[3]) {{ %r = {loops.format('%s = sin(%x)')} return %r }}",
        f"(%n: int, %x: f64[3]) {{ %s = sin(%x) %r = {loops.format('')} return %r }}",
    )


@pytest.mark.parametrize(
    "unsafe", ["slice(%x, [%n])", "slice(%x, [3])", "power(%k, %n)", "special.gamma(%k)"]
)
def test_what_may_fail_stays_in_its_loop(unsafe):
    text = f"""(%n: int, %x: f64[3], %k: i64, %a: f64) {{
      %r = for(%n, [%a]) (%i: int, %y: f64) {{
        %s = {unsafe} %c = cast(%s, to=f64) %t = add(%y, %c) yield %t
      }}
      return %r
    }}"""
    assert_becomes(by(hoist_invariants), text, text)


def test_lowering_drops_markers():
    assert_becomes(
        by(lower),
        "(%x: f64) { %y = stop_gradient(%x) %z = straight_through(%y, %x) %s = sin(%z) return %s }",
        "(%x: f64) { %s = sin(%x) return %s }",
    )


def test_a_masked_update_becomes_a_choice():
    assert_becomes(
        by(select_by_masks),
        """(%x: f64[4], %m: bool[4], %n: int) {
          %p = nonzero(%m, %n)
          %taken = index_get(%x, [%p])
          %s = sqrt(%taken)
          %y = index_put(%x, [%p], %s, accumulate=False)
          return %y
        }""",
        "(%x: f64[4], %m: bool[4], %n: int) { %s = sqrt(%x) %y = where(%m, %s, %x) return %y }",
    )


def test_a_masked_sum_is_filled_with_zeros():
    assert_becomes(
        by(select_by_masks),
        """(%x: f64[4], %m: bool[4], %n: int) {
          %p = nonzero(%m, %n) %taken = index_get(%x, [%p]) %s = sum(%taken, axes=[0]) return %s
        }""",
        """(%x: f64[4], %m: bool[4], %n: int) {
          %filled = where(%m, %x, f64(0.0)) %s = sum(%filled, axes=[0]) return %s
        }""",
    )


def test_a_cleanup_moves_to_the_path_of_failure():
    report, check = 'report([%x], of="inputs", number=0)', 'check(%ok, error=ValueError("no"))'
    assert_becomes(
        by(place_cleanups),
        f"""(%x: f64, %ok: bool) {{
          %u = unwinding(of="inputs") if(%u) {{ {report} yield }} {{ yield }} {check} return %x
        }}""",
        f"""(%x: f64, %ok: bool) {{
          %fails = logical_not(%ok) if(%fails) {{ {report} yield }} {{ yield }} {check} return %x
        }}""",
    )


def test_an_unused_call_is_kept():
    text = "(%x: f64) {{ %y = {}([%x], [[]], function=@math.gamma, elements=[float]) return %x }}"
    keep = by(lambda body: keep_unused_calls(body, set(body.operations)))
    assert_becomes(keep, text.format("foreign"), text.format("library_call"))


def test_a_batch_gets_a_leading_axis():
    def batched(body):
        builder, batch = Builder(), Value(parse_type("f64[8,3]"))
        region = builder.scope.region
        with building(builder):
            region.params, region.results = [batch], map_region(body, [batch], 8)
        return region

    text = "(%x: {}) {{ %y = sin(%x) %s = sum(%y, axes=[{}]) return %s }}"
    assert_becomes(by(batched), text.format("f64[3]", 0), text.format("f64[8,3]", 1))


def test_finite_checks_follow_arithmetic_and_not_copies():
    assert_becomes(
        by(with_finite_checks),
        "(%v: f64[2]) { %x = slice(%v, [0]) %y = log(%x) return %y }",
        """(%v: f64[2]) {
          %x = slice(%v, [0])
          %y = log(%x)
          %was_nan = isnan(%x) %is_nan = isnan(%y) %was_number = logical_not(%was_nan)
          %new_nan = logical_and(%is_nan, %was_number) %a = logical_not(%new_nan) %b = cast(%a, to=bool)
          check(%b, error=FloatingPointError("NaN first appears in log, in this line or its derivative"))
          %was_finite = isfinite(%x) %is_inf = isinf(%y)
          %new_inf = logical_and(%is_inf, %was_finite) %c = logical_not(%new_inf) %d = cast(%c, to=bool)
          check(%d, error=FloatingPointError("infinity first appears in log, in this line or its derivative"))
          return %y
        }""",
    )


def test_only_an_unproved_subscript_is_checked():
    assert_becomes(
        by(lambda body: Checked().rebuild(body)),
        "(%x: f64[3], %i: int) { %a = slice(%x, [2]) %b = slice(%x, [%i]) return %a, %b }",
        """(%x: f64[3], %i: int) {
          %a = slice(%x, [2])
          %low = less_equal(0, %i) %high = less_equal(%i, 2) %inside = logical_and(%low, %high)
          check(%inside, error=ValueError("the program is damaged: an index is out of bounds"))
          %b = slice(%x, [%i])
          return %a, %b
        }""",
    )

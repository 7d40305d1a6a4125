"""The passes that reason about ints, as IR text in and IR text out."""

import pytest

from ssagraph.ir import Program, parse
from ssagraph.ops import OPS
from ssagraph.ops.sizes import Linear
from ssagraph.transforms.carried_ints import resolve_carried_ints
from ssagraph.transforms.early_checks import with_early_checks
from ssagraph.transforms.lowering import lower
from ssagraph.transforms.narrowing import narrow
from transforms.test_text_to_text import assert_becomes

ERROR = 'error=IndexError("out of bounds")'


def narrowed(example=None):
    return lambda program: Program(program.name, narrow(program.body, example).body)


def resolved(program):
    return Program(program.name, resolve_carried_ints(program.body))


def summing(count, statements, index):
    return f"""(%n: int, %m: int, %x: f64[%m]) {{
      %total = for({count}, [f64(0.0)]) (%i: int, %sum: f64) {{
        {statements}
        %item = slice(%x, [{index}])
        %next = add(%sum, %item)
        yield %next
      }}
      return %total
    }}"""


CHECKED = f"""
    %low = subtract(0, %m)  %above = less_equal(%low, %k)  %below = less(%k, %m)
    %inside = logical_and(%above, %below)
    check(%inside, %k, {ERROR})
    %forward = less_equal(0, %k)  %back = add(%k, %m)  %wrapped = where(%forward, %k, %back)
"""


def test_a_remainder_by_the_size_needs_no_check():
    index = "%j = add(%i, %n)  %k = remainder(%j, %m)"
    assert_becomes(narrowed(), summing("%m", index + CHECKED, "%wrapped"), summing("%m", index, "%k"))


def test_a_check_that_depends_only_on_parameters_is_assumed():
    before = summing("%n", CHECKED.replace("%k", "%i"), "%wrapped")
    assert_becomes(narrowed((3, 5)), before, summing("%n", "", "%i"))
    body = parse(f"program f{before}", OPS).body
    assert narrow(body, (3, 5)).assumptions == ["(-1 * x[0] + x[1]) >= 0"]
    assert "check" in str(Program("f", narrow(body, (6, 5)).body))


def test_assumed_bounds_stay_on_the_parameters():
    text = "program f(%n: int) { %d = subtract(%n, 2) %s = maximum(%d, 0) %r = iota(%s) return %r }"
    (size,) = lower(narrow(parse(text, OPS).body, (5,), small={0: 16}).body).params
    assert (Linear.of(size).lowest(), Linear.of(size).magnitude()) == (2, 16)


def test_equal_sizes_become_one_value():
    assert_becomes(
        narrowed((4, 4)),
        f"""(%n: int, %x: f64[%n], %m: int, %y: f64[%m]) {{
          %agree = equal(%n, %m)
          check(%agree, {ERROR})
          %z = slice(%y, [0:+%n])
          %sum = add(%x, %z)
          return %sum
        }}""",
        "(%n: int, %x: f64[%n], %m: int, %y: f64[%n]) { %sum = add(%x, %y) return %sum }",
    )


def test_a_size_that_equals_a_parameter_becomes_that():
    assert_becomes(
        narrowed((6, 4)),
        f"""(%n: int, %x: f64[%n], %m: int, %y: f64[%m]) {{
          %k = subtract(%n, 2)  %agree = equal(%k, %m)
          check(%agree, {ERROR})
          %a = slice(%x, [1:+%k])  %b = slice(%y, [0:+%k])  %sum = add(%a, %b)
          return %sum
        }}""",
        """(%n: int, %x: f64[%n], %m: int, %y: f64[%m]) {
          %a = slice(%x, [1:+%m])  %sum = add(%a, %y)  return %sum
        }""",
    )


def test_a_choice_is_no_minimum_if_the_loser_may_overflow():
    text = """(%n: int, %m: int) {
      %fewer = less(%n, %m)  %next = add(%n, 1)  %k = where(%fewer, %next, %m)  return %k
    }"""
    assert_becomes(narrowed(), text, text)


def test_a_cursor_becomes_a_function_of_the_counter():
    assert_becomes(
        resolved,
        """(%x: f64[20]) {
          %end, %total = for(5, [3, f64(0.0)]) (%i: int, %k: int, %sum: f64) {
            %item = slice(%x, [%k])  %next = add(%sum, %item)  %later = add(%k, 2)
            yield %later, %next
          }
          return %end, %total
        }""",
        """(%x: f64[20]) {
          %total = for(5, [f64(0.0)]) (%i: int, %sum: f64) {
            %gone = multiply(%i, 2)  %k = add(3, %gone)  %item = slice(%x, [%k])  %next = add(%sum, %item)
            yield %next
          }
          return 13, %total
        }""",
    )


def test_a_cursor_that_nested_loops_step_is_not_carried():
    assert_becomes(
        resolved,
        """(%x: f64) {
          %count, %end, %y = while(True, [1, %x]) (%i: int, %k: int, %z: f64) {
            %after = for(5, [%k]) (%j: int, %m: int) { %later = add(%m, 2)  yield %later }
            %next = sin(%z)  %large = less(0.1, %next)  %again = cast(%large, to=bool)
            yield %again, %after, %next
          }
          return %end
        }""",
        """(%x: f64) {
          %count, %y = while(True, [%x]) (%i: int, %z: f64) {
            %next = sin(%z)  %large = less(0.1, %next)  %again = cast(%large, to=bool)
            yield %again, %next
          }
          %gone = multiply(%count, 10)  %end = add(1, %gone)
          return %end
        }""",
    )


@pytest.mark.parametrize(
    ("first", "after"),
    [
        ("sin", "%y = for(4, [%x]) (%i: int, %z: f64) { %next = sin(%z) yield %next }"),
        ("cos", "%c = cos(%x) %y = for(3, [%c]) (%i: int, %z: f64) { %next = sin(%z) yield %next }"),
    ],
)
def test_a_branch_on_a_tag_is_merged_or_peeled(first, after):
    before = f"""(%x: f64) {{
      %last, %y = for(4, [2, %x]) (%i: int, %tag: int, %z: f64) {{
        %is_first = equal(%tag, 2)
        %next = if(%is_first) {{ %a = {first}(%z) yield %a }} {{ %b = sin(%z) yield %b }}
        yield 15, %next
      }}
      return %y
    }}"""
    assert_becomes(resolved, before, f"(%x: f64) {{ {after} return %y }}")


def test_a_check_that_is_affine_in_the_counter_leaves_its_loop():
    before = summing("%n", "%k = add(%start, %i)" + CHECKED, "%wrapped")
    before = before.replace("%x: f64[%m]) {", "%x: f64[%m], %s: i64) { %start = cast(%s, to=int)")
    early = with_early_checks(parse(f"program f{before}", OPS).body)
    assert [operation.kind.name for operation in early.operations[-1].body.walk()] == ["add", "slice", "add"]
    assert "check" in str(Program("f", early))

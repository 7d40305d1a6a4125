import pytest

from ssagraph.ir import IRError, parse, verify
from ssagraph.ops import OPS


def rejection(program):
    with pytest.raises(IRError) as caught:
        verify(program)
    message, *listing = str(caught.value).splitlines()
    (marked,) = [line for line in listing if line.endswith("# <-- here")]
    return message, marked


def test_second_definition():
    text = "program f(%x: f64) { %y = sin(%x) %y = cos(%x) return %y }"
    message, marked = rejection(parse(text, OPS))
    assert "defined twice" in message and "cos(" in marked


def test_use_after_the_region_that_defines_it():
    text = """program f(%c: bool, %x: f64) {
      %y = if(%c) { %inner = sin(%x) yield %inner } { yield %x }
      %z = add(%y, %inner)
      return %z
    }"""
    message, marked = rejection(parse(text, OPS))
    assert "%inner: f64> is used out of scope" in message and "add(" in marked


def test_use_before_definition():
    program = parse("program f(%x: f64) { %y = sin(%x) %z = cos(%y) return %z }", OPS)
    program.body.operations.reverse()
    message, marked = rejection(program)
    assert "out of scope" in message and "cos(" in marked


def test_size_out_of_scope():
    text = """program f(%n: int, %x: f64[%n]) {
      for(3, []) (%i: int) { yield }
      %y: f64[%i] = sin(%x)
      return %y
    }"""
    assert "sin(" in rejection(parse(text, OPS))[1]


@pytest.mark.parametrize("wrong", ["f32[3]", "f64[4]", "f64"])
def test_wrong_result_type(wrong):
    message, _ = rejection(parse(f"program f(%x: f64[3]) {{ %y: {wrong} = sin(%x) return %y }}", OPS))
    assert message == "ill-typed sin: its results should be f64[3]"


def test_loop_that_changes_a_carried_type():
    text = "program f(%x: f64, %k: i64) { %y = for(3, [%x]) (%i: int, %s: f64) { yield %s } return %y }"
    program = parse(text, OPS)
    program.body.operations[0].regions[0].results = [program.body.params[1]]
    assert rejection(program)[0] == "ill-typed for: a carried value changes its type"

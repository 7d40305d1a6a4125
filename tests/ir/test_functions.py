"""Functions: their text, their types and the traits of their calls."""

import pytest

from ssagraph.ir import ParseError, functions_in, parse, verify
from ssagraph.ops import OPS

TEXT = """\
function &tail(%n: int, %x: f64[%n]) {
  %m: int = subtract(%n, 1)
  %y: f64[%m] = slice(%x, [1:+%m])
  return %m, %y
}
function &tail.1(%ok: bool) {
  check(%ok, error=ValueError("no"))
  return
}
program f(%n: int, %x: f64[%n], %ok: bool) {
  %m: int, %y: f64[%m] = call(%n, %x, callee=&tail)
  %k: int, %z: f64[%k] = call(%m, %y, callee=&tail)
  call(%ok, callee=&tail.1)
  return %z
}"""


def test_text_reads_back():
    program = parse(TEXT, OPS)
    verify(program)
    assert str(program) == TEXT
    assert [function.name for function in functions_in(program.body)] == ["tail", "tail"]


def test_traits_follow_from_the_callee():
    pure, _, checking = (operation.kind for operation in parse(TEXT, OPS).body.operations)
    assert (pure.has_effect, pure.may_fail, pure.merges) == (False, False, True)
    assert (checking.has_effect, checking.may_fail, checking.is_idempotent) == (True, True, True)


DEEP = "".join(f"function &f{k + 1}() {{ call(callee=&f{k}) return }}" for k in range(200))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("function &f() { call(callee=&f) return } program p() { return }", "not defined above"),
        ("function &f() { return } function &f() { return } program p() { return }", "defined twice"),
        ("function &f(%x: int) { return } program p() { return %x }", "%x is not defined"),
        ("function &f(%x: int) { return } program p() { call(1.0, callee=&f) return }", "not like its"),
        ("program p() { call(callee=1) return }", "must be a function"),
        (f"function &f0() {{ return }} {DEEP} program p() {{ return }}", "more than 100 deep"),
        (TEXT.replace("return %m, %y", "return %y, %m"), "size is not passed on"),
    ],
    ids=range(7),
)
def test_bad_text(text, message):
    with pytest.raises(ParseError, match=message):
        parse(text, OPS)

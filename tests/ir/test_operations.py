"""Named operands and use lists."""

import pytest

from ssagraph.analysis.uses import users
from ssagraph.ir import IRError, Span, parse, verify
from ssagraph.ops import OPS
from ssagraph.ops.definition import IndexedOperation, WriteOperation, applies, made_by
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.slicing import add_slice, set_slice, slice_

TEXT = """program f(%x: f64[4], %v: f64) {
  %y = for(3, [%x]) (%i: int, %z: f64[4]) {
    %square = multiply(%v, %v)
    %w = set_slice(%z, [%i:+1], %square)
    yield %w
  }
  return %y, %v
}"""


def test_operands_are_read_and_assigned_by_name():
    program = parse(TEXT, OPS)
    (loop,), (x, v) = program.body.operations, program.body.params
    square, write = loop.body.operations
    assert (loop.count, loop.inits, loop.updates, loop.finals) == (3, (x,), [write.result], loop.results)
    assert (write.array, write.index, write.value) == (*loop.params, (Span(loop.counter, 1),), square.result)
    write.value = v
    verify(program)
    assert "set_slice(%z, [%i:+1], %v)" in str(program)


def test_matching_an_op():
    _, _, write = parse(TEXT, OPS).body.walk()
    assert applies(write, add_slice, set_slice) and not applies(write, slice_)
    assert made_by(write.result, set_slice) is write
    assert made_by(write.result, slice_) is made_by(write.array, slice_) is made_by(1, slice_) is None


def test_the_class_follows_the_op():
    program = parse(TEXT, OPS)
    _, _, write = program.body.walk()
    assert isinstance(write, WriteOperation)
    write.mutate(stop_gradient, (write.array,))
    assert not isinstance(write, IndexedOperation)
    verify(program)
    write.kind = OPS["sin"]
    with pytest.raises(IRError, match="use `mutate`"):
        verify(program)


def test_users_are_listed_at_any_depth_once_for_each_use():
    body = parse(TEXT, OPS).body
    (loop, square, write), (x, v) = body.walk(), body.params
    found = users(body)
    assert found[v] == [square, square, body]
    assert (found[x], found[write.result], found[loop.counter]) == ([loop], [loop.body], [write])

"""Each pass, as IR text in and IR text out. Result types are left out where the ops' rules give them."""

import pytest

from ssagraph.ir import IRError, Program, parse, parse_type, verify
from ssagraph.ops import OPS
from ssagraph.runtime.pipeline import Target, make_plan
from ssagraph.transforms.fusion import fuse
from ssagraph.transforms.infer import infer_types
from ssagraph.transforms.simplify import simplify
from ssagraph.transforms.unread_writes import skip_unread_writes


def assert_becomes(transform, before, after):
    results = [transform(parse(f"program f{before}", OPS)), parse(f"program f{after}", OPS)]
    for program in results:
        verify(program)
        for region in program.body.tree():
            for value in region.defined():
                value.name = None
    assert str(results[0]) == str(results[1])


def retyped(*types):
    return lambda program: infer_types(program, [parse_type(text) for text in types])


def simplified(program):
    return Program(program.name, simplify(program.body))


def fused(program):
    fuse(program.body, lambda operation: True)
    return program


def planned(written=None, **options):
    return lambda program: make_plan(program, written or {}, Target(), **options).program


def test_retyping_derives_shapes_and_inserts_casts():
    assert_becomes(
        retyped("f32[5,7]", "f64[5,7]"),
        "(%x: f64[2,3], %y: f64[2,3]) { %p = multiply(%x, %y) %s = sum(%p, axes=[0]) return %s }",
        """(%x: f32[5,7], %y: f64[5,7]) {
          %wide: f64[5,7] = cast(%x, to=f64)
          %p: f64[5,7] = multiply(%wide, %y)
          %s: f64[7] = sum(%p, axes=[0])
          return %s
        }""",
    )


def test_retyping_goes_through_loops():
    loop = "(%x: {0}) {{ %y = for(3, [%x]) (%i: int, %z: {0}) {{ %s = sin(%z) yield %s }} return %y }}"
    assert_becomes(retyped("f32[4,2]"), loop.format("f64[3]"), loop.format("f32[4,2]"))


def test_retyping_rejects_inputs_that_do_not_fit():
    program = parse("program f(%x: f64[3], %y: f64[3]) { %z = add(%x, %y) return %z }", OPS)
    with pytest.raises(IRError, match="differ in shape"):
        retyped("f64[3]", "f64[4]")(program)


def test_folding():
    assert_becomes(
        simplified,
        """(%x: f64[3]) {
          %one = subtract(3, 2)
          %holds = less(%one, 2)
          %y = if(%holds) { %same = multiply(%x, %one) yield %same } { %other = cos(%x) yield %other }
          %z = for(0, [%y]) (%i: int, %carried: f64[3]) { %next = sin(%carried) yield %next }
          return %z
        }""",
        "(%x: f64[3]) { return %x }",
    )


def test_folding_keeps_what_signed_zeros_and_nans_can_tell_apart():
    text = "(%x: f64) { %a = add(%x, 0.0) %b = add(%x, -0.0) %c = multiply(%x, 0) return %a, %b, %c }"
    assert_becomes(simplified, text, text)


def test_equal_operations_merge_only_where_the_first_is_in_scope():
    assert_becomes(
        simplified,
        """(%c: bool, %x: f64) {
          %a = sin(%x)
          %b = if(%c) { %again = sin(%x) %inner = cos(%again) yield %inner } { yield %x }
          %outer = cos(%a)
          return %b, %outer
        }""",
        """(%c: bool, %x: f64) {
          %a = sin(%x)
          %b = if(%c) { %inner = cos(%a) yield %inner } { yield %x }
          %outer = cos(%a)
          return %b, %outer
        }""",
    )


def test_dead_code_goes_and_effects_stay():
    assert_becomes(
        simplified,
        """(%x: f64) {
          %unused = exp(%x)
          %a, %b = for(3, [%x, %x]) (%i: int, %live: f64, %dead: f64) {
            %early = less(%i, 2)
            check(%early, error=IndexError("late"))
            %s = sin(%live)
            %t = add(%dead, %s)
            yield %s, %t
          }
          return %a
        }""",
        """(%x: f64) {
          %a = for(3, [%x]) (%i: int, %live: f64) {
            %early = less(%i, 2)
            check(%early, error=IndexError("late"))
            %s = sin(%live)
            yield %s
          }
          return %a
        }""",
    )


def test_slices_arithmetic_and_a_reduction_fuse():
    body = "%a = slice(%x, [1:+3]) %b = sin(%a) %c = multiply(%b, 2) %d = sum(%c, axes=[0])"
    assert_becomes(
        fused,
        f"(%x: f64[4]) {{ {body} return %d }}",
        f"(%x: f64[4]) {{ %e = fused() {{ {body} yield %d }} return %e }}",
    )


def test_fusion_does_no_work_twice():
    text = "(%x: f64[4]) { %a = sin(%x) %b = sum(%a, axes=[0]) %c = max(%a, axes=[0]) return %b, %c }"
    assert_becomes(fused, text, text)


def test_a_write_that_reads_its_target_elsewhere_goes_through_a_temporary():
    assert_becomes(
        fused,
        "(%x: f64[4]) { %a = slice(%x, [0:+3]) %b = sin(%a) %y = set_slice(%x, [1:+3], %b) return %y }",
        """(%x: f64[4]) {
          %temporary = fused() { %a = slice(%x, [0:+3]) %b = sin(%a) yield %b }
          %y = set_slice(%x, [1:+3], %temporary)
          return %y
        }""",
    )


WRITE = "(%x: f64[4]) { %y = set_slice(%x, [0], f64(1.0)) return %y }"
COPY_AND_WRITE = "(%x: f64[4]) { %own = copy(%x) %y = set_slice(%own, [0], f64(1.0)) return %y }"


def test_only_a_donated_input_is_written_in_place():
    assert_becomes(planned({0: 0}), WRITE, WRITE)
    assert_becomes(planned(), WRITE, COPY_AND_WRITE)


def test_a_value_that_lives_on_is_copied_before_a_write():
    assert_becomes(
        planned(),
        "(%x: f64[4]) { %a = sin(%x) %b = set_slice(%a, [0], f64(1.0)) return %a, %b }",
        "(%x: f64[4]) { %a = sin(%x) %own = copy(%a) %b = set_slice(%own, [0], f64(1.0)) return %a, %b }",
    )


def test_the_always_copy_plan_takes_over_nothing():
    assert_becomes(
        planned({0: 0}, always_copy=True),
        WRITE,
        """(%x: f64[4]) {
          %old = copy(%x) %own = copy(%old) %y = set_slice(%own, [0], f64(1.0)) %z = copy(%y)
          write_back(%x, %z, %old)
          return %x
        }""",
    )


def without_unread_writes(program):
    skip_unread_writes(program.body)
    return program


def test_reads_pass_the_writes_beside_them_and_stop_at_one_between():
    reads = "%p = slice({0}, [0:+2]) %q = slice({0}, [4:+2]) return %p, %q"
    assert_becomes(
        without_unread_writes,
        f"""(%x: f64[8], %v: f64) {{
          %a = set_slice(%x, [1], %v)
          %b = set_slice(%a, [2], %v)
          %c = set_slice(%b, [6], %v)
          {reads.format("%c")}
        }}""",
        f"(%x: f64[8], %v: f64) {{ %a = set_slice(%x, [1], %v) {reads.format('%a')} }}",
    )

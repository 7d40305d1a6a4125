"""Finding the source of a function, and binding the result."""

import ast
import functools
import runpy

import pytest

from ssagraph.errors import CompileError
from ssagraph.transpile import convert, is_converted
from transpile.plain import PLAIN, converted, define, register


def test_lambdas_on_one_line():
    functions = [lambda: 1, lambda: 2, lambda a=lambda: 3: a(), (lambda: lambda: 4)()]
    assert [converted(function)() for function in functions] == [1, 2, 3, 4]


def test_wrapper_is_converted_rather_than_the_wrapped():
    @functools.wraps(define)
    def wrapper():
        return 1

    assert converted(wrapper)() == 1


def test_recursion_and_rebinding_through_cells():
    def power(n):
        return base * power(n - 1) if n else 1

    base = 2
    function = converted(power)
    base = 3
    assert function(2) == 9


def test_function_whose_asserts_pytest_rewrote():
    def positive(x):
        assert x > 0 and [v for v in range(x)] != [-1]
        return x

    assert converted(positive)(1) == 1


def test_cell_compiled_one_statement_at_a_time():
    cell, namespace = "import math\ndef f(x): return math.sqrt(x)\n", {}
    filename = register(cell)
    for statement in ast.parse(cell).body:
        exec(compile(ast.Module([statement], []), filename, "exec"), namespace)
    assert converted(namespace["f"])(4) == 2


def test_cache_tells_equal_code_objects_apart():
    first, second = define("def f(): pass"), define("def f(): pass")
    assert first.__code__ == second.__code__
    assert convert(first) is convert(first)
    assert converted(first).__code__.co_filename != converted(second).__code__.co_filename


def test_globals_are_used_as_given():
    class Globals(dict):
        def __missing__(self, name):
            return name

    globals_ = Globals()
    function = convert(define("def f(): return anything, f")).instantiate(PLAIN, globals_, {})
    assert function.__globals__ is globals_
    assert function() == ("anything", "f")


def test_nested_functions_are_known_to_be_converted():
    f = define("def f(): return lambda: 1")
    assert is_converted(converted(f)) and is_converted(converted(f)())
    assert not is_converted(f) and not is_converted(f())


@pytest.mark.parametrize("edited", ["def f(x): return x + 2", "\ndef f(x): return x + 1", "def f(x"])
def test_edited_file(tmp_path, edited):
    path = tmp_path / "module.py"
    path.write_text("def f(x): return x + 1")
    f = runpy.run_path(str(path))["f"]
    path.write_text(edited)
    with pytest.raises(CompileError, match="does not match") as error:
        convert(f)
    assert error.value.location == (str(path), 1)


def test_reloaded_file(tmp_path):
    path = tmp_path / "module.py"
    for value in (1, 22):
        path.write_text(f"def f(): return {value}")
        assert converted(runpy.run_path(str(path))["f"])() == value


def test_no_source():
    with pytest.raises(CompileError, match="cannot be found"):
        convert(eval("lambda: 1"))


@pytest.mark.parametrize("source", ["async def f(): pass", "async def f(): yield"])
def test_functions_that_suspend(source):
    with pytest.raises(CompileError, match="an async function"):
        convert(define(source))

"""Static mode: operations on Variables build a Program, and an Executor runs it."""

from ssagraph.api.input_spec import InputSpec
from ssagraph.paddle.static.backward import append_backward, gradients
from ssagraph.paddle.static.executor import Executor
from ssagraph.paddle.static.inputs import data
from ssagraph.paddle.static.program import (
    Program,
    default_main_program,
    default_startup_program,
    program_guard,
)
from ssagraph.paddle.static.variable import Variable, setitem
from ssagraph.paddle.tensor.parameters import create_parameter

from . import nn

__all__ = [
    "Executor",
    "InputSpec",
    "Program",
    "Variable",
    "append_backward",
    "create_parameter",
    "data",
    "default_main_program",
    "default_startup_program",
    "gradients",
    "nn",
    "program_guard",
    "setitem",
]

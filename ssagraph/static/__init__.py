"""Static mode: operations on Variables build a Program, and an Executor runs it."""

from ssagraph.tensor.parameters import create_parameter

from . import nn
from .backward import append_backward, gradients
from .executor import Executor
from .inputs import InputSpec, data
from .program import Program, default_main_program, default_startup_program, program_guard
from .variable import Variable, setitem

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

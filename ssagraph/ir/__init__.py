"""Pure SSA with nested regions. This package knows no particular op."""

from .builder import Builder, Scope, Variable, active_builder, building, current_builder
from .operations import (
    Arg,
    Attr,
    Operation,
    OpKind,
    Region,
    ResultSize,
    Span,
    map_values,
    values_in,
)
from .parser import ParseError, parse, parse_type
from .program import Program
from .values import (
    BOOL,
    INT,
    IRError,
    Operand,
    Shape,
    Size,
    Type,
    Value,
    is_literal,
    is_supported,
    same,
    type_of,
)
from .verifier import verify

__all__ = [
    "BOOL",
    "INT",
    "Arg",
    "Attr",
    "Builder",
    "IRError",
    "OpKind",
    "Operand",
    "Operation",
    "ParseError",
    "Program",
    "Region",
    "ResultSize",
    "Scope",
    "Shape",
    "Size",
    "Span",
    "Type",
    "Value",
    "Variable",
    "active_builder",
    "building",
    "current_builder",
    "is_literal",
    "is_supported",
    "map_values",
    "parse",
    "parse_type",
    "same",
    "type_of",
    "values_in",
    "verify",
]

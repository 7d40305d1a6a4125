"""Writes LLVM's textual IR. The names are those of `llvmlite.ir`, which takes several times as long."""

from .builder import IRBuilder, Phi
from .modules import RARE, Block, Effort, Function, FunctionType, GlobalVariable, Module
from .values import (
    ArrayType,
    Constant,
    DoubleType,
    FloatType,
    IntType,
    LiteralStructType,
    PointerType,
    Type,
    Undefined,
    Value,
    VectorType,
    VoidType,
)

__all__ = [
    "RARE",
    "ArrayType",
    "Block",
    "Constant",
    "DoubleType",
    "Effort",
    "FloatType",
    "Function",
    "FunctionType",
    "GlobalVariable",
    "IRBuilder",
    "IntType",
    "LiteralStructType",
    "Module",
    "Phi",
    "PointerType",
    "Type",
    "Undefined",
    "Value",
    "VectorType",
    "VoidType",
]

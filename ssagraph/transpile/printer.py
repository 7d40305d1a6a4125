"""Prints a tree with astor, and with `ast.unparse` where astor 0.8.1 gets modern Python wrong."""

import ast
import warnings

with warnings.catch_warnings(
    action="ignore", category=DeprecationWarning
):  # It names `ast.Num` and the like.
    import astor


def to_source(definition: ast.FunctionDef) -> str:
    # Joining the pieces turns off astor's line wrapping.
    return str(astor.to_source(definition, pretty_source="".join, source_generator_class=_Generator))


class _Generator(astor.SourceGenerator):  # type: ignore[misc]
    def _unparse_expression(self, node: ast.expr) -> None:
        self.write(ast.unparse(node))

    def _unparse_statement(self, node: ast.stmt) -> None:
        for line in ast.unparse(node).split("\n"):
            self.statement(node, line)

    visit_Dict = visit_JoinedStr = visit_Subscript = visit_TemplateStr = _unparse_expression
    visit_Match = visit_TryStar = visit_TypeAlias = _unparse_statement

    def visit_Lambda(self, node: ast.Lambda) -> None:
        with self.delimit(node):  # astor would write `lambda : x`.
            self._unparse_expression(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        if getattr(node, "type_params", None):
            self._unparse_statement(node)
        else:
            super().visit_FunctionDef(node)

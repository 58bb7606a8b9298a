"""This package's programs as they travel in a Job, which is without what only a reader needs."""

import ast
import re
from functools import cache
from importlib.resources import files

from tidemill.runner import masking


@cache
def python_source(*modules: str) -> str:
    """The modules as one program. Each comes after those that it imports from."""
    text = "\n".join(_read(f"{module}.py") for module in modules)
    bare = re.sub(r"\n+", "\n", ast.unparse(_Bare().visit(ast.parse(text))))
    # In an image with no locale, Python 3.6 takes only ASCII after -c.
    return bare.encode("ascii", "backslashreplace").decode()


@cache
def script_source(filename: str) -> str:
    lines = (line.strip() for line in _read(filename).splitlines())
    text = "\n".join(line for line in lines if line and not line.startswith("#"))
    return re.sub("@([A-Z_]+)@", lambda name: str(getattr(masking, name[1])), text)


def _read(filename: str) -> str:
    return files("tidemill.runner").joinpath(filename).read_text(encoding="utf-8")


class _Bare(ast.NodeTransformer):
    """Removes docstrings, imports of Tidemill, and annotations, which an old Python could not evaluate."""

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.body:
            node.body = [ast.Pass()]
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.Assign([node.target], node.value, lineno=node.lineno) if node.value else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if str(node.module).partition(".")[0] in ("tidemill", "typing") else node

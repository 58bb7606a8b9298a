"""This package's programs as they travel in a Job, which is without what only a reader needs."""

import ast
import base64
import json
import re
import zlib
from functools import cache
from importlib.resources import files

from tidemill.runner import masking, transfer

# The package's name in a pod, where a project may have a module named tidemill.
_PACKAGE = "tidemill_in_pod"
_MODULE_LOADER = f"""\
import base64, importlib.util, json, sys, zlib
class Loader:
    sources = json.loads(zlib.decompress(base64.urlsafe_b64decode("%s")))
    def find_spec(self, name, *_):
        if name in self.sources:
            return importlib.util.spec_from_loader(name, self, is_package=not self.sources[name])
    def create_module(self, spec):
        pass
    def exec_module(self, module):
        exec(compile(self.sources[module.__name__], "<" + module.__name__ + ">", "exec"), vars(module))
sys.meta_path.insert(0, Loader())
from {_PACKAGE}.runner import transfer
transfer.IDENTITY_FOLDER = "{transfer.IDENTITY_FOLDER}"
from {_PACKAGE}.runner.airflow.main import load, run
if __name__ == "__main__":
    run()
"""


@cache
def python_source(*modules: str) -> str:
    """The modules as one program. Each comes after those that it imports from."""
    text = "\n".join(_read(f"{module}.py") for module in modules)
    bare = re.sub(r"\n+", "\n", ast.unparse(_Bare().visit(ast.parse(text))))
    # In an image with no locale, Python 3.6 takes only ASCII after -c.
    return bare.encode("ascii", "backslashreplace").decode()


@cache
def airflow_source() -> str:
    """The program of an `airflow` task. Under another name than `__main__`, it only defines `load` and `run`.

    Its modules are compressed. The path of the pod's token is not, so that `tidemill test` can replace it.
    """
    own = sorted(each.name[:-3] for each in files("tidemill.runner.airflow").iterdir() if each.name.endswith(".py"))
    modules = ["protocol", "runner.archive", "runner.transfer", *(f"runner.airflow.{each}" for each in own)]
    sources = dict.fromkeys((_PACKAGE, f"{_PACKAGE}.runner", f"{_PACKAGE}.runner.airflow"), "")
    for module in (each for each in modules if not each.endswith("__init__")):
        text = files("tidemill").joinpath(f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")
        bare = ast.unparse(_Undocumented().visit(ast.parse(text))).replace("from tidemill.", f"from {_PACKAGE}.")
        sources[f"{_PACKAGE}.{module}"] = f"from __future__ import annotations\n{bare}"
    return _MODULE_LOADER % base64.urlsafe_b64encode(zlib.compress(json.dumps(sources).encode(), 9)).decode()


@cache
def script_source(filename: str) -> str:
    lines = (line.strip() for line in _read(filename).splitlines())
    text = "\n".join(line for line in lines if line and not line.startswith("#"))
    return re.sub("@([A-Z_]+)@", lambda name: str(getattr(masking, name[1])), text)


def _read(filename: str) -> str:
    return files("tidemill.runner").joinpath(filename).read_text(encoding="utf-8")


class _Undocumented(ast.NodeTransformer):
    """Removes docstrings, and the annotations of functions, which an old Python could not evaluate."""

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.body:
            node.body = [ast.Pass()]
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """An f-string becomes a call of `format`, since Python 3.12 may write it with quotes that older ones refuse."""
        values: list[ast.expr] = []

        def field(part: ast.expr) -> str:
            if not isinstance(part, ast.FormattedValue):
                return str(ast.literal_eval(part)).replace("{", "{{").replace("}", "}}")
            values.append(self.visit(part.value))
            conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
            spec = "".join(map(field, getattr(part.format_spec, "values", ())))
            return f"{{{conversion}{spec and ':'}{spec}}}"

        text = "".join(map(field, node.values))
        return ast.Call(ast.Attribute(ast.Constant(text), "format"), values, [])

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)


class _Bare(_Undocumented):
    """Also removes the annotations of variables, and imports of Tidemill."""

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.Assign([node.target], self.visit(node.value), lineno=node.lineno) if node.value else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if str(node.module).partition(".")[0] in ("tidemill", "typing") else node

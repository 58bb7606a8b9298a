"""Finds the user's code that a task can run, by following names through its modules. Nothing is executed."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from tidemill.airflow_import.dump import Function

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
_MOST_ALIASES = 20


@dataclass(frozen=True, eq=False)
class Module:
    path: Path
    tree: ast.Module

    @cached_property
    def imports(self) -> dict[str, str]:
        """The dotted name behind each imported one, wherever it is imported. A relative one keeps its dots."""
        found = {}
        for node in ast.walk(self.tree):
            for each in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if isinstance(node, ast.ImportFrom):
                    source = "." * node.level + (f"{node.module}." if node.module else "")
                    found[f"*{source}" if each.name == "*" else each.asname or each.name] = source + each.name
                else:
                    top = each.name.partition(".")[0]
                    found[each.asname or top] = each.name if each.asname else top
        return found

    @cached_property
    def scopes(self) -> dict[ast.AST, ast.AST]:
        """The function, class or module that each definition and assignment lies in."""
        found: dict[ast.AST, ast.AST] = {}
        waiting: list[tuple[ast.AST, ast.AST]] = [(self.tree, self.tree)]
        while waiting:
            parent, scope = waiting.pop()
            for node in ast.iter_child_nodes(parent):
                if isinstance(node, Definition | ast.Assign | ast.AnnAssign | ast.arg | ast.withitem):
                    found[node] = scope
                waiting.append((node, node if isinstance(node, Definition) else scope))
        return found

    @cached_property
    def bindings(self) -> dict[tuple[ast.AST, str], ast.AST]:
        """By scope and name, the definition, value or argument that the name first stands for."""
        found: dict[tuple[ast.AST, str], ast.AST] = {}
        for node, scope in sorted(self.scopes.items(), key=lambda each: getattr(each[0], "lineno", 0)):
            match node:
                case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                    found.setdefault((scope, name), node)
                case ast.arg(name):
                    found.setdefault((scope, name), node)
                case (
                    ast.Assign([ast.Name(name)], value)
                    | ast.AnnAssign(ast.Name(name), _, ast.expr() as value)
                    | ast.withitem(value, ast.Name(name))
                ):
                    found.setdefault((scope, name), value)
        return found

    @cached_property
    def by_line(self) -> dict[int, list[ast.AST]]:
        """Python dates a function's code from its first decorator."""
        found: dict[int, list[ast.AST]] = {}
        for node in self.scopes:
            if isinstance(node, Definition):
                found.setdefault([*getattr(node, "decorator_list", ()), node][0].lineno, []).append(node)
        return found


@dataclass(frozen=True)
class Code:
    """A definition or an expression, with the scope in which its names are looked up."""

    module: Module
    node: ast.AST
    scope: ast.AST

    def place(self, node: ast.AST) -> str:
        return f"{self.module.path.name}:{getattr(node, 'lineno', 1)}"

    def inner(self, node: ast.AST) -> "Code":
        return Code(self.module, node, self.scope)

    def nodes(self) -> Iterator[ast.AST]:
        """Without the decorators that made a task of it, whose arguments are the task's settings."""
        is_task = [each for each in getattr(self.node, "decorator_list", ()) if "task" in ast.unparse(each)[:20]]
        parts = [each for each in ast.iter_child_nodes(self.node) if each not in is_task]
        return (node for each in (parts if is_task else [self.node]) for node in ast.walk(each))


def dotted(node: ast.AST) -> list[str]:
    """The parts of `a.b.c`, or nothing for any other expression."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.insert(0, node.attr)
        node = node.value
    return [node.id, *parts] if isinstance(node, ast.Name) else []


class UserCode:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._module = cache(_parsed)
        self._module_at = cache(self._find_module)
        self._used_by = cache(self._find_used)

    def reached_from(self, functions: Iterable[Function]) -> list[Code]:
        """These functions, and every function, class and value of the user's that they name, however indirectly."""
        found: dict[Code, None] = {}
        waiting = [each for function in functions for each in self.definitions(function)]
        while waiting:
            if (code := waiting.pop(0)) not in found:
                found[code] = None
                waiting += self._used_by(code)
        return list(found)

    def definitions(self, function: Function) -> list[Code]:
        path = Path(function.file)
        inside = (path.relative_to(each) for each in self._folders if path.is_relative_to(each))
        if not any("site-packages" not in each.parts for each in inside) or not (module := self._module(path)):
            return []
        return [Code(module, node, node) for node in module.by_line.get(function.line, ())]

    def resolve(self, code: Code, parts: list[str], aliases: int = _MOST_ALIASES) -> Code | str | None:
        """What a dotted name stands for: code of the user's, or the full name of something in a library."""
        module, scope = code.module, code.scope
        if not parts or not aliases:
            return None
        while (scope, parts[0]) not in module.bindings and scope in module.scopes:
            scope = module.scopes[scope]
        if bound := module.bindings.get((scope, parts[0])):
            return Code(module, bound, bound if isinstance(bound, Definition) else scope)
        if name := module.imports.get(parts[0]):
            return self._imported(module, ".".join([name, *parts[1:]]), aliases)
        starred = (name.removesuffix("*") for key, name in module.imports.items() if key.startswith("*"))
        found = (self._imported(module, each + ".".join(parts), min(aliases, 3)) for each in starred)
        return next((each for each in found if isinstance(each, Code)), None)

    def _imported(self, importer: Module, name: str, aliases: int) -> Code | str | None:
        parts, level = name.lstrip(".").split("."), len(name) - len(name.lstrip("."))
        folders = importer.path.parents[level - 1 : level] if level else self._folders
        # A project may have a folder named airflow, and Python still imports the real one.
        for length in () if name.startswith("airflow.") else range(len(parts) - 1, -1 if level else 0, -1):
            for folder in folders:
                if module := self._module_at(folder.joinpath(*parts[:length])):
                    return self.resolve(Code(module, module.tree, module.tree), parts[length:], aliases - 1)
        return name

    def _find_module(self, stem: Path) -> Module | None:
        files = (stem / "__init__.py", Path(f"{stem}.py"))
        return next((self._module(each) for each in files if each.is_file()), None)

    def _find_used(self, code: Code) -> list[Code]:
        named = (
            self.resolve(code, dotted(node)) for node in code.nodes() if isinstance(node, ast.Name | ast.Attribute)
        )
        # A function's own variables have been seen with its body.
        return [each for each in named if isinstance(each, Code) and each.scope is not code.scope and _is_shared(each)]


def _is_shared(code: Code) -> bool:
    """A value is followed only if it is made from a class or is another name: any other call may build a task."""
    node = code.node
    if isinstance(node, ast.Call):
        return (dotted(node.func) or [""])[-1][:1].isupper() and not any(
            each.arg == "task_id" for each in node.keywords
        )
    return not isinstance(node, ast.arg)


def _parsed(path: Path) -> Module | None:
    try:
        return Module(path, ast.parse(path.read_bytes()))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None

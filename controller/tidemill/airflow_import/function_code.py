"""Cutting a function out of its file, together with the imports, constants and helpers that it uses."""

import ast
import builtins
import copy
import symtable
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from tidemill.airflow_import.dump import Function, kind_of
from tidemill.airflow_import.scope import Unconvertible
from tidemill.sdk.source import global_names

Definition = ast.FunctionDef | ast.AsyncFunctionDef
_CURE = "put the function in a module of the image and use `call`"
_EXCEPTIONS = ("AirflowException", "AirflowFailException", "AirflowSkipException")
# What a function may import from Airflow. `runtime` provides `get_current_context`.
_STAND_INS = {
    **{name: f"class {name}(Exception):\n    pass" for name in _EXCEPTIONS},
    "get_current_context": "",
}
_MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "sort", "clear"}


class Code(NamedTuple):
    function: Definition
    module: ast.Module
    """The function, after all that it needs."""
    from_airflow: set[str]
    packages: list[str]
    """What it imports from outside the standard library."""


class _File(NamedTuple):
    functions: dict[tuple[str, int], list[Definition | ast.Lambda]]
    bindings: dict[str, list[ast.stmt | None]]
    """The statements at the top level that bind each name; None for one that cannot be copied alone."""


def definition_of(function: object, sources: Mapping[str, str]) -> Definition:
    if not isinstance(function, Function):
        raise Unconvertible(f"its callable is a {kind_of(function)} with no plain source; {_CURE}")
    found = _read(sources[function.file]).functions.get((function.name, function.line), [])
    if len(found) != 1:
        raise Unconvertible(f"{function.name} cannot be told from the rest of line {function.line}; write it with def")
    node = copy.deepcopy(found[0])
    if isinstance(node, ast.Lambda):
        named = _parsed(f"def function({ast.unparse(node.args)}): return ({ast.unparse(node.body)})")
        assert isinstance(named, ast.FunctionDef)
        return named
    node.decorator_list = []
    return node


def code_of(function: object, sources: Mapping[str, str]) -> Code:
    definition, stripper = definition_of(function, sources), _WithoutAirflow()
    assert isinstance(function, Function)
    bindings = _read(sources[function.file]).bindings
    body: list[ast.stmt] = []
    seen = {definition.name, "__name__"}

    def include(statement: ast.stmt, closure: Mapping[str, str | None]) -> None:
        statement = stripper.visit(copy.deepcopy(statement))
        for name in _names_used(statement):
            if name in seen or (name not in closure and name in stripper.names):
                continue
            seen.add(name)
            if name in closure:
                needed = [_parsed(text) if (text := closure[name]) else None]
            else:
                needed = bindings.get(name, [] if hasattr(builtins, name) else [None])
            if None in needed or (len(needed) > 1 and not all(isinstance(each, ast.Import) for each in needed)):
                raise Unconvertible(f"{definition.name} uses {name}, which cannot be copied from its file; {_CURE}")
            for each in filter(None, needed):
                include(each, {})
        if not isinstance(statement, ast.Pass):
            body.append(statement)

    include(definition, function.closure)
    stand_ins = [_parsed(_STAND_INS[name]) for name in sorted(stripper.names) if _STAND_INS[name]]
    assert isinstance(body[-1], Definition)
    packages = sorted(stripper.packages - sys.stdlib_module_names)
    return Code(body[-1], ast.Module([*stand_ins, *body], []), stripper.names, packages)


class _WithoutAirflow(ast.NodeTransformer):
    def __init__(self) -> None:
        self.names: set[str] = set()
        self.packages: set[str] = set()

    def visit_Import(self, node: ast.Import) -> ast.stmt:
        self.packages.update(each.name.partition(".")[0] for each in node.names)
        if "airflow" in self.packages:
            raise Unconvertible("it uses Airflow itself, which the pod lacks; remove that use")
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        if node.level:
            raise Unconvertible(f"it uses a relative import; {_CURE}")
        if (package := str(node.module).partition(".")[0]) != "airflow":
            self.packages.add(package)
            return node
        for each in node.names:
            if each.asname or each.name not in _STAND_INS:
                raise Unconvertible(f"it uses Airflow's {each.name}; use a plain library, with `connections` or `vars`")
            self.names.add(each.name)
        return ast.Pass()


def _parsed(statement: str) -> ast.stmt:
    return ast.parse(statement).body[0]


def _names_used(statement: ast.stmt) -> list[str]:
    """Less those in annotations, which are never evaluated."""
    source = f"from __future__ import annotations\n{ast.unparse(statement)}"
    try:
        return sorted(set(global_names(symtable.symtable(source, "task", "exec"))))
    except SyntaxError as error:
        raise Unconvertible(f"its function cannot stand alone ({error.msg}); {_CURE}") from None


@lru_cache(maxsize=16)
def _read(source: str) -> _File:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise Unconvertible(f"this Python cannot read line {error.lineno}; run Tidemill under Airflow's") from None
    file = _File({}, {})
    for node in ast.walk(tree):
        if isinstance(node, Definition):
            line = min(each.lineno for each in (node, *node.decorator_list))
            file.functions.setdefault((node.name, line), []).append(node)
        elif isinstance(node, ast.Lambda):
            file.functions.setdefault(("<lambda>", node.lineno), []).append(node)
    for name, statement in _bindings(tree, certain=True):
        file.bindings.setdefault(name, []).append(statement)
    return file


def _bindings(parent: ast.AST, *, certain: bool) -> Iterator[tuple[str, ast.stmt | None]]:
    """A statement in a branch or a loop, or one that changes a value in place, makes its name uncertain."""
    for node in ast.iter_child_nodes(parent):
        match node:
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                for alias in aliases:
                    alone = copy.copy(node)
                    alone.names = [alias]
                    yield alias.asname or alias.name.partition(".")[0], alone
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                yield name, node if certain else None
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                yield name, node if certain else None
            case (
                ast.Name(name, ast.Store())
                | ast.Subscript(ast.Name(name), ctx=ast.Store())
                | ast.Attribute(ast.Name(name), ctx=ast.Store())
            ):
                yield name, None
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method))) if method in _MUTATORS:
                yield name, None
            case _:
                yield from _bindings(node, certain=certain and isinstance(node, ast.With))

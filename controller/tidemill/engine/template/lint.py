"""Validating a template before any run, and listing the names that it reads."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from jinja2 import nodes

from tidemill.engine.common import metering
from tidemill.engine.common.suggest import did_you_mean
from tidemill.engine.template.access import GLOBALS
from tidemill.engine.template.airflow_names import unknown_name
from tidemill.engine.template.analysis import NamePath, Read, SourceKind, analyse, try_analyse
from tidemill.engine.template.dates import DATE_NAMES, MACROS
from tidemill.engine.template.errors import TemplateError, only_template_errors
from tidemill.engine.template.quoted import quoted_templates
from tidemill.engine.template.shell.commands import find_script
from tidemill.engine.template.shell.script import refusals
from tidemill.engine.template.syntax import is_template
from tidemill.engine.template.values import Function, Piece

# Stands in a blank output for what `| raw` will write.
RAW_PLACEHOLDER = Piece("-", False, -1)
_BUILT_IN = DATE_NAMES.union(GLOBALS)
_TASK_MEMBERS = ("output", "phase", "files")
_BRANCHES_TRIED = 4
_MAX_PROBLEMS = 20


@dataclass(frozen=True)
class Scope:
    """What a template will be able to read."""

    names: Collection[str]
    """Top-level names, besides the dates and `macros`."""
    members: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The keys of those names whose keys are known."""
    is_upstream: Callable[[str], bool] = lambda task: True


def validate(source: str, kind: SourceKind, scope: Scope) -> list[str]:
    """What would fail every rendering of `source` in that scope, as messages."""
    if kind != "expression" and not is_template(source):
        return []
    try:
        return _problems(source, kind, scope)
    except TemplateError as error:
        # A source that does not parse is parsed again for each task that inherits it.
        metering.charge(len(source))
        return [str(error)]


def kinds_of_argv(argv: list[str]) -> list[SourceKind]:
    """In a container's command and args, the word after a shell's -c is a script."""
    _, script = find_script(argv) or (None, None)
    return ["script" if index == script else "text" for index in range(len(argv))]


def references(source: str, kind: SourceKind) -> frozenset[NamePath]:
    """The constant paths that `source` reads. A source that does not parse reads nothing; `validate` reports it."""
    analysis = try_analyse(source, kind) if kind == "expression" or is_template(source) else None
    if analysis is None:
        return frozenset()
    metering.charge(5 + len(analysis.reads))
    quoted = quoted_templates(source) if kind == "expression" else ()
    return frozenset(read.path for read in analysis.reads).union(*(references(each, "text") for each in quoted))


def blank_outputs(source: str) -> list[list[Piece]]:
    """Outputs that `source` can give, with every value left empty. A source that does not parse has none."""
    analysis, branches = try_analyse(source), _BRANCHES_TRIED if "{%" in source else 1
    return [list(_blank_output(analysis.tree.body, branch)) for branch in range(branches)] if analysis else []


def _blank_output(body: Iterable[nodes.Node], branch: int) -> Iterator[Piece]:
    """Each loop runs once, and each `if` takes that `branch`."""
    for node in body:
        match node:
            case nodes.TemplateData():
                yield Piece(node.data, False)
            case nodes.Output():
                yield from _blank_output(node.nodes, branch)
            case nodes.If():
                bodies = [node.body, *(other.body for other in node.elif_), node.else_]
                yield from _blank_output(bodies[min(branch, len(bodies) - 1)], branch)
            case nodes.For() | nodes.With():
                yield from _blank_output(node.body, branch)
            case nodes.Filter(name="raw") | nodes.FilterBlock(filter=nodes.Filter(name="raw")):
                yield RAW_PLACEHOLDER
            case nodes.Expr() | nodes.FilterBlock():
                yield Piece("", True, node.lineno)


def _misplaced_values(source: str) -> list[str]:
    metering.charge(len(source) * (_BRANCHES_TRIED if "{%" in source else 1))
    problems = (problem for pieces in blank_outputs(source) for problem in refusals(pieces))
    return list(dict.fromkeys(problems))[:_MAX_PROBLEMS]


@only_template_errors()
def _problems(source: str, kind: SourceKind, scope: Scope) -> list[str]:
    analysis = analyse(source, kind)
    metering.charge(5 + len(analysis.reads))
    problems = analysis.problems[:_MAX_PROBLEMS]
    for read in dict.fromkeys(analysis.reads):
        if len(problems) < _MAX_PROBLEMS and (problem := _read_problem(read, scope)):
            problems.append(problem)
    if kind == "script":
        problems += metering.meter().once((_misplaced_values, source), lambda: _misplaced_values(source))
    return [str(TemplateError(problem)) for problem in dict.fromkeys(problems)][:_MAX_PROBLEMS]


def _read_problem(read: Read, scope: Scope) -> str | None:
    name, *keys = read.path
    if name not in scope.names and name not in _BUILT_IN:
        return unknown_name(name, [*scope.names, *_BUILT_IN]) if read.required else None
    if name == "macros":
        return _macro_problem(keys) if read.required else None
    if not keys:
        return None
    known = scope.members.get(name)
    if known is not None and keys[0] not in known:
        hint = did_you_mean(keys[0][:100], known) or " Declare it, or add | default(…)."
        return f'{name} has no "{keys[0]}".{hint}' if read.required > 1 else None
    if name != "tasks":
        return None
    if not scope.is_upstream(keys[0]):
        return f'Task "{keys[0]}" is not upstream, so it may not have ended yet. Add it to dependsOn.'
    if keys[1:] and keys[1] not in _TASK_MEMBERS:
        return f'tasks.{keys[0]} has no "{keys[1]}". Use output, phase or files.'
    return None


def _macro_problem(keys: list[str]) -> str | None:
    owner: Any = MACROS
    for depth, key in enumerate(keys):
        members = owner.members if isinstance(owner, Function) else owner
        if key not in members:
            hint = did_you_mean(key[:100], members) or f" It has: {', '.join(members) or 'no members'}."
            return f'{".".join(["macros", *keys[:depth]])} has no "{key}".{hint}'
        owner = members[key]
    return None

"""Finding every template in a workflow, and checking it against the names that it may use."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

from tidemill.api.notify import TEMPLATE_NAMES
from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine import template
from tidemill.engine.common.problems import Path, Problem
from tidemill.engine.jobs.probe_command import check_sites, text_sites
from tidemill.engine.plan.graph import Ancestry
from tidemill.engine.plan.inherit import Declared

Site = tuple[Path, str, Literal["text", "script", "expression"]]

_NOT_YET_KNOWN: dict[object, set[str]] = {"inputs": {"inputs"}, "forEach": {"item", "index"}}


class TemplateChecks:
    def __init__(self, spec: WorkflowSpec, tasks: Collection[str], ancestry: Ancestry) -> None:
        self._members: dict[str, Collection[str]] = {"params": spec.params or {}, "tasks": tasks}
        if not spec.vars_from:
            self._members["vars"] = spec.vars or {}
        self._rules = spec.notify or []
        self._ancestry = ancestry
        self.outputs_read: set[str] = set()
        self.warnings: list[Problem] = []
        """Problems of inner templates. Those may be meant as text, so they do not make the workflow invalid."""

    def problems(self, declared: Declared) -> Iterator[Problem]:
        task = declared.task
        names = template.RUN_NAMES | {"inputs", *(("item", "index") if task.fans_out else ())}
        members = {**self._members, "inputs": task.inputs or {}}
        scope = template.Scope(names, members, lambda other: self._ancestry.precedes(other, task.name))

        def check(field: Path, source: str, kind: template.Kind) -> list[str]:
            unknown = _NOT_YET_KNOWN.get(field[0])
            return template.check(source, kind, replace(scope, names=names - unknown) if unknown else scope)

        inner = list(item_templates(task))
        for field, source, kind in _sites(task):
            messages = check(field, source, kind)
            yield from (declared.problem(field, message) for message in messages)
            if not messages:
                self._note_reads(task, template.references(source, kind))
                inner += [(field, each) for each in template.quoted_templates(source)] if kind == "expression" else []
        for field, source in inner:
            self.warnings += (declared.problem(field, message) for message in check(field, source, "text"))
            self._note_reads(task, template.references(source, "text"))
        if words := [*(task.command or ()), *(task.args or ())]:
            messages = template.check_argv(task.command or [], task.args or [], scope)
            yield from (declared.problem(("command" if task.command else "args",), message) for message in messages)
            for word in () if messages else words:
                self._note_reads(task, template.references(word, "text"))

    def notification_problems(self) -> Iterator[Problem]:
        scope = template.Scope({*template.RUN_NAMES, *TEMPLATE_NAMES}, self._members, lambda _: True)
        for position, rule in enumerate(self._rules):
            for message in template.check(rule.message or "", "text", scope):
                yield Problem(("spec", "notify", position, "message"), message)

    def _note_reads(self, task: Task, paths: Collection[tuple[str, ...]]) -> None:
        for path in paths:
            if path == ("tasks",):
                self.outputs_read.update(self._ancestry.before(task.name))
            elif path[0] == "tasks" and path[2:3] != ("phase",):
                self.outputs_read.add(path[1])


def variables_read(task: Task) -> set[str]:
    """The keys of `vars` that a valid task's templates name."""
    paths = (path for _, source, kind in template_sites(task) for path in template.references(source, kind))
    return {path[1] for path in paths if path[0] == "vars" and path[1:]}


def template_sites(task: Task) -> Iterator[Site]:
    """Every template in a task, with its path from there."""
    yield from _sites(task)
    yield from ((path, source, "text") for path, source in item_templates(task))
    command, args = task.command or [], task.args or []
    paths = [(field, at) for field, words in (("command", command), ("args", args)) for at in range(len(words))]
    yield from zip(paths, [*command, *args], template.kinds_of_argv([*command, *args]), strict=True)


def item_templates(task: Task) -> Iterator[tuple[Path, str]]:
    """The texts in a `forEach` list that are rendered."""
    if isinstance(task.for_each, list) and template.is_template(str(task.for_each)):
        sites = text_sites(("forEach",), task.for_each)
        yield from ((path, source) for path, source, _ in sites if template.is_own_template(source))


def _sites(task: Task) -> Iterator[Site]:
    for field, script in (("shell", task.shell), ("bash", task.bash)):
        if script:
            yield (field,), script, "script"
    for field, expression in (("when", task.when), ("forEach", task.for_each)):
        if isinstance(expression, str):
            yield (field,), expression, "expression"
    yield from text_sites(("inputs",), task.inputs)
    yield from text_sites(("image",), task.image)
    yield from text_sites(("env",), task.env)
    if task.call:
        yield from text_sites(("call", "kwargs"), task.call.kwargs)
    if task.run:
        yield from text_sites(("run", "params"), task.run.params)
    if task.wait:
        yield from ((("wait", *path), source, kind) for path, source, kind in check_sites(task.wait))
        written = task.wait.manifest()
        for condition in ("until", "workflow", "dataset", "approval"):
            yield from text_sites(("wait", condition), written.get(condition))

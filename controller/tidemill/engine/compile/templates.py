"""Validating each template of a Workflow against the names that it may use."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from tidemill.api.notify import TEMPLATE_NAMES
from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common.nesting import strings_in
from tidemill.engine.common.problems import Path, Problem
from tidemill.engine.compile.actions import Source, runs_own_image, sources_of
from tidemill.engine.plan.graph import Ancestry
from tidemill.engine.plan.inherit import Declared
from tidemill.engine.template.analysis import NamePath, SourceKind, try_analyse
from tidemill.engine.template.lint import Scope, references, validate
from tidemill.engine.template.quoted import RUN_NAMES, is_own_template, quoted_templates
from tidemill.engine.template.syntax import is_template

# By field, the names that rendering it gives, and that it therefore cannot read.
_NOT_YET_KNOWN: dict[object, set[str]] = {"inputs": {"inputs"}, "forEach": {"item", "index"}}


class TemplateValidator:
    """Finds the problems of one task after another, and notes on the way what the plan needs."""

    def __init__(self, spec: WorkflowSpec, tasks: Mapping[str, Task], ancestry: Ancestry) -> None:
        self._members: dict[str, Collection[str]] = {"params": spec.params or {}, "tasks": tasks}
        if not spec.vars_from:
            self._members["vars"] = spec.vars or {}
        self._rules = spec.notify or []
        self._tasks, self._ancestry = tasks, ancestry
        self.files_read: set[str] = set()
        self.outputs_read: set[str] = set()
        self.found: list[tuple[Declared, list[Source]]] = []
        """Each task with its expressions and its texts that have braces, so that no later stage seeks them again."""
        self.warnings: list[Problem] = []
        """Problems of templates in quotes or in a `forEach` list, whose braces may be meant as text."""

    def problems(self, declared: Declared) -> Iterator[Problem]:
        task = declared.task
        names = RUN_NAMES | {"inputs", *(("item", "index") if task.is_mapped else ())}
        members = {**self._members, "inputs": task.inputs or {}}
        scope = Scope(names, members, lambda other: self._ancestry.precedes(other, task.name))

        def faults(path: Path, source: str, kind: SourceKind) -> list[Problem]:
            unknown = _NOT_YET_KNOWN.get(path[0])
            messages = validate(source, kind, replace(scope, names=names - unknown) if unknown else scope)
            messages = messages or list(self._files_problems(task, source, kind))
            # The problems of all the words of a command line are reported at one place.
            field = ("command" if task.command else "args",) if path[0] in ("command", "args") else path
            return [declared.problem(field, message) for message in messages]

        sources = [(path, text, kind) for path, text, kind in sources_of(task) if kind == "expression" or "{" in text]
        inner = item_templates(task)
        self.found.append((declared, [*sources, *((*each, "text") for each in inner)]))
        for path, source, kind in sources:
            if problems := faults(path, source, kind):
                yield from problems
            else:
                self._note_reads(task, references(source, kind))
                inner += [(path, each) for each in quoted_templates(source)] if kind == "expression" else []
        for path, source in inner:
            self.warnings += faults(path, source, "text")
            self._note_reads(task, references(source, "text"))

    def notification_problems(self) -> Iterator[Problem]:
        scope = Scope({*RUN_NAMES, *TEMPLATE_NAMES}, self._members, lambda _: True)
        for index, rule in enumerate(self._rules):
            for message in validate(rule.message or "", "text", scope):
                yield Problem(("spec", "notify", index, "message"), message)

    def _note_reads(self, task: Task, paths: Collection[NamePath]) -> None:
        for path in paths:
            if path == ("tasks",):
                self.outputs_read.update(self._ancestry.before(task.name))
            elif path[0] == "tasks" and path[2:3] == ("files",):
                self.files_read.add(path[1])
            elif path[0] == "tasks" and path[2:3] != ("phase",):
                self.outputs_read.add(path[1])

    def _files_problems(self, task: Task, source: str, kind: SourceKind) -> Iterator[str]:
        if "files" not in source or not (analysis := try_analyse(source, kind)):
            return
        paths = sorted(read.path for read in analysis.reads if read.path[2:3] == ("files",))
        for other in (self._tasks[path[1]] for path in paths if path[0] == "tasks" and path[1] in self._tasks):
            if other.files is False or not runs_own_image(other):
                cause = "it has files: false" if other.files is False else "it runs no script or command"
                yield f'Task "{other.name}" leaves no files, since {cause}.'
            elif not runs_own_image(task):
                yield f'Only a script or a command can read the files of "{other.name}".'


def item_templates(task: Task) -> list[tuple[Path, str]]:
    """The texts in a `forEach` list that are rendered."""
    if not isinstance(task.for_each, list) or not is_template(str(task.for_each)):
        return []
    return [(path, text) for path, text in strings_in(("forEach",), task.for_each) if is_own_template(text)]

"""The search of a valid Workflow for what its author can hardly have meant."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tidemill.api.limits import MAX_PROBLEMS
from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Problem
from tidemill.engine.compile.actions import Source
from tidemill.engine.compile.warnings import braces, conditions
from tidemill.engine.compile.warnings.commands import command_warnings
from tidemill.engine.compile.warnings.comparisons import comparison_warnings
from tidemill.engine.compile.warnings.cron import cron_warnings
from tidemill.engine.compile.warnings.paths import path_warnings
from tidemill.engine.compile.warnings.resources import resource_warnings
from tidemill.engine.compile.warnings.scripts import script_warnings
from tidemill.engine.compile.warnings.workers import worker_warnings
from tidemill.engine.plan.inherit import Declared
from tidemill.engine.template.analysis import SourceKind
from tidemill.engine.template.lint import references
from tidemill.engine.template.quoted import with_quoted_templates
from tidemill.engine.template.syntax import is_template, parse

MAX_WARNING_STEPS = 2_000_000
# Most templates only print names, and so have no quote, condition or comparison to search.
_PRINTED_NAME = re.compile(r"\{\{ *[\w.]+ *\}\}")
_NULL_DEFAULT = "an upgrade with Helm 3 drops a null, which makes the parameter required; write optional: true"
_DS_OF_A_BATCH = (
    "ds is the date of only the newest event, and a Batch run may take several;"
    " use events or the data interval, or set schedule.datasets.mode to Partition"
)


def workflow_warnings(spec: WorkflowSpec, tasks: Sequence[tuple[Declared, list[Source]]]) -> tuple[Problem, ...]:
    """The warnings found within a limit of steps. The search just ends there, so it never makes a workflow invalid."""
    found: dict[Problem, None] = {}
    with suppress(metering.Exhausted), metering.meter().limited(MAX_WARNING_STEPS):
        for warning in _warnings(spec, tasks):
            found[warning] = None
            if len(found) == MAX_PROBLEMS:
                break
    return tuple(found)


def _warnings(spec: WorkflowSpec, tasks: Sequence[tuple[Declared, list[Source]]]) -> Iterator[Problem]:
    if spec.schedule and spec.schedule.cron:
        yield from (Problem(("spec", "schedule", "cron"), message) for message in cron_warnings(spec.schedule.cron))
    yield from braces.spec_brace_warnings(spec)
    for name, param in (spec.params or {}).items():
        if param.has_null_default and not param.optional:
            yield Problem(("spec", "params", name, "default"), _NULL_DEFAULT)
    for index, rule in enumerate(spec.notify or ()):
        for message in _template_warnings(rule.message or "", "text", spec):
            yield Problem(("spec", "notify", index, "message"), message)
    for each, sources in tasks:
        yield from (each.problem(*warning) for warning in _task_warnings(each.task, sources, spec))


def _task_warnings(task: Task, sources: list[Source], spec: WorkflowSpec) -> Iterator[Problem]:
    """With paths from the task."""
    schedule = spec.schedule
    batches = bool(schedule and schedule.dataset_mode == "Batch" and schedule.combine != "And")
    for field, source, kind in sources:
        yield from (Problem(field, message) for message in _template_warnings(source, kind, spec))
        if batches and any(path[0] in ("ds", "ds_nodash") for path in references(source, kind)):
            yield Problem(field, _DS_OF_A_BATCH)
    for name, script in (("shell", task.shell), ("bash", task.bash)):
        if script:
            yield from (Problem((name,), message) for message in script_warnings(script, task.image))
    yield from braces.task_brace_warnings(task)
    if task.has_pod and (task.resources or task.pod_template or task.on_out_of_memory):
        yield from resource_warnings(task)
    if task.has_pod and (task.command or task.args or task.env or task.pod_template):
        yield from command_warnings(task)
    if task.workers and task.kind == "container":
        yield from worker_warnings(task)
    yield from path_warnings(task)


def _template_warnings(source: str, kind: SourceKind, spec: WorkflowSpec) -> list[str]:
    def find() -> list[str]:
        metering.charge(3 + len(source) // metering.CHARACTERS_PER_STEP)
        found = list(braces.single_brace_warnings(source))
        # A tree may be too deep to search, though not to run.
        with suppress(RecursionError):
            found += _tree_warnings(source, kind, spec)
        return [*found, *conditions.boolean_warnings(source, spec)] if kind == "script" else found

    return metering.meter().once((_template_warnings, source, kind), find)


def _tree_warnings(source: str, kind: SourceKind, spec: WorkflowSpec) -> Iterator[str]:
    if kind == "expression" or is_template(_PRINTED_NAME.sub(" ", source)):
        tree = with_quoted_templates(source) if kind == "expression" else parse(source)
        metering.charge(len(source) // 4)
        yield from braces.quoted_brace_warnings(tree, kind)
        yield from conditions.fixed_answer_warnings(tree, kind)
        yield from comparison_warnings(tree, {path[0] for path in references(source, kind)}, spec)
        yield from conditions.text_as_truth_warnings(tree, source, kind, spec)

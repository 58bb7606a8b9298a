"""What a valid workflow may do, though its author can hardly have meant it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from tidemill.api.limits import MAX_PROBLEMS
from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine import template
from tidemill.engine.common import metering
from tidemill.engine.common.problems import Problem
from tidemill.engine.compile.slips.booleans import boolean_warnings
from tidemill.engine.compile.slips.braces import spec_brace_warnings, task_brace_warnings
from tidemill.engine.compile.slips.commands import command_warnings
from tidemill.engine.compile.slips.comparisons import comparison_warnings
from tidemill.engine.compile.slips.crons import cron_warnings
from tidemill.engine.compile.slips.paths import path_warnings
from tidemill.engine.compile.slips.resources import resource_warnings
from tidemill.engine.compile.templates import template_sites
from tidemill.engine.jobs.oom import memory_warnings
from tidemill.engine.plan.inherit import Declared

_DS_OF_A_BATCH = (
    "ds is the date of only the newest event, and a Batch run may take several;"
    " use events or the data interval, or set schedule.datasets.mode to Partition"
)


def workflow_warnings(spec: WorkflowSpec, declared: Sequence[Declared]) -> tuple[Problem, ...]:
    """The search has a limit of its own and just ends there, so that a new warning never makes a workflow invalid."""
    found: dict[Problem, None] = {}
    with suppress(metering.Exhausted), metering.meter().limited(metering.MAX_WARNING_STEPS):
        for warning in _warnings(spec, declared):
            found[warning] = None
            if len(found) == MAX_PROBLEMS:
                break
    return tuple(found)


def _warnings(spec: WorkflowSpec, declared: Sequence[Declared]) -> Iterator[Problem]:
    if spec.schedule and spec.schedule.cron:
        yield from (Problem(("spec", "schedule", "cron"), message) for message in cron_warnings(spec.schedule.cron))
    yield from spec_brace_warnings(spec)
    for position, rule in enumerate(spec.notify or ()):
        for message in _template_warnings(rule.message or "", "text", spec):
            yield Problem(("spec", "notify", position, "message"), message)
    for each in declared:
        yield from (each.problem(*warning) for warning in _task_warnings(each.task, spec))


def _task_warnings(task: Task, spec: WorkflowSpec) -> Iterator[Problem]:
    """With paths from the task."""
    schedule = spec.schedule
    batches = bool(schedule and schedule.dataset_mode == "Batch" and schedule.combine != "And")
    for field, source, kind in template_sites(task):
        yield from (Problem(field, message) for message in _template_warnings(source, kind, spec))
        if kind == "script":
            yield from (Problem(field, message) for message in boolean_warnings(source, spec))
        if batches and any(path[0] in ("ds", "ds_nodash") for path in template.references(source, kind)):
            yield Problem(field, _DS_OF_A_BATCH)
    yield from task_brace_warnings(task)
    yield from memory_warnings(task)
    if task.has_pod and (task.resources or task.pod_template):
        yield from resource_warnings(task)
    if task.has_pod and (task.command or task.args or task.env or task.pod_template):
        yield from command_warnings(task)
    yield from path_warnings(task)


def _template_warnings(source: str, kind: template.Kind, spec: WorkflowSpec) -> list[str]:
    def find() -> list[str]:
        # A tree may be too deep to search, though not to run.
        with suppress(RecursionError):
            return [*template.warnings(source, kind), *comparison_warnings(source, kind, spec)]
        return []

    return metering.meter().once((_template_warnings, source, kind), find) if kind != "text" or "{" in source else []

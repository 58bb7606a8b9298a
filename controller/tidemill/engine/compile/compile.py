"""From a Workflow's spec to its plan: every check that the operator and `tidemill lint` make."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from tidemill.api.base import Json
from tidemill.api.limits import MAX_COMPILE_STEPS, MAX_PROBLEMS, MAX_TASKS
from tidemill.api.task import ONE_ACTION, Task
from tidemill.api.times import parse_user_time
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering
from tidemill.engine.common.nesting import require_shallow
from tidemill.engine.common.problems import Invalid, Problem, parse
from tidemill.engine.compile.names import name_problems
from tidemill.engine.compile.templates import TemplateChecks
from tidemill.engine.compile.warnings import workflow_warnings
from tidemill.engine.jobs.manifest import pod_problems
from tidemill.engine.jobs.oom import memory_problems
from tidemill.engine.jobs.probe_command import check_problems
from tidemill.engine.plan import params
from tidemill.engine.plan.graph import Ancestry, Cycle
from tidemill.engine.plan.groups import graph_of, members_of
from tidemill.engine.plan.inherit import Declared, inherit
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import schedule_problems, zone_named
from tidemill.engine.template import is_template


def compile_workflow(given: Json) -> Plan:
    """Raises `Invalid`, with paths that start at `spec`."""
    require_shallow(given)
    problems: list[Problem] = []
    try:
        with metering.metering() as meter:
            with meter.limited(MAX_COMPILE_STEPS):
                plan, declared = _compile(given, problems)
            return replace(plan, warnings=(*plan.warnings, *workflow_warnings(plan.spec, declared))[:MAX_PROBLEMS])
    except metering.Exhausted:
        message = (
            f"checking the tasks, each with all that it inherits, passes the limit of {MAX_COMPILE_STEPS:,}"
            " steps. Use forEach in place of many similar tasks, put a join between two large sets, or split the"
            " workflow"
        )
        raise Invalid([Problem(("spec", "tasks"), message), *problems]) from None


def _compile(given: Json, problems: list[Problem]) -> tuple[Plan, list[Declared]]:
    spec = parse(WorkflowSpec, _with_tasks_parsed(given), ("spec",))
    zone = zone_named(spec.timezone, "timezone")
    template_zone = zone_named(spec.template_timezone, "templateTimezone") if spec.template_timezone else zone
    declared = inherit(spec)
    tasks = {each.task.name: each.task for each in declared}
    groups = members_of(spec, tasks)
    problems += [
        *schedule_problems(spec, zone),
        *params.declaration_problems(spec.params or {}),
        *name_problems(spec, declared, tasks, groups),
        *(each.problem(*problem) for each in declared for problem in _action_problems(each.task, spec)),
    ]
    graph = graph_of(spec, tasks, groups)
    ancestry = _ancestry(graph, declared, tasks, problems)
    templates = TemplateChecks(spec, tasks, ancestry)
    for each in declared:
        problems += templates.problems(each)
    problems += templates.notification_problems()
    if problems:
        raise Invalid(problems)
    plan = Plan(
        spec=spec.model_copy(update={"tasks": list(tasks.values())}),
        tasks={name: tasks[name] for name in ancestry if name in tasks},
        upstream={name: graph[name] for name in ancestry},
        setups=_setups(tasks, ancestry),
        zone=zone,
        template_zone=template_zone,
        outputs_read=frozenset(templates.outputs_read),
        outlets=tuple(dict.fromkeys(outlet for task in tasks.values() for outlet in task.outlets or ())),
        warnings=tuple(dict.fromkeys(templates.warnings)),
    )
    return plan, declared


def _with_tasks_parsed(spec: Json) -> Json:
    """Parsing thousands of tasks in one call could not pause. A faulty task is left for that call to report."""

    def parsed(task: object) -> object:
        metering.may_pause()
        with suppress(ValidationError):
            return Task.model_validate(task)
        return task

    tasks = spec.get("tasks")
    return spec | {"tasks": list(map(parsed, tasks))} if isinstance(tasks, list) and len(tasks) <= MAX_TASKS else spec


def _ancestry(
    graph: Mapping[str, tuple[str, ...]], declared: list[Declared], tasks: Mapping[str, Task], problems: list[Problem]
) -> Ancestry:
    each_after = {
        name: (*graph[name], task.depends_on_each)
        for name, task in tasks.items()
        if task.depends_on_each in tasks and task.depends_on_each
    }
    try:
        return Ancestry({**graph, **each_after})
    except Cycle as cycle:
        member = next(name for name in cycle.names if name in tasks)
        path = next(each.place_of(("dependsOn",)) for each in declared if each.task.name == member)
        message = f"the tasks depend on each other: {cycle}. Remove one of these dependencies"
        raise Invalid([*problems, Problem(path, message)]) from None


def _setups(tasks: Mapping[str, Task], ancestry: Ancestry) -> dict[str, list[tuple[str, str]]]:
    setups: dict[str, list[tuple[str, str]]] = {}
    for cleanup, task in tasks.items():
        for setup in (task.cleanup and task.cleanup.of) or ():
            earlier = list(ancestry.before(cleanup))
            metering.charge(len(earlier))
            for name in earlier:
                if name in tasks and ancestry.precedes(setup, name):
                    metering.charge(16)
                    setups.setdefault(name, []).append((setup, cleanup))
    return setups


def _action_problems(task: Task, spec: WorkflowSpec) -> Iterator[Problem]:
    if len(actions := task.actions()) != 1:
        if not task.use or task.use in (spec.templates or ()):
            yield Problem((), f"{ONE_ACTION}; it has {' and '.join(actions) or 'none'}")
        return
    if task.has_pod:
        metering.may_pause()
        yield from pod_problems(task, needs_image=not task.wait or task.wait.shell is not None)
        yield from memory_problems(task)
    if not task.wait:
        return
    yield from (Problem(("wait", *path), message) for path, message in check_problems(task.wait))
    dated = task.wait.dataset.logical_date if task.wait.dataset else None
    for path, text in ((("until",), task.wait.until), (("dataset", "logicalDate"), dated)):
        if text is not None and not is_template(text):
            try:
                parse_user_time(text)
            except ValueError as error:
                yield Problem(("wait", *path), str(error))

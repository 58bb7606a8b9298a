"""From a Workflow's spec to its plan: all the validation that the operator and `tidemill lint` do."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError

from pydantic import ValidationError

from tidemill.api.base import Json
from tidemill.api.limits import MAX_COMPILE_STEPS, MAX_PROBLEMS, MAX_TASKS
from tidemill.api.task import Task
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common import metering
from tidemill.engine.common.nesting import require_shallow
from tidemill.engine.common.problems import Invalid, Problem, parse
from tidemill.engine.compile.actions import Source, action_problems
from tidemill.engine.compile.airflow import airflow_problems, with_dag
from tidemill.engine.compile.names import name_problems
from tidemill.engine.compile.templates import TemplateValidator
from tidemill.engine.compile.transfers import with_code_and_files
from tidemill.engine.compile.warnings.approvals import approval_warnings
from tidemill.engine.compile.warnings.search import workflow_warnings
from tidemill.engine.plan import params
from tidemill.engine.plan.graph import Ancestry, graph_of, members_of
from tidemill.engine.plan.inherit import Declared, inherit
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import schedule_problems, zone_named


def compile_workflow(given: Json) -> Plan:
    """Validate a Workflow's spec, and return the plan that its runs follow, with warnings of likely mistakes.

    Raises `Invalid`, with paths that start at `spec`.
    """
    require_shallow(given)
    problems: list[Problem] = []
    try:
        with metering.metering() as meter:
            with meter.limited(MAX_COMPILE_STEPS):
                plan, sources = _compile(given, problems)
            return replace(plan, warnings=(*plan.warnings, *workflow_warnings(plan.spec, sources))[:MAX_PROBLEMS])
    except metering.Exhausted:
        message = (
            f"checking the tasks, each with all that it inherits, passes the limit of {MAX_COMPILE_STEPS:,}"
            " steps. Use forEach in place of many similar tasks, put a join between two large sets, or split the"
            " workflow"
        )
        raise Invalid([Problem(("spec", "tasks"), message), *problems]) from None


def _compile(given: Json, problems: list[Problem]) -> tuple[Plan, list[tuple[Declared, list[Source]]]]:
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
        *airflow_problems(spec, declared),
        *(each.problem(*problem) for each in declared for problem in action_problems(each.task, spec)),
        *(
            each.problem(("parallelism",), "it limits the instances of a forEach, and the task has none")
            for each in declared
            if "parallelism" in each.layers[0][1] and not each.task.is_mapped
        ),
    ]
    graph = graph_of(spec, tasks, groups)
    ancestry = _ancestry(graph, declared, tasks, problems)
    templates = TemplateValidator(spec, tasks, ancestry)
    for each in declared:
        problems += templates.problems(each)
    problems += templates.notification_problems()
    if problems:
        raise Invalid(problems)
    for name, task in tasks.items():
        metering.may_pause()
        tasks[name] = with_code_and_files(with_dag(task, spec), spec, templates.files_read)
    # Which XComs an operator pulls shows only when it runs.
    pulls_xcom = any(task.airflow for task in tasks.values())
    plan = Plan(
        spec=spec.model_copy(update={"tasks": list(tasks.values())}),
        tasks={name: tasks[name] for name in ancestry if name in tasks},
        upstream={name: graph[name] for name in ancestry},
        setups=_setups(tasks, ancestry),
        zone=zone,
        template_zone=template_zone,
        outputs_read=frozenset(tasks if pulls_xcom else templates.outputs_read),
        outlets=tuple(dict.fromkeys(outlet for task in tasks.values() for outlet in task.outlets or ())),
        warnings=(*dict.fromkeys(templates.warnings), *approval_warnings(declared, tasks, graph)),
    )
    return plan, templates.found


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
    except CycleError as error:
        cycle = error.args[1]
        member = next(name for name in cycle if name in tasks)
        path = next(each.path_of(("dependsOn",)) for each in declared if each.task.name == member)
        message = f"the tasks depend on each other: {' -> '.join(cycle)}. Remove one of these dependencies"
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

"""What a test changes in a file's workflows, and which runs it starts."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta

import orjson

from tidemill.api.base import Json
from tidemill.api.sensor import IN_POD, Wait
from tidemill.api.task import Task
from tidemill.api.times import format_duration, format_time, parse_time
from tidemill.api.workflow import WorkflowSpec
from tidemill.engine.common.problems import parse
from tidemill.engine.common.status import without
from tidemill.engine.jobs.transfers import files_path
from tidemill.engine.plan.plan import Plan
from tidemill.engine.schedule.from_spec import timetable
from tidemill.engine.task.sensors import deadline_of
from tidemill.engine.task.workflow_sensor import awaited_date
from tidemill.local.sources import CannotRun

Plans = Mapping[str, Plan]
Start = tuple[str, datetime]
"""A workflow, and the logical date of its run."""

_CHECKS_WHEN_FAST = 4
_ANY_TIME = parse_time("2000-01-01T00:00:00Z")
_TASK_READ = re.compile(r"""tasks(?:\.([\w-]+)|\[\s*\\?['"]([\w-]+))""")
_PLACE_IN_GRAPH = ("dependsOn", "dependsOnEach", "group", "use", "triggerRule", "when", "cleanup", "outlets")


def _sources(plan: Plan) -> list[str]:
    return plan.spec.schedule.datasets.names if plan.spec.schedule and plan.spec.schedule.datasets else []


def _is_fed(plan: Plan, plans: Plans) -> bool:
    return any(name in other.outlets for name in _sources(plan) for other in plans.values() if other is not plan)


def first_runs(plans: Plans, chosen: str | None, date_of: Callable[[str], datetime], now: datetime) -> list[Start]:
    """The chosen workflow, or else all that no other starts, each after the runs that its sensors wait for."""
    children = {task.run.workflow for plan in plans.values() for task in plan.tasks.values() if task.run}
    roots = [name for name, plan in plans.items() if name not in children and not _is_fed(plan, plans)]
    starts: dict[Start, None] = {}

    def add(name: str, date: datetime, waiting: tuple[str, ...]) -> None:
        for other, offset in _awaited(plans[name], plans, roots):
            if offset is None:
                awaited = date_of(other) + (date - date_of(name))
            else:
                awaited = awaited_date(date, offset, plans[name].zone, timetable(plans[other], now))
            if other not in (*waiting, name) and (other, awaited) not in starts:
                add(other, awaited, (*waiting, name))
        starts[name, date] = None

    for name in [chosen] if chosen else roots:
        add(name, date_of(name), ())
    return list(starts)


def _awaited(plan: Plan, plans: Plans, roots: list[str]) -> Iterator[tuple[str, timedelta | None]]:
    for wait in (task.wait for task in plan.tasks.values() if task.wait):
        if wait.workflow and wait.workflow.name in roots:
            yield wait.workflow.name, wait.workflow.offset
        elif wait.dataset:
            yield from ((name, None) for name in roots if wait.dataset.name in plans[name].outlets)


def staged(given: Json, plan: Plan, plans: Plans, *, fast_forward: bool) -> Json:
    """The spec with no schedule that ticks. A schedule that stays still gives a run its interval."""
    spec = parse(WorkflowSpec, given).manifest()
    spec["suspend"] = not _is_fed(plan, plans)
    if not spec["suspend"]:
        trigger = spec["schedule"]["datasets"] | {"mode": plan.spec.schedule and plan.spec.schedule.dataset_mode}
        spec["schedule"] = {"datasets": trigger}
    for task in spec["tasks"] if fast_forward else ():
        if (wait := plan.tasks[task["name"]].wait) and wait.condition in IN_POD:
            task["wait"] = wait.manifest() | {"mode": "reschedule", "interval": format_duration(_sparse(wait))}
    return spec


def _sparse(wait: Wait) -> timedelta:
    """Each check takes real time, and a week of them would take minutes."""
    timeout = (deadline_of(wait, {"waitingSince": format_time(_ANY_TIME)}) or _ANY_TIME) - _ANY_TIME
    return max(wait.interval or timedelta(seconds=1), timeout // _CHECKS_WHEN_FAST)


def only_task(given: Json, plan: Plan, name: str, outputs: Mapping[str, str]) -> Json:
    """A spec of that task alone, after a stand-in for each task that its templates read."""
    source = plan.tasks[name]
    fields = {key: value for key, value in source.manifest().items() if key not in _PLACE_IN_GRAPH}
    while source.depends_on_each:
        source = plan.tasks[source.depends_on_each]
        fields["forEach"] = source.for_each
    mentioned = dict.fromkeys("".join(found) for found in _TASK_READ.findall(orjson.dumps(fields).decode()))
    if plan.tasks[name].airflow:
        # Which XComs it pulls shows only when it runs.
        mentioned |= dict.fromkeys(outputs)
    read = [other for other in mentioned if other in plan.tasks and other != name]
    for other in read:
        if other in plan.outputs_read and other not in outputs:
            raise CannotRun(f"{name} reads the output of {other}, which will not run; add --output-of {other}=VALUE")
    stand_ins = [{"name": other, **_giving(outputs.get(other), plan.tasks[other])} for other in read]
    kept = {key: value for key, value in given.items() if key not in ("groups", "defaults", "templates", "notify")}
    if dag := plan.spec.airflow:
        ids = {other: dag.id_of(other, plan.tasks[other].airflow) for other in read}
        kept["airflow"] = without(dag.manifest(), ("callbacks",)) | {"taskIds": ids}
    fields = fields if plan.tasks[name].airflow else without(fields, ("airflowCallbacks",))
    return kept | {"tasks": [*stand_ins, fields | {"dependsOn": read}]}


def _giving(output: str | None, task: Task) -> Json:
    if output is None and not task.files:
        return {"join": True}
    source = f"import os\nprint({output or ''!a}, end='', file=open(os.getenv('TIDEMILL_OUTPUT'), 'w'))"
    if not task.files:
        return {"image": "python", "python": source}
    note = f"This task does not run, so it leaves no files. To use yours: --mount {files_path(task.name)}=FOLDER"
    # With plain slashes, the path would be relocated like any other in a script.
    literal = ascii(note).replace("/", r"\x2f")
    return {"image": "python", "python": f"{source}\nprint({literal})", "files": True}

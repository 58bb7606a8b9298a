"""One DAG as one Workflow's spec."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tidemill.airflow_import import bash, branches, mapping, params, schedules, shared_disk, structure, wrapped
from tidemill.airflow_import.names import task_name
from tidemill.airflow_import.scope import (
    DagScope,
    Settings,
    TaskScope,
    Unconvertible,
    duration,
    present,
    reachable,
    texts_in,
)
from tidemill.airflow_import.sensors import dates_task
from tidemill.airflow_import.tasks import can_be_wrapped, task_fields
from tidemill.api.base import Json
from tidemill.sdk.functions import PYTHON_IMAGE
from tidemill.text import some

SMTP = "smtp"
_ONLY_FOR_DISPLAY = ("doc_md", "dag_display_name", "default_view", "orientation", "owner_links")
# These have had their effect by the time the DAG is loaded.
_SPENT = ("fileloc", "full_filepath", "template_searchpath", "auto_register", "is_paused_upon_creation", "concurrency")
# A pod has these from the DAG file, and a task that they would affect is not native.
_FOR_TEMPLATES = (
    *("user_defined_macros", "user_defined_filters", "jinja_environment_kwargs", "template_undefined"),
    "render_template_as_native_obj",
)
_ONLY_FOR_CALLBACKS = "airflow-callbacks"
_OLDEST_IN_A_POD = (2, 10)


def workflow_spec(scope: DagScope) -> Json:
    """A task that cannot be converted is a `join` here, so that the rest can be checked."""
    tasks = [TaskScope(each, scope) for each in scope.dag.tasks]
    spec: Json = {"suspend": True}
    with _noting_failure(scope):
        spec |= schedules.schedule_fields(scope)
    with _noting_failure(scope):
        params.declare(scope, tasks)
    shared_disk.mount_composers_data(scope, tasks)
    spec["tasks"] = _tasks(scope, tasks)
    with _noting_failure(scope):
        spec |= _airflow(scope, spec["tasks"])
    mounts = [{"path": path, "claim": claim} for path, claim in scope.claims.items()]
    for task in spec["tasks"]:
        if mounts and ("bash" in task or "airflow" in task or "file" in task.get("wait", ())):
            task["mounts"] = mounts
    owners = sorted({str(each["owner"]) for each in tasks} - {"airflow"})
    shown = {"description": scope["description"], "owner": ", ".join(owners), "tags": sorted(scope["tags"] or ())}
    spec |= present(
        {
            **{name: text for name, text in shown.items() if not scope.file.reads.reveals(text)},
            "maxActiveRuns": scope["max_active_runs"],
            "maxActiveTasks": scope["max_active_tasks"],
            "timeout": scope["dagrun_timeout"] and duration(scope["dagrun_timeout"]),
            "notify": _notifications(scope, tasks),
            "defaults": {"image": scope.options.image or PYTHON_IMAGE},
            "groups": structure.groups(scope),
        }
    )
    shared_disk.report(scope, tasks)
    _report_rest(scope, tasks, spec)
    _report_reads(scope, has_pods="airflow" in spec)
    return spec


@contextmanager
def _noting_failure(scope: Settings) -> Iterator[None]:
    try:
        yield
    except Unconvertible as reason:
        scope.note("needs work", str(reason))


def _tasks(scope: DagScope, tasks: list[TaskScope]) -> list[Json]:
    actions: dict[str, Json] = {}
    # A task that can only be native must know the form of those whose XComs it pulls.
    for task in sorted(tasks, key=lambda each: not can_be_wrapped(each.operator)):
        actions[task.operator.id] = {"join": True}
        with _noting_failure(task):
            structure.require_plain_groups(task)
            actions[task.operator.id] = task_fields(task) | structure.teardown(task)
    conditions, may_fail = branches.conditions(scope), structure.allowed_to_fail(scope)
    weighted = any({"priority_weight", "weight_rule"}.intersection(each.changed) for each in scope.dag.tasks)
    # Which XComs an operator pulls shows only when it runs.
    pulled = scope.pulled | set(reachable(scope.upstream, *scope.wrapped))
    converted = []
    for task in tasks:
        operator, fields = task.operator, actions[task.operator.id]
        if "bash" in fields and operator.id in pulled and operator.values.get("do_xcom_push"):
            fields["bash"] = bash.keeping_last_line(fields["bash"])
        whole = {"name": task_name(operator.id), **fields} | present(
            {
                "dependsOn": [task_name(each) for each in mapping.upstream(scope, operator.id)],
                "group": operator.group and structure.group_path(scope, operator.group),
                "when": conditions.get(operator.id),
                "allowFailure": operator.id in may_fail,
                "priority": (weighted or "pool" in fields) and structure.priority(task),
            }
        )
        parts = (
            _with_dates(operator.id, whole) if "logicalDate" in fields.get("wait", {}).get("workflow", ()) else [whole]
        )
        scope.ids |= {each["name"]: operator.id for each in parts}
        converted += parts
    return converted


def _with_dates(sensor: str, task: Json) -> list[Json]:
    """A pod calls `execution_date_fn` once the sensor may begin. The sensor then waits with no pod."""
    moved: Json = {name: task.pop(name) for name in ("dependsOn", "triggerRule", "when") if name in task}
    kept: Json = {name: task[name] for name in ("group", "allowFailure", "retries", "retryDelay") if name in task}
    dates: Json = {"name": dates_task(sensor), "airflow": {"task": sensor, "externalDates": True}, **moved, **kept}
    return [dates, task | {"dependsOn": [dates["name"]]}]


def _airflow(scope: DagScope, tasks: list[Json]) -> Json:
    """`spec.airflow`, if any pod runs the DAG file."""
    callbacks = wrapped.callbacks(scope)
    if not any("airflow" in each for each in tasks):
        if not callbacks and not any("airflowCallbacks" in each for each in tasks):
            return {}
        # Callbacks run in a pod like that of the first `airflow` task.
        tasks.append({"name": _ONLY_FOR_CALLBACKS, "airflow": {}, "when": "false"})
    if tuple(map(int, re.findall(r"\d+", version := scope.file.dump.version)[:2])) < _OLDEST_IN_A_POD:
        scope.note("needs work", f"its pods would run Airflow {version}, and need 2.10 or later; upgrade Airflow")
    native = {each["name"]: scope.ids[each["name"]] for each in tasks if "airflow" not in each}
    renamed = {name: original for name, original in native.items() if name != original}
    extras = present({"taskIds": renamed, "callbacks": callbacks})
    return {"airflow": {"dag": scope.dag.id, **wrapped.location(scope.file), **extras}}


def _notifications(scope: DagScope, tasks: list[TaskScope]) -> list[Json]:
    rules: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
    for task in tasks:
        to = tuple(each for text in texts_in(task["email"]) for each in re.split(r"\s*[,;]\s*", text) if each)
        wanted = {"TaskRetrying": task["email_on_retry"], "TaskFailed": task["email_on_failure"]}
        if to and (events := tuple(present(wanted))):
            if scope.file.reads.reveals([*to]):
                task.note("difference", f"its e-mail addresses come from a Variable; put them in the URL of {SMTP}")
                to = ()
            rules.setdefault((events, to), []).append(task_name(task.operator.id))
    if rules:
        scope.note("to provide", f"the Secret {SMTP} with the URL of the mail server")
    return [
        {"events": [*events], "connection": SMTP, **present({"to": [*to], "tasks": len(names) < len(tasks) and names})}
        for (events, to), names in rules.items()
    ]


def _report_rest(scope: DagScope, tasks: list[TaskScope], spec: Json) -> None:
    failed = {note.task for note in scope.notes if note.level == "needs work"}
    shared_dates = dict(zip(("start_date", "end_date"), schedules.bounds(scope), strict=True))
    for task in tasks:
        task.ignore(*(name for name, date in shared_dates.items() if task.values.get(name) == date))
        if task.operator.id not in failed:
            task.report_unread()
    if shown := [name for name in _ONLY_FOR_DISPLAY if name in scope.changed and scope[name] != scope.dag.id]:
        scope.note("left out", ", ".join(shown))
    if scope.is_airflow_2 and "max_active_tasks" in scope.changed and scope["max_active_runs"] != 1:
        scope.note("difference", "max_active_tasks limits each run, not all runs together")
    scope.ignore(*_ONLY_FOR_DISPLAY, *_SPENT, *_FOR_TEMPLATES)
    scope.report_unread()
    if scope.dates_are_new and not all("join" in each for each in spec["tasks"]):
        scope.note("difference", "in a run that an asset starts, dates are those of the producer's run")


def _report_reads(scope: DagScope, *, has_pods: bool) -> None:
    reads = scope.file.reads
    for problem in reads.unanswered():
        scope.note("needs work", problem)
    if names := reads.stored_names():
        scope.note("difference", f"its file reads {some(names)} while it loads; import it again after a change to that")
    if names := reads.unset:
        cure = "if Airflow's workers have that, set it and import again"
        scope.note("difference", f"its file looks for {some([f'${each}' for each in names])}, unset here; {cure}")
    for wanted in reads.to_provide() if has_pods else ():
        scope.note("to provide", wanted)
    for name in reads.environment if has_pods else ():
        scope.note("to provide", f"the environment variable {name}, which its file reads while it loads")

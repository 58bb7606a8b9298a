"""Airflow callbacks that no task's own pod has run. They wait among the run's notifications, and each gets a pod."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import cast

from tidemill.api import names
from tidemill.api.airflow import AirflowDag, AirflowTask, CallbackEvent
from tidemill.api.base import Json
from tidemill.api.limits import MAX_CALLBACK_PODS, MAX_WAITING_CALLBACKS
from tidemill.api.notify import CALLBACK_PREFIX, Callback, Notification
from tidemill.api.reasons import Reason
from tidemill.api.task import Task
from tidemill.api.task_status import TaskStatus
from tidemill.engine.common.problems import Invalid
from tidemill.engine.common.status import carried, clip, without
from tidemill.engine.jobs.airflow_pod import NotYet, read_result
from tidemill.engine.jobs.attempt import ACTIVE
from tidemill.engine.jobs.manifest import JobKey
from tidemill.engine.jobs.verdict import Verdict
from tidemill.engine.notify.messages import SENDING, Delivery, deliver, is_pending
from tidemill.engine.plan.plan import Plan
from tidemill.engine.task import for_each
from tidemill.engine.task.run_pass import RunPass
from tidemill.engine.task.state import is_under_way
from tidemill.engine.task.table import Change, TaskInstance
from tidemill.engine.template import TemplateError

_CALLING = SENDING.model_copy(update={"timeout": timedelta(minutes=15), "start_timeout": timedelta(minutes=15)})
_REPORTED = (Reason.AIRFLOW_EXCEPTION, Reason.AIRFLOW_SKIP)
_SKIPPED_WHILE_RUNNING = (Reason.SKIP_EXIT_CODE, Reason.SENSOR_TIMEOUT)
_OF_PHASE: dict[str | None, CallbackEvent] = {"Succeeded": "success", "Failed": "failure", "Skipped": "skipped"}
_OF_RUN: dict[str, CallbackEvent] = {"RunSucceeded": "success", "RunFailed": "failure"}
# The status keeps this many callbacks that are done. Past this many that wait, a cause loses the end of the log.
_KEPT = 20


def has_callbacks_due(entries: Iterable[Notification]) -> bool:
    return any("callback" in entry and is_pending(entry) for entry in entries)


def advance_callbacks(run_pass: RunPass, entries: list[Notification]) -> list[Notification]:
    """The run's notifications, with the callbacks that this pass has caused, and each callback moved on."""
    texts, callbacks = ([each for each in entries if ("callback" in each) is kind] for kind in (False, True))
    done, waiting = ([each for each in callbacks if is_pending(each) is kind] for kind in (False, True))
    for callback in (*_of_triggers(run_pass), *_of_tasks(run_pass), *_of_dag(run_pass)):
        _enter(run_pass, callback, waiting)
    room = MAX_CALLBACK_PODS - sum(map(_has_pod, waiting))
    for position, entry in enumerate(waiting):
        if (had_pod := _has_pod(entry)) or room > 0:
            waiting[position] = entry = _advance(run_pass, entry)
            room += had_pod - _has_pod(entry)
    done += (each for each in waiting if not is_pending(each))
    return [*texts, *done[-_KEPT:], *filter(is_pending, waiting)]


def without_definition(entry: Notification, cause: Invalid) -> Notification:
    """Only the run's definition says how to make a callback's pod."""
    if not has_callbacks_due([entry]):
        return entry
    return {**entry, "delivery": {"phase": "Failed", "reason": Reason.DEFINITION_LOST, "message": str(cause)}}


def _has_pod(entry: Notification) -> bool:
    return entry.get("delivery", {}).get("phase") in ACTIVE


def _of_triggers(run_pass: RunPass) -> Iterator[Callback]:
    """A job that a trigger watches would run on, if the attempt ends and no pod of it has seen the job end."""
    for (name, map_index), before, after in run_pass.tasks.changes():
        # A request changes a `forEach` task as a whole, so its instances are compared here.
        if map_index is not None or not ((task := run_pass.plan.tasks.get(name)) and task.airflow):
            continue
        instances = for_each.unpack(after)
        for indexes, earlier in for_each.task_instances(before):
            for index in indexes if earlier.get("resume", {}).get("onKill") else ():
                later = after if index is None else instances[index] if index < len(instances) else {}
                if not ("resume" in later or _has_reported(later)):
                    about: TaskStatus = {
                        "attempt": earlier["attempt"],
                        "resume": carried(earlier["resume"], ("state",)),
                    }
                    callback = Callback(event="kill", task=name, about=about)
                    yield callback if index is None else {**callback, "indexes": [index]}


def _has_reported(status: TaskStatus) -> bool:
    """Whether the pod of an `airflow` task gave the result, and so has run the callbacks."""
    reason = status.get("reason")
    return reason in _REPORTED or (status.get("phase") == "Succeeded" and reason != Reason.MARKED)


def _of_tasks(run_pass: RunPass) -> Iterator[Callback]:
    for change in run_pass.tasks.changes():
        (name, map_index), _, after = change
        task = run_pass.plan.tasks.get(name)
        if not task or not task.airflow_callbacks or task.is_mapped == (map_index is None):
            continue
        if (event := _event_of(task, change)) and event in task.airflow_callbacks:
            callback = Callback(event=event, task=name, about=carried(after, ("attempt", "reason", "message")))
            if map_index is None:
                callback["about"] |= carried(change.before | after, ("startedAt", "finishedAt"))
            yield callback if map_index is None else {**callback, "indexes": [map_index]}


def _event_of(task: Task, change: Change) -> CallbackEvent | None:
    """The callback that Airflow would run for this change, unless the task's own pod has run it."""
    _, before, after = change
    phase, reason = after.get("phase"), after.get("reason")
    if (before.get("phase"), before.get("attempt")) == (phase, after.get("attempt")):
        return None
    if reason == Reason.MARKED or phase == "Cancelled":
        was_stopped = is_under_way(before) and "startedAt" in before
        was_stopped = was_stopped and after.get("attemptPhase", "Cancelled") == "Cancelled"
        return _OF_PHASE.get(phase, "failure") if was_stopped else None
    if task.airflow and (task.airflow.external_dates or _has_reported(after)):
        return None
    if phase == "Retrying":
        return "retry" if after.get("losses", 0) <= before.get("losses", 0) else None
    return None if phase == "Skipped" and reason not in _SKIPPED_WHILE_RUNNING else _OF_PHASE.get(phase)


def _of_dag(run_pass: RunPass) -> Iterator[Callback]:
    plan, wanted = run_pass.plan, (run_pass.plan.spec.airflow and run_pass.plan.spec.airflow.callbacks) or ()
    for end in (each for each in run_pass.notification_events if _OF_RUN.get(each.event) in wanted):
        about = cast(TaskStatus, carried(run_pass.status, ("reason", "message", "startedAt", "finishedAt")))
        yield Callback(event=_OF_RUN[end.event], task=end.task or _last_task(plan), ofDag=True, about=about)


def _last_task(plan: Plan) -> str:
    """One that never runs may only lend its pod to callbacks, and need not be in the DAG."""
    return max(reversed(list(plan.tasks)), key=lambda name: plan.tasks[name].when != "false")


def _enter(run_pass: RunPass, callback: Callback, waiting: list[Notification]) -> None:
    """Instances that ended alike share an entry, so that 10,000 of them fit in the status."""
    about, event, subject = callback["about"], callback["event"], callback["task"]
    if "message" in about:
        is_brief = "indexes" in callback or len(waiting) >= _KEPT
        about["message"] = clip(about["message"].partition("\n")[0], 200) if is_brief else clip(about["message"], 1000)
    for position, entry in enumerate(waiting) if "indexes" in callback else ():
        if without(entry["callback"], ("indexes",)) == without(callback, ("indexes",)):
            indexes = [*entry["callback"]["indexes"], *callback["indexes"]]
            waiting[position] = {**entry, "callback": {**callback, "indexes": indexes}}
            return
    title = (
        f"{'on_kill' if event == 'kill' else f'on_{event}_callback'} of {'the DAG' if 'ofDag' in callback else subject}"
    )
    if len(waiting) >= MAX_WAITING_CALLBACKS and "ofDag" not in callback:
        run_pass.effects.warn("NotificationFailed", f"{title} is dropped, since {len(waiting):,} others wait for a pod")
        return
    identity = names.digest(run_pass.effects.timestamp, title, about.get("attempt"), *callback.get("indexes", ()))
    waiting.append({"id": CALLBACK_PREFIX + identity, "title": title, "callback": callback})


def _advance(run_pass: RunPass, entry: Notification) -> Notification:
    callback = entry["callback"]
    indexes = callback.get("indexes", [])
    index, others = indexes[0] if indexes else None, indexes[1:]
    what = f"run {entry['title']}" + ("" if index is None else f"[{index}]")
    key = JobKey(run_pass.run, entry["id"], 0, index)
    delivery = Delivery(key, _CALLING, partial(_manifest, run_pass, callback), what, Reason.TEMPLATE_ERROR, _verdict)
    entry = {**entry, "delivery": deliver(run_pass.this, delivery, entry.get("delivery", {}))}
    if is_pending(entry) or not others:
        return entry
    run_pass.effects.wake(run_pass.effects.now)
    return {**without(entry, ("delivery",)), "callback": {**callback, "indexes": others}}


def _verdict(verdict: Verdict, job_name: str) -> Verdict:
    return verdict if isinstance(result := read_result(verdict, job_name), NotYet) else result


def _manifest(run_pass: RunPass, callback: Callback, key: JobKey) -> Json:
    plan, name = run_pass.plan, callback["task"]
    if not (subject := plan.tasks.get(name)):
        raise TemplateError(f"the workflow no longer has the task {name}")
    shared, is_own = plan.spec.airflow or AirflowDag(), subject.airflow and "ofDag" not in callback
    host = subject if is_own else _first_airflow_task(plan)
    task_id = shared.id_of(name, subject.airflow)
    action = subject.airflow if is_own else AirflowTask(file=shared.file, dag=shared.dag, task=task_id)
    task = host.model_copy(update={"name": name, "airflow": action, "pool": None, "files": False})
    item, own = None, run_pass.tasks[name]
    if is_own and key.map_index is not None and key.map_index < own.get("count", 0):
        item = run_pass.values.items(name, own)[key.map_index]
    return run_pass.context.manifest(TaskInstance(task, key.map_index, item), key, callback["about"], callback)


def _first_airflow_task(plan: Plan) -> Task:
    """One that is not mapped, if there is any, since the templates in its pod's fields may read `item`."""
    tasks = (task for task in plan.spec.tasks if task.airflow)
    if not (host := min(tasks, key=lambda task: task.is_mapped, default=None)):
        raise TemplateError("the workflow no longer has an airflow task, whose pod callbacks run in")
    return host

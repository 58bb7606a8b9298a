"""A task's `outlets`: dataset events, which wait in the run's outbox until their Datasets have them."""

from typing import cast

from tidemill.api.dataset import DatasetEvent
from tidemill.api.names import digest
from tidemill.api.reasons import Reason
from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.engine.cluster.view import Pass
from tidemill.engine.common.status import carried
from tidemill.engine.common.value_fields import OUTPUT_FIELDS, OutputFields, fits_in_event, has_output
from tidemill.engine.dataset.reconcile import delivery_deadline, is_for
from tidemill.engine.dataset.subscriptions import awaits_restore
from tidemill.engine.notify.messages import NotificationEvent, report_drop
from tidemill.engine.task.for_each import task_instances, with_instances
from tidemill.engine.task.run_pass import RunPass
from tidemill.text import some


def emit_events(run_pass: RunPass) -> None:
    """Add an event for each outlet of each task that has succeeded in this pass, so that one write stores both."""
    if not run_pass.plan.outlets or not run_pass.run.spec.get("emit", True):
        return
    for (name, map_index), before, after in run_pass.tasks.changes():
        if map_index is not None or _success(after) in (None, _success(before)):
            continue
        # As in Airflow, a task that is only marked has produced nothing.
        if all(each.get("reason") == Reason.MARKED for _, each in task_instances(after)):
            continue
        for outlet in dict.fromkeys(run_pass.plan.tasks[name].outlets or ()):
            event = _event(run_pass, name, after) | {"dataset": outlet}
            if dataset := run_pass.view.dataset(outlet, with_status=False):
                event["datasetUID"] = dataset.first_uid
            run_pass.status.setdefault("outbox", []).append(event)


def _success(status: TaskStatus) -> object:
    return (status.get("attempt"), status.get("finishedAt")) if status.get("phase") == "Succeeded" else None


def _event(run_pass: RunPass, name: str, status: TaskStatus) -> DatasetEvent:
    event: DatasetEvent = {
        "key": f"{run_pass.run.uid}:{digest(name, status.get('attempt'), status['finishedAt'])}",
        "time": status["finishedAt"],
        "source": f"{run_pass.run.name}/{name}",
        **cast(DatasetEvent, carried(run_pass.status, ("logicalDate", "intervalStart", "intervalEnd"))),
    }
    # A `forEach` task's status leaves out the list of its instances' outputs where that is long.
    is_left_out = any(has_output(each) or "outputStored" in each for each in with_instances(status))
    if not fits_in_event(status) if has_output(status) else is_left_out:
        return event | {"outputTooLarge": True}
    return {**event, **cast(OutputFields, carried(status, OUTPUT_FIELDS))}


def clear_outbox(this: Pass[RunStatus]) -> list[NotificationEvent]:
    """Remove the events that their Datasets have stored, and report those whose Datasets are gone."""
    run, status, view, effects = this
    outbox = status.pop("outbox", [])
    datasets = {name: view.dataset(name) for name in dict.fromkeys(event["dataset"] for event in outbox)}
    found = filter(None, datasets.values())
    stored = {(dataset.name, event["key"]) for dataset in found for event in dataset.status.get("events", ())}
    lost: list[str] = []
    for event in outbox:
        dataset = datasets[event["dataset"]]
        if (event["dataset"], event["key"]) in stored:
            continue
        if run.uid != run.first_uid:
            # A backup may be days old when it is restored, and its Datasets may come after its runs.
            event = {"waitingSince": effects.timestamp, **event}
        # A Dataset that was restored without its status may yet get it.
        deliverable = dataset and (awaits_restore(dataset) or is_for(dataset, event, run))
        if deliverable or not effects.reached(delivery_deadline(event, run)):
            status.setdefault("outbox", []).append(event)
        else:
            lost.append(event["dataset"])
    cause = f"dropped {len(lost):,} event(s) for a Dataset that was deleted: {some(sorted(set(lost)))}"
    return [report_drop(len(lost), cause, effects)] if lost else []

"""A run's dataset events. Each is stored with the success that causes it, and cleared once its Dataset has it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import cast

from tidemill.api.dataset import DatasetEvent
from tidemill.api.names import digest
from tidemill.api.reasons import Reason
from tidemill.api.run import RunStatus
from tidemill.api.task_status import TaskStatus
from tidemill.api.times import parse_time
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.stored import StoredDataset, StoredRun
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.common.status import carried
from tidemill.engine.common.value_fields import OUTPUT_FIELDS, OutputFields, fits_in_event, has_output
from tidemill.engine.dataset.subscriptions import RESTORE_TIME, is_held
from tidemill.engine.notify.messages import NotificationEvent, report_drop
from tidemill.engine.plan.plan import Plan
from tidemill.text import some

# How long an event waits for a Dataset that is being replaced.
_REPLACEMENT_TIME = timedelta(minutes=5)


def emit(run: StoredRun, status: RunStatus, plan: Plan, view: ClusterView) -> None:
    """Add an event for each outlet of each task that has just succeeded."""
    if plan.outlets and run.spec.get("emit", True) and (events := list(_new_events(run, status, plan))):
        for event in events:
            if dataset := view.dataset(event["dataset"], with_status=False):
                event["datasetUID"] = dataset.first_uid
        status["outbox"] = [*status.get("outbox", ()), *events]


def _success(state: TaskStatus) -> object:
    return (state.get("attempt"), state.get("finishedAt")) if state.get("phase") == "Succeeded" else None


def _new_events(run: StoredRun, status: RunStatus, plan: Plan) -> Iterator[DatasetEvent]:
    for name, task in plan.tasks.items():
        state = status["tasks"].get(name, {}) if task.outlets else {}
        if not _success(state) or _success(state) == _success(run.status.get("tasks", {}).get(name, {})):
            continue
        # As in Airflow: a task that is only marked has produced nothing.
        if all(each.get("reason") == Reason.MARKED for each in state.get("instances", {name: state}).values()):
            continue
        event: DatasetEvent = {
            "key": f"{run.uid}:{digest(name, state.get('attempt'), state['finishedAt'])}",
            "time": state["finishedAt"],
            "source": f"{run.name}/{name}",
            "logicalDate": status["logicalDate"],
            "intervalStart": status["intervalStart"],
            "intervalEnd": status["intervalEnd"],
        }
        if _output_is_too_large(state):
            event["outputTooLarge"] = True
        else:
            event = {**event, **cast(OutputFields, carried(state, OUTPUT_FIELDS))}
        yield from (event | {"dataset": dataset} for dataset in dict.fromkeys(task.outlets or ()))


def _output_is_too_large(state: TaskStatus) -> bool:
    if has_output(state):
        return not fits_in_event(state)
    # A task's state leaves out the list of its instances' outputs where that is long.
    return any(has_output(each) or "outputStored" in each for each in (state, *state.get("instances", {}).values()))


def is_for(dataset: StoredDataset, event: DatasetEvent, run: StoredRun) -> bool:
    """A Dataset that is made anew takes no event that an earlier one of its name may have had, and no old one."""
    if event.get("datasetUID", dataset.first_uid) != dataset.first_uid:
        # The cache may have shown the earlier Dataset although this one existed.
        return dataset.created <= parse_time(event["time"])
    return "datasetUID" in event or dataset.created <= _deadline(event, run)


def _deadline(event: DatasetEvent, run: StoredRun) -> datetime:
    if run.uid != run.first_uid:
        return parse_time(event.get("waitingSince", event["time"])) + RESTORE_TIME
    return parse_time(event["time"]) + _REPLACEMENT_TIME


def clear_outbox(run: StoredRun, status: RunStatus, view: ClusterView, effects: Effects) -> list[NotificationEvent]:
    """Remove the events that their Datasets have stored, and report those whose Datasets are gone."""
    outbox = status.pop("outbox", [])
    datasets = {name: view.dataset(name) for name in dict.fromkeys(event["dataset"] for event in outbox)}
    stored = {
        (name, event["key"])
        for name, dataset in datasets.items()
        if dataset
        for event in dataset.status.get("events", ())
    }
    lost: list[str] = []
    for event in outbox:
        dataset = datasets[event["dataset"]]
        if (event["dataset"], event["key"]) in stored:
            continue
        if run.uid != run.first_uid:
            # A backup may be days old when it is restored, and its Datasets may come after its runs.
            event = {"waitingSince": effects.timestamp, **event}
        # A Dataset that is held may yet get its status from a restore.
        if (dataset and (is_held(dataset) or is_for(dataset, event, run))) or not effects.reached(
            _deadline(event, run)
        ):
            status.setdefault("outbox", []).append(event)
        else:
            lost.append(event["dataset"])
    cause = f"dropped {len(lost):,} event(s) for a Dataset that was deleted: {some(sorted(set(lost)))}"
    return [report_drop(len(lost), cause, effects)] if lost else []

"""Handing the events in a run's outbox over to their Datasets. An event is cleared once its Dataset has it."""

from datetime import datetime, timedelta

from tidemill.api.dataset import DatasetEvent
from tidemill.api.run import RunStatus
from tidemill.api.times import parse_time
from tidemill.engine.cluster.stored import StoredDataset, StoredRun
from tidemill.engine.cluster.view import Pass
from tidemill.engine.dataset.subscriptions import RESTORE_TIME, awaits_restore
from tidemill.engine.notify.messages import NotificationEvent, report_drop
from tidemill.text import some

# How long an event waits for a Dataset that is being replaced.
_REPLACEMENT_TIME = timedelta(minutes=5)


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
        if deliverable or not effects.reached(_deadline(event, run)):
            status.setdefault("outbox", []).append(event)
        else:
            lost.append(event["dataset"])
    cause = f"dropped {len(lost):,} event(s) for a Dataset that was deleted: {some(sorted(set(lost)))}"
    return [report_drop(len(lost), cause, effects)] if lost else []

"""The Dataset reconciler: taking in new events exactly once, and keeping them until every consumer has them."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import orjson

from tidemill.api.dataset import Announcement, DatasetEvent, DatasetSpec, DatasetStatus
from tidemill.api.limits import MAX_EVENT_OUTPUT_BYTES
from tidemill.api.names import EVENT_PREFIX
from tidemill.api.reasons import Reason
from tidemill.api.times import format_duration, format_time, has_offset, is_bare_date, parse_time, parse_user_time
from tidemill.engine.cluster.adoption import restored_cause
from tidemill.engine.cluster.decision import Decision, Effects, RemoveAnnotations
from tidemill.engine.cluster.stored import StoredDataset, StoredRun, StoredWorkflow
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.common.problems import Invalid, Problem, parse
from tidemill.engine.common.status import Cause, carried, condition, find_condition, set_reason, without
from tidemill.engine.common.value_fields import announced_output, fits_in_event
from tidemill.engine.dataset import event_log
from tidemill.engine.dataset.sequences import Sequences
from tidemill.engine.dataset.subscriptions import RESTORE_TIME, cursor_of, subscription

# How long an event waits for a Dataset that is being replaced.
_REPLACEMENT_TIME = timedelta(minutes=5)
_KEPT = ("version", "updatedAt", "events", "pages", "dropped", "restored", "earlierDates", "datesForgottenBefore")


def arrivals(dataset: StoredDataset, view: ClusterView, now: datetime) -> list[DatasetEvent]:
    """The events that the next pass will store."""
    return [] if _restored(dataset) else event_log.unstored(dataset, _offered(dataset, [], view, now))


def advance_dataset(
    dataset: StoredDataset, arrived: list[DatasetEvent], workflows_version: int, view: ClusterView, now: datetime
) -> Decision[DatasetStatus]:
    """Append the `arrived` events to the Dataset's log, subscribe its consumers, and trim what all have taken.

    `workflows_version` is the resourceVersion of the list of Workflows, read after `arrived` was.
    """
    stored, effects = dataset.status, Effects(now)
    view = view.noting(effects)
    if cause := _restored(dataset):
        waiting = DatasetStatus()
        set_reason(waiting, cause)
        return Decision(waiting, effects)
    status = DatasetStatus(version=0) | carried(stored, _KEPT)
    if dataset.uid != (status["restored"]["uid"] if "restored" in status else dataset.first_uid):
        time = format_time(now.replace(microsecond=0))
        status["restored"] = {"uid": dataset.uid, "version": status["version"], "time": time}
    if producers := sorted({workflow.name for workflow, _ in view.linked("produces", dataset.name)}):
        status["producers"] = producers
    consumers = _subscribe(dataset, status, view, effects)
    problems: list[Problem] = []
    offered = _offered(dataset, problems, view, now)
    if arrived:
        event_log.append(status, arrived, workflows_version, effects)
    updated = replace(dataset, status=status)
    event_log.trim(updated, view.pages_of(dataset), offered, _wanted(updated, consumers), effects)
    for consumer in consumers if "pages" in status else ():
        # A page can be deleted once every consumer has taken its events.
        effects.wake_on(consumer)
    announced = (EVENT_PREFIX + event["key"] for event in status.get("events", ()) if event["key"] in offered)
    if done := [key for key in announced if key in dataset.annotations]:
        effects.actions.append(RemoveAnnotations(done))
    try:
        _set_fresh(dataset, parse(DatasetSpec, dataset.spec, ("spec",)), status, effects)
    except Invalid as invalid:
        problems += invalid.problems
    if problems:
        set_reason(status, Cause(Reason.INVALID, str(Invalid(problems))))
        if status["message"] != stored.get("message"):
            effects.warn(Reason.INVALID, status["message"])
    return Decision(status, effects)


def _restored(dataset: StoredDataset) -> Cause | None:
    return None if "version" in dataset.status else restored_cause(dataset)


def _subscribe(
    dataset: StoredDataset, status: DatasetStatus, view: ClusterView, effects: Effects
) -> list[StoredWorkflow]:
    consumers = [workflow for workflow, _ in view.linked("consumes", dataset.name)]
    earlier = dataset.status.get("subscriptions", {})
    known = replace(dataset, status=status | DatasetStatus(subscriptions=earlier))
    if consumers:
        status["consumers"] = sorted(consumer.name for consumer in consumers)
        status["subscriptions"] = {each.first_uid: subscription(each, known, view) for each in consumers}
    absent = dict.fromkeys(earlier, format_time(effects.now + RESTORE_TIME)) | dataset.status.get("keptFor", {})
    absent = without(absent, status.get("subscriptions", ()))
    if kept_for := {uid: until for uid, until in absent.items() if not effects.reached(parse_time(until))}:
        status["keptFor"] = kept_for
    return consumers


def _wanted(dataset: StoredDataset, consumers: list[StoredWorkflow]) -> Sequences:
    """The events that some consumer has yet to take."""
    if "keptFor" in dataset.status:
        return Sequences.of([(1, dataset.status["version"])])
    cursors = filter(None, (cursor_of(consumer, dataset) for consumer in consumers))
    return Sequences.of(each for cursor in cursors for each in Sequences.parse(cursor["waiting"]).ranges)


def _offered(
    dataset: StoredDataset, problems: list[Problem], view: ClusterView, now: datetime
) -> dict[str, DatasetEvent]:
    return {event["key"]: event for event in (*_announced(dataset, problems, now), *_emitted(dataset, view))}


def _announced(dataset: StoredDataset, problems: list[Problem], now: datetime) -> list[DatasetEvent]:
    """An annotation that cannot be read stays where it is, so that nothing is lost."""
    events = []
    for name, value in sorted(dataset.annotations.items()):
        if name.startswith(EVENT_PREFIX):
            try:
                events.append(read_announcement(name.removeprefix(EVENT_PREFIX), value, now))
            except Invalid as invalid:
                problems += invalid.problems
    return sorted(events, key=lambda event: parse_time(event["logicalDate"]))


def read_announcement(key: str, value: str, now: datetime) -> DatasetEvent:
    at = ("metadata", "annotations", EVENT_PREFIX + key)
    try:
        given = parse(Announcement, orjson.loads(value.strip() or "{}"), at)
    except orjson.JSONDecodeError:
        raise Invalid.at(at, """should be JSON, such as {} or {"logicalDate": "2024-03-05"}""") from None
    logical = parse_user_time(given.logical_date) if given.logical_date else now
    event: DatasetEvent = {"key": key, "source": "annotation", "logicalDate": format_time(logical)}
    if given.logical_date and not has_offset(given.logical_date):
        event["wallTime"], event["wholeDay"] = True, is_bare_date(given.logical_date)
    if not given.logical_date:
        event["undated"] = True
    if given.output is not None:
        output = announced_output(value)
        if not output or not fits_in_event(output):
            raise Invalid.at((*at, "output"), f"is over the limit of {MAX_EVENT_OUTPUT_BYTES:,} bytes")
        event = {**event, **output}
    return event


def _emitted(dataset: StoredDataset, view: ClusterView) -> Iterator[DatasetEvent]:
    runs = {run.uid: run for run, _ in view.linked("has an event for", dataset.name)}
    events = [
        event
        for run in runs.values()
        for event in run.status["outbox"]
        if event["dataset"] == dataset.name and is_for(dataset, event, run)
    ]
    for event in sorted(events, key=lambda event: parse_time(event["time"])):
        yield without(event, ("dataset", "datasetUID", "waitingSince"))


def is_for(dataset: StoredDataset, event: DatasetEvent, run: StoredRun) -> bool:
    """A Dataset that is made anew takes no event that an earlier one of its name may have had, and no old one."""
    if event.get("datasetUID", dataset.first_uid) != dataset.first_uid:
        # The cache may have shown the earlier Dataset although this one existed.
        return dataset.created <= parse_time(event["time"])
    return "datasetUID" in event or dataset.created <= delivery_deadline(event, run)


def delivery_deadline(event: DatasetEvent, run: StoredRun) -> datetime:
    if run.uid != run.first_uid:
        return parse_time(event.get("waitingSince", event["time"])) + RESTORE_TIME
    return parse_time(event["time"]) + _REPLACEMENT_TIME


def _set_fresh(dataset: StoredDataset, spec: DatasetSpec, status: DatasetStatus, effects: Effects) -> None:
    updated = status.get("updatedAt")
    fresh: bool | None = True if updated else None
    reason, message = (Reason.UPDATED, "") if updated else (Reason.NO_EVENTS, "there has been no event yet")
    if spec.freshness and effects.reached((parse_time(updated) if updated else dataset.created) + spec.freshness):
        fresh, reason, message = False, Reason.STALE, f"there has been no event for {format_duration(spec.freshness)}"
    status["conditions"] = [condition(dataset.status, "Fresh", fresh, reason, message, effects.now)]
    if fresh is False and status["conditions"][0] != find_condition(dataset.status, "Fresh"):
        effects.warn(reason, message)

"""A Dataset's status: taking in new events exactly once, and dropping those that everyone has."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import dropwhile

import orjson

from tidemill.api.dataset import Announcement, DatasetEvent, DatasetSpec, DatasetStatus
from tidemill.api.names import EVENT_PREFIX
from tidemill.api.times import format_duration, has_offset, parse_time, stamp, unstamp
from tidemill.engine.effects import Decision, Effects, Measure, Notice, RemoveAnnotations
from tidemill.engine.links import workflow_links
from tidemill.engine.problems import Invalid, Problem, parse
from tidemill.engine.records import StoredDataset, StoredWorkflow
from tidemill.engine.status import Hold, carried, condition, find_condition, show, size_of
from tidemill.engine.timetable import Interval
from tidemill.engine.value_fields import MAX_EVENT_OUTPUT_BYTES, announced_output, fits_in_event
from tidemill.engine.world import World

ALWAYS_KEPT, MOST_KEPT = 100, 2000
_MOST_EVENT_BYTES = 900_000
# An event is kept while its sender still offers it, so this must leave room below the limits above.
_MOST_UNACKNOWLEDGED = 500
_KEPT = ("version", "updatedAt", "events", "dropped", "earlierDates", "datesForgottenBefore")


def date_text(event: DatasetEvent) -> str:
    return event["logicalDate"].removesuffix("Z") if event.get("wallTime") else event["logicalDate"]


def date_of(event: DatasetEvent, zone: tzinfo) -> datetime:
    return parse_time(date_text(event), zone)


def span_of(events: list[DatasetEvent], zone: tzinfo) -> Interval:
    spans = [
        (unstamp(event["intervalStart"]), unstamp(event["intervalEnd"]))
        if "intervalEnd" in event
        else (date_of(event, zone),) * 2
        for event in events
    ]
    return Interval(min(span[0] for span in spans), max(span[1] for span in spans))


def position_of(consumer: StoredWorkflow, dataset: StoredDataset) -> int:
    """The sequence number of the last event that the consumer has taken, or that came before it did."""
    since = dataset.status.get("subscriptions", {}).get(consumer.uid, dataset.status.get("version", 0))
    return max(since, consumer.status.get("datasetCursors", {}).get(dataset.uid, 0))


def subscription_hold(newcomer: StoredWorkflow, world: World) -> Hold | None:
    """Once it has conditions, a Dataset that it names could have been added by an edit at any time."""
    for link in workflow_links(newcomer.spec):
        dataset = world.dataset(link.target) if link.relation == "consumes" else None
        if dataset and not dataset.deleting and newcomer.uid not in dataset.status.get("subscriptions", ()):
            return Hold("Subscribing", f'waiting for the Dataset "{dataset.name}" to list it as a consumer')
    return None


def advance_dataset(dataset: StoredDataset, world: World, now: datetime) -> Decision[DatasetStatus]:
    stored, effects = dataset.status, Effects(now)
    status = DatasetStatus(version=0) | carried(stored, _KEPT)
    consumers = [workflow for workflow, _ in world.linked("consumes", dataset.name)]
    if producers := sorted({workflow.name for workflow, _ in world.linked("produces", dataset.name)}):
        status["producers"] = producers
    if consumers:
        status["consumers"] = sorted(consumer.name for consumer in consumers)
        status["subscriptions"] = {consumer.uid: _subscription(consumer, dataset, world) for consumer in consumers}
    problems: list[Problem] = []
    offered = {event["key"]: event for event in (*_announced(dataset, problems, now), *_emitted(dataset, world))}
    if _append(status, offered, effects):
        _trim(status, set(offered), min((position_of(each, dataset) for each in consumers), default=status["version"]))
    if done := [
        key
        for event in status.get("events", ())
        if (key := EVENT_PREFIX + event["key"]) in dataset.annotations and event["key"] in offered
    ]:
        effects.actions.append(RemoveAnnotations(done))
    try:
        _set_fresh(dataset, parse(DatasetSpec, dataset.spec, ("spec",)), status, effects)
    except Invalid as invalid:
        problems += invalid.problems
    if problems:
        show(status, Hold("Invalid", str(Invalid(problems))))
        if status["message"] != stored.get("message"):
            effects.notices.append(Notice("Invalid", status["message"], warning=True))
    return Decision(status, effects)


def _subscription(consumer: StoredWorkflow, dataset: StoredDataset, world: World) -> int:
    """The watch of Workflows may be behind, so events may have been stored since this one came."""
    stored = dataset.status
    if consumer.uid in stored.get("subscriptions", ()):
        return stored["subscriptions"][consumer.uid]
    # Of those that an earlier process stored, only the times are left, and a creation's is in whole seconds.
    surely_there = consumer.created + timedelta(seconds=1)
    events = stored.get("events", ()) if consumer.generation == 1 or "conditions" not in consumer.status else ()
    by_time = stored.get("version", 0) - sum(unstamp(event["time"]) >= surely_there for event in events)
    return min(by_time, world.events_before(dataset, consumer))


def _announced(dataset: StoredDataset, problems: list[Problem], now: datetime) -> list[DatasetEvent]:
    """An annotation that cannot be read stays where it is, so that nothing is lost."""
    events = []
    for name, value in sorted(dataset.annotations.items()):
        if name.startswith(EVENT_PREFIX):
            try:
                events.append(read_announcement(name.removeprefix(EVENT_PREFIX), value, now))
            except Invalid as invalid:
                problems += invalid.problems
    return sorted(events, key=lambda event: unstamp(event["logicalDate"]))


def read_announcement(key: str, value: str, now: datetime) -> DatasetEvent:
    at = ("metadata", "annotations", EVENT_PREFIX + key)
    try:
        given = parse(Announcement, orjson.loads(value.strip() or "{}"), at)
    except orjson.JSONDecodeError:
        raise Invalid([Problem(at, """should be JSON, such as {} or {"logicalDate": "2024-03-05"}""")]) from None
    logical = parse_time(given.logical_date) if given.logical_date else now
    event: DatasetEvent = {"key": key, "source": "annotation", "logicalDate": stamp(logical)}
    if given.logical_date and not has_offset(given.logical_date):
        event["wallTime"] = True
    if given.output is not None:
        output = announced_output(value)
        if not output or not fits_in_event(output):
            raise Invalid([Problem((*at, "output"), f"is over the limit of {MAX_EVENT_OUTPUT_BYTES:,} bytes")])
        event = {**event, **output}
    return event


def _emitted(dataset: StoredDataset, world: World) -> Iterator[DatasetEvent]:
    runs = {run.uid: run for run, _ in world.linked("has an event for", dataset.name)}
    events = [event for run in runs.values() for event in run.status["outbox"] if event["dataset"] == dataset.name]
    for event in sorted(events, key=lambda event: unstamp(event["time"])):
        yield carried(event, event.keys() - {"dataset"})


def _append(status: DatasetStatus, offered: dict[str, DatasetEvent], effects: Effects) -> bool:
    known = {event["key"] for event in status.get("events", ())}
    # Events are dropped oldest first, so all that follow one which is still offered must stay with it.
    held = sum(1 for _ in dropwhile(lambda event: event["key"] not in offered, status.get("events", ())))
    room = max(0, _MOST_UNACKNOWLEDGED - held)
    fresh = [event for key, event in offered.items() if key not in known][:room]
    if not fresh:
        return False
    time, first = effects.stamped_now, status["version"] + 1
    numbered: list[DatasetEvent] = [
        {**event, "sequence": number, "time": time} for number, event in enumerate(fresh, first)
    ]
    status["events"] = [*status.get("events", ()), *numbered]
    status["version"], status["updatedAt"] = numbered[-1]["sequence"], time
    effects.measures.append(Measure("dataset_events", len(fresh)))
    return True


def _trim(status: DatasetStatus, offered: set[str], taken_by_all: int) -> None:
    events, size, cut = status["events"], size_of(status["events"]), 0
    for event in events[:-ALWAYS_KEPT]:
        crowded = len(events) - cut > MOST_KEPT or size > _MOST_EVENT_BYTES
        if not crowded and (event["sequence"] > taken_by_all or event["key"] in offered):
            break
        size, cut = size - size_of(event), cut + 1
    if taken_by_all + 1 >= events[0]["sequence"]:
        status.pop("dropped", None)
    if not cut:
        return
    status["events"] = events[cut:]
    if lost := [event for event in events[:cut] if event["sequence"] > taken_by_all]:
        start, end = span_of(lost, UTC)
        if earlier := status.get("dropped"):
            start, end = min(start, unstamp(earlier["start"])), max(end, unstamp(earlier["end"]))
        status["dropped"] = {"start": stamp(start), "end": stamp(end), "logicalDate": lost[-1]["logicalDate"]}
    dates = sorted({*status.get("earlierDates", ()), *map(date_text, events[:cut])})
    status["earlierDates"] = dates[-MOST_KEPT:]
    if len(dates) > MOST_KEPT:
        status["datesForgottenBefore"] = stamp(parse_time(dates[-MOST_KEPT]))


def _set_fresh(dataset: StoredDataset, spec: DatasetSpec, status: DatasetStatus, effects: Effects) -> None:
    updated = status.get("updatedAt")
    fresh: bool | None = True if updated else None
    reason, message = ("Updated", "") if updated else ("NoEvents", "there has been no event yet")
    if spec.freshness and effects.reached((unstamp(updated) if updated else dataset.created) + spec.freshness):
        fresh, reason, message = False, "Stale", f"there has been no event for {format_duration(spec.freshness)}"
    status["conditions"] = [condition(dataset.status, "Fresh", fresh, reason, message, effects.now)]
    if fresh is False and status["conditions"][0] != find_condition(dataset.status, "Fresh"):
        effects.notices.append(Notice(reason, message, warning=True))

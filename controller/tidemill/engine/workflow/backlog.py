"""The events that a Workflow has yet to take from each of its Datasets, and the report of those that it never will."""

from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, timedelta
from itertools import chain, islice

from tidemill.api.dataset import DatasetCursor, DatasetEvent
from tidemill.api.limits import MAX_DATASET_EVENTS, MAX_RUN_EVENTS_BYTES
from tidemill.api.reasons import Reason
from tidemill.api.times import format_time, parse_time
from tidemill.api.workflow import WorkflowStatus
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.stored import StoredDataset, StoredRun, StoredWorkflow
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.common.status import Cause, size_of, without
from tidemill.engine.dataset.event_dates import span_of
from tidemill.engine.dataset.event_log import EventLog
from tidemill.engine.dataset.sequences import Sequences
from tidemill.engine.dataset.subscriptions import awaits_restore, consumed_by, cursor_of, is_subscribed, subscribing
from tidemill.engine.notify.messages import NotificationEvent, report_drop

DROPPED = "dropped"
"""The source of an event that stands for many that were dropped or would not fit."""
_MOST_COPIED_BYTES = 20_000
_LONGEST_CACHE_LAG = timedelta(minutes=10)


@dataclass
class Backlog:
    """One Dataset's events that wait for one consumer."""

    name: str
    log: EventLog
    waiting: Sequences
    examined: int
    """Under `Partition`, waiting events up to this one have looked for their partners and found none."""
    dates: list[str]
    copies: list[DatasetEvent]
    """Waiting events that are in the Workflow's status, and that the Dataset need not keep."""

    def __bool__(self) -> bool:
        return bool(self.copies or self.waiting)

    def __iter__(self) -> Iterator[DatasetEvent]:
        return chain(self.copies, map(self._read, self.waiting))

    def newest(self, count: int) -> list[DatasetEvent]:
        return list(islice(chain(map(self._read, reversed(self.waiting)), reversed(self.copies)), count))[::-1]

    def earlier(self, count: int) -> list[DatasetEvent]:
        """The newest events that came before all that wait."""
        first = next(iter(self), None)
        before = (event for event in reversed(self.log.listed) if not first or event["sequence"] < first["sequence"])
        return list(islice(before, count))

    def unexamined(self) -> DatasetEvent | None:
        rest = self.waiting - Sequences(((0, self.examined),))
        return next(map(self._read, rest), None)

    def unmatched_around(self, day: date) -> list[DatasetEvent]:
        """The examined events that are about this day, among others."""
        days = {(day + timedelta(days=shift)).isoformat() for shift in (-1, 0, 1)}
        found = self.log.around(day, self.waiting.between(0, self.examined))
        return [*(event for event in self.copies if event["logicalDate"][:10] in days), *map(self._named, found)]

    def newest_unmatched(self) -> list[DatasetEvent]:
        return [*self.copies, *map(self._read, islice(reversed(self.waiting.between(0, self.examined)), 1))]

    def remove(self, events: list[DatasetEvent]) -> None:
        # A copy may come from an earlier Dataset of this name, so its number alone does not identify it.
        gone = {(event["sequence"], event["time"]) for event in events if event["dataset"] == self.name}
        from_log = gone - {(event["sequence"], event["time"]) for event in self.copies}
        self.copies = [event for event in self.copies if (event["sequence"], event["time"]) not in gone]
        self.waiting -= Sequences.of((sequence, sequence) for sequence, _ in from_log)

    def copy_unmatched(self, most_bytes: int) -> None:
        """Copy unmatched events to the Workflow, so that they need no page and outlive the Dataset's deletion."""
        room = most_bytes - size_of(self.copies)
        for event in map(self._read, self.waiting.between(0, self.examined)):
            if (room := room - size_of(event)) < 0:
                return
            self.remove([event])
            self.copies.append(event)

    def _read(self, sequence: int) -> DatasetEvent:
        return self._named(self.log.event(sequence))

    def _named(self, event: DatasetEvent) -> DatasetEvent:
        return {**without(event, ("workflowsVersion",)), "dataset": self.name}


class Backlogs:
    """Every pass over a Workflow follows its Datasets, so that a suspended consumer also learns of a drop."""

    def __init__(self, workflow: StoredWorkflow, effects: Effects) -> None:
        self._workflow, self._effects = workflow, effects
        self._cursors: dict[str, DatasetCursor] = {}
        self._copies: dict[str, list[DatasetEvent]] = {}
        self.by_dataset: dict[str, Backlog] = {}
        self.obstacle: Cause | None = None
        """Why no event can be taken for now."""
        self.drops: list[NotificationEvent] = []

    def follow(self, view: ClusterView) -> None:
        workflow, stored = self._workflow, self._workflow.status
        consumed, cursors = consumed_by(workflow), stored.get("datasets", {})
        for name in dict.fromkeys((*consumed, *cursors)):
            dataset = view.dataset(name)
            # Until the Dataset has seen that it is no longer named, its subscription would replay what was taken.
            if name in cursors and (name in consumed or (dataset and is_subscribed(workflow, dataset))):
                self._cursors[name] = cursors[name]
            if name in consumed:
                self._copies[name] = [event for event in stored.get("partialEvents", ()) if event["dataset"] == name]
                self.obstacle = (self._follow(dataset, view) if dataset else None) or self.obstacle

    def store(self, status: WorkflowStatus) -> None:
        for name, backlog in self.by_dataset.items():
            if not self.obstacle:
                backlog.copy_unmatched(_MOST_COPIED_BYTES // len(self.by_dataset))
            examined = backlog.examined if backlog.waiting.overlaps(0, backlog.examined) else 0
            cursor = self._cursors[name]
            cursor["waiting"], cursor["examined"], cursor["dates"] = str(backlog.waiting), examined, backlog.dates
            self._copies[name] = backlog.copies
        if self._cursors:
            status["datasets"] = self._cursors
        if copies := [event for events in self._copies.values() for event in events]:
            status["partialEvents"] = copies
        if "datasetCursors" in self._workflow.status and self._copies.keys() - self._cursors.keys():
            status["datasetCursors"] = self._workflow.status["datasetCursors"]

    def take_back(self, run: StoredRun) -> None:
        """The events of a run that was skipped wait again, as if it had never been created."""
        events = [event for event in run.spec["origin"].get("events", ()) if event["dataset"] in self._copies]
        copies = self._copies | {name: backlog.copies for name, backlog in self.by_dataset.items()}
        if events and size_of([events, copies]) > 2 * MAX_RUN_EVENTS_BYTES:
            self.drop(len(events), f"the skipped run {run.name} had {len(events):,} event(s) that cannot wait again")
            return
        for event in events:
            insort(copies[event["dataset"]], event, key=lambda each: (parse_time(each["time"]), each["sequence"]))
            self._effects.wake(self._effects.now)

    def drop(self, count: int, cause: str) -> None:
        self.drops.append(report_drop(count, cause, self._effects))

    def _follow(self, dataset: StoredDataset, view: ClusterView) -> Cause | None:
        name, before, cursor = dataset.name, self._cursors.get(dataset.name), cursor_of(self._workflow, dataset)
        if awaits_restore(dataset):
            return Cause(Reason.DATASET_RESTORED, f'the Dataset "{name}" was {dataset.status["message"]}')
        if cursor is None or cursor["version"] > dataset.status["version"] or self._is_outdated(cursor, before):
            return subscribing(name)
        if before and before["uid"] != cursor["uid"]:
            self._report_replacement(dataset, before)
        log, waiting = EventLog(dataset.status, view.pages_of(dataset)), Sequences.parse(cursor["waiting"])
        lost = waiting - log.kept
        backlog = Backlog(name, log, waiting - lost, cursor["examined"], cursor["dates"], self._copies[name])
        self._cursors[name], self.by_dataset[name] = cursor, backlog
        if lost:
            self._stand_in(dataset, backlog, lost)
        if missing := log.missing_pages(backlog.waiting):
            message = (
                f"waiting for the ControllerRevision {missing[0]}, which holds events of {name}. If it was deleted,"
                " restore it, or delete the Dataset and apply it again, which drops its waiting events"
            )
            return Cause(Reason.EVENTS_MISSING, message)
        return None

    def _is_outdated(self, cursor: DatasetCursor, before: DatasetCursor | None) -> bool:
        """A new leader's cache may still show a Dataset that the stored cursor knows to have been replaced."""
        if before is None or parse_time(cursor["since"]) >= parse_time(before["since"]):
            return False
        return not self._effects.reached(parse_time(before["since"]) + _LONGEST_CACHE_LAG)

    def _report_replacement(self, dataset: StoredDataset, before: DatasetCursor) -> None:
        lost, fate = Sequences.parse(before["waiting"]), "deleted"
        if before["firstUID"] == dataset.first_uid and (restored := dataset.status.get("restored")):
            lost, fate = lost.between(restored["version"] + 1, before["version"]), "restored from an older backup"
        if lost:
            self.drop(len(lost), f"dropped {len(lost):,} waiting event(s) of {dataset.name}, which was {fate}")

    def _stand_in(self, dataset: StoredDataset, backlog: Backlog, lost: Sequences) -> None:
        """Put one event in place of all that the Dataset has dropped."""
        cause = f"dropped {len(lost):,} waiting event(s) of {dataset.name}"
        if not (dropped := dataset.status.get("dropped")):
            self.drop(len(lost), f"{cause}, which no longer has them")
            return
        summary: DatasetEvent = {
            "dataset": dataset.name,
            "sequence": lost.ranges[-1][1],
            "time": dataset.status["events"][0]["time"],
            "source": DROPPED,
            "logicalDate": dropped["logicalDate"],
            "intervalStart": dropped["start"],
            "intervalEnd": dropped["end"],
        }
        earlier = [event for event in backlog.copies if event["source"] == DROPPED]
        summary["intervalStart"], summary["intervalEnd"] = map(format_time, span_of([summary, *earlier], UTC))
        backlog.copies = [summary, *(event for event in backlog.copies if event["source"] != DROPPED)]
        span = f"from {dropped['start']} to {dropped['end']}"
        self.drop(len(lost), f"{cause}, {span}: a Dataset keeps at most {MAX_DATASET_EVENTS:,}")

"""Sharing out a Workflow's waiting dataset events among runs, as its mode says."""

from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import chain, islice

from tidemill.api.base import WaitingFor
from tidemill.api.dataset import DatasetEvent
from tidemill.api.limits import MAX_RUN_EVENTS_BYTES
from tidemill.api.reasons import Reason
from tidemill.api.run import PendingRun
from tidemill.api.times import format_time, parse_time
from tidemill.api.workflow import DatasetTrigger
from tidemill.engine.cluster.decision import Effects
from tidemill.engine.cluster.run_outbox import pending_run
from tidemill.engine.cluster.stored import StoredWorkflow
from tidemill.engine.common.status import Cause, carried, stored_size
from tidemill.engine.dataset.event_dates import date_of, is_whole_day, span_of
from tidemill.engine.plan.plan import Plan
from tidemill.engine.workflow.backlog import DROPPED, Backlog, Backlogs
from tidemill.engine.workflow.cadence import Cadence, dates_after

# These limits keep a pass short however many events wait.
_MOST_EXAMINED, _MOST_JUDGED = 200, 100


class DatasetTriggerPass:
    def __init__(
        self, workflow: StoredWorkflow, plan: Plan, trigger: DatasetTrigger, backlogs: Backlogs, effects: Effects
    ) -> None:
        self._workflow, self._backlogs, self._inputs, self._effects = workflow, backlogs, backlogs.by_dataset, effects
        self._zone, self._mode = plan.zone, plan.spec.schedule and plan.spec.schedule.dataset_mode
        self._all, self._any = trigger.all or [], trigger.any or []
        self._keeps_step = bool(self._all) and len(trigger.names) > 1 and self._mode != "Partition"
        self._date_wanted: datetime | None = None
        self._examined = 0

    def learn_cadence(self) -> None:
        """A consumer that has taken no dates yet learns the cadence from the events that came before it."""
        for backlog in self._inputs.values() if self._keeps_step and not self._backlogs.obstacle else ():
            backlog.dates = backlog.dates or dates_after([], backlog.earlier(_MOST_JUDGED), self._zone)

    def next_run(self) -> PendingRun | None:
        """Take the events for one more run, if they are there."""
        if not (events := self._choose(None)):
            return None
        identity = [(event["dataset"], event["sequence"], event["time"]) for event in events]
        logical, interval = date_of(self._dating_event(events), self._zone), span_of(events, self._zone)
        run = pending_run(self._workflow, "dataset_triggered", logical, interval, identity)
        self._hand_over(run, events)
        return run

    def supply(self, run: PendingRun) -> bool:
        """Take the events for a scheduled run, if they are there. Under `Partition` they must have its date."""
        if events := self._choose(parse_time(run["spec"]["logicalDate"])):
            self._hand_over(run, events)
        return bool(events)

    def obstacle(self) -> Cause | None:
        """What the next run lacks."""
        if self._backlogs.obstacle:
            return self._backlogs.obstacle
        present, date = {name for name, backlog in self._inputs.items() if backlog}, None
        if self._mode != "Partition":
            if not self._lacking(present) and (behind := self._select()[1]):
                present, date = present - behind.keys(), max(behind.values())
        elif date := self._date_wanted or self._latest_unmatched():
            present = _datasets(self._partition(date, self._unmatched_around(date)))
        if not (lacking := self._lacking(present)):
            return None
        message = " and ".join(f"one of {', '.join(names)}" if len(names) > 1 else names[0] for names in lacking)
        awaited = WaitingFor(kind="Dataset", names=list(dict.fromkeys(chain(*lacking))))
        if date:
            awaited["logicalDate"] = format_time(date)
            message += f" to reach {format_time(date)}"
        return Cause(Reason.WAITING_FOR_DATASETS, f"waiting for {message}", awaited)

    def _choose(self, logical: datetime | None) -> list[DatasetEvent]:
        if self._backlogs.obstacle:
            return []
        if self._mode == "Partition":
            return self._choose_partition(logical)
        if self._lacking({name for name, backlog in self._inputs.items() if backlog}):
            return []
        events, behind = self._select()
        if behind:
            return []
        return _in_order(chain(*self._inputs.values())) if self._mode == "Batch" else events

    def _hand_over(self, run: PendingRun, events: list[DatasetEvent]) -> None:
        for name, backlog in self._inputs.items():
            backlog.remove(events)
            if self._keeps_step:
                backlog.dates = dates_after(backlog.dates, (e for e in events if e["dataset"] == name), self._zone)
        listed = _newest_that_fit(events)
        if unlisted := events[: len(events) - len(listed)]:
            start, end = map(format_time, span_of(unlisted, self._zone))
            summary = carried(unlisted[-1], ("dataset", "sequence", "time", "logicalDate", "wallTime"))
            listed = [{**summary, "source": DROPPED, "intervalStart": start, "intervalEnd": end}, *listed]
            cause = f"the run {run['name']} spans {len(unlisted):,} event(s) that it cannot list one by one"
            self._backlogs.drop(len(unlisted), f"{cause}, from {start} to {end}")
        run["spec"]["origin"]["events"] = listed

    def _lacking(self, present: Collection[str]) -> list[list[str]]:
        """The next run needs one Dataset from each of these lists."""
        needs = (*([name] for name in self._all), self._any)
        return [names for names in needs if names and not any(name in present for name in names)]

    def _dating_event(self, events: list[DatasetEvent]) -> DatasetEvent:
        if self._mode == "Partition":
            return next((event for event in reversed(events) if not is_whole_day(event)), events[-1])
        if not self._keeps_step:
            return events[-1]
        newest = ([event for event in events if event["dataset"] == name][-_MOST_JUDGED:] for name in self._inputs)
        return self._cadence(_in_order(chain(*newest))).dating_event()

    # Each and Batch

    def _select(self) -> tuple[list[DatasetEvent], dict[str, datetime]]:
        """The events that decide on the next run, and for each Dataset that is behind, the date that it must reach."""
        if self._mode == "Batch":
            events = _in_order(chain(*(backlog.newest(_MOST_JUDGED) for backlog in self._inputs.values())))
            return events, self._behind(events)
        oldest = _in_order(chain(*(islice(self._inputs[name], 1) for name in self._any)))[:1]
        queues = {name: iter(self._inputs[name]) for name in (*self._all, *_datasets(oldest))}
        events = _in_order(map(next, queues.values()))
        # A late or repeated event goes into the run of the next event of its Dataset.
        for _ in range(_MOST_JUDGED):
            behind = self._behind(events)
            if not (more := [event for name in behind for event in islice(queues[name], 1)]):
                return events, behind
            events = _in_order((*events, *more))
        return events, {}

    def _behind(self, events: list[DatasetEvent]) -> dict[str, datetime]:
        if not self._keeps_step:
            return {}
        cadence, present = self._cadence(events), _datasets(events)
        behind = {name: date for name in self._inputs if name in present and (date := cadence.awaited(name))}
        return behind if self._lacking(present - behind.keys()) else {}

    def _cadence(self, events: list[DatasetEvent]) -> Cadence:
        return Cadence(events, {name: backlog.dates for name, backlog in self._inputs.items()}, self._zone)

    # Partition

    def _choose_partition(self, logical: datetime | None) -> list[DatasetEvent]:
        for name, backlog in self._inputs.items():
            if summary := [event for event in backlog.copies if event["source"] == DROPPED]:
                # A summary of dropped events has no dates by which to meet the events of another Dataset.
                if logical is None and not self._lacking({name}):
                    return summary
                backlog.remove(summary)
        if logical and (events := self._complete([logical], self._unmatched_around(logical))):
            return events
        while event := self._examine_next():
            date = date_of(event, self._zone)
            if logical and not self._partition(logical, [event]):
                continue
            nearby = self._unmatched_around(logical or date)
            dates = [logical or date]
            if not logical and is_whole_day(event):
                timed = {date_of(each, self._zone) for each in nearby if not is_whole_day(each)}
                dates = [*sorted(each for each in timed if self._partition(each, [event])), date]
            if events := self._complete(dates, nearby):
                return events
        self._date_wanted = logical
        return []

    def _examine_next(self) -> DatasetEvent | None:
        waiting = _in_order(filter(None, map(Backlog.unexamined, self._inputs.values())))
        if not waiting:
            return None
        if self._examined >= _MOST_EXAMINED:
            self._effects.wake(self._effects.now)
            return None
        self._examined += 1
        self._inputs[waiting[0]["dataset"]].examined = waiting[0]["sequence"]
        return waiting[0]

    def _unmatched_around(self, date: datetime) -> list[DatasetEvent]:
        day = date.astimezone(self._zone).date()
        return [event for backlog in self._inputs.values() for event in backlog.unmatched_around(day)]

    def _latest_unmatched(self) -> datetime | None:
        events = chain(*map(Backlog.newest_unmatched, self._inputs.values()))
        return max((date_of(event, self._zone) for event in events), default=None)

    def _partition(self, date: datetime, events: list[DatasetEvent]) -> list[DatasetEvent]:
        """The events that are about this date. As for a sensor, a bare date meets any time of its day."""
        day = date.astimezone(self._zone).date().isoformat()
        return [
            event
            for event in events
            if (event["logicalDate"][:10] == day if is_whole_day(event) else date_of(event, self._zone) == date)
        ]

    def _complete(self, dates: list[datetime], events: list[DatasetEvent]) -> list[DatasetEvent]:
        partitions = (self._partition(date, events) for date in dates)
        return _in_order(next((each for each in partitions if not self._lacking(_datasets(each))), []))


def _in_order(events: Iterable[DatasetEvent]) -> list[DatasetEvent]:
    return sorted(events, key=lambda event: (parse_time(event["time"]), event["dataset"], event["sequence"]))


def _datasets(events: list[DatasetEvent]) -> set[str]:
    return {event["dataset"] for event in events}


def _newest_that_fit(events: list[DatasetEvent]) -> list[DatasetEvent]:
    size = 0
    for count, event in enumerate(reversed(events)):
        size += stored_size(event)
        if size > MAX_RUN_EVENTS_BYTES:
            return events[len(events) - count :]
    return events

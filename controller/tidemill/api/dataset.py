"""Dataset: a name for some data, and the log of its updates."""

from typing import Any

from typing_extensions import TypedDict

from tidemill.api.base import Condition, Identity, Line, Model, Resource, documented
from tidemill.api.times import Limit, Time


class DatasetSpec(Model):
    uri: Line | None = None
    """Where the data is. For people; the operator never opens it."""
    description: Line | None = None
    """What the data is."""
    freshness: Limit | None = None
    """The condition `Fresh` turns false when the last event is older than this."""


class Announcement(Model):
    """The value of an `event.tidemill.dev/KEY` annotation."""

    logical_date: Time | None = None
    output: Any = None


@documented
class DatasetEvent(TypedDict, total=False):
    dataset: str
    """The Dataset's name, where the event is kept outside it."""
    sequence: int
    """Its number, from 1."""
    key: str
    """Its identity. The same key again is the same event."""
    time: str
    """When it was stored."""
    source: str
    """`RUN/TASK` of the producer, or `annotation`."""
    logicalDate: str
    """The date that the data is about."""
    wallTime: bool
    """The date was given with no offset, so each consumer reads it in its own time zone."""
    undated: bool
    """No date was given, so `logicalDate` is its arrival time."""
    wholeDay: bool
    """The date was given with no time of day, so under `Partition` it meets any time of that day."""
    intervalStart: str
    """The start of the producer's interval."""
    intervalEnd: str
    """The end of the producer's interval."""
    output: Any
    """The producer's output, if it is under 1 KiB."""
    outputTooLarge: bool
    """The producer had an output, but one over that limit. A template that reads it fails."""
    outputText: str
    """The output as it was written, where `output` does not keep its spelling, its order or its Python types."""
    workflowsVersion: str
    """In a Dataset: the resourceVersion of the list of Workflows when it was stored, which tells who was there."""
    waitingSince: str
    """In a restored run's outbox: since when it has waited for its Dataset."""
    datasetUID: str
    """In a run's outbox: the first UID of the Dataset that had the name when the task succeeded."""


@documented
class DatasetCursor(TypedDict):
    firstUID: str
    """The Dataset's UID before any restore. Another means that it was deleted and made anew."""
    uid: str
    """Its UID."""
    since: str
    """When it was created or restored."""
    version: int
    """How many events it has had."""
    waiting: str
    """The numbers of those that are yet to be taken, such as `3,7-12`."""
    examined: int
    """Under `Partition`, the waiting events up to this number are of incomplete dates."""
    dates: list[str]
    """With several Datasets, the latest logical dates that were taken. They show its cadence."""


@documented
class PageEntry(TypedDict):
    name: str
    """The ControllerRevision that holds the events."""
    first: int
    """The number of the oldest."""
    last: int
    """The number of the newest."""
    time: str
    """When the newest was stored."""


@documented
class Restored(TypedDict):
    uid: str
    """The UID that the restore gave the Dataset."""
    version: int
    """How many events the backup had."""
    time: str
    """When the operator saw the restore."""


@documented
class Dropped(TypedDict):
    start: str
    """The earliest moment that they were about."""
    end: str
    """The latest."""
    logicalDate: str
    """The logical date of the newest."""


@documented
class DatasetStatus(TypedDict, total=False):
    conditions: list[Condition]
    """`Fresh`: the last event is younger than `freshness`."""
    reason: str
    """What is wrong, in one word."""
    message: str
    """The same in full."""
    version: int
    """How many events there have been."""
    updatedAt: str
    """When the last one came."""
    producers: list[str]
    """The workflows that have it as an outlet."""
    consumers: list[str]
    """The workflows that it triggers."""
    subscriptions: dict[str, int]
    """For each consumer's first UID, the version at which it appeared."""
    events: list[DatasetEvent]
    """The latest events: at least the last 100."""
    pages: list[PageEntry]
    """Older events that a consumer has yet to take."""
    keptFor: dict[str, str]
    """For the first UID of each consumer that has gone and may be restored, until when every event is kept."""
    restored: Restored
    """Its last restore from a backup."""
    dropped: Dropped
    """The events that were dropped before a consumer took them."""
    earlierDates: list[str]
    """The logical dates of events that are no longer listed, for sensors."""
    datesForgottenBefore: str
    """Still older dates were dropped."""
    identity: Identity
    """What it was before any restore from a backup."""


class Dataset(Resource):
    """A name for some data. Tasks and outside programs report its updates, and those start other workflows."""

    spec: DatasetSpec | None = None
    """What the data is."""
    status: DatasetStatus | None = None
    """Its events, and who produces and consumes them."""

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
    """For each consumer's UID, the version at which it appeared."""
    events: list[DatasetEvent]
    """The last 100 events, and up to 2,000 that a consumer has yet to take."""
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

"""Pages of a Dataset's log: older events that a consumer has yet to take, in ControllerRevisions that never change."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import orjson

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.dataset import DatasetEvent
from tidemill.engine.cluster.observed import controller_uid
from tidemill.engine.cluster.stored import StoredDataset


@dataclass
class Page:
    name: str
    uid: str
    owner_uid: str
    last: int
    """The sequence number of its newest event."""
    packed: str

    @classmethod
    def of(cls, revision: Json) -> "Page":
        metadata, packed = revision["metadata"], revision.get("data", {}).get("events", "")
        return cls(metadata["name"], metadata["uid"], controller_uid(metadata), revision.get("revision", 0), packed)

    @cached_property
    def events(self) -> list[DatasetEvent]:
        events: list[DatasetEvent] = orjson.loads(zlib.decompress(b64decode(self.packed)))
        return events

    @cached_property
    def by_day(self) -> dict[str, list[DatasetEvent]]:
        return by_day(self.events)


def by_day(events: Iterable[DatasetEvent]) -> dict[str, list[DatasetEvent]]:
    """Keyed by the day as it is stored, which a consumer's time zone may move by one."""
    days: dict[str, list[DatasetEvent]] = {}
    for event in events:
        days.setdefault(event["logicalDate"][:10], []).append(event)
    return days


def page_manifest(dataset: StoredDataset, events: list[DatasetEvent]) -> Json:
    # The operator caches every page, and compressed a forgotten consumer's backlog costs it little.
    packed = b64encode(zlib.compress(orjson.dumps(events))).decode()
    metadata = {
        "name": f"{names.slug(dataset.name, 40)}-events-{names.digest(dataset.uid, packed)}",
        # The operator watches only the ControllerRevisions that have a workflow label.
        "labels": {names.DATASET_LABEL: names.label_value(dataset.name), names.WORKFLOW_LABEL: ""},
        "ownerReferences": [dataset.owner_reference()],
    }
    return {"metadata": metadata, "revision": events[-1]["sequence"], "data": {"events": packed}}

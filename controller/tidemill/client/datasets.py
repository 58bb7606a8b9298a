"""Reporting a Dataset's update from outside."""

from datetime import UTC, datetime

from tidemill.api.base import Json
from tidemill.api.dataset import DatasetEvent
from tidemill.api.kinds import DATASET
from tidemill.api.names import EVENT_PREFIX
from tidemill.client.cluster import Cluster
from tidemill.client.watch import answer
from tidemill.engine.common.written import source_of
from tidemill.engine.dataset.reconcile import read_announcement


def find_event(dataset: Json, key: str) -> DatasetEvent | None:
    return next((event for event in dataset.get("status", {}).get("events", ()) if event["key"] == key), None)


async def emit(cluster: Cluster, dataset: Json, key: str, announcement: Json) -> DatasetEvent | None:
    """The event as it was stored, or None if no operator has stored it yet. Raises `Invalid`."""
    value = source_of(announcement)
    read_announcement(key, value, datetime.now(UTC))
    patch = {"metadata": {"annotations": {EVENT_PREFIX + key: value}}}
    await cluster.api.merge(DATASET, cluster.namespace, dataset["metadata"]["name"], patch)
    return await answer(cluster, DATASET, dataset, lambda current: find_event(current, key))

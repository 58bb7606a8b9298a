"""Where a consumer starts in a Dataset's log, and which of its events it has yet to take."""

from datetime import timedelta

from tidemill.api.dataset import DatasetCursor, DatasetEvent
from tidemill.api.reasons import Reason
from tidemill.api.times import format_time, parse_time
from tidemill.engine.cluster.links import workflow_links
from tidemill.engine.cluster.stored import StoredDataset, StoredWorkflow
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.common.status import Cause
from tidemill.engine.dataset.event_log import EventLog
from tidemill.engine.dataset.sequences import Sequences

RESTORE_TIME = timedelta(days=1)
"""How long events wait for an object that a restore has yet to bring back."""


def consumed_by(workflow: StoredWorkflow) -> list[str]:
    return list(dict.fromkeys(link.target for link in workflow_links(workflow.spec) if link.relation == "consumes"))


def awaits_restore(dataset: StoredDataset) -> bool:
    return dataset.status.get("reason") == Reason.RESTORED and "version" not in dataset.status


def is_subscribed(consumer: StoredWorkflow, dataset: StoredDataset) -> bool:
    return consumer.first_uid in dataset.status.get("subscriptions", ())


def subscribing(dataset_name: str) -> Cause:
    return Cause(Reason.SUBSCRIBING, f'waiting for the Dataset "{dataset_name}" to list it as a consumer')


def subscribing_cause(newcomer: StoredWorkflow, view: ClusterView) -> Cause | None:
    """Once a Workflow has conditions, a Dataset that it names could have been added by an edit at any time."""
    for name in consumed_by(newcomer):
        dataset = view.dataset(name)
        if dataset and not dataset.deleting and not awaits_restore(dataset) and not is_subscribed(newcomer, dataset):
            return subscribing(name)
    return None


def subscription(consumer: StoredWorkflow, dataset: StoredDataset, view: ClusterView) -> int:
    """How many events the Dataset had when the consumer first named it. The watch of Workflows may be behind."""
    status = dataset.status
    if is_subscribed(consumer, dataset):
        return status["subscriptions"][consumer.first_uid]
    named_at = view.consumer_since(dataset, consumer)
    # After a gap in the watch, `named_at` may be that of a later write. A creation's time is in whole seconds.
    since_creation = consumer.generation == 1 or "conditions" not in consumer.status
    surely_there = consumer.created + timedelta(seconds=1)

    def came_later(event: DatasetEvent) -> bool:
        # An event from before a restore may have the resourceVersion of another cluster.
        comparable = event["sequence"] > status.get("restored", {}).get("version", 0)
        return (comparable and int(event.get("workflowsVersion", 0)) >= named_at) or (
            since_creation and parse_time(event["time"]) >= surely_there
        )

    log = EventLog(status, view.pages_of(dataset))
    earlier = (event["sequence"] for event in log.newest_first() if not came_later(event))
    return next(earlier, next(iter(log.kept), 1) - 1)


def cursor_of(consumer: StoredWorkflow, dataset: StoredDataset) -> DatasetCursor | None:
    """The consumer's cursor, with the Dataset's new events added. None until the Dataset's status can tell."""
    status, cursor = dataset.status, consumer.status.get("datasets", {}).get(dataset.name)
    restored = status.get("restored")
    if "version" not in status or dataset.uid != (restored["uid"] if restored else dataset.first_uid):
        return None
    if cursor and cursor["firstUID"] == dataset.first_uid:
        seen = cursor["version"]
        if restored and cursor["uid"] != dataset.uid:
            # A backup may be older than the cursor, and the Dataset then gives the numbers after it to new events.
            seen = min(seen, restored["version"])
        waiting, examined = Sequences.parse(cursor["waiting"]).between(0, seen), min(cursor["examined"], seen)
    elif is_subscribed(consumer, dataset):
        taken = consumer.status.get("datasetCursors", {}).get(dataset.first_uid, 0)
        seen, waiting, examined = max(status["subscriptions"][consumer.first_uid], taken), Sequences(), 0
    else:
        return None
    return {
        "firstUID": dataset.first_uid,
        "uid": dataset.uid,
        "since": restored["time"] if restored else format_time(dataset.created),
        "version": max(seen, status["version"]),
        "waiting": str(Sequences.of([*waiting.ranges, (seen + 1, status["version"])])),
        "examined": examined,
        "dates": cursor["dates"] if cursor else [],
    }

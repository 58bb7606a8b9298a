"""What an object says about others. Read from the raw spec, so that a faulty edit loses no event and no history."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.names import AWAITED_BY_ANNOTATION
from tidemill.engine.cluster.stored import StoredObject

Relation = Literal["produces", "consumes", "starts", "asks about", "has an event for", "is awaited by"]


class Link(NamedTuple):
    relation: Relation
    target: str
    detail: str = ""


def links_of(stored: StoredObject) -> Iterator[Link]:
    if stored.kind is kinds.WORKFLOW:
        yield from workflow_links(stored.spec)
    elif stored.kind is kinds.RUN:
        yield from (Link("has an event for", each["dataset"], each["key"]) for each in stored.status.get("outbox", ()))
        if parent := awaiting_parent(stored):
            yield Link("is awaited by", parent)


def workflow_links(spec: Json) -> Iterator[Link]:
    trigger = spec.get("schedule", {}).get("datasets", {})
    yield from (Link("consumes", name) for name in (*trigger.get("all", ()), *trigger.get("any", ())))
    defaults = (each.get("defaults", {}) for each in (spec, *spec.get("groups", ())))
    for fields in (*spec.get("tasks", ()), *spec.get("templates", {}).values(), *defaults):
        yield from (Link("produces", name) for name in fields.get("outlets", ()))
        if child := fields.get("run", {}).get("workflow"):
            yield Link("starts", child)
        asked = fields.get("wait", {}).get("workflow", {})
        if "task" in asked:
            yield Link("asks about", asked["name"], asked["task"])


def awaiting_parent(run: StoredObject) -> str | None:
    """The parent's first UID. A child that somebody has run again after its end is theirs, and has none."""
    first_time = not run.finished and "restartedAt" not in run.status
    return run.annotations.get(AWAITED_BY_ANNOTATION) if first_time else None

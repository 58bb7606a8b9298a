"""Runs that an object has decided to create. Each is stored whole with the decision, and cleared once it exists."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from tidemill.api import names
from tidemill.api.base import Json
from tidemill.api.run import PendingRun, Trigger
from tidemill.api.times import stamp
from tidemill.engine.effects import CreateRun, Effects
from tidemill.engine.records import Stored, StoredWorkflow
from tidemill.engine.status import Hold
from tidemill.engine.timetable import Interval
from tidemill.engine.world import World


def pending_run(
    workflow: StoredWorkflow, trigger: Trigger, logical: datetime, interval: Interval, identity: object = ""
) -> PendingRun:
    """The same workflow, interval and `identity` give the same name, so that a repeat is a conflict."""
    suffix = names.digest(workflow.first_uid, stamp(interval.start), stamp(interval.end), identity)
    origin = {"trigger": trigger, "intervalStart": stamp(interval.start), "intervalEnd": stamp(interval.end)}
    return {
        "name": f"{names.slug(workflow.name, 38)}-{logical:%Y%m%d-%H%M}-{suffix}",
        "spec": {"workflow": workflow.name, "logicalDate": stamp(logical), "origin": origin},
    }


def undelivered(outbox: Iterable[PendingRun], world: World) -> list[PendingRun]:
    return [entry for entry in outbox if world.run(entry["name"]) is None]


def deliver(
    outbox: Iterable[PendingRun],
    sender: Stored[Any],
    workflow: StoredWorkflow,
    world: World,
    effects: Effects,
    *,
    awaited: bool = False,
) -> Hold | None:
    """Ask for the runs to be created, in order. Says why if the API server has refused one."""
    for entry in outbox:
        effects.followed.add(entry["name"])
        refusal = world.refusal(sender, entry["name"])
        if not refusal or effects.reached(refusal.retry_at):
            manifest = _manifest(entry, workflow)
            if awaited:
                manifest["metadata"]["annotations"][names.AWAITED_BY_ANNOTATION] = sender.first_uid
            effects.actions.append(CreateRun(manifest))
        if refusal:
            return Hold("RunRefused", f"cannot create the run {entry['name']}: {refusal.message}")
    return None


def _manifest(entry: PendingRun, workflow: StoredWorkflow) -> Json:
    return {
        "metadata": {
            "name": entry["name"],
            "labels": {names.WORKFLOW_LABEL: names.label_value(workflow.name)},
            "annotations": {names.UID_ANNOTATION: workflow.uid},
            "ownerReferences": [workflow.owner_reference()],
        },
        "spec": entry["spec"],
    }

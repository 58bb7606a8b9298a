"""Runs that an object has decided to create. Each is stored whole with the decision, and cleared once it exists."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from tidemill.api import names
from tidemill.api.reasons import Reason
from tidemill.api.run import PendingRun, Trigger
from tidemill.api.times import format_time
from tidemill.engine.cluster.decision import CreateRun
from tidemill.engine.cluster.observed import refusing_quota
from tidemill.engine.cluster.stored import StoredWorkflow
from tidemill.engine.cluster.view import ClusterView, Pass
from tidemill.engine.common.status import Cause
from tidemill.engine.schedule.timetable import Interval


def pending_run(
    workflow: StoredWorkflow, trigger: Trigger, logical: datetime, interval: Interval, identity: object = ""
) -> PendingRun:
    """The same workflow, interval and `identity` give the same name, so that a repeat is a conflict."""
    start, end = map(format_time, interval)
    suffix = names.digest(workflow.first_uid, start, end, identity)
    origin = {"trigger": trigger, "intervalStart": start, "intervalEnd": end}
    return {
        "name": f"{names.slug(workflow.name, 38)}-{logical:%Y%m%d-%H%M}-{suffix}",
        "spec": {"workflow": workflow.name, "logicalDate": format_time(logical), "origin": origin},
    }


def undelivered(outbox: Iterable[PendingRun], view: ClusterView) -> list[PendingRun]:
    return [entry for entry in outbox if view.run(entry["name"]) is None]


def deliver(
    this: Pass[Any], outbox: Iterable[PendingRun], workflow: StoredWorkflow, *, awaited: bool = False
) -> Cause | None:
    """Ask for the runs to be created, in order. Says why if the API server has refused one."""
    sender, _, view, effects = this
    for entry in outbox:
        effects.followed.add(entry["name"])
        refusal = view.refusal(sender, entry["name"])
        if not refusal or effects.reached(refusal.retry_at):
            parent = {names.AWAITED_BY_ANNOTATION: sender.first_uid} if awaited else {}
            metadata = {
                "name": entry["name"],
                "labels": {names.WORKFLOW_LABEL: names.label_value(workflow.name)},
                "annotations": {names.UID_ANNOTATION: workflow.uid, **parent},
                "ownerReferences": [workflow.owner_reference()],
            }
            effects.actions.append(CreateRun({"metadata": metadata, "spec": entry["spec"]}))
        if refusal:
            message = f"cannot create the run {entry['name']}: {refusal.message}"
            return Cause(Reason.RUN_REFUSED, message, refusing_quota(message))
    return None

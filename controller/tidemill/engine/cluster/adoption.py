"""The metadata that the operator adds to what users create, and how that tells a restore from a fresh apply."""

from typing import Any

from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.reasons import Reason
from tidemill.api.run import RunStatus
from tidemill.engine.cluster.signatures import served
from tidemill.engine.cluster.stored import Stored, StoredRun, StoredWorkflow
from tidemill.engine.common.status import Cause

_RELEASED = {kinds.WORKFLOW: "go on from its next tick", kinds.DATASET: "go on without its earlier events"}


def adoption_patch(stored: Stored[Any], workflow: StoredWorkflow | None = None) -> Json | None:
    """Mark an object with its UID, and remove the signatures that have served.

    A run or backfill whose name was generated is also tied to its Workflow.
    """
    metadata: Json = {}
    mark = stored.annotations.get(names.UID_ANNOTATION)
    if mark is None or (mark != stored.uid and _came_with_status(stored)):
        metadata["annotations"] = {names.UID_ANNOTATION: stored.uid}
        if names.BRINGING_BACK_ANNOTATION in stored.annotations:
            metadata["annotations"][names.BRINGING_BACK_ANNOTATION] = None
    if signatures := served(stored):
        metadata["annotations"] = metadata.get("annotations", {}) | dict.fromkeys(signatures)
    if "workflow" in stored.spec:
        label = names.label_value(stored.spec["workflow"])
        if stored.labels.get(names.WORKFLOW_LABEL) != label:
            metadata["labels"] = {names.WORKFLOW_LABEL: label}
    if stored.named_by_user:
        # It may be in Git. Argo CD prunes nothing that has an owner, and would repeat what went with its Workflow.
        if stored.workflow_uid:
            metadata["ownerReferences"] = [owner for owner in stored.owners if owner["uid"] != stored.workflow_uid]
    elif workflow and not stored.workflow_uid:
        # The object may already have a controller, such as a GitOps tool, and can have only one.
        metadata["ownerReferences"] = [*stored.owners, workflow.owner_reference() | {"controller": False}]
    return {"metadata": metadata | {"resourceVersion": str(stored.resource_version)}} if metadata else None


def is_half_restored(body: Json) -> bool:
    """Whether the server has created this run again and has yet to give it its status. Until then it is no run."""
    is_marked = names.BRINGING_BACK_ANNOTATION in body["metadata"].get("annotations", ())
    return is_marked and "workflow" in body.get("spec", ()) and not body.get("status")


def revisions_named(status: RunStatus) -> list[str]:
    """The ControllerRevisions that a run needs: its large values, and its definition."""
    return [*(entry["name"] for entry in status.get("stored", ())), *filter(None, [status.get("revision")])]


def revision_owners(run: StoredRun, workflow: StoredWorkflow | None) -> dict[str, Json]:
    """The owner that each revision should have, for a run that comes from a restore or an orphaning delete."""
    owners = {name: workflow if name == run.status.get("revision") else run for name in revisions_named(run.status)}
    return {name: owner.owner_reference() for name, owner in owners.items() if owner}


def is_left_behind(child: Stored[Any], workflow: StoredWorkflow | None) -> bool:
    """Whether a run or backfill belongs to an earlier Workflow of this name, and so awaits the garbage collector."""
    return workflow is not None and child.workflow_uid not in (None, workflow.uid)


def restored_cause(unstarted: Stored[Any], workflow: StoredWorkflow | None = None) -> Cause | None:
    """A restore gives an object a new UID, but keeps its mark. Runs that the operator creates bear their Workflow's."""
    mark = unstarted.annotations.get(names.UID_ANNOTATION, unstarted.uid)
    if _came_with_status(unstarted) or mark in (unstarted.uid, workflow and workflow.uid):
        return None
    effect = _RELEASED.get(unstarted.kind, "run it")
    return Cause(
        Reason.RESTORED,
        "restored or copied without its status, so what has already run is not known. To"
        f" {effect}: kubectl annotate -n {unstarted.namespace} {unstarted.kind.plural}.{names.GROUP} {unstarted.name}"
        f" {names.UID_ANNOTATION}-",
    )


def _came_with_status(stored: Stored[Any]) -> bool:
    return stored.first_uid != stored.uid and stored.status.get("reason") != Reason.RESTORED

"""Child runs that still run although the task that waited for them is no more, as after `RunTooLarge`."""

from tidemill.api.run import FINISHED, RunStatus
from tidemill.engine.cluster.decision import CancelRun, Effects
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView
from tidemill.engine.task.for_each import with_instances

_REQUEST = "parent-ended"


def stray_children(run: StoredRun, status: RunStatus, view: ClusterView) -> list[StoredRun]:
    children = view.linked("is awaited by", run.first_uid)
    if not children:
        return []
    awaited = {
        each.get("childRun")
        for state in status.get("tasks", {}).values()
        if state["phase"] not in FINISHED
        for each in with_instances(state)
    }
    return [child for child, _ in children if child.name not in awaited]


def cancel_stray_children(run: StoredRun, status: RunStatus, view: ClusterView, effects: Effects) -> None:
    for child in stray_children(run, status, view):
        if _REQUEST not in child.spec.get("requests", ()):
            effects.actions.append(CancelRun(child, _REQUEST))

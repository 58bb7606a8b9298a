"""Child runs that still run although the task that waited for them is no more, as after `RunTooLarge`."""

from datetime import timedelta

from tidemill.api.run import FINISHED, RunStatus
from tidemill.engine.cluster.decision import CancelRun, Effects
from tidemill.engine.cluster.links import awaiting_parent
from tidemill.engine.cluster.stored import StoredRun
from tidemill.engine.cluster.view import ClusterView, Pass
from tidemill.engine.task.for_each import with_instances

_REQUEST = "parent-ended"
# The watch of runs keeps no order between objects, so a new child may show before its parent.
_WATCH_LAG = timedelta(seconds=10)


def stray_children(run: StoredRun, status: RunStatus, view: ClusterView) -> list[StoredRun]:
    children = view.linked("is awaited by", run.first_uid)
    if not children:
        return []
    unfinished = (task for task in status.get("tasks", {}).values() if task["phase"] not in FINISHED)
    awaited = {each.get("childRun") for task in unfinished for each in with_instances(task)}
    return [child for child, _ in children if child.name not in awaited]


def cancel_stray_children(this: Pass[RunStatus]) -> None:
    """A run whose parent was deleted cancels itself."""
    run, status, view, effects = this
    itself = [run] if _parent_was_deleted(run, view, effects) else []
    for child in (*itself, *stray_children(run, status, view)):
        if _REQUEST not in child.spec.get("requests", ()):
            effects.actions.append(CancelRun(child, _REQUEST))


def _parent_was_deleted(run: StoredRun, view: ClusterView, effects: Effects) -> bool:
    uid, name = awaiting_parent(run), run.spec.get("origin", {}).get("parent")
    if not uid or not name:
        return False
    parent = view.run(name, with_status=False)
    return (parent is None or parent.first_uid != uid) and effects.reached(run.created + _WATCH_LAG)

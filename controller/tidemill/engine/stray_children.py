"""Child runs that still run although the task that waited for them is no more, as after `RunTooLarge`."""

from tidemill.api.run import FINISHED, RunStatus
from tidemill.engine.effects import CancelRun, Effects
from tidemill.engine.records import StoredRun
from tidemill.engine.world import World

_REQUEST = "parent-ended"


def stray_children(run: StoredRun, status: RunStatus, world: World) -> list[StoredRun]:
    children = world.linked("is awaited by", run.first_uid)
    if not children:
        return []
    awaited = {
        each.get("childRun")
        for state in status.get("tasks", {}).values()
        if state["phase"] not in FINISHED
        for each in (state, *state.get("instances", {}).values())
    }
    return [child for child, _ in children if child.name not in awaited]


def cancel_stray_children(run: StoredRun, status: RunStatus, world: World, effects: Effects) -> None:
    for child in stray_children(run, status, world):
        if _REQUEST not in child.spec.get("requests", ()):
            effects.actions.append(CancelRun(child, _REQUEST))

"""Ending the workers that a run's status no longer lists."""

from datetime import timedelta

from tidemill.api.names import WORKER_PREFIX
from tidemill.api.run import RunStatus
from tidemill.engine.cluster.observed import current_pod
from tidemill.engine.cluster.view import Pass
from tidemill.engine.cluster.workers import DirectWorker

# Beyond the grace period that its sidecars get.
_EXIT_MARGIN = timedelta(seconds=10)


def dismiss_workers(this: Pass[RunStatus]) -> None:
    """A worker that is dismissed exits 0, so its Job completes. `stop_stray_jobs` stops one that cannot be asked."""
    run, status, view, effects = this
    if status["phase"] != "Running":
        effects.followed -= {each["job"] for each in status.pop("workers", ())}
    if "workersStarted" not in status:
        return
    listed = {each["job"] for each in status.get("workers", ())}
    effects.followed |= listed
    for name in view.unfinished_jobs(run):
        said = view.observed_worker(run, name) if name.startswith(WORKER_PREFIX) and name not in listed else None
        pods = view.observed_attempt(run, name).pods if said else ()
        if not said or not pods or not (pod := current_pod(pods)).live:
            continue
        is_idle = said.answered and all(each.state in ("ended", "withdrawn") for each in said.grants.values())
        if is_idle and not said.dismissed_at:
            effects.actions.append(DirectWorker(name, pod, dismiss=True))
        asked_at = said.dismissed_at or (effects.now if is_idle else None)
        if asked_at and not effects.reached(asked_at + pod.grace + _EXIT_MARGIN):
            effects.followed.add(name)

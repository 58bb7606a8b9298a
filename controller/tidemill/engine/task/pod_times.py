"""How the time of a run's Jobs divides into work and the rest. `tidemill status` suggests `workers` from it."""

from datetime import datetime

from tidemill.api.run import PodTimes, RunStatus
from tidemill.api.times import parse_time
from tidemill.engine.cluster.observed import Job
from tidemill.engine.jobs.verdict import Verdict

# Kubernetes rounds its times down to whole seconds.
_ROUNDING = 0.5


def add_pod_time(status: RunStatus, job: Job | None, verdict: Verdict, now: datetime) -> None:
    if not (job and job.created and verdict.started_at and verdict.exited_at):
        return
    running = max((verdict.exited_at - verdict.started_at).total_seconds(), 0)
    whole = (verdict.ended_at(now) - parse_time(job.created)).total_seconds() - _ROUNDING
    times = status.get("podTimes", PodTimes(pods=0, running=0, overhead=0))
    status["podTimes"] = PodTimes(
        pods=times["pods"] + 1,
        running=times["running"] + round(running),
        overhead=round(max(times["overhead"] + whole - running, 0), 1),
    )

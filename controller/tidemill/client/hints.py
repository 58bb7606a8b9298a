"""What `tidemill status` and `tidemill why` say about a run's workers and checkers."""

from collections.abc import Iterator
from datetime import datetime

from tidemill.api.run import RunStatus
from tidemill.api.times import parse_time
from tidemill.client.explanation import Explanation

# Fewer pods than this are not worth a change to the workflow.
_FEW_PODS = 8


def worker_hints(status: RunStatus, now: datetime) -> Iterator[Explanation]:
    for message in status.get("withoutWorkers", {}).values():
        yield Explanation("workers", "", "Unused", "WorkersUnavailable", message)
    if cause := status.get("withoutChecker"):
        message = f"each check of a built-in sensor gets a Job of its own: {cause}"
        yield Explanation("checker", "", "Unused", "CheckerUnavailable", message)
    times = status.get("podTimes")
    if not times or times["pods"] < _FEW_PODS or "startedAt" not in status:
        return
    elapsed = (parse_time(status["finishedAt"]) if "finishedAt" in status else now) - parse_time(status["startedAt"])
    if times["overhead"] > max(times["running"], elapsed.total_seconds() / 2):
        pods = times["pods"]
        overhead, running = times["overhead"] / pods, times["running"] / pods
        message = (
            f"most of the run's time went to starting pods: each of {pods:,} took about {overhead:.1f} s,"
            f" for {running:.1f} s of work"
        )
        cure = "let short tasks share pods: add workers: 2 to the workflow's defaults"
        yield Explanation("workers", "", "Suggested", "SlowPodStarts", message, cure)

"""The statuses that a kubelet writes for a pod whose container exits by itself."""

from datetime import UTC, datetime
from typing import Literal

from tidemill.api.base import Json
from tidemill.api.names import MAIN_CONTAINER
from tidemill.api.times import format_time

Step = Literal["running", "exited", "ended"]


def timestamp(moment: datetime | None = None) -> str:
    return format_time((moment or datetime.now(UTC)).replace(microsecond=0))


def pod_status(step: Step, code: int = 0) -> Json:
    """An exit shows first while the sandbox is still up, and the final phase follows."""
    now = timestamp()
    exit = {"exitCode": code, "reason": "Error" if code else "Completed", "startedAt": now, "finishedAt": now}
    state = {"running": {"startedAt": now}} if step == "running" else {"terminated": exit}
    return {
        "phase": "Running" if step != "ended" else "Failed" if code else "Succeeded",
        "startTime": now,
        "conditions": [{"type": "PodReadyToStartContainers", "status": str(step != "ended")}],
        "containerStatuses": [{"name": MAIN_CONTAINER, "state": state}],
    }
